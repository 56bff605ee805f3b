"""Conversations: from a platform's event to the reply.

Start with `inbox.py`, which stores what arrives, and `turns/turn.py`, which answers it.
`workspace_import.py` brings in the history from a platform's export.

    platform/   what an adapter implements and reports
    slack/, discord/, terminal/   the adapters, which only translate
    access/     who is answered, how often, and who can read each room
    turns/      answering in order, once, whatever fails
    reading/    reading a channel for one turn
    files/      reading attached files
    commands/   `/memory` and `/rapport`
    markdown/   a model's Markdown as chat messages
"""
