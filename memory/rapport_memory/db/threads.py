"""Threads, and the counter that fences their turns."""

from collections.abc import Iterable
from datetime import datetime

from psycopg.rows import DictRow

from rapport_memory.db import drafts
from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, ThreadId
from rapport_memory.records import Room, Thread
from rapport_memory.refs import RoomRef, SpaceRef, ThreadRef

OTHER_BOTS = "#bots"  # the account that other apps' messages are kept under, as context

SELECT = """
    SELECT t.*, r.space, r.key AS room_key FROM threads t JOIN rooms r ON r.id = t.room_id WHERE """


async def find(conn: Connection, ref: ThreadRef) -> Thread | None:
    """Find the thread that is running at this address."""
    row = await conn.row(
        SELECT + "NOT t.closed AND (r.space, r.key, t.channel, t.key) = (%s, %s, %s, %s)",
        [str(ref.room.space), ref.room.key, ref.channel, ref.key],
    )
    return from_row(row) if row else None


async def get(conn: Connection, thread_id: ThreadId) -> Thread | None:
    row = await conn.row(SELECT + "t.id = %s", [thread_id])
    return from_row(row) if row else None


async def ensure(conn: Connection, room: Room, channel: str, key: str = "") -> Thread:
    """Find the running thread at an address, or start one."""
    ref = ThreadRef(room.ref, channel, key)
    while (thread := await find(conn, ref)) is None:
        await conn.execute(
            "INSERT INTO threads (room_id, channel, key) VALUES (%s, %s, %s)"
            " ON CONFLICT DO NOTHING",
            [room.id, channel, key],
        )
    return thread


async def close(conn: Connection, thread_id: ThreadId) -> None:
    """End a thread, so that the next message in its place starts a new one."""
    await conn.execute("UPDATE threads SET closed = true WHERE id = %s", [thread_id])


async def set_has_others(conn: Connection, thread_id: ThreadId, has_others: bool) -> None:
    await conn.execute("UPDATE threads SET has_others = %s WHERE id = %s", [has_others, thread_id])


async def speakers(conn: Connection, thread_id: ThreadId) -> set[AccountId]:
    """List the people who have written in a thread, or nobody if it holds only talk."""
    return set(
        await conn.column(
            """SELECT DISTINCT account_id FROM messages JOIN accounts a ON a.id = account_id
            WHERE thread_id = %s AND NOT from_bot AND file_id IS NULL AND a.key <> %s
                AND EXISTS (SELECT FROM messages WHERE thread_id = %s AND NOT is_talk)""",
            [thread_id, OTHER_BOTS, thread_id],
        )
    )


async def began_after(conn: Connection, thread_id: ThreadId, moment: datetime) -> bool:
    """Say whether the bot was first called into a thread after a moment."""
    query = """SELECT min(said_at) > %s FROM messages
        WHERE thread_id = %s AND NOT is_context AND file_id IS NULL"""
    return bool(await conn.value(query, [moment, thread_id]))


async def invalidate(conn: Connection, ids: Iterable[ThreadId]) -> None:
    """Drop these threads' checkpoints and drafts, and refuse their running turns' writes."""
    thread_ids = list(ids)
    await conn.execute(
        "UPDATE threads SET erasures = erasures + 1 WHERE id = ANY(%s)", [thread_ids]
    )
    await drop_checkpoints(conn, thread_ids)
    await drafts.drop(conn, thread_ids=thread_ids)


async def lock_checkpoint(conn: Connection, thread_id: ThreadId) -> str | None:
    """Keep other writers from a thread's checkpoint until the transaction ends, and read its id."""
    await conn.execute("SELECT FROM threads WHERE id = %s FOR NO KEY UPDATE", [thread_id])
    query = "SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = %s"
    checkpoint_id: str | None = await conn.value(query, [str(thread_id)])
    return checkpoint_id


async def drop_checkpoints(conn: Connection, ids: Iterable[ThreadId]) -> None:
    keys = [str(thread_id) for thread_id in ids]
    for table in ("checkpoint_blobs", "checkpoint_writes", "checkpoints"):
        await conn.execute(f"DELETE FROM {table} WHERE thread_id = ANY(%s)", [keys])


def from_row(row: DictRow) -> Thread:
    room = RoomRef(SpaceRef.parse(row["space"]), row["room_key"])
    return Thread(
        id=row["id"],
        room_id=row["room_id"],
        ref=ThreadRef(room, row["channel"], row["key"]),
        last_position=row["last_position"],
        erasures=row["erasures"],
        has_others=row["has_others"],
        read_through=row["read_through"],
        has_gap=row["has_gap"],
    )
