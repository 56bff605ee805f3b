"""The model's tools for reminders, routines and the speaker's time zone.

The model chooses the time, and the words are the speaker's own. Each change queues a notice in the
same transaction, so its owner is shown it whatever becomes of the turn.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field

from rapport_bots.access.policy import Policy
from rapport_bots.commands.time_zone import zone_named
from rapport_bots.markdown.writer import literal
from rapport_bots.platform.client import PlatformClient
from rapport_bots.platform.errors import PlatformError
from rapport_bots.reminders import wording
from rapport_bots.turns.payload import TurnPayload
from rapport_bots.turns.unprompted import queue_notice
from rapport_graph.assistant import Assistant
from rapport_graph.quotes import quoted
from rapport_graph.state import TurnState
from rapport_graph.tool import Tool
from rapport_graph.turn import Turn
from rapport_memory.assembly import Memory
from rapport_memory.db import accounts, fence, messages, reminders, threads, turns
from rapport_memory.db.database import Connection
from rapport_memory.db.reminders import NewReminder, Reminder, Task
from rapport_memory.errors import RapportError
from rapport_memory.learning.own_words import OwnWords
from rapport_memory.records import Message, Slot, Thread
from rapport_memory.refs import MessageRef, Platform
from rapport_memory.schedule import MOST_STEPS, Schedule, Unit, Weekday

FEWEST_PROMPT_TOKENS = 8_000  # in a smaller prompt, these schemas would crowd out the memories
LOOK_BACK = 20  # messages of the thread, in which the speaker may have said what to do
SHOWN = "The system confirms this right after your reply, so acknowledge it in a few words."
NOT_ASKED = "Nothing was done: `quote` must be exact words of the speaker's message now."
NOT_THEIRS = (
    "Nothing was set: `what` must be exact words that the speaker wrote in this conversation. Copy "
    "one unbroken stretch unchanged, even their whole request, or ask what it should say."
)
NO_SUCH = "They have no such reminder here. /memory reminders lists all, privately."
UNPROMPTED = "Nothing was done: this works only when the speaker has just asked for it."
DONE = "You began on this message before, and this is done and confirmed, so do not repeat it: {}"


class _Request(BaseModel):
    quote: str = Field(description="the speaker's exact words that ask for it, from this message")


class SetReminder(_Request, title="set_reminder"):
    """Remind the speaker, and nobody else, or do a task for them later, once or repeatedly."""

    what: str = Field(
        "",
        description='what to say or do, as one unbroken quote of theirs. "about this" will do: a '
        "reminder links to their message.",
    )
    number: int = Field(0, description="in place of `what`: move or snooze this one")
    kind: Literal["reminder", "routine"] = Field("reminder", description="routine: you do the task")
    at: str = Field("", description="first time, on their clock: YYYY-MM-DDTHH:MM")
    in_minutes: float = Field(0, ge=0, le=10**7, description="in place of `at`")
    repeat: Literal["never", Unit] = "never"
    every: int = Field(1, ge=1, le=MOST_STEPS)
    weekdays: list[Weekday] = Field([], description="with repeat=week, or with `week`")
    week: int = Field(0, description="with repeat=month: 1 to 4 or -1, as in first or last Monday")
    zone: str = Field("", description="IANA name, only if they name one for this")
    in_dm: bool = Field(False, description="deliver privately, not here")

    def schedule(self, asked_at: datetime, zone: ZoneInfo) -> Schedule:
        if bool(self.at) == bool(self.in_minutes):
            raise RapportError("Nothing was set: give either `at` or `in_minutes`.")
        start = asked_at.astimezone(UTC).replace(microsecond=0) + timedelta(minutes=self.in_minutes)
        try:
            start = datetime.fromisoformat(self.at) if self.at else start
            start = start.astimezone(zone) if start.tzinfo else start
        except (ValueError, OverflowError):
            raise RapportError("Nothing was set: write `at` as YYYY-MM-DDTHH:MM.") from None
        return Schedule(
            start=start.replace(tzinfo=None, microsecond=0),
            fold=start.fold,
            zone=zone,
            unit=None if self.repeat == "never" else self.repeat,
            every=self.every,
            weekdays=frozenset(self.weekdays),
            week=self.week,
        )


class ListReminders(BaseModel, title="list_reminders"):
    """List the speaker's reminders and routines."""


class CancelReminder(_Request, title="cancel_reminder"):
    """Cancel one of the speaker's reminders or routines."""

    number: int


class SetTimeZone(_Request, title="set_time_zone"):
    """Set the speaker's time zone, when they tell you theirs."""

    zone: str = Field(description="IANA name")


