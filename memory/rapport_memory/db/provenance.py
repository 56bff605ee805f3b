"""Where words came from, and which of the bot's replies had them in their prompts."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from rapport_memory.db.database import Connection
from rapport_memory.ids import FactId, MessageId, ThreadId
from rapport_memory.text import unescaped


@dataclass(frozen=True)
class StoredReply:
    id: MessageId
    thread_id: ThreadId
    recalled_messages: list[MessageId]
    recalled_facts: list[FactId]
    text: str | None = field(repr=False)  # with its tools' results; None once it has been erased


async def replies_reached(
    conn: Connection,
    threads: Mapping[ThreadId, MessageId],
    message_ids: Collection[MessageId],
    fact_ids: Collection[FactId],
    going: Collection[MessageId],
    spared: Collection[MessageId],
) -> list[StoredReply]:
    """Read the replies that follow a message in its thread, or that recalled one of these.

    `threads` holds the first of these messages in each of their threads.
    A reply never leaves its room, so rooms whose replies are all `going` are left out.
    """
    rows = await conn.rows(
        """WITH replies AS NOT MATERIALIZED (
            SELECT id, thread_id, room_id, recalled_messages, recalled_facts, body,
                tool_results, recalls_elsewhere
            FROM messages WHERE from_bot AND id <> ALL(%(spared)s::bigint[])
            UNION ALL
            SELECT id, thread_id, room_id, recalled_messages, recalled_facts, NULL, NULL, true
            FROM erased_replies),
        reached AS (
            SELECT r.* FROM replies r
            JOIN unnest(%(threads)s::bigint[], %(after)s::bigint[]) t (id, after)
                ON r.thread_id = t.id AND r.id > t.after
            UNION SELECT * FROM replies
                WHERE recalled_messages && %(messages)s::bigint[] AND recalls_elsewhere
            UNION SELECT * FROM replies WHERE recalled_facts && %(facts)s::bigint[])
        SELECT * FROM reached WHERE room_id IN (
            SELECT room_id FROM (SELECT DISTINCT room_id FROM reached) r WHERE EXISTS (
                SELECT FROM messages m WHERE m.room_id = r.room_id AND from_bot
                    AND m.id <> ALL(%(going)s::bigint[])))""",
        {
            "threads": list(threads),
            "after": list(threads.values()),
            "messages": list(message_ids),
            "facts": list(fact_ids),
            "going": list(going),
            "spared": list(spared),
        },
    )
    return [
        StoredReply(
            row["id"],
            row["thread_id"],
            row["recalled_messages"] or [],
            row["recalled_facts"] or [],
            row["body"]
            and f"{conn.decrypt(row['body'])}\n{unescaped(conn.decrypt(row['tool_results']))}",
        )
        for row in rows
    ]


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


async def move_recalls_to_source(
    conn: Connection, fact_ids: Collection[FactId], source_id: MessageId
) -> None:
    """Mark the replies that recalled these facts as having recalled their source message.

    An edit erases the facts and learns new ones, and a later erasure must still find the replies.
    """
    for table, more in (("messages", ", recalls_elsewhere = true"), ("erased_replies", "")):
        await conn.execute(
            f"""UPDATE {table} SET recalled_messages =
                array_remove(recalled_messages, %(source)s::bigint) || %(source)s::bigint {more}
            WHERE recalled_facts && %(facts)s::bigint[]""",
            {"source": source_id, "facts": list(fact_ids)},
        )
