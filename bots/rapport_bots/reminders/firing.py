"""Turn a reminder that is due into a turn, in the transaction that moves it to its next time."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from rapport_bots.access.control import AccessControl
from rapport_bots.access.room_kinds import RoomKinds
from rapport_bots.markdown.writer import literal
from rapport_bots.platform.client import PlatformClient
from rapport_bots.platform.errors import PermanentError, TransientError
from rapport_bots.platform.events import Quote
from rapport_bots.reminders import wording
from rapport_bots.turns.notices import STOPPED, place_in_words
from rapport_bots.turns.unprompted import queue_notice, queue_question
from rapport_memory.db import accounts, messages, reminders, rooms, threads
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.reminders import Reminder
from rapport_memory.ids import ReminderId
from rapport_memory.jobs import Jobs
from rapport_memory.records import Account, Room, Thread
from rapport_memory.refs import MessageRef, Platform, RoomKind, ThreadRef

log = logging.getLogger(__name__)

HOLD = timedelta(seconds=15)  # then a firing that died, or met an outage, is tried again
ERASED = (
    "I cancelled reminder {}, because the message that set it was edited or erased, or its channel "
    "was deleted. Ask again if you still want it. /memory reminders lists those that stand."
)
ROUTINE_NOTE = (
    "[The speaker set this task earlier, to be done {}. It is due, so do it now, and schedule "
    "nothing. If it repeats and looks back, cover the time since it was last due. Your reply is "
    "posted for you.]"
)


@dataclass(frozen=True)
class Firing:
    db: Database
    jobs: Jobs
    clients: Mapping[Platform, PlatformClient]
    access: AccessControl
    room_kinds: RoomKinds

    async def fire(self, reminder_id: ReminderId) -> None:
        """Fire a reminder if it is due. Any number of workers may try."""
        async with self.db.connection() as conn:
            if (reminder := await reminders.hold(conn, reminder_id, HOLD)) is None:
                return
            owner = await accounts.get(conn, reminder.account_id)
            thread = await threads.get(conn, reminder.thread_id) if reminder.thread_id else None
            room = await rooms.find(conn, thread.ref.room) if thread else None
        place, diverted = thread.ref if thread else None, ""
        try:
            if place and room and (why := await self._objection(reminder, owner, place, room)):
                place, diverted = None, f"This was meant for {place_in_words(room)}, but {why}."
            place = place or await self.clients[reminder.platform].direct_thread(owner.ref)
        except TransientError as error:
            log.warning("A reminder has to wait: %s", error)
        except PermanentError as error:
            log.warning("A reminder could not be delivered: %s", error)
            async with self.db.connection() as conn:
                due_at = _next_time(reminder, diverted)
                await reminders.advance(conn, reminder, due_at, is_undelivered=True)
        else:
            await self._queue(reminder, place, diverted)

    async def fire_in_terminal(self, owner: Account, place: ThreadRef) -> None:
        """Fire into a terminal's thread what is due. A routine waits for its own room."""
        async with self.db.connection() as conn:
            due = await reminders.due_in_terminal(conn, owner.id)
            homes = [await threads.get(conn, r.thread_id) if r.thread_id else None for r in due]
        for reminder, home in zip(due, homes, strict=True):
            is_home = home.ref.room == place.room if home else place.room.is_direct
            if is_home or not (reminder.task and reminder.task.is_routine):
                await self._queue(reminder, place, "")

    async def _objection(
        self, reminder: Reminder, owner: Account, place: ThreadRef, room: Room
    ) -> str:
        """Say why a channel is no longer the place for it, if so."""
        if room.ref.is_direct:
            return ""
        try:
            kind = (await self.room_kinds.look_up(room)).kind
            if not await self.clients[place.platform].can_be_pinged(room.ref, owner.ref):
                return "I cannot confirm that you are still in it"
            roles = await self.access.roles_of(owner.ref, room.ref.space)
        except PermanentError:
            return "I can no longer see it"
        if kind in (None, RoomKind.NO_HISTORY):
            return "some of its readers may not see what was said there"
        # Guests only narrow what a prompt may hold, but a public room gets tools' results too.
        if (reminder.room_kind, kind) == (RoomKind.CLOSED, RoomKind.OPEN):
            return "it has become public"
        is_admitted = await self.access.admits(owner.ref, place, roles)
        return "" if is_admitted else "I am set not to answer you there"

    async def _queue(self, reminder: Reminder, place: ThreadRef, diverted: str) -> None:
        due_at = _next_time(reminder, diverted)
        async with self.db.fenced() as conn:
            is_unchanged = await reminders.get(conn, reminder.id) == reminder
            if is_unchanged and await reminders.advance(conn, reminder, due_at):
                room = await rooms.ensure(conn, place.room)
                thread = await threads.ensure(conn, room, place.channel, place.key)
                turn = await self._queue_turn(conn, reminder, thread, diverted)
                await reminders.attach(conn, reminder.id, turn)

    async def _queue_turn(
        self, conn: Connection, reminder: Reminder, thread: Thread, diverted: str
    ) -> MessageRef:
        task, owner, due_at = reminder.task, reminder.account_id, reminder.due_at
        if task is None:
            return await queue_notice(conn, self.jobs, thread, owner, ERASED.format(reminder.id))
        heading = f"**{wording.title(reminder)}:** {literal(task.text)}"
        if task.is_routine and not diverted:
            return await queue_question(
                *(conn, self.jobs, thread, owner, task.text),
                source=reminder.message_id,
                quotes=[
                    Quote(
                        "a note on this message",
                        ROUTINE_NOTE.format(task.schedule.in_words() or "once"),
                    )
                ],
                heading=heading,
                pings=True,
                due_at=due_at,
            )
        lines = [
            heading + await self._link(conn, reminder),
            f"{diverted} {STOPPED}" if task.is_routine else diverted,
        ]
        if task.schedule.unit and not task.is_routine:
            lines.append(f"It repeats. {wording.how_to_cancel(reminder)}")
        text = "\n\n".join(filter(None, lines))
        return await queue_notice(conn, self.jobs, thread, owner, text, pings=True, due_at=due_at)

    async def _link(self, conn: Connection, reminder: Reminder) -> str:
        """Link to the message that set it, which shows what "this" or "that" meant."""
        source = await messages.get(conn, reminder.message_id) if reminder.message_id else None
        thread = await threads.get(conn, source.thread_id) if source else None
        if not (source and source.ref and thread) or thread.ref.key == reminders.TYPED_THREAD:
            return ""
        url = self.clients[reminder.platform].link(thread.ref, source.ref)
        return f" ([your message]({url}))" if url else ""


def _next_time(reminder: Reminder, diverted: str) -> datetime | None:
    """Pass over all the times that were missed. A routine ends when it cannot run in its place."""
    task = reminder.task
    if not (task and task.schedule.unit and reminder.due_at) or (task.is_routine and diverted):
        return None
    return task.schedule.next_after(max(datetime.now(UTC), reminder.due_at))
