"""Slash commands, written once for every platform."""

from rapport_bots.commands.memory import MemoryCommands
from rapport_bots.commands.share import share_action

__all__ = ["MemoryCommands", "share_action"]
