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
from rapport_bots.turns.unprompted import queue_notice
from rapport_graph.assistant import Assistant
from rapport_graph.quotes import quoted
from rapport_graph.state import TurnState
from rapport_graph.tool import Tool
from rapport_graph.turn import Turn
from rapport_memory.assembly import Memory
from rapport_memory.db import accounts, fence, messages, reminders, threads
from rapport_memory.db.database import Connection
from rapport_memory.db.reminders import NewReminder, Reminder, Task
from rapport_memory.errors import RapportError
from rapport_memory.learning.own_words import OwnWords
from rapport_memory.records import Message, Slot, Thread
from rapport_memory.refs import MessageRef, Platform
from rapport_memory.schedule import MOST_STEPS, Schedule, Unit, Weekday

FEWEST_PROMPT_TOKENS = 4_000  # in a smaller prompt, these schemas would crowd out the memories
LOOK_BACK = 20  # messages of the thread, in which the speaker may have said what to do
SHOWN = "The system confirms this right after your reply, so acknowledge it in a few words."
NOT_ASKED = "Nothing was done: `quote` must be exact words of the speaker's message now."
NOT_THEIRS = (
    "Nothing was set: `what` must be exact words that the speaker wrote in this conversation. Copy "
    "them unchanged, or ask the speaker what it should say."
)
UNPROMPTED = "Nothing was done: this works only when the speaker has just asked for it."


class _Request(BaseModel):
    quote: str = Field(description="the speaker's exact words that ask for it, from this message")


class SetReminder(_Request, title="set_reminder"):
    """Remind the speaker later, or do a task for them later, once or repeatedly."""

    what: str = Field(description="their exact words for what to say or do, without the time")
    kind: Literal["reminder", "routine"] = Field("reminder", description="routine: you do the task")
    at: str = Field("", description="first time, on their clock: YYYY-MM-DDTHH:MM")
    in_minutes: float = Field(0, ge=0, le=10**7, description="in place of `at`")
    repeat: Literal["never", Unit] = "never"
    every: int = Field(1, ge=1, le=MOST_STEPS)
    weekdays: list[Weekday] = Field([], description="with repeat=week")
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
        )


class ListReminders(BaseModel, title="list_reminders"):
    """List the speaker's reminders and routines."""


class CancelReminder(_Request, title="cancel_reminder"):
    """Cancel one of the speaker's reminders or routines. To change one, also set it anew."""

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
        """Offer the tools, having taken back what an earlier attempt at this turn set."""
        async with self._db.connection() as conn:
            await reminders.drop_unconfirmed(conn, turn.audience.speaker.id, turn.question.id)
        if self._assistant.prompt_tokens < FEWEST_PROMPT_TOKENS:
            return []
        in_order = asyncio.Lock()  # a zone and a reminder can come in one round

        def tool(model: type[BaseModel], run: Callable[..., Awaitable[str]]) -> Tool:
            async def checked(call: Any, turn: Turn, draft: TurnState) -> str:
                if isinstance(call, _Request) and turn.is_unprompted:
                    raise RapportError(UNPROMPTED)
                if isinstance(call, _Request) and not OwnWords(turn.question.text).find(call.quote):
                    raise RapportError(NOT_ASKED)
                async with in_order:
                    return await run(call, turn, draft)

            return Tool.of(model, checked)

        off, tools = self._policy.disabled_commands, []
        if "remind" not in off:
            tools += [replace(tool(SetReminder, self._set), is_kept=True)]
            tools += [tool(ListReminders, self._list), tool(CancelReminder, self._cancel)]
        return tools + [tool(SetTimeZone, self._set_zone)] * ("timezone" not in off)

    async def _set(self, call: SetReminder, turn: Turn, draft: TurnState) -> str:
        audience, question, platform = turn.audience, turn.question, turn.thread.ref.platform
        in_dm = not audience.is_direct and (call.in_dm or not await self._may_post_later(turn))
        async with self._db.fenced(question.room_id) as conn:
            owner = await accounts.get(conn, audience.speaker.id)
            source, text = await _own_words(conn, turn, call.what)
            zone = zone_named(call.zone) if call.zone else str(owner.zone(self._policy.zone))
            schedule = call.schedule(question.said_at, ZoneInfo(zone))
            task = Task(text=text, schedule=schedule, is_routine=call.kind == "routine")
            thread = None if in_dm else await _destination(conn, turn, task)
            new = NewReminder(owner.id, source.id, task, platform, question_id=question.id)
            new = replace(new, thread_id=thread.id, room_kind=audience.room.kind) if thread else new
            reminder, is_new = await reminders.add(
                conn, new, wording.first_time(task, question.said_at)
            )
            timing = wording.timing(reminder, names_zone=audience.is_direct)
            if not is_new:
                return f"That is set already, as {wording.title(reminder)}: {timing}."
            where = "here" if thread or audience.is_direct else "in our DM"
            where = "in this channel" if thread and thread.id != turn.thread.id else where
            said = f"{wording.title(reminder)} is set for {timing}, {where}"
            notes = [
                "" if call.zone else wording.zone_warning(owner),
                wording.how_to_cancel(reminder),
            ]
            notice = f"{said}: “{literal(text)}”\n\n{' '.join(filter(None, notes))}"
            await reminders.attach(conn, reminder.id, await self._tell(conn, turn, notice))
        return f"{said}. {SHOWN}"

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
            found = await reminders.visible(conn, turn.audience, turn.thread.id)
            if not (reminder := next((each for each in found if each.id == call.number), None)):
                return "They have no such reminder here. /memory reminders lists all, privately."
            await reminders.cancel(conn, reminder.account_id, [reminder.id])
            timing = wording.timing(reminder, names_zone=turn.audience.is_direct)
            await self._tell(
                conn, turn, f"{wording.title(reminder)} is cancelled. It was {timing}."
            )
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
            await self._tell(conn, turn, f"{literal(said)} Earlier reminders keep their times.")
        return f"{said} {SHOWN}"

    async def _tell(self, conn: Connection, turn: Turn, markdown: str) -> MessageRef:
        return await queue_notice(conn, self._jobs, turn.thread, turn.audience.speaker.id, markdown)


async def _own_words(conn: Connection, turn: Turn, wanted: str) -> tuple[Message, str]:
    """Find the speaker's latest message that holds these words, and the words as written."""
    question = turn.question
    if not await fence.is_intact(conn, said=[question]):
        raise RapportError("Nothing was set: the message has just been changed.")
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