class ReminderTools:
    """A `ToolSource`."""

    def __init__(
        self,
        memory: Memory,
        assistant: Assistant,
        policy: Policy,
        clients: Mapping[Platform, PlatformClient],
    ) -> None:
        self._db, self._jobs, self._learner = memory.db, memory.jobs, memory.learner
        self._assistant, self._policy, self._clients = assistant, policy, clients

    async def __call__(self, turn: Turn) -> Sequence[Tool]:
        """Offer the tools, having taken back what an earlier attempt at this turn set.

        What it moved or cancelled stays so, and the model is told.
        """
        async with self._db.connection() as conn:
            await reminders.drop_unconfirmed(conn, turn.audience.speaker.id, turn.question.id)
            fired = await reminders.last_fired(conn, turn.audience, turn.thread.id)
            waiting = map(TurnPayload.load, await turns.payloads_in(conn, turn.thread.id))
        done = " ".join(each.change for each in waiting if each.confirms == turn.question.id)
        if self._assistant.prompt_tokens < FEWEST_PROMPT_TOKENS:
            return []
        in_order = asyncio.Lock()  # a zone and a reminder can come in one round

        def tool(model: type[BaseModel], run: Callable[..., Awaitable[str]], status: str) -> Tool:
            async def checked(call: Any, turn: Turn, draft: TurnState) -> str:
                if isinstance(call, _Request) and turn.is_unprompted:
                    raise RapportError(UNPROMPTED)
                if isinstance(call, _Request) and not OwnWords(turn.question.text).find(call.quote):
                    raise RapportError(NOT_ASKED)
                async with in_order:
                    return await run(call, turn, draft)

            return Tool.of(model, checked, status)

        off, tools = self._policy.disabled_commands, []
        if "remind" not in off:
            setting = tool(SetReminder, self._set, "Setting a reminder")
            cancelling = tool(CancelReminder, self._cancel, "Cancelling a reminder")
            tools += [
                replace(setting, is_kept=True, note=wording.last_firings(fired, turn.zone)),
                tool(ListReminders, self._list, "Looking at reminders"),
                replace(cancelling, note=done and DONE.format(done)),
            ]
        zoning = tool(SetTimeZone, self._set_zone, "Setting a time zone")
        return tools + [zoning] * ("timezone" not in off)

    async def _set(self, call: SetReminder, turn: Turn, draft: TurnState) -> str:
        audience, asked_at = turn.audience, turn.question.said_at
        in_dm = not audience.is_direct and (call.in_dm or not await self._may_post_later(turn))
        async with self._db.fenced() as conn:  # one that is moved may have its words in any room
            if not await fence.is_intact(conn, said=[turn.question]):
                raise RapportError("Nothing was set: the message has just been changed.")
            owner = await accounts.get(conn, audience.speaker.id)
            zone = zone_named(call.zone) if call.zone else str(owner.zone(self._policy.zone))
            schedule = call.schedule(asked_at, ZoneInfo(zone))
            old = await _numbered(conn, turn, call.number) if call.number else None
            if old:
                new = _copy(old, turn, schedule, in_dm=call.in_dm)
            else:
                new = await _asked_for(conn, turn, call, schedule, in_dm=in_dm)
            # A single time for one that repeats is a snooze, which must not end the series.
            series = old if old and old.task and old.task.schedule.unit else None
            goes_on = series if not schedule.unit else None
            moving = old.id if old and not goes_on else None
            due_at = wording.first_time(new.task, asked_at)
            reminder, is_new = await reminders.add(conn, new, due_at, moving)
            timing = wording.timing(reminder, names_zone=audience.is_direct)
            if not is_new:
                return f"That is set already, as {wording.title(reminder)}: {timing}."
            said = f"{wording.title(reminder)} is set for {timing}, {await _where(conn, turn, new)}"
            rest = f" {wording.title(goes_on)} goes on as before." if goes_on else ""
            warning = "" if call.zone else wording.zone_warning(owner)
            notes = " ".join(filter(None, [rest.strip(), warning, wording.how_to_cancel(reminder)]))
            # No check follows a notice, so it repeats no words from another room in a channel.
            is_quoted = not old or audience.is_direct or old.thread_id == turn.thread.id
            words = f": “{literal(new.task.text)}”" if is_quoted else "."
            notice = f"{said}{words}\n\n{notes}"
            confirmation = await self._tell(conn, turn, notice, f"{said}.")
            await reminders.attach(conn, reminder.id, confirmation)
        return f"{said}.{rest} {SHOWN}"

    async def _may_post_later(self, turn: Turn) -> bool:
        """Say whether a channel can pass the checks of a firing. In doubt, leave it to them."""
        audience, platform = turn.audience, turn.thread.ref.platform
        if not audience.reads_history:
            return False
        try:
            return await self._clients[platform].can_be_pinged(
                audience.room.ref, audience.speaker.ref
            )
        except PlatformError:
            return True

    async def _list(self, call: ListReminders, turn: Turn, draft: TurnState) -> str:
        is_direct = turn.audience.is_direct
        async with self._db.connection() as conn:
            found = await reminders.visible(conn, turn.audience, turn.thread.id)
            sources = await messages.get_many(conn, filter(None, (r.message_id for r in found)))
        # A typed command has no position. It is shown only in the DM, and goes with its reminder.
        draft.sources += [each for each in sources if each.position is not None]
        lines = [_line(each, names_zone=is_direct) for each in found] or ["None."]
        rest = "[Only those that may be shown here. /memory reminders lists all, privately.]"
        return "\n".join(lines + [rest] * (not is_direct))

    async def _cancel(self, call: CancelReminder, turn: Turn, draft: TurnState) -> str:
        async with self._db.fenced(turn.thread.room_id) as conn:
            reminder = await _numbered(conn, turn, call.number)
            await reminders.cancel(conn, reminder.account_id, [reminder.id])
            timing = wording.timing(reminder, names_zone=turn.audience.is_direct)
            said = f"{wording.title(reminder)} is cancelled. It was {timing}."
            await self._tell(conn, turn, said, said)
        return f"Cancelled. {SHOWN}"

    async def _set_zone(self, call: SetTimeZone, turn: Turn, draft: TurnState) -> str:
        speaker, name = turn.audience.speaker, zone_named(call.zone)
        if speaker.paused:
            return "Nothing was set: their memory is paused. /memory resume turns it on."
        now = datetime.now(ZoneInfo(name))
        shown = name if turn.audience.is_direct else wording.offset_of(now)
        said = f"Your time zone is now {shown}, where it is {now:%A %Y-%m-%d %H:%M}."
        if speaker.chosen_zone == name:
            return said
        async with self._db.connection() as conn:
            direct = await accounts.direct_audience(conn, speaker)
        await self._learner.remember(direct, f"My time zone is {name}", slot=Slot.TIME_ZONE)
        async with self._db.transaction() as conn:
            notice = f"{literal(said)} Earlier reminders keep their times."
            await self._tell(conn, turn, notice, "Their time zone is set.")
        return f"{said} {SHOWN}"

    async def _tell(self, conn: Connection, turn: Turn, markdown: str, change: str) -> MessageRef:
        speaker, question = turn.audience.speaker.id, turn.question.id
        return await queue_notice(
            conn, self._jobs, turn.thread, speaker, markdown, confirms=question, change=change
        )


