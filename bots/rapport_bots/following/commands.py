"""`/rapport follow`, `unfollow` and `following`."""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from rapport_bots.access.control import AccessControl
from rapport_bots.access.policy import Policy
from rapport_bots.access.room_kinds import RoomKinds
from rapport_bots.commands.confirmation import MINUTES_TO_CONFIRM
from rapport_bots.commands.dispatcher import OUTDATED
from rapport_bots.commands.phrases import erased_in_words, pluralize
from rapport_bots.commands.subcommand import Invocation, Subcommand
from rapport_bots.following import notices
from rapport_bots.platform.cards import Button, Caller, Card, CommandSpec
from rapport_bots.platform.client import PlatformClient
from rapport_bots.platform.errors import PermanentError, TransientError
from rapport_bots.platform.pages import ChannelPeriod
from rapport_bots.turns.unprompted import queue_notice
from rapport_memory.assembly import Memory
from rapport_memory.db import follows, rooms, threads
from rapport_memory.db.database import Connection
from rapport_memory.db.follows import Follow
from rapport_memory.errors import RapportError
from rapport_memory.records import Room
from rapport_memory.refs import MessageRef, Platform, RoomKind, ThreadRef
from rapport_memory.text import clean

MOST_DAYS = 3_650
TYPED_YES = "erase"

IN_A_CHANNEL = "Type this in the channel itself. A DM or a private thread cannot be followed."
KEPT_OUT = "The operator's lists keep me from listening to you in this channel."
OWN_WORDS = (
    "The operator has limited me here to each person's own words (RAPPORT_OWN_WORDS_CHANNELS), so "
    "following would serve nobody."
)
NO_OPT_OUT = "The operator has turned /memory pause off, so nobody could opt out of being followed."
NOT_A_MEMBER = "I am not in this channel. Add me to it, and try again."
HIDDEN_HISTORY = (
    "Not everyone here may read this channel's history, or I may not, so I could use nothing that "
    "I kept. Grant Read Message History, and try again."
)
NO_CONTENT = (
    "I get only messages that mention me. The operator has to turn on the Message Content intent "
    "and unset RAPPORT_DISCORD_MESSAGE_CONTENT."
)
REFUSALS = {
    "not_in_channel": NOT_A_MEMBER,
    "channel_not_found": NOT_A_MEMBER,
    "no_history": HIDDEN_HISTORY,
    "no_content_intent": NO_CONTENT,
}
NOT_FOLLOWED = "I don't follow this channel."
NOT_NOW = "I couldn't look this channel up just now. Try again in a minute."


