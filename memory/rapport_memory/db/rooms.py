"""Rooms, and who can read them now."""

from collections.abc import Iterable
from datetime import timedelta

from psycopg.rows import DictRow

from rapport_memory.db.database import Connection
from rapport_memory.ids import FactId, MessageId, RoomId
from rapport_memory.records import Room
from rapport_memory.refs import Platform, RoomKind, RoomRef, SpaceRef


async def find(conn: Connection, ref: RoomRef) -> Room | None:
    query = "SELECT * FROM rooms WHERE (space, key) = (%s, %s)"
    row = await conn.row(query, [str(ref.space), ref.key])
    return from_row(conn, row) if row else None


async def get_many(conn: Connection, ids: Iterable[RoomId]) -> dict[RoomId, Room]:
    rows = await conn.rows("SELECT * FROM rooms WHERE id = ANY(%s)", [list(ids)])
    return {row["id"]: from_row(conn, row) for row in rows}


async def of_sources(
    conn: Connection, message_ids: Iterable[MessageId], fact_ids: Iterable[FactId]
) -> list[Room]:
    """List the rooms that these messages and facts were said in."""
    rows = await conn.rows(
        """SELECT * FROM rooms WHERE id IN (SELECT room_id FROM messages WHERE id = ANY(%s)
            UNION SELECT room_id FROM facts WHERE id = ANY(%s))""",
        [list(message_ids), list(fact_ids)],
    )
    return [from_row(conn, row) for row in rows]


async def ensure(
    conn: Connection, ref: RoomRef, name: str = "", kind: RoomKind | None = None
) -> Room:
    """Find or create a room. `kind` is for a new one only: `set_kind` changes it."""
    known = await find(conn, ref)
    if known and name in ("", known.name):
        return known
    kind = RoomKind.DIRECT if ref.is_direct else kind
    [row] = await conn.rows(
        """INSERT INTO rooms AS r (space, key, name, kind) VALUES (%s, %s, %s, %s)
        ON CONFLICT (space, key) DO UPDATE SET name = coalesce(excluded.name, r.name)
        RETURNING *""",
        [str(ref.space), ref.key, conn.cipher.encrypt(name) if name else None, kind and kind.value],
    )
    return from_row(conn, row)


async def count_changes(conn: Connection, room_id: RoomId) -> int:
    """Count the reports that a room's readers have changed."""
    return await conn.value("SELECT changes FROM rooms WHERE id = %s", [room_id]) or 0


async def set_kind(
    conn: Connection, room_id: RoomId, kind: RoomKind, changes: int | None = None
) -> bool:
    """Store what a lookup found, also for what was said while the kind was not known.

    Return False, and store nothing, if `changes` was counted before the lookup and has risen.
    """
    async with conn.raw.transaction():
        if not await conn.execute(
            """UPDATE rooms SET kind = %s, checked_at = now()
            WHERE id = %s AND changes = coalesce(%s, changes)""",
            [kind.value, room_id, changes],
        ):
            return False
        for table in ("messages", "facts"):
            query = f"UPDATE {table} SET was_open = %s WHERE room_id = %s AND was_open IS NULL"
            await conn.execute(query, [kind is RoomKind.OPEN, room_id])
    return True


async def set_unknown(conn: Connection, room_id: RoomId) -> None:
    """Record a lookup that failed. Until the next one, the room counts as external."""
    await conn.execute("UPDATE rooms SET kind = NULL, checked_at = now() WHERE id = %s", [room_id])


async def withhold(conn: Connection, place: RoomRef | SpaceRef, age: timedelta) -> None:
    """Stop trusting that a room, or any of a space's, is open, if its last lookup is so old."""
    space, key = (place.space, place.key) if isinstance(place, RoomRef) else (place, None)
    await conn.execute(
        """UPDATE rooms SET kind = NULL, checked_at = NULL WHERE id IN (
            SELECT id FROM rooms WHERE space = %s AND key = coalesce(%s, key) AND kind = 'open'
                AND (checked_at IS NULL OR checked_at < now() - %s)
            ORDER BY id FOR NO KEY UPDATE)""",
        [str(space), key, age],
    )


