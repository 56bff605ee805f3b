"""Conversations: from a platform's event to the reply.

Start with `inbox.py`, where events arrive, `message_intake.py`, which stores a new message, and
`turns/turn.py`, which answers it. `assembly.py` puts the parts together, `steering.py` takes stops
and thumbs, and `workspace_import.py` brings in the history from a platform's export.

    platform/   what an adapter implements and reports
    slack/, discord/, terminal/   the adapters, which only translate
    access/     who is answered, how often, and who can read each room
    turns/      answering in order, once, whatever fails
    catch_up/   fetching what no listener heard
    following/  keeping all that is said in a channel
    reading/    reading a channel for one turn
    reminders/  reminders and routines
    mcp/        tools from MCP servers, and their approval
    files/      reading attached files
    commands/   `/memory` and `/rapport`
    markdown/   a model's Markdown as chat messages
"""
