"""Find what is wrong with the Discord setup, and say how to mend it."""

from collections.abc import AsyncIterator
from contextlib import aclosing

from discord import ApplicationFlags, ChannelType

from rapport_bots.discord import channels
from rapport_bots.discord.config import INTENT_OFF, WRONG_TOKEN, DiscordConfig
from rapport_bots.discord.rest import ErrorCode, Json, RestClient
from rapport_bots.platform.errors import PlatformError
from rapport_bots.platform.findings import Finding
from rapport_memory.errors import RapportError
from rapport_memory.refs import RoomKind

SERVERS_CHECKED = 10


async def check(config: DiscordConfig, *, has_allow_list: bool) -> list[Finding]:
    """Report on the token, the portal's switches and the bot's servers."""
    findings = []
    async with aclosing(RestClient(config)) as rest:
        try:
            application = await rest.application()
            findings.append(Finding("Discord token", f"belongs to {application['name']}"))
            findings += _check_switches(config, application, has_allow_list)
            findings += [finding async for finding in _check_servers(config, rest)]
        except RapportError as error:
            findings.append(Finding("Discord token", str(error), fault=True))
        except PlatformError as error:
            findings.append(_failure(error))
    return findings


def _failure(error: PlatformError) -> Finding:
    if str(error) == ErrorCode.UNAUTHORIZED:
        return Finding("Discord token", WRONG_TOKEN, fault=True)
    detail = f"Discord's API cannot be reached ({error}). Check the network and DISCORD_API_URL."
    return Finding("Discord API", detail, fault=True, transient=True)


def _check_switches(
    config: DiscordConfig, application: Json, has_allow_list: bool
) -> list[Finding]:
    granted = ApplicationFlags(gateway_message_content=True, gateway_message_content_limited=True)
    if not config.reads_content:
        findings = [Finding("Discord intents", "only DMs and mentions are read")]
    elif application.get("flags", 0) & granted.value:
        findings = [Finding("Discord intents", "message content is on")]
    else:
        findings = [Finding("Discord intents", INTENT_OFF, fault=True)]
    if application.get("interactions_endpoint_url"):
        detail = (
            "Discord sends slash commands to another address. Empty Interactions Endpoint URL "
            "under General Information in the developer portal."
        )
        findings.append(Finding("Discord commands", detail, fault=True))
    if application["bot_public"] and not has_allow_list:
        detail = (
            "Anyone can add this bot to a server and use your model. Turn Public Bot off in the "
            "developer portal, or set an allow list."
        )
        findings.append(Finding("Discord access", detail, warning=True))
    return findings


async def _check_servers(config: DiscordConfig, rest: RestClient) -> AsyncIterator[Finding]:
    guilds = await rest.get("/users/@me/guilds", limit=SERVERS_CHECKED)
    if not guilds:
        detail = "The bot is in no server. Open the link that `rapport manifest discord` prints."
        yield Finding("Discord servers", detail, warning=True)
    for guild in guilds:
        roles = await rest.get(f"/guilds/{guild['id']}/roles")
        kinds = [
            channels.room_kind(guild["id"], channel, roles, config.open_role)
            for channel in await rest.get(f"/guilds/{guild['id']}/channels")
            if channel["type"] != ChannelType.category.value
        ]
        subject = f"Discord server {guild['id']}"
        if config.open_role and not channels.roles_named(config.open_role, roles):
            detail = "It has no role by the name or id in RAPPORT_DISCORD_OPEN_ROLE. Correct that."
            yield Finding(subject, detail, warning=True)
        elif RoomKind.OPEN in kinds:
            yield Finding(
                subject, f"{kinds.count(RoomKind.OPEN)} of {len(kinds)} channels are open"
            )
        else:
            detail = (
                "No channel is open to every member, so nothing is remembered from one to another. "
                "Set RAPPORT_DISCORD_OPEN_ROLE to the role that all members have."
            )
            yield Finding(subject, detail, warning=True)
