"""Builds Slack's client, listener and checks from the settings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from rapport_bots.platform.cards import CommandHandler
from rapport_bots.platform.events import EventSink
from rapport_bots.platform.exports import WorkspaceExport
from rapport_bots.platform.findings import Finding
from rapport_bots.slack import checks, export
from rapport_bots.slack.client import SlackClient
from rapport_bots.slack.config import SlackConfig
from rapport_bots.slack.listener import SlackListener
from rapport_memory.transfer.files import Member

NO_PORT = (
    "Slack's HTTP events need PORT. Set it, or set SLACK_APP_TOKEN to use Socket Mode instead."
)


class SlackSettings(Protocol):
    """The part of the service's settings that this adapter reads."""

    slack_bot_token: str | None
    slack_app_token: str | None
    slack_signing_secret: str | None
    slack_api_url: str | None
    port: int | None


class SlackAdapter:
    def __init__(self, settings: SlackSettings) -> None:
        self._port = settings.port
        self.config = SlackConfig(
            settings.slack_bot_token,
            settings.slack_app_token,
            settings.slack_signing_secret,
            settings.slack_api_url,
        )

    async def check(self, *, listens: bool, has_allow_list: bool) -> list[Finding]:
        if not listens:
            findings = await checks.check(replace(self.config, app_token=None))
            return [finding for finding in findings if finding.subject != checks.APP_TOKEN]
        findings = await checks.check(self.config)
        if self.config.signing_secret and not (self.config.app_token or self._port):
            findings = [finding for finding in findings if finding.subject != "Slack events"]
            findings.append(Finding("Slack events", NO_PORT, fault=True))
        return findings

    def client(self) -> SlackClient:
        return SlackClient(self.config)

    def listener(
        self, client: SlackClient, events: EventSink, commands: Sequence[CommandHandler]
    ) -> SlackListener:
        return SlackListener(self.config, client, events, commands)

    async def read_export(
        self, members: Sequence[Member], client: SlackClient | None
    ) -> WorkspaceExport:
        return await export.read_export(members, client)