@dataclass(frozen=True)
class FollowCommands:
    memory: Memory
    clients: Mapping[Platform, PlatformClient]
    policy: Policy
    access: AccessControl
    room_kinds: RoomKinds

    def subcommands(self) -> list[Subcommand]:
        follow = "Keep all that people say in this channel, and fetch so many past days"
        unfollow = CommandSpec("unfollow", "Stop following this channel, and offer to erase")
        return [
            Subcommand(CommandSpec("follow", follow, "days"), self._follow),
            Subcommand(unfollow, self._unfollow, press=self._pressed),
            Subcommand(CommandSpec("following", "List the followed channels"), self._list),
        ]

    async def _follow(self, request: Invocation) -> Card:
        place = _top_level(request.caller)
        days = self._days(request.argument, place)
        room = await self._checked_room(request.caller, place)
        async with self.memory.db.transaction() as conn:
            known = await follows.lock(conn, room)
            if known and _covers(known, days):
                return Card(await self._status(conn, known))
            text = notices.started(room, place, self.policy, days)
            await follows.announce(conn, room.id, await self._post(conn, request, room, text), days)
        then = f", and fetch the last {pluralize(days, 'day')} in the background" if days else ""
        return Card(
            f"I am posting a notice here. Once it is up, I keep what people say{then}.",
            footer="/rapport following shows how it goes, and /rapport unfollow stops it.",
        )

    def _days(self, typed: str, place: ThreadRef) -> int:
        if not (number := re.fullmatch(r"(?:([0-9]{1,9})(?: ?d(?:ays?)?)?)?", typed.lower())):
            raise RapportError("Type /rapport follow, or with a number of days: /rapport follow 90")
        days, retention = int(number[1] or 0), math.ceil(self.policy.retention_days)
        if days and place.platform is Platform.LOCAL:
            raise RapportError("The terminal has no history to fetch. Leave out the days.")
        if days > (most := min(retention or MOST_DAYS, MOST_DAYS)):
            why = ", as nothing is kept for longer here" * (most == retention)
            raise RapportError(f"I fetch at most {pluralize(most, 'day')}{why}.")
        return days

    async def _checked_room(self, caller: Caller, place: ThreadRef) -> Room:
        """Look up a channel's readers, or raise `RapportError` if following could not work."""
        if not await self.access.admits(caller.account, place, caller.roles):
            raise RapportError(KEPT_OUT)
        if not self.policy.rules(place.channel).hears_others:
            raise RapportError(OWN_WORDS)
        if "pause" in self.policy.disabled_commands:
            raise RapportError(NO_OPT_OUT)
        client, now = self.clients[place.platform], datetime.now(UTC)
        try:
            await client.read_page(place, ChannelPeriod(now, now, timedelta()))
            found = await client.find_channels(place.room.space, caller.account, place.room.key)
        except TransientError:
            raise RapportError(NOT_NOW) from None
        except PermanentError as error:
            unread = f"I may not read this channel (error: {error}). Give me access, and try again."
            raise RapportError(REFUSALS.get(str(error), unread)) from None
        # No message of a back-fill brings the channel's name.
        name = next((each.name for each in found if each.room == place.room), "")
        async with self.memory.db.connection() as conn:
            room = await rooms.ensure(conn, place.room, clean(name))
        room = await self.room_kinds.for_turn(room, force=True)
        if room.kind in (None, RoomKind.NO_HISTORY):
            raise RapportError(HIDDEN_HISTORY if room.kind else NOT_NOW)
        return room

    async def _unfollow(self, request: Invocation) -> Card:
        place, is_yes = _top_level(request.caller), request.argument == TYPED_YES
        if is_yes and not request.has_buttons and (erased := await self._erase(request)):
            return erased
        async with self.memory.db.transaction() as conn:
            if (room := await rooms.find(conn, place.room)) is None:
                return Card(NOT_FOLLOWED)
            known = await follows.lock(conn, room)
            await follows.stop(conn, room.id)
            if was_followed := known and (known.since or known.is_announcing):
                await self._post(conn, request, room, notices.STOPPED)
            kept = await follows.count_kept(conn, room.id)
        text = "I no longer follow this channel." if was_followed else NOT_FOLLOWED
        if not kept.messages:
            return Card(text)
        text += f" Erase the {notices.kept_in_words(kept)} that following kept?"
        footer = "What people said to me stays. Erasing cannot be undone."
        if not request.has_buttons:
            return Card(text, footer=f"{footer} Type /rapport unfollow {TYPED_YES} to go ahead.")
        deadline = int(time.time()) + 60 * MINUTES_TO_CONFIRM
        yes = Button("Erase", f"rapport:unfollow:{deadline}", danger=True)
        return Card(text, footer=footer, buttons=(yes, Button("Keep", "rapport:unfollow:no")))

    async def _pressed(self, request: Invocation) -> Card:
        if request.argument == "no":
            return Card("Kept. /rapport unfollow offers to erase it again.")
        if not re.fullmatch(r"[0-9]{1,12}", request.argument):
            return OUTDATED
        return (int(request.argument) >= time.time() and await self._erase(request)) or OUTDATED

    async def _erase(self, request: Invocation) -> Card | None:
        """Erase what following kept in the caller's channel, unless it is still followed."""
        async with self.memory.db.connection() as conn:
            room = await rooms.find(conn, _top_level(request.caller).room)
            if room is None or await follows.lock(conn, room):
                return None
        erased = await self.memory.forgetter.erase_followed(room.id, request.account)
        return Card(
            f"Erased {erased_in_words(erased)}.",
            footer="The messages themselves stay in the channel.",
        )

    async def _list(self, request: Invocation) -> Card:
        """An admin need not be in a closed channel, so only the open ones are named."""
        here, lines = request.caller.thread.room, []
        async with self.memory.db.connection() as conn:
            for follow in await follows.in_space(conn, here.space):
                room, name = follow.room, "A channel that is not open to all"
                if room.ref == here:
                    name = "This channel"
                elif room.kind is RoomKind.OPEN:
                    name = f"#{room.name or room.ref.key}"
                lines.append(f"{name}: {await self._status(conn, follow)}")
        if not lines:
            return Card("I follow no channel here.", footer="/rapport follow starts in one.")
        return Card("\n".join(lines))

    async def _status(self, conn: Connection, follow: Follow) -> str:
        kept = await follows.count_kept(conn, follow.room.id)
        return notices.status(follow, kept, learns=self.memory.batch_learner.is_on)

    async def _post(
        self, conn: Connection, request: Invocation, room: Room, text: str
    ) -> MessageRef:
        place = _top_level(request.caller)
        thread = await threads.ensure(conn, room, place.channel, place.key)
        return await queue_notice(conn, self.memory.jobs, thread, request.account.id, text)


def _top_level(caller: Caller) -> ThreadRef:
    """Name where the whole channel reads a notice. The terminal shows only the caller's thread."""
    place = caller.thread
    if place.room.is_direct or place.room.key == place.key:
        raise RapportError(IN_A_CHANNEL)
    return place if place.platform is Platform.LOCAL else ThreadRef(place.room, place.channel)


def _covers(known: Follow, days: int) -> bool:
    """Say whether a request would start nothing new, and so needs no second notice."""
    fill = known.backfill
    is_fetching = fill and fill.is_running and (fill.until - fill.since).days >= days
    return known.is_announcing or bool(known.since and (not days or is_fetching))
