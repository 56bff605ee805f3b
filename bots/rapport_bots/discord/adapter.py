"""Builds Discord's client, listener and checks from the settings."""

from collections.abc import Sequence
from typing import Protocol

from rapport_bots.discord import checks, export
from rapport_bots.discord.client import DiscordClient
from rapport_bots.discord.config import DiscordConfig
from rapport_bots.discord.listener import DiscordListener
from rapport_bots.platform.cards import CommandHandler
from rapport_bots.platform.events import EventSink
from rapport_bots.platform.exports import WorkspaceExport
from rapport_bots.platform.findings import Finding
from rapport_memory.transfer.files import Member


class DiscordSettings(Protocol):
    """The part of the service's settings that this adapter reads."""

    discord_token: str | None
    discord_api_url: str | None
    discord_gateway_url: str | None
    discord_open_role: str | None
    discord_message_content: bool


class DiscordAdapter:
    def __init__(self, settings: DiscordSettings) -> None:
        self.config = DiscordConfig(
            settings.discord_token,
            settings.discord_api_url,
            settings.discord_gateway_url,
            settings.discord_open_role,
            settings.discord_message_content,
        )

    async def check(self, *, listens: bool, has_allow_list: bool) -> list[Finding]:
        return await checks.check(self.config, has_allow_list=has_allow_list)

    def client(self) -> DiscordClient:
        return DiscordClient(self.config)

    def listener(
        self, client: DiscordClient, events: EventSink, commands: Sequence[CommandHandler]
    ) -> DiscordListener:
        return DiscordListener(self.config, client, events, commands)

    async def read_export(
        self, members: Sequence[Member], client: DiscordClient | None
    ) -> WorkspaceExport:
        return await export.read_export(members, client.rest if client else None)