async def awaited_by_team(conn: Connection, space: SpaceRef, limit: int) -> list[Room]:
    """List rooms that have given to team memory, and give nothing now for want of a lookup."""
    rows = await conn.rows(
        """SELECT * FROM rooms r WHERE space = %s AND kind IS NULL AND checked_at IS NULL AND (
            SELECT true FROM message_search
            WHERE room_id = r.id AND for_team AND was_open IS TRUE LIMIT 1)
        ORDER BY random() LIMIT %s""",
        [str(space), limit],
    )
    return [from_row(conn, row) for row in rows]


async def invalidate(conn: Connection, place: RoomRef | SpaceRef) -> int:
    """Stop trusting a channel's kind, with its private threads', or all of a space's.

    The next lookup cannot say who could read what came before the change. So that was not open,
    if its own lookup failed or the room was last known not to be.
    """
    space, key = (place.space, place.key) if isinstance(place, RoomRef) else (place, None)
    count: int = await conn.value(
        """WITH known AS (
            SELECT id, kind FROM rooms r WHERE space = %(space)s AND key !~ '^[@#]' AND (
                key = coalesce(%(key)s, key)
                OR EXISTS (SELECT FROM threads WHERE room_id = r.id AND channel = %(key)s))
            ORDER BY id FOR NO KEY UPDATE),
        said AS (
            UPDATE messages m SET was_open = false FROM known
            WHERE room_id = known.id AND was_open IS NULL
                AND (position IS NOT NULL OR known.kind <> 'open')
            RETURNING m.id),
        stated AS (UPDATE facts SET was_open = false WHERE message_id IN (TABLE said)),
        changed AS (
            UPDATE rooms SET kind = NULL, checked_at = NULL, changes = changes + 1
            WHERE id IN (SELECT id FROM known))
        SELECT count(*) FROM known""",
        {"space": str(space), "key": key},
    )
    return count


async def unchecked(conn: Connection, platform: Platform, age: timedelta, limit: int) -> list[Room]:
    """List a platform's channels that are due a lookup, the invalidated ones first.

    No turn looks up the room of talk, so one is also due while talk waits to learn its kind. It
    goes before all others, since each of its messages asks for a round of lookups until then.
    """
    rows = await conn.rows(
        """WITH awaited AS (SELECT room_id FROM messages WHERE was_open IS NULL AND is_talk)
        SELECT * FROM rooms WHERE starts_with(space, %s) AND key !~ '^[@#]'
            AND (checked_at IS NULL OR checked_at < now() - %s
                OR checked_at < now() - interval '1 minute' AND id IN (TABLE awaited))
        ORDER BY id IN (TABLE awaited) DESC, checked_at NULLS FIRST, random() LIMIT %s""",
        [f"{platform}:", age, limit],
    )
    return [from_row(conn, row) for row in rows]


async def spaces(conn: Connection, platform: Platform) -> list[SpaceRef]:
    """List a platform's spaces that have a stored room."""
    query = "SELECT DISTINCT space FROM rooms WHERE starts_with(space, %s)"
    found = map(SpaceRef.parse, await conn.column(query, [f"{platform}:"]))
    return [space for space in found if space.key]


async def move(conn: Connection, space: SpaceRef, old: str, new: str) -> None:
    """Follow a channel to its new id, unless something was stored under that one already."""
    ids = {"space": str(space), "old": old, "new": new}
    if await conn.execute(
        """UPDATE rooms SET key = %(new)s WHERE space = %(space)s AND key = %(old)s
        AND NOT EXISTS (SELECT FROM rooms WHERE space = %(space)s AND key = %(new)s)""",
        ids,
    ):
        for table in ("threads", "messages", "fetched_sources", "turns"):
            await conn.execute(f"UPDATE {table} SET channel = %(new)s WHERE channel = %(old)s", ids)
        await conn.execute(
            """UPDATE messages
            SET file_message = %(new)s || substr(file_message, length(%(old)s) + 1)
            WHERE starts_with(file_message, %(old)s || '/')""",
            ids,
        )
    await conn.execute(
        """INSERT INTO tombstones SELECT %(new)s, key FROM tombstones WHERE channel = %(old)s
        ON CONFLICT DO NOTHING""",
        ids,
    )


def from_row(conn: Connection, row: DictRow) -> Room:
    return Room(
        id=row["id"],
        ref=RoomRef(SpaceRef.parse(row["space"]), row["key"]),
        name=conn.decrypt(row["name"]),
        kind=RoomKind(row["kind"]) if row["kind"] else None,
        checked_at=row["checked_at"],
    )
