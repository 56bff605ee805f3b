"""`remind` and `reminders`, which need no model. What they set is delivered in the DM."""

from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from rapport_bots.commands.dispatcher import split_first_word
from rapport_bots.commands.phrases import excerpt, numbers_in, pluralize
from rapport_bots.commands.remember import MayAdd
from rapport_bots.commands.subcommand import Invocation, Subcommand
from rapport_bots.platform.cards import MAX_ITEMS, Button, Card, CommandSpec, Item
from rapport_bots.reminders import when, wording
from rapport_memory.db import messages, reminders, rooms, threads
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.reminders import NewReminder, Reminder, Task
from rapport_memory.errors import RapportError
from rapport_memory.jobs import Jobs
from rapport_memory.refs import Platform

USAGE = "Type /memory reminders, or /memory reminders cancel and a number, or all."
UNDELIVERED = "I could not deliver it: check that I may send you DMs"


class ReminderCommands:
    def __init__(self, db: Database, jobs: Jobs, zone: tzinfo, may_add: MayAdd) -> None:
        self._db, self._jobs, self._zone, self._may_add = db, jobs, zone, may_add

    def subcommands(self) -> list[Subcommand]:
        summary = "Get a private reminder, as with: in 10 minutes: stretch"
        remind = CommandSpec("remind", summary, "when: text", required=True)
        listing = CommandSpec("reminders", "List reminders and routines, or cancel one", "cancel N")
        return [Subcommand(remind, self._remind), Subcommand(listing, self._list, self._list)]

    async def _remind(self, request: Invocation) -> Card:
        caller, owner, now = request.caller, request.account, datetime.now(UTC)
        if not await self._may_add(caller):
            raise RapportError("I am set not to take reminders from you.")
        zone = ZoneInfo(str(owner.zone(self._zone)))
        schedule, text, assumed = when.read(request.argument, now, zone)
        task, platform = Task(text=text, schedule=schedule), caller.thread.platform
        due_at, ref = (
            wording.first_time(task, now),
            caller.message and reminders.typed_ref(caller.message),
        )
        async with self._db.fenced() as conn:
            # Kept as a message of its own, so that every kind of erasing finds it.
            thread = await threads.ensure(conn, request.audience.room, "", reminders.TYPED_THREAD)
            typed = messages.NewMessage(
                thread, owner.id, request.argument, now, ref, thread_only=True
            )
            if not (message_id := await messages.add(conn, typed)):  # it is run again after a crash
                raise RapportError("That is set already. /memory reminders lists it.")
            new = NewReminder(owner.id, message_id, task, platform)
            reminder, is_new = await reminders.add(conn, new, due_at)
            if not is_new:
                raise RapportError(f"That is set already, as {wording.title(reminder).lower()}.")
            await self._jobs.remind(conn, platform, reminder.id)
        where = (
            "in our DM" if platform is not Platform.LOCAL else "in `rapport chat`, once it is due"
        )
        notes = [assumed, wording.zone_warning(owner), wording.how_to_cancel(reminder)]
        return Card(
            f"{wording.title(reminder)} is set for {wording.timing(reminder, names_zone=True)}. "
            f"I will remind you {where}.",
            (Item(excerpt(text), buttons=(_cancel_button(reminder),)),),
            " ".join(filter(None, notes)),
        )

    async def _list(self, request: Invocation) -> Card:
        verb, rest = split_first_word(request.argument)
        async with self._db.connection() as conn:
            if verb == "cancel":
                done = await _cancel(conn, request, rest)
                card = await _page(conn, request, 1)
                return replace(card, text=f"{done} {card.text}")
            if len(pages := numbers_in(request.argument or "1")) != 1:
                raise RapportError(USAGE)
            return await _page(conn, request, pages[0])


async def _cancel(conn: Connection, request: Invocation, which: str) -> str:
    owner = request.account.id
    if which.lower() == "all":
        ids: list[int] = [each.id for each in await reminders.of(conn, owner)]
    elif not (ids := numbers_in(which)):
        raise RapportError(USAGE)
    count = await reminders.cancel(conn, owner, ids)
    unknown = len(set(ids)) - count
    missing = f" {pluralize(unknown, 'number is', 'numbers are')} not on your list." * bool(unknown)
    return f"Cancelled {pluralize(count, 'reminder')}.{missing}"


async def _page(conn: Connection, request: Invocation, page: int) -> Card:
    if not (standing := await reminders.of(conn, request.account.id)):
        return Card("You have no reminders.")
    pages = -(-len(standing) // MAX_ITEMS)
    page = min(max(page, 1), pages)
    items = [await _item(conn, each) for each in standing[(page - 1) * MAX_ITEMS :][:MAX_ITEMS]]
    more = f"Page {page} of {pages}: /memory reminders {page % pages + 1}. " * (pages > 1)
    return Card(
        f"You have {pluralize(len(standing), 'reminder')}.",
        tuple(items),
        f"{more}To cancel one: /memory reminders cancel NUMBER",
        (Button("More", f"memory:reminders:{page % pages + 1}"),) * (pages > 1),
    )


async def _item(conn: Connection, reminder: Reminder) -> Item:
    assert reminder.task
    thread = await threads.get(conn, reminder.thread_id) if reminder.thread_id else None
    room = await rooms.find(conn, thread.ref.room) if thread else None
    where = "in the terminal" if reminder.platform is Platform.LOCAL else "in our DM"
    if room and not room.ref.is_direct:
        where = f"in #{room.name}" if room.name else "in a channel"
    details = [wording.timing(reminder, names_zone=True), where]
    return Item(
        f"{wording.title(reminder)}: {excerpt(reminder.task.text)}",
        " · ".join(details + [UNDELIVERED] * reminder.is_undelivered),
        buttons=(_cancel_button(reminder),),
    )


def _cancel_button(reminder: Reminder) -> Button:
    return Button("Cancel", f"memory:reminders:cancel {reminder.id}", danger=True)
