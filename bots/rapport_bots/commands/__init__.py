"""Slash commands, written once for every platform.

Start at `subcommand.py`, which says what a subcommand is, and `dispatcher.py`, which routes to one.
`memory.py` assembles `/memory` and `admin.py` assembles `/rapport`, from modules named after their
subcommands. They share `fact_list`, `matcher`, `confirm` and `phrases`. docs/commands.md lists
every command.
"""

from rapport_bots.commands.memory import MemoryCommands
from rapport_bots.commands.share import share_action

__all__ = ["MemoryCommands", "share_action"]
