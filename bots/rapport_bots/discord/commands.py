"""Slash commands: register them, and hand their uses and button presses to the handlers."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Sequence
from typing import Any

from discord import AppCommandOptionType as Option
from discord import InteractionResponseType as Response
from discord import InteractionType, MessageFlags, Permissions

from rapport_bots.discord import cards, channels, messages
from rapport_bots.discord.rest import ErrorCode, Json, RestClient
from rapport_bots.platform.cards import Caller, Card, CommandHandler, CommandSpec
from rapport_bots.platform.errors import PlatformError, TransientError, suppress_codes
from rapport_bots.platform.events import EventSink
from rapport_bots.platform.footer import ANSWER_ACTION

log = logging.getLogger(__name__)

MANAGERS_COMMAND = "rapport"
FAILED = Card("Something went wrong on my side. Please try again in a moment.")
OUTDATED = Card("That command or button no longer exists.")
COMPLETION_SECONDS = 2.5  # of the three that Discord waits
RETRY_DELAYS = (0.2, 1, 3)
_SERVERS, _BOT_DMS = 0, 1
_COMPARED = (
    "name",
    "description",
    "type",
    "required",
    "autocomplete",
    "contexts",
    "default_member_permissions",
)


class DiscordCommands:
    def __init__(
        self, rest: RestClient, handlers: Sequence[CommandHandler], events: EventSink
    ) -> None:
        self._rest, self._events = rest, events
        self._handlers = {handler.name: handler for handler in handlers}

    async def register(self, application: str) -> None:
        """Tell Discord the commands if they changed: it allows 200 new ones a day."""
        path = f"/applications/{application}/commands"
        wanted = [_command(handler) for handler in self._handlers.values()]
        if _comparable(await self._rest.get(path)) != _comparable(wanted):
            await self._rest.call("PUT", path, wanted)

    async def answer(self, interaction: Json) -> None:
        """Handle a slash command, button press or autocomplete request. Failures are logged."""
        try:
            match interaction["type"]:
                case InteractionType.application_command.value:
                    hidden = {"flags": MessageFlags.ephemeral.flag}
                    await self._acknowledge(interaction, Response.deferred_channel_message, hidden)
                    await self._show(interaction, self._run(interaction))
                case InteractionType.component.value:
                    await self._acknowledge(interaction, Response.deferred_message_update, {})
                    if interaction["data"]["custom_id"].startswith(ANSWER_ACTION):
                        await self._show(interaction, self._steer(interaction), replacing=False)
                    else:
                        await self._show(interaction, self._press(interaction))
                case InteractionType.autocomplete.value:
                    choices = {"choices": await self._complete(interaction)}
                    await self._acknowledge(interaction, Response.autocomplete_result, choices)
        except PlatformError as error:
            log.warning("Could not answer a Discord command: %s", error)

    async def _run(self, interaction: Json) -> Card:
        if not (handler := self._handlers.get(interaction["data"]["name"])):
            return OUTDATED
        return await handler.run(_caller(interaction), " ".join(_typed(interaction)).strip())

    async def _press(self, interaction: Json) -> Card:
        action = cards.action_of(interaction["data"]["custom_id"])
        if not (handler := self._handlers.get(action.partition(":")[0])):
            return OUTDATED
        return await handler.press(_caller(interaction), action)

    async def _steer(self, interaction: Json) -> Card | None:
        caller, action = _caller(interaction), interaction["data"]["custom_id"]
        return await self._events.pressed(caller.account, caller.thread, action)

    async def _complete(self, interaction: Json) -> list[Json]:
        try:
            async with asyncio.timeout(COMPLETION_SECONDS):
                handler = self._handlers[interaction["data"]["name"]]
                choices = await handler.complete(_caller(interaction), *_typed(interaction))
        except Exception as error:  # the person can still type the argument in full
            log.warning("Could not complete a Discord command: %s", type(error).__name__)
            return []
        usable = [each for each in choices if cards.clip(each.value, 100) == each.value != ""]
        return [
            {"name": cards.clip(each.label.strip() or each.value, 100), "value": each.value}
            for each in usable[:25]
        ]

    async def _acknowledge(self, interaction: Json, kind: Response, data: Json) -> None:
        path = f"/interactions/{interaction['id']}/{interaction['token']}/callback"
        body = {"type": kind.value} | ({"data": data} if data else {})
        try:
            # If another listener got there first, the refusal keeps the command from running twice.
            await self._rest.call("POST", path, body)
        except TransientError:
            with suppress_codes(ErrorCode.ALREADY_ACKNOWLEDGED):
                await self._rest.call("POST", path, body)

    async def _show(
        self, interaction: Json, making: Awaitable[Card | None], *, replacing: bool = True
    ) -> None:
        """Show a card to the caller alone. Under a public answer, the original is that answer."""
        try:
            card = await making
        except Exception as error:  # otherwise the person watches "thinking" for 15 minutes
            log.error("A Discord command failed: %s", type(error).__name__)
            card = FAILED
        webhook = f"/webhooks/{interaction['application_id']}/{interaction['token']}"
        bodies = cards.draw(card) if card else []
        if replacing:
            await self._call_with_retries("PATCH", f"{webhook}/messages/@original", bodies.pop(0))
        for body in bodies:
            hidden = body["flags"] | MessageFlags.ephemeral.flag
            await self._call_with_retries("POST", webhook, body | {"flags": hidden})

    async def _call_with_retries(self, method: str, path: str, body: Json) -> Any:
        for delay in RETRY_DELAYS:
            try:
                return await self._rest.call(method, path, body)
            except TransientError:
                await asyncio.sleep(delay)
        return await self._rest.call(method, path, body)


def _caller(interaction: Json) -> Caller:
    member = interaction.get("member", {})
    user = member.get("user") or interaction["user"]
    account = channels.account_of(user)
    if guild := interaction.get("guild_id"):
        thread = channels.thread_of(guild, interaction["channel"])
    else:
        thread = channels.direct_thread(account, interaction["channel_id"])
    permissions = Permissions(int(member.get("permissions", 0)))
    files = interaction["data"].get("resolved", {}).get("attachments", {}).values()
    return Caller(
        account=account,
        name=messages.name_of(user, member),
        thread=thread,
        is_admin=permissions.manage_guild or permissions.administrator,
        roles=frozenset(member.get("roles", ())),
        attachments=tuple(messages.attachment_of(file, file["url"]) for file in files),
    )


def _typed(interaction: Json) -> tuple[str, str]:
    """Return the subcommand and its free text."""
    subcommand = interaction["data"]["options"][0]
    options = subcommand.get("options", [])
    texts = (each["value"] for each in options if each["type"] == Option.string.value)
    return subcommand["name"], next(texts, "")


def _command(handler: CommandHandler) -> Json:
    for_managers = handler.name == MANAGERS_COMMAND
    needs = str(Permissions(manage_guild=True).value) if for_managers else None
    return {
        "type": 1,
        "name": handler.name,
        "description": cards.clip(handler.summary, 100),
        "options": [_subcommand(usage) for usage in handler.usages],
        "contexts": [_SERVERS] if for_managers else [_SERVERS, _BOT_DMS],
        "integration_types": [0],  # installed in a server, never carried around by a user
        "default_member_permissions": needs,
    }


def _subcommand(usage: CommandSpec) -> Json:
    described = {"description": cards.clip(usage.summary, 100)}
    options: list[Json] = []
    if usage.argument:
        name = "-".join(re.findall(r"\w+", usage.argument.lower()))[:32]
        details = {"required": usage.required, "autocomplete": True}
        options.append({"type": Option.string.value, "name": name, **described, **details})
    if usage.takes_file:
        options.append({"type": Option.attachment.value, "name": "attachment", **described})
    return {"type": Option.subcommand.value, "name": usage.name, **described, "options": options}


def _comparable(commands: Sequence[Json]) -> Json:
    """Keep what is set here. Discord adds fields of its own, and leaves out empty ones."""
    return {
        each["name"]: (
            [each.get(key) or None for key in _COMPARED],
            _comparable(each.get("options", [])),
        )
        for each in commands
    }
