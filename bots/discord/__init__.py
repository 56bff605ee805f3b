"""Discord: a REST client for workers, a gateway listener, and help with the setup."""

from bots.discord.client import DiscordClient
from bots.discord.config import DiscordConfig
from bots.discord.listener import DiscordListener
from bots.discord.setup import check, invitation

__all__ = ["DiscordClient", "DiscordConfig", "DiscordListener", "check", "invitation"]