async def _numbered(conn: Connection, turn: Turn, number: int) -> Reminder:
    for each in await reminders.visible(conn, turn.audience, turn.thread.id):
        if each.id == number:
            return each
    raise RapportError(NO_SUCH)


def _copy(old: Reminder, turn: Turn, schedule: Schedule, *, in_dm: bool) -> NewReminder:
    """Give a reminder's words and place another schedule."""
    assert old.task
    assert old.message_id
    task = old.task.model_copy(update={"schedule": schedule})
    new = NewReminder(old.account_id, old.message_id, task, old.platform)
    new = new if in_dm else replace(new, thread_id=old.thread_id, room_kind=old.room_kind)
    return replace(new, question_id=turn.question.id)


async def _asked_for(
    conn: Connection, turn: Turn, call: SetReminder, schedule: Schedule, *, in_dm: bool
) -> NewReminder:
    source, text = await _own_words(conn, turn, call.what)
    task = Task(text=text, schedule=schedule, is_routine=call.kind == "routine")
    new = NewReminder(source.account_id, source.id, task, turn.thread.ref.platform)
    if not in_dm:
        thread = await _destination(conn, turn, task)
        new = replace(new, thread_id=thread.id, room_kind=turn.audience.room.kind)
    return replace(new, question_id=turn.question.id)


async def _where(conn: Connection, turn: Turn, new: NewReminder) -> str:
    thread = await threads.get(conn, new.thread_id) if new.thread_id else None
    if thread is None or thread.ref.room.is_direct:
        return "here" if turn.audience.is_direct else "in our DM"
    if thread.room_id != turn.thread.room_id:
        return "in the same channel as before"
    return "here" if thread.id == turn.thread.id else "in this channel"


async def _own_words(conn: Connection, turn: Turn, wanted: str) -> tuple[Message, str]:
    """Find the speaker's latest message that holds these words, and the words as written."""
    question = turn.question
    earlier = await messages.latest(conn, turn.thread.id, 0, LOOK_BACK)
    for said in (question, *(reversed(earlier) if turn.audience.reads_history else ())):
        is_typed = said is question or not (said.from_bot or said.file or said.parent_id)
        is_own = is_typed and said.account_id == question.account_id
        if is_own and (span := OwnWords(said.text).find(wanted)):
            return said, said.text[slice(*span)]
    raise RapportError(NOT_THEIRS)


async def _destination(conn: Connection, turn: Turn, task: Task) -> Thread:
    """Choose the thread that it was asked in. A routine asked at a top level posts there."""
    audience, thread, asked = turn.audience, turn.thread, turn.question.ref
    is_root = asked and asked.key == thread.ref.key and thread.ref.platform is not Platform.LOCAL
    if task.is_routine and is_root and asked and asked.channel == thread.ref.channel:
        return await threads.ensure(conn, audience.room, thread.ref.channel)
    return thread


def _line(reminder: Reminder, *, names_zone: bool) -> str:
    assert reminder.task
    timing = wording.timing(reminder, names_zone=names_zone)
    return f"{wording.title(reminder)}, {timing}: {quoted(reminder.task.text)}"
