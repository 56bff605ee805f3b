"""Slash commands, written once for every platform."""

from bots.commands.memory import MemoryCommands
from bots.commands.sharing import share_action

__all__ = ["MemoryCommands", "share_action"]
