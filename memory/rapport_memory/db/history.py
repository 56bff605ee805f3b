"""Which of a thread's messages on its platform are stored, and how far it has been fetched."""

from collections.abc import Sequence

from rapport_memory.db.database import Connection
from rapport_memory.ids import MessageId, ThreadId
from rapport_memory.refs import MessageRef, RoomRef

_REFS = "unnest(%(channels)s::text[], %(keys)s::text[]) refs (channel, key)"


async def known(conn: Connection, refs: Sequence[MessageRef]) -> set[MessageRef]:
    """Pick the messages that are stored, or were erased, alone or with their channel, for good."""
    rows = await conn.rows(
        f"""SELECT channel, key FROM {_REFS} JOIN messages USING (channel, key)
        UNION ALL SELECT channel, key FROM {_REFS} WHERE EXISTS (
            SELECT FROM tombstones t WHERE t.channel = refs.channel AND t.key IN (refs.key, ''))""",
        _of(refs),
    )
    return {MessageRef(**row) for row in rows}


async def only_context(
    conn: Connection, room: RoomRef, refs: Sequence[MessageRef]
) -> dict[MessageRef, MessageId]:
    """Pick a room's messages that are kept to their thread only for not being said to the bot."""
    rows = await conn.rows(
        f"""SELECT m.id, channel, key FROM {_REFS} JOIN messages m USING (channel, key)
        WHERE room_id = (SELECT id FROM rooms r WHERE (r.space, r.key) = (%(space)s, %(room)s))
            AND thread_only AND is_context AND NOT (while_paused OR declined) AND parent_id IS NULL
            AND NOT EXISTS (SELECT FROM tombstones t WHERE (t.channel, t.key) = (m.channel, m.key))
        """,
        {"space": str(room.space), "room": room.key, **_of(refs)},
    )
    return {MessageRef(row["channel"], row["key"]): row["id"] for row in rows}


async def not_entered(
    conn: Connection, thread_id: ThreadId, refs: Sequence[MessageRef]
) -> dict[MessageRef, MessageId]:
    """Pick the stored messages that no turn has read, are owed no answer, and lost no words."""
    rows = await conn.rows(
        f"""SELECT m.id, channel, key FROM {_REFS} JOIN messages m USING (channel, key)
        WHERE thread_id = %(thread)s AND (position IS NULL OR is_talk)
            AND NOT EXISTS (SELECT FROM turns WHERE message_id = m.id)
            AND NOT EXISTS (SELECT FROM tombstones t WHERE (t.channel, t.key) = (m.channel, m.key))
        """,
        {"thread": thread_id, **_of(refs)},
    )
    return {MessageRef(row["channel"], row["key"]): row["id"] for row in rows}


async def mark_read(conn: Connection, thread_id: ThreadId, key: str, *, has_gap: bool) -> None:
    query = "UPDATE threads SET read_through = %s, has_gap = has_gap OR %s WHERE id = %s"
    await conn.execute(query, [key, has_gap, thread_id])


def _of(refs: Sequence[MessageRef]) -> dict[str, list[str]]:
    return {"channels": [ref.channel for ref in refs], "keys": [ref.key for ref in refs]}
