"""Followed channels, and how far each one's back-fill has come."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from rapport_memory.db import rooms
from rapport_memory.db.database import Connection
from rapport_memory.ids import RoomId
from rapport_memory.records import Room
from rapport_memory.refs import MessageRef, Platform, RoomRef, SpaceRef

FOLLOWING_LOCK = 0x7261_7022

# A space's back-fills share its rate limits, so they go one after another.
_DUE = """SELECT room_id FROM (
    SELECT DISTINCT ON (space) room_id, backfill_after FROM follows JOIN rooms r ON r.id = room_id
    WHERE backfill_after IS NOT NULL AND split_part(space, ':', 1) = ANY(%(platforms)s)
    ORDER BY space, backfill_until, room_id) first WHERE backfill_after <= now()"""
_SELECT = """SELECT *, EXISTS (SELECT FROM turns WHERE key = notice) AS is_announcing
    FROM follows JOIN rooms r ON r.id = room_id WHERE """


@dataclass(frozen=True)
class Backfill:
    since: datetime
    until: datetime
    position: str | None  # None before the first page
    reached: datetime | None  # the top level has been read back to here
    count: int  # messages that it stored
    error: str | None  # the platform's code, for the last attempt
    is_running: bool  # else it is done, or with an error, has failed


@dataclass(frozen=True)
class Follow:
    room: Room
    since: datetime | None  # None until its notice has been posted
    is_announcing: bool  # a notice is waiting to be posted
    backfill: Backfill | None


@dataclass(frozen=True)
class Kept:
    """What following a channel has stored."""

    messages: int
    facts: int
    waiting: int  # messages that have yet to be read for facts


async def lock(conn: Connection, room: Room) -> Follow | None:
    """Read a room's row, and keep other commands from it until the transaction ends."""
    await conn.execute("SELECT pg_advisory_xact_lock(%s, %s::int)", [FOLLOWING_LOCK, room.id])
    return next(iter(await _select(conn, "room_id = %s", room.id)), None)


async def in_space(conn: Connection, space: SpaceRef) -> list[Follow]:
    return await _select(conn, "space = %s ORDER BY room_id", str(space))


async def keeps(conn: Connection, room: RoomRef, said_at: datetime) -> bool:
    """Say whether what was said at a time is kept. `stop` waits for the caller's transaction."""
    query = """SELECT FROM follows f JOIN rooms r ON r.id = room_id
        WHERE (space, key) = (%s, %s) AND since <= %s FOR KEY SHARE OF f"""
    return bool(await conn.execute(query, [str(room.space), room.key, said_at]))


async def announce(conn: Connection, room_id: RoomId, notice: MessageRef, days: int) -> None:
    """Record the notice whose posting starts following, and a back-fill of so many days."""
    await conn.execute(
        """INSERT INTO follows (room_id, notice, days) VALUES (%s, %s, %s)
        ON CONFLICT (room_id) DO UPDATE SET notice = excluded.notice, days = excluded.days""",
        [room_id, notice.key, days],
    )


async def notice_posted(conn: Connection, notice: MessageRef) -> None:
    """Start what a notice announced, if anything. Call it in the transaction that ends its turn."""
    await conn.execute(
        "UPDATE follows SET since = now() WHERE notice = %s AND since IS NULL", [notice.key]
    )
    await conn.execute(
        """UPDATE follows SET backfill_since = now() - days * interval '24 hours',
            backfill_until = now(), backfill_after = now(), backfill_count = 0,
            backfill_position = NULL, backfill_reached = NULL, backfill_error = NULL,
            backfill_holder = NULL
        WHERE notice = %s AND days > 0""",
        [notice.key],
    )


async def stop(conn: Connection, room_id: RoomId) -> None:
    await conn.execute("DELETE FROM follows WHERE room_id = %s", [room_id])


async def count_kept(conn: Connection, room_id: RoomId) -> Kept:
    [row] = await conn.rows(
        """SELECT count(*) AS messages, count(batch_after) AS waiting, (
            SELECT count(DISTINCT topic) FROM facts f JOIN messages m ON m.id = message_id
            WHERE f.room_id = %(room)s AND is_followed) AS facts
        FROM messages WHERE room_id = %(room)s AND is_followed""",
        {"room": room_id},
    )
    return Kept(**row)


async def has_backfill_due(conn: Connection, platforms: Sequence[Platform]) -> bool:
    return bool(await conn.execute(_DUE, {"platforms": list(map(str, platforms))}))


async def claim_backfills(
    conn: Connection, platforms: Sequence[Platform], holder: UUID, length: timedelta
) -> list[Follow]:
    """Take, for a while, the back-fills that no living worker has."""
    await conn.execute("DELETE FROM recent_edits WHERE edited_at < now() - interval '1 hour'")
    taken = await conn.column(
        f"""UPDATE follows SET backfill_holder = %(holder)s, backfill_after = now() + %(length)s
        WHERE room_id IN ({_DUE}) AND backfill_after <= now() RETURNING room_id""",
        {"platforms": list(map(str, platforms)), "holder": holder, "length": length},
    )
    return await _select(conn, "room_id = ANY(%s)", taken) if taken else []


async def hold_backfill(
    conn: Connection,
    room_id: RoomId,
    holder: UUID,
    length: timedelta | None,
    error: str | None = None,
) -> bool:
    """Keep a back-fill for so long, or with None end it. Return False if it is no longer ours."""
    return bool(
        await conn.execute(
            """UPDATE follows SET backfill_after = now() + %s::interval,
                backfill_error = left(%s::text, 400)
            WHERE room_id = %s AND backfill_holder = %s AND backfill_after IS NOT NULL""",
            [length, error, room_id, holder],
        )
    )


async def advance_backfill(
    conn: Connection, room_id: RoomId, position: str, reached: datetime | None, added: int
) -> None:
    """Record a page, in the transaction that stores it."""
    await conn.execute(
        """UPDATE follows SET backfill_position = %s, backfill_count = backfill_count + %s,
            backfill_reached = coalesce(%s, backfill_reached) WHERE room_id = %s""",
        [position, added, reached, room_id],
    )


async def note_edit(conn: Connection, ref: MessageRef) -> None:
    """Note an edit, if any back-fill is running. Do so before looking for the stored message."""
    await conn.execute(
        """INSERT INTO recent_edits SELECT %s, %s
        WHERE EXISTS (SELECT FROM follows WHERE backfill_after IS NOT NULL)""",
        [ref.channel, ref.key],
    )


async def edit_counts(conn: Connection) -> dict[MessageRef, int]:
    """Count each message's noted edits."""
    rows = await conn.rows("SELECT channel, key, count(*) FROM recent_edits GROUP BY 1, 2")
    return {MessageRef(row["channel"], row["key"]): row["count"] for row in rows}


async def _select(conn: Connection, condition: str, value: object) -> list[Follow]:
    found = []
    for row in await conn.rows(_SELECT + condition, [value]):
        names = ("since", "until", "position", "reached", "count", "error")
        progress = {name: row[f"backfill_{name}"] for name in names}
        is_running = row["backfill_after"] is not None
        backfill = Backfill(**progress, is_running=is_running) if progress["since"] else None
        found.append(
            Follow(rooms.from_row(conn, row), row["since"], row["is_announcing"], backfill)
        )
    return found
