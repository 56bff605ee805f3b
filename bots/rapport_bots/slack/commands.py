"""Slash commands, their buttons and the Home tab. Only the caller sees any of it."""

import logging
import re
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from typing import TypeVar

from rapport_bots.platform.cards import Button, Caller, Card, CommandHandler
from rapport_bots.platform.errors import PermanentError
from rapport_bots.platform.events import EventSink
from rapport_bots.platform.footer import ANSWER_ACTION
from rapport_bots.slack import blocks
from rapport_bots.slack.api import Json, error_for_response, platform_errors
from rapport_bots.slack.client import SlackClient
from rapport_bots.slack.mrkdwn import plain_text
from rapport_memory.refs import RoomRef, ThreadRef

log = logging.getLogger(__name__)

T = TypeVar("T")

HOME = Button("Back to my memory", "home")
HELP = Button("What I can do", "memory:help:")
FAILED = Card("That did not work. Please try again in a moment.")
UNKNOWN = Card("This installation does not offer that command.")
NAMES_PERSON = re.compile(r"\s*(\S+)\s+<@(\w+)(?:\|[^<>]*)?>\s*")


class SlackCommands:
    """Hands commands and button presses, already acknowledged, to the handlers."""

    def __init__(
        self, client: SlackClient, handlers: Sequence[CommandHandler], events: EventSink
    ) -> None:
        self._events = events
        self._client, self._api, self._directory = client, client.api, client.directory
        self._handlers = {handler.name: handler for handler in handlers}

    async def on_command(self, payload: Json) -> None:
        await self._respond(payload["response_url"], await _card_or_failure(self._run(payload)))

    async def on_button(self, payload: Json) -> None:
        """Replace the card that held the button with the resulting one, but never an answer."""
        user, button = payload["user"]["id"], payload["actions"][0]
        action, thread = button.get("value", ""), blocks.thread_of(button)
        if action.startswith(ANSWER_ACTION):
            await self._steer(user, payload["container"]["channel_id"], thread, action)
        elif action == HOME.action:
            await self.show_home(user)
        elif payload["container"]["type"] == "view":
            card = await _card_or_failure(self._press(user, None, "", action))
            await self._publish(user, replace(card, buttons=(*card.buttons, HOME)))
        else:
            channel = payload["container"]["channel_id"]
            card = await _card_or_failure(self._press(user, channel, thread, action))
            await self._respond(payload["response_url"], card, thread, replacing=True)

    async def show_home(self, user: str) -> None:
        card = await _card_or_failure(self._memory_of(user))
        await self._publish(user, replace(card, buttons=(*card.buttons, HELP)))

    async def _run(self, payload: Json) -> Card:
        if not (handler := self._handlers.get(payload["command"].removeprefix("/"))):
            return UNKNOWN
        caller = await self._caller(payload["user_id"], payload["channel_id"])
        return await handler.run(caller, await self._arguments(handler, payload.get("text", "")))

    async def _press(self, user: str, channel: str | None, thread: str, action: str) -> Card:
        if not (handler := self._handlers.get(action.partition(":")[0])):
            return UNKNOWN
        return await handler.press(await self._caller(user, channel, thread), action)

    async def _steer(self, user: str, channel: str, thread: str, action: str) -> None:
        account = (await self._directory.identity()).account(user)
        place = await self._place(user, channel, thread)
        if card := await _card_or_failure(self._events.pressed(account, place, action)):
            await self._client.send_ephemeral(place, account, card)

    async def _memory_of(self, user: str) -> Card:
        if not (handler := self._handlers.get("memory")):
            return UNKNOWN
        return await handler.run(await self._caller(user, None), "show")

    async def _arguments(self, handler: CommandHandler, text: str) -> str:
        """Make text plain, but leave a `person` argument as `<@ID>`: names are not unique."""
        about_people = {usage.name for usage in handler.usages if usage.argument == "person"}
        if (named := NAMES_PERSON.fullmatch(text)) and named[1].lower() in about_people:
            return f"{named[1]} <@{named[2]}>"
        return await plain_text(text.strip(), self._directory)

    async def _caller(self, user: str, channel: str | None, thread: str = "") -> Caller:
        """Describe who is calling. The Home tab, which has no channel, counts as their DM."""
        me, person = await self._directory.identity(), await self._directory.fetch_person(user)
        account = me.account(user)
        if channel is None:
            place = await self._client.direct_thread(account)
        else:
            place = await self._place(user, channel, thread)
        return Caller(account, person.name, place, is_admin=person.is_admin)

    async def _place(self, user: str, channel: str, thread: str) -> ThreadRef:
        me = await self._directory.identity()
        if await self._is_dm(channel, user):
            return ThreadRef(RoomRef.direct(me.account(user)), channel, thread)
        return ThreadRef(RoomRef(me.space, channel), channel, thread)

    async def _is_dm(self, channel: str, user: str) -> bool:
        try:
            info = await self._directory.channel(channel)
        except PermanentError:
            # Commands also work where the bot is not, as in a DM between two people.
            return False
        return bool(info.get("is_im")) and info.get("user") == user

    async def _publish(self, user: str, card: Card) -> None:
        await self._api.views_publish(user_id=user, view=blocks.home_view(card))

    async def _respond(
        self, url: str, card: Card, thread: str = "", *, replacing: bool = False
    ) -> None:
        if not self._api.config.trusts(url, "hooks"):
            raise PermanentError("foreign_response_url")
        for index, message in enumerate(blocks.card_messages(card, thread)):
            message |= {"response_type": "ephemeral", "replace_original": replacing and not index}
            with platform_errors():
                async with self._api.http.post(
                    url, json=message, allow_redirects=False, proxy=self._api.proxy
                ) as response:
                    if response.status != 200:
                        raise error_for_response(response.status, response.headers)


async def _card_or_failure(work: Awaitable[T]) -> T | Card:
    """Turn a failure into a card. The request is already acknowledged, so Slack would show none."""
    try:
        return await work
    except Exception as error:
        log.error("A Slack command failed: %s", type(error).__name__)
        return FAILED
