"""Reminders and routines: what is due, and what became of the turns queued for it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from pydantic import BaseModel

from rapport_memory.db.audience_rule import SPEAKER, audience_params, visible_messages
from rapport_memory.db.database import Connection, Params
from rapport_memory.errors import RapportError
from rapport_memory.ids import AccountId, MessageId, ReminderId, ThreadId, TurnId
from rapport_memory.records import Audience
from rapport_memory.refs import MessageRef, Platform, RoomKind
from rapport_memory.schedule import Schedule

MAX_REMINDERS, MAX_ROUTINES = 30, 5  # for each account; the first counts both
MAX_CHARACTERS = 1_000
TYPED_THREAD = "#reminders"  # in a DM's room: it keeps what was typed after `/memory remind`
SNOOZABLE = timedelta(days=3)  # one that has fired is kept so long, which covers a weekend
COUNTING_LOCK = 0x7261_7024

_IS_QUEUED = "EXISTS (SELECT FROM turns WHERE reminder_id = r.id)"
_STANDS = "r.body IS NOT NULL AND (r.due_at IS NOT NULL OR r.is_undelivered)"
_IS_SNOOZABLE = f"""(r.body IS NOT NULL AND NOT r.is_routine
    AND coalesce(r.fired_at > now() - interval '{SNOOZABLE.days} days', false))"""
_MAY_FIRE = f"""r.due_at IS NOT NULL AND r.question_id IS NULL AND NOT {_IS_QUEUED}
    AND r.account_id NOT IN (SELECT account_id FROM departures WHERE account_id IS NOT NULL)"""
_OF_TURN = "id = (SELECT reminder_id FROM turns WHERE id = %s)"


class Task(BaseModel, frozen=True):
    """What to do, in its owner's words, and when. It is stored encrypted."""

    text: str
    schedule: Schedule
    is_routine: bool = False  # the model does it, where a reminder only says it


@dataclass(frozen=True)
class NewReminder:
    account_id: AccountId
    message_id: MessageId
    task: Task = field(repr=False)
    platform: Platform
    thread_id: ThreadId | None = None  # None: the owner's DM
    room_kind: RoomKind | None = None
    question_id: MessageId | None = None  # with one, it waits until a confirmation is posted


@dataclass(frozen=True)
class Reminder:
    id: ReminderId
    account_id: AccountId
    message_id: MessageId | None
    task: Task | None = field(repr=False)  # None: erased, and the owner has yet to be told
    platform: Platform
    thread_id: ThreadId | None
    room_kind: RoomKind | None
    due_at: datetime | None
    is_undelivered: bool
    fired_at: datetime | None


async def add(
    conn: Connection, new: NewReminder, due_at: datetime, moving: ReminderId | None = None
) -> tuple[Reminder, bool]:
    """Store a reminder behind the fence, or find its double, and say whether it is new.

    With `moving`, that one gets the new time and place. Raise `RapportError` at a limit.
    """
    await conn.execute("SELECT pg_advisory_xact_lock(%s, %s::int)", [COUNTING_LOCK, new.account_id])
    standing = await of(conn, new.account_id)
    for each in standing:
        if (each.task, each.thread_id, each.platform) == (new.task, new.thread_id, new.platform):
            return each, False
    standing = [each for each in standing if each.id != moving]
    routines = sum(bool(each.task and each.task.is_routine) for each in standing)
    if len(standing) >= MAX_REMINDERS or routines + new.task.is_routine > MAX_ROUTINES:
        raise RapportError(
            f"Nothing was set: one person can have {MAX_REMINDERS} reminders, of which "
            f"{MAX_ROUTINES} routines. /memory reminders lists them, to cancel some."
        )
    body = conn.cipher.encrypt(new.task.model_dump_json())
    values = [new.thread_id, new.room_kind and new.room_kind.value, due_at, body]
    if moving:
        reminder_id = await conn.value(
            """UPDATE reminders SET thread_id = %s, room_kind = %s, due_at = %s, body = %s,
                held_until = NULL, is_undelivered = false WHERE id = %s RETURNING id""",
            [*values, moving],
        )
    else:
        reminder_id = await conn.value(
            """INSERT INTO reminders (thread_id, room_kind, due_at, body, account_id, message_id,
                question_id, platform, is_routine)
            VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s) RETURNING id""",
            [
                *(*values, new.account_id, new.message_id, new.question_id),
                *(new.platform.value, new.task.is_routine),
            ],
        )
    if (added := await get(conn, reminder_id)) is None:
        raise RapportError("Nothing was moved: it has just been cancelled.")
    return added, True


