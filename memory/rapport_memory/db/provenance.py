"""Where words came from, and which of the bot's replies had them in their prompts."""

from collections.abc import Collection
from dataclasses import dataclass, field

from rapport_memory.db.database import Connection
from rapport_memory.ids import FactId, MessageId, RoomId, ThreadId

# An erased reply leaves its trail: later ones may have had words from it.
_REPLIES = """(
    SELECT id, thread_id, room_id, parent_id, recalled_messages, recalled_facts, recalls_elsewhere,
        revision > 0 AS has_changed, body, tool_results
    FROM messages WHERE from_bot
    UNION ALL
    SELECT id, thread_id, room_id, NULL, recalled_messages, recalled_facts, true, true, NULL, NULL
    FROM erased_replies)"""


@dataclass(frozen=True, repr=False)
class StoredReply:
    """A reply with what its prompt recalled. Two are equal if they are the same row."""

    id: MessageId
    thread_id: ThreadId
    room_id: RoomId
    parent_id: MessageId | None = field(compare=False)
    recalled_messages: list[MessageId] = field(compare=False)
    recalled_facts: list[FactId] = field(compare=False)
    has_changed: bool = field(compare=False)  # it was erased, or lost sentences
    texts: list[str] = field(compare=False)  # its own and its tools' results; none once erased
    question: str = field(compare=False)


async def newest_id(conn: Connection) -> MessageId:
    return MessageId(await conn.value("SELECT coalesce(max(id), 0) FROM messages"))


async def first_recalls(
    conn: Connection, message_ids: Collection[MessageId], fact_ids: Collection[FactId]
) -> list[tuple[RoomId, MessageId]]:
    """Find in each room the first reply that recalled one of these, but in their own threads."""
    column, ids = ("recalled_facts", fact_ids) if fact_ids else ("recalled_messages", message_ids)
    rows = await conn.rows(
        f"""SELECT room_id, min(r.id) AS id FROM unnest(%s::bigint[]) wanted, LATERAL (
            SELECT id, room_id FROM {_REPLIES} r WHERE {column} @> ARRAY[wanted]
                {"" if fact_ids else "AND recalls_elsewhere"} OFFSET 0) r
        GROUP BY room_id""",
        [list(ids)],
    )
    return [(row["room_id"], row["id"]) for row in rows]


async def reply_ids(
    conn: Connection, room_id: RoomId, first: MessageId, last: MessageId
) -> list[MessageId]:
    """List a room's replies in a range of ids, in order."""
    ids: list[MessageId] = await conn.value(
        f"""SELECT ARRAY(SELECT id FROM {_REPLIES} r
            WHERE room_id = %s AND id BETWEEN %s AND %s ORDER BY id + 0)""",
        [room_id, first, last],
    )
    return ids


async def replies(conn: Connection, ids: Collection[MessageId]) -> list[StoredReply]:
    return await _read(conn, "id = ANY(%s)", [list(ids)])


async def replies_after(
    conn: Connection, after: MessageId, known: Collection[MessageId]
) -> list[StoredReply]:
    """Read the replies that came after a message, in every room, but for those already known."""
    return await _read(conn, "id > %s AND id <> ALL(%s::bigint[])", [after, list(known)])


async def usual_talk(
    conn: Connection, room_id: RoomId, start: MessageId, limit: int
) -> list[MessageId]:
    """List a room's latest messages, leaving out the replies from `start` on."""
    ids: list[MessageId] = await conn.value(
        """SELECT ARRAY(SELECT id FROM messages WHERE room_id = %s AND (NOT from_bot OR id < %s)
            ORDER BY id + 0 DESC LIMIT %s)""",
        [room_id, start, limit],
    )
    return ids


async def texts(conn: Connection, ids: Collection[MessageId]) -> list[str]:
    bodies = await conn.column("SELECT body FROM messages WHERE id = ANY(%s)", [list(ids)])
    return list(map(conn.decrypt, bodies))


async def sources(
    conn: Connection, fact_ids: Collection[FactId]
) -> dict[FactId, tuple[MessageId, ThreadId]]:
    """Find where facts were said, also where that message has expired."""
    rows = await conn.rows(
        """SELECT f.id, message_id, thread_id FROM facts f JOIN messages m ON m.id = message_id
        WHERE f.id = ANY(%(ids)s)
        UNION ALL
        SELECT fact_id, message_id, thread_id FROM expired_sources WHERE fact_id = ANY(%(ids)s)""",
        {"ids": list(fact_ids)},
    )
    return {row["id"]: (row["message_id"], row["thread_id"]) for row in rows}


async def recalling_only_facts(
    conn: Connection, fact_ids: Collection[FactId], source_id: MessageId
) -> list[MessageId]:
    """List the replies that recalled one of these facts, and cannot be found by their source.

    An edit erases the facts and learns new ones, and a later erasure must still find the replies.
    """
    ids: list[MessageId] = await conn.value(
        f"""SELECT ARRAY(SELECT id FROM {_REPLIES} r WHERE recalled_facts && %s::bigint[]
            AND (recalls_elsewhere AND %s::bigint = ANY(recalled_messages)) IS NOT TRUE)""",
        [list(fact_ids), source_id],
    )
    return ids


async def add_recall(conn: Connection, ids: Collection[MessageId], source_id: MessageId) -> None:
    """Mark these replies as having recalled a message."""
    for table, more in (("messages", ", recalls_elsewhere = true"), ("erased_replies", "")):
        await conn.execute(
            f"""UPDATE {table} SET recalled_messages =
                array_remove(recalled_messages, %(source)s::bigint) || %(source)s::bigint {more}
            WHERE id = ANY(%(ids)s)""",
            {"source": source_id, "ids": list(ids)},
        )


async def move_recalls_to_context(conn: Connection, fact_ids: Collection[FactId]) -> None:
    """Mark the replies that recalled these facts as having recalled all that they depend on."""
    tables = (("messages", ", recalls_elsewhere = true"), ("erased_replies", ""))
    for table, more in tables if fact_ids else ():
        await conn.execute(
            f"""UPDATE {table} r SET recalled_messages = ARRAY(
                SELECT unnest(r.recalled_messages) UNION SELECT unnest(depends_on) FROM facts f
                WHERE f.id = ANY(%(facts)s::bigint[]) AND f.id = ANY(r.recalled_facts)) {more}
            WHERE recalled_facts && %(facts)s::bigint[]""",
            {"facts": list(fact_ids)},
        )


async def _read(conn: Connection, condition: str, params: list[object]) -> list[StoredReply]:
    rows = await conn.rows(
        f"""SELECT *, (SELECT body FROM messages WHERE id = r.parent_id) AS question
        FROM {_REPLIES} r WHERE {condition} ORDER BY id""",
        params,
    )
    return [
        StoredReply(
            row["id"],
            row["thread_id"],
            row["room_id"],
            row["parent_id"],
            row["recalled_messages"] or [],
            row["recalled_facts"] or [],
            row["has_changed"],
            [conn.decrypt(row[column]) for column in ("body", "tool_results") if row[column]],
            conn.decrypt(row["question"]),
        )
        for row in rows
    ]
