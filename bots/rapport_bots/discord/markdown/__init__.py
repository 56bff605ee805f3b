"""Markdown in Discord's dialect. Start at `blocks`, which uses `text` and `tables`."""

from rapport_bots.discord.markdown.blocks import discord_parts
from rapport_bots.discord.markdown.text import discord_literal

__all__ = ["discord_literal", "discord_parts"]