def typed_ref(command: MessageRef) -> MessageRef:
    """Address what is kept of a command written as a message, whose own address is a tombstone."""
    return MessageRef(command.channel, f"{command.key}/reminder")


async def get(conn: Connection, reminder_id: ReminderId) -> Reminder | None:
    return next(iter(await _select(conn, "r.id = %s", [reminder_id])), None)


async def of(conn: Connection, account_id: AccountId) -> list[Reminder]:
    """List all that an account has standing, for its owner alone."""
    return await _select(conn, f"r.account_id = %s AND {_STANDS}", [account_id])


async def visible(conn: Connection, audience: Audience, thread_id: ThreadId) -> list[Reminder]:
    """List the speaker's that stand or can be snoozed, if this audience may hear their words."""
    ways = [visible_messages(audience)]
    ways += ["m.thread_id = %(thread)s"] * audience.reads_history
    ways += ["m.thread_id IN (SELECT id FROM threads WHERE key = %(typed)s)"] * audience.is_direct
    condition = f"""r.account_id = {SPEAKER} AND ({_STANDS} OR {_IS_SNOOZABLE}) AND EXISTS (
        SELECT FROM messages m WHERE m.id = r.message_id AND ({" OR ".join(ways)}))"""
    params = audience_params(audience, thread=thread_id, typed=TYPED_THREAD)
    return await _select(conn, condition, params)


async def last_fired(conn: Connection, audience: Audience, thread_id: ThreadId) -> list[Reminder]:
    """List the speaker's that can be snoozed and came in this thread, or in a DM all of them."""
    condition = f"r.account_id = %s AND {_IS_SNOOZABLE} AND (%s OR r.thread_id = %s)"
    return await _select(conn, condition, [audience.speaker.id, audience.is_direct, thread_id])


async def cancel(conn: Connection, account_id: AccountId, ids: Collection[int]) -> int:
    return await _drop(conn, "account_id = %s AND id = ANY(%s::bigint[])", [account_id, list(ids)])


async def drop_unconfirmed(conn: Connection, account_id: AccountId, question: MessageId) -> None:
    """Take back what an earlier attempt at a question has set."""
    await _drop(conn, "account_id = %s AND question_id = %s", [account_id, question])


async def drop_ended(conn: Connection) -> None:
    await _drop(conn, f"due_at IS NULL AND NOT (is_undelivered OR {_IS_QUEUED} OR {_IS_SNOOZABLE})")


async def resting_on(conn: Connection, ids: Collection[MessageId]) -> list[Reminder]:
    return await _select(conn, "r.message_id = ANY(%s::bigint[])", [list(ids)])


async def is_queued(conn: Connection, reminder_id: ReminderId) -> bool:
    return bool(await conn.execute("SELECT FROM turns WHERE reminder_id = %s", [reminder_id]))


async def reword(conn: Connection, reminder_id: ReminderId, task: Task) -> None:
    body = conn.cipher.encrypt(task.model_dump_json())
    await conn.execute("UPDATE reminders SET body = %s WHERE id = %s", [body, reminder_id])


async def erase(conn: Connection, ids: Collection[ReminderId], *, tell: bool) -> None:
    """Erase reminders. With `tell`, owners who counted on one hear of it, without its words."""
    await conn.execute(
        f"""WITH gone AS (
            DELETE FROM reminders r WHERE id = ANY(%s) RETURNING *, {_STANDS} AS stood)
        INSERT INTO reminders (id, account_id, platform, due_at) OVERRIDING SYSTEM VALUE
        SELECT id, account_id, platform, now() FROM gone
        WHERE %s AND stood AND question_id IS NULL""",
        [list(ids), tell],
    )


async def waits(conn: Connection, platform: Platform, within: timedelta) -> dict[ReminderId, float]:
    """Give the seconds until each reminder that is due so soon, by the database's clock."""
    rows = await conn.rows(
        f"""SELECT id, extract(epoch FROM greatest(due_at, held_until) - now())::float AS wait
        FROM reminders r WHERE platform = %s AND due_at <= now() + %s AND {_MAY_FIRE}""",
        [platform.value, within],
    )
    return {row["id"]: row["wait"] for row in rows}


