"""Discord: a REST client for workers, a gateway listener, and help with the setup."""

from rapport_bots.discord.client import DiscordClient
from rapport_bots.discord.config import DiscordConfig
from rapport_bots.discord.listener import DiscordListener
from rapport_bots.discord.setup import check, invitation

__all__ = ["DiscordClient", "DiscordConfig", "DiscordListener", "check", "invitation"]
