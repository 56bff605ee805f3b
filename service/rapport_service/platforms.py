"""The platforms that the settings name."""

from contextlib import AsyncExitStack
from dataclasses import replace

from rapport_bots import discord, slack
from rapport_bots.assembly import Bots
from rapport_bots.platform.client import Listener, PlatformClient
from rapport_bots.platform.findings import Finding
from rapport_bots.slack.setup import APP_TOKEN
from rapport_memory.refs import Platform
from rapport_service.settings import Settings
from rapport_service.wiring import policy_of

NO_PLATFORM = (
    "No platform is set up. Set SLACK_BOT_TOKEN and SLACK_APP_TOKEN, or DISCORD_TOKEN; "
    "`rapport manifest slack` or `rapport manifest discord` starts you off."
)
NO_PORT = (
    "Slack's HTTP events need PORT. Set it, or set SLACK_APP_TOKEN to use Socket Mode instead."
)


def configured(settings: Settings) -> list[Platform]:
    tokens = {
        Platform.SLACK: settings.slack_bot_token or settings.slack_app_token,
        Platform.DISCORD: settings.discord_token,
    }
    return [platform for platform, token in tokens.items() if token]


def slack_config(settings: Settings) -> slack.SlackConfig:
    return slack.SlackConfig(
        settings.slack_bot_token,
        settings.slack_app_token,
        settings.slack_signing_secret,
        settings.slack_api_url,
    )


def discord_config(settings: Settings) -> discord.DiscordConfig:
    return discord.DiscordConfig(
        settings.discord_token,
        settings.discord_api_url,
        settings.discord_gateway_url,
        settings.discord_open_role,
        settings.discord_message_content,
    )


async def check(settings: Settings, platform: Platform, *, listens: bool = True) -> list[Finding]:
    """Ask a platform about the setup. A process that only replies needs no way to get events."""
    if platform is Platform.DISCORD:
        has_allow_list = bool(policy_of(settings).allowed)
        return await discord.check(discord_config(settings), has_allow_list=has_allow_list)
    config = slack_config(settings)
    if not listens:
        findings = await slack.check(replace(config, app_token=None))
        return [finding for finding in findings if finding.subject != APP_TOKEN]
    findings = await slack.check(config)
    if config.signing_secret and not (config.app_token or settings.port):
        findings = [finding for finding in findings if finding.subject != "Slack events"]
        findings.append(Finding("Slack events", NO_PORT, fault=True))
    return findings


async def open_clients(settings: Settings, stack: AsyncExitStack) -> dict[Platform, PlatformClient]:
    clients: dict[Platform, PlatformClient] = {}
    for platform in configured(settings):
        if platform is Platform.SLACK:
            clients[platform] = await stack.enter_async_context(
                slack.SlackClient(slack_config(settings))
            )
        else:
            clients[platform] = await stack.enter_async_context(
                discord.DiscordClient(discord_config(settings))
            )
    return clients


def listener_for(settings: Settings, client: PlatformClient, bots: Bots) -> Listener:
    if isinstance(client, slack.SlackClient):
        return slack.SlackListener(slack_config(settings), client, bots.inbox, bots.handlers)
    assert isinstance(client, discord.DiscordClient)
    return discord.DiscordListener(discord_config(settings), client, bots.inbox, bots.handlers)