async def due_in_terminal(conn: Connection, account_id: AccountId) -> list[Reminder]:
    condition = f"r.account_id = %s AND platform = %s AND due_at <= now() AND {_MAY_FIRE}"
    return await _select(conn, condition, [account_id, Platform.LOCAL.value])


async def queued_in_terminal(conn: Connection, account_id: AccountId) -> list[ThreadId]:
    return await conn.column(
        """SELECT DISTINCT t.thread_id FROM turns t JOIN reminders r ON r.id = t.reminder_id
        WHERE r.account_id = %s AND r.platform = %s""",
        [account_id, Platform.LOCAL.value],
    )


async def hold(conn: Connection, reminder_id: ReminderId, length: timedelta) -> Reminder | None:
    """Read a reminder that is due, and keep other workers from it for a while."""
    is_held = await conn.execute(
        f"""UPDATE reminders r SET held_until = now() + %s
        WHERE id = %s AND greatest(due_at, held_until) <= now() AND {_MAY_FIRE}""",
        [length, reminder_id],
    )
    return await get(conn, reminder_id) if is_held else None


async def advance(
    conn: Connection, fired: Reminder, due_at: datetime | None, *, is_undelivered: bool = False
) -> bool:
    """Move a reminder to its next time, unless it has been fired or erased since it was read."""
    return bool(
        await conn.execute(
            """UPDATE reminders SET due_at = %s, held_until = NULL, fired_at = now(),
                is_undelivered = %s AND body IS NOT NULL
            WHERE id = %s AND due_at = %s""",
            [due_at, is_undelivered, fired.id, fired.due_at],
        )
    )


async def attach(conn: Connection, reminder_id: ReminderId, turn: MessageRef) -> None:
    """Tie a queued turn to a reminder, which does not fire until that has ended."""
    query = "UPDATE turns SET reminder_id = %s WHERE channel = %s AND key = %s"
    await conn.execute(query, [reminder_id, turn.channel, turn.key])


async def lock_of_turn(conn: Connection, turn_id: TurnId) -> ReminderId | None:
    """Find a turn's reminder, and keep it from being cancelled until the transaction ends."""
    query = f"SELECT id FROM reminders WHERE {_OF_TURN} FOR NO KEY UPDATE"
    reminder_id: ReminderId | None = await conn.value(query, [turn_id])
    return reminder_id


async def mark_posted(conn: Connection, turn_id: TurnId) -> None:
    await conn.execute(f"UPDATE reminders SET question_id = NULL WHERE {_OF_TURN}", [turn_id])


async def mark_undelivered(conn: Connection, turn_id: TurnId) -> None:
    """Keep a reminder on its owner's list. One that they never saw confirmed never fires."""
    await conn.execute(
        f"""UPDATE reminders SET is_undelivered = body IS NOT NULL,
            due_at = CASE WHEN question_id IS NULL THEN due_at END WHERE {_OF_TURN}""",
        [turn_id],
    )


async def stop_routine(conn: Connection, turn_id: TurnId) -> bool:
    """End the routine whose turn this is, and say whether it would have run again."""
    query = f"UPDATE reminders SET due_at = NULL WHERE {_OF_TURN} AND due_at IS NOT NULL"
    return bool(await conn.execute(query, [turn_id]))


async def _drop(conn: Connection, condition: str, params: Params = None) -> int:
    """Delete reminders, with the typed commands that were kept only for them."""
    count: int = await conn.value(
        f"""WITH gone AS (DELETE FROM reminders r WHERE {condition} RETURNING id, message_id),
        typed AS (DELETE FROM messages m USING gone, threads t
            WHERE m.id = gone.message_id AND t.id = m.thread_id AND t.key = '{TYPED_THREAD}'
                AND NOT EXISTS (SELECT FROM reminders
                    WHERE message_id = m.id AND id NOT IN (SELECT id FROM gone)))
        SELECT count(*) FROM gone""",
        params,
    )
    return count


async def _select(conn: Connection, condition: str, params: Params) -> list[Reminder]:
    rows = await conn.rows(
        f"SELECT * FROM reminders r WHERE {condition} ORDER BY due_at, id", params
    )
    return [
        Reminder(
            row["id"],
            row["account_id"],
            row["message_id"],
            Task.model_validate_json(conn.decrypt(row["body"])) if row["body"] else None,
            Platform(row["platform"]),
            row["thread_id"],
            RoomKind(row["room_kind"]) if row["room_kind"] else None,
            row["due_at"],
            row["is_undelivered"],
            row["fired_at"],
        )
        for row in rows
    ]
