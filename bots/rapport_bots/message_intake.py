"""Storing a new message as what it is. A question gets its turn in the same transaction."""

import logging
import re
from collections.abc import Callable
from dataclasses import replace

from rapport_bots.access.control import AccessControl
from rapport_bots.access.policy import Policy
from rapport_bots.access.room_kinds import is_fresh
from rapport_bots.platform.events import IncomingMessage
from rapport_bots.steering import Steering
from rapport_bots.turns.payload import TurnPayload
from rapport_memory.db import (
    follows,
    messages,
    rooms,
    talk,
    threads,
    turn_context,
    turns,
)
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.turn_context import TurnContext
from rapport_memory.ids import AccountId
from rapport_memory.jobs import Jobs
from rapport_memory.records import Room
from rapport_memory.refs import (
    RoomKind,
    ThreadRef,
)
from rapport_memory.text import clean

log = logging.getLogger(__name__)

_COMMAND = re.compile(r"\s*/?memory\b\s*(.*)", re.IGNORECASE | re.DOTALL)


class MessageIntake:
    """Applies the access rules to the inbox's new messages, and stores those that are wanted."""

    def __init__(
        self,
        db: Database,
        jobs: Jobs,
        access: AccessControl,
        policy: Policy,
        is_subcommand: Callable[[str], bool],
        steering: Steering,
    ) -> None:
        self._db, self._jobs, self._access, self._policy = db, jobs, access, policy
        self._is_subcommand, self._steering = is_subcommand, steering

    async def store(self, message: IncomingMessage) -> None:
        """Store a message as a command, a question, context or talk, or else drop it."""
        if await self._steering.take_typed_stop(message):
            return None
        written = _COMMAND.match(message.text) if message.addressed else None
        if written and self._is_subcommand(written[1]):
            return await self._queue_command(message, written[1])

        thread = message.thread
        rules = self._policy.rules(thread.channel)
        is_called = message.addressed or not rules.needs_mention
        speakers = await self._speakers(message, is_called) if thread.key else set()
        if not (is_called or speakers):
            await self.store_talk(message)
            return None
        if not await self._admits(message):
            if message.addressed:
                log.info("The access rules keep out %s in %s.", message.author, thread.channel)
            return await self._note_others(thread) if speakers else None
        reads_thread = thread.key not in ("", message.ref.key) and not speakers
        if (
            not (thread.key or thread.room.is_direct)
            and rules.in_thread
            and message.may_open_thread
        ):
            thread = replace(thread, key=message.ref.key)

        async with self._db.fenced(message.ref.channel) as conn:
            context = await _ensure_context(conn, message, thread)
            author, stored = context.speaker, context.thread
            is_alone = speakers == {author.id}
            needs_answer = is_called or (is_alone and not stored.has_others)
            # A turn that is still owed may be about to read the thread, and find nobody else.
            if_alone = is_alone and not needs_answer and await turns.any_pending(conn, stored.id)
            needs_answer |= if_alone
            new = messages.NewMessage(
                stored,
                author.id,
                message.text,
                message.said_at,
                message.ref,
                was_open=await _was_open(conn, context.room, message.room_kind),
                thread_only=author.paused or not needs_answer,
                is_context=not needs_answer,
                for_team=self._policy.team.includes(thread),
            )
            if not needs_answer:
                if not await self._keep_talk(conn, message):
                    await messages.add(conn, new)
                return None
            payload = TurnPayload(
                message.quotes,
                message.attachments,
                reads_thread,
                edited_at=message.edited_at.timestamp() if message.edited_at else None,
                if_alone=if_alone,
            )
            added = await turns.add_question(
                conn, new, message.ref, payload.dump(), even_if_context=message.addressed
            )
            if added and reads_thread:  # until its history shows that there are none
                await threads.set_has_others(conn, stored.id, True)
                await talk.adopt_root(conn, stored)
            if added:
                await self._jobs.answer(conn, stored)
        return None

    async def store_talk(self, message: IncomingMessage) -> bool:
        """Keep talk that the bot has no part in, if its channel is followed. Say whether it was."""
        # `_keep_talk` asks again, behind the fence. Most talk ends here, with no lookup of roles.
        async with self._db.connection() as conn:
            is_followed = await follows.keeps(conn, message.thread.room, message.said_at)
        if not (is_followed and await self._admits(message)):
            return False
        async with self._db.fenced(message.ref.channel) as conn:
            return await self._keep_talk(conn, message)

    async def _admits(self, message: IncomingMessage) -> bool:
        if (roles := message.roles) is None:
            roles = await self._access.roles_of(message.author, message.thread.room.space)
        return await self._access.admits(message.author, message.thread, roles)

    async def _keep_talk(self, conn: Connection, message: IncomingMessage) -> bool:
        place = message.thread
        is_followed = await follows.keeps(conn, place.room, message.said_at)
        if not (is_followed and self._policy.rules(place.channel).hears_others):
            return False
        room = await rooms.ensure(conn, place.room, clean(message.room_name))
        was_open = await _was_open(conn, room, message.room_kind)
        said = talk.Talk(
            message.ref, place, message.author, message.author_name, message.text, message.said_at
        )
        for_team = self._policy.team.includes(place)
        if not await talk.add(
            conn, room, [said], was_open=was_open, for_team=for_team, is_followed=True
        ):
            return False
        if was_open is None:
            await self._jobs.check_rooms(conn, place.platform)
        await self._jobs.index_and_learn(conn)
        return True

    async def _speakers(self, message: IncomingMessage, is_called: bool) -> set[AccountId]:
        """List who has written in a message's thread, or nobody if the bot is no part of it."""
        async with self._db.connection() as conn:
            if (thread := await threads.find(conn, message.thread)) is None:
                return set()
            if not is_called and await threads.began_after(conn, thread.id, message.said_at):
                return set()  # it has come late, or again, from before the bot was called in
            return await threads.speakers(conn, thread.id)

    async def _note_others(self, ref: ThreadRef) -> None:
        async with self._db.connection() as conn:
            if thread := await threads.find(conn, ref):
                await threads.set_has_others(conn, thread.id, True)

    async def _queue_command(self, message: IncomingMessage, command: str) -> None:
        async with self._db.fenced(message.ref.channel) as conn:
            if await messages.tombstone(
                conn, [message.ref]
            ):  # it is run once, and never remembered
                context = await _ensure_context(conn, message, message.thread)
                author, thread = context.speaker, context.thread
                payload = TurnPayload(attachments=message.attachments, command=command)
                await turns.add_command(
                    conn, thread.id, author.id, message.ref, payload.dump(), message.said_at
                )
                await self._jobs.answer(conn, thread)


async def _ensure_context(
    conn: Connection, message: IncomingMessage, ref: ThreadRef
) -> TurnContext:
    name, room_name = clean(message.author_name), clean(message.room_name)
    return await turn_context.ensure(conn, message.author, name, message.time_zone, ref, room_name)


async def _was_open(conn: Connection, room: Room, hint: RoomKind | None) -> bool | None:
    """Say whether a room is open just now, or None if that takes a lookup."""
    kind = room.kind
    # An event cannot show guests, so one that suggests "open" agrees with "external".
    if kind and hint not in (None, kind) and (hint, kind) != (RoomKind.OPEN, RoomKind.EXTERNAL):
        await rooms.invalidate(conn, room.ref)
        kind = None
    if hint not in (None, RoomKind.OPEN):
        return False
    return kind is RoomKind.OPEN if kind and is_fresh(room) else None
