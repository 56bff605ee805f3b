"""Set an export's reminders again, from their next time on."""

from datetime import UTC, datetime

from rapport_memory.db import external_ids, messages, reminders, rooms, threads
from rapport_memory.db.database import Connection
from rapport_memory.db.reminders import MAX_CHARACTERS, NewReminder
from rapport_memory.errors import RapportError
from rapport_memory.transfer.entries import ReminderEntry
from rapport_memory.transfer.results import ImportResult, Skip


async def write_reminder(conn: Connection, entry: ReminderEntry, result: ImportResult) -> None:
    """Store a reminder, if its message is here and still holds its words. Call it fenced."""
    known = (await external_ids.find(conn, entry.owner, [entry.source])).get(entry.source)
    source = await messages.get(conn, known.message_id) if known and known.message_id else None
    if not source or source.from_bot or entry.task.text not in source.text:
        return result.skip(Skip.ERASED)
    if not 0 < len(entry.task.text) <= MAX_CHARACTERS:
        return result.skip(Skip.TOO_LONG if entry.task.text else Skip.EMPTY)
    if (due_at := entry.task.schedule.next_after(datetime.now(UTC))) is None:
        return result.skip(Skip.PAST_REMINDER)
    room = (await rooms.get_many(conn, [source.room_id]))[source.room_id]
    thread = await threads.ensure(conn, room, *entry.thread) if entry.thread else None
    platform = thread.ref.platform if thread else entry.owner.platform
    place = (thread.id, entry.room_kind) if thread else (None, None)
    try:
        new = NewReminder(source.account_id, source.id, entry.task, platform, *place)
        _, is_new = await reminders.add(conn, new, due_at)
    except RapportError:
        return result.skip(Skip.TOO_MANY_REMINDERS)
    result.reminders += is_new
    result.known += not is_new
    return None
