"""Draw a model's Markdown as chat messages that fit, stand alone and can ping nobody."""

from rapport_bots.markdown.discord_blocks import discord_parts
from rapport_bots.markdown.discord_text import discord_literal
from rapport_bots.markdown.slack_blocks import slack_parts

__all__ = ["discord_literal", "discord_parts", "slack_parts"]
