"""Facts that went with a message which they depended on, and that wait to be learned again."""

from collections.abc import Collection
from dataclasses import dataclass, field

from rapport_memory.db.database import Connection
from rapport_memory.ids import FactId, MessageId


@dataclass(frozen=True)
class LostFact:
    """What is kept of such a fact: its author's own words, and nothing that a model wrote."""

    id: FactId
    message_id: MessageId
    topic: int | None  # None if other versions of it remain, which a comparison then finds
    pinned: bool
    quote: str = field(repr=False)


async def of(conn: Connection, message_ids: Collection[MessageId]) -> list[LostFact]:
    query = "SELECT * FROM lost_facts WHERE message_id = ANY(%s) ORDER BY id"
    rows = await conn.rows(query, [list(message_ids)])
    return [LostFact(quote=conn.decrypt(row.pop("quote")), **row) for row in rows]


async def add(conn: Connection, lost: Collection[LostFact]) -> None:
    """Note erased facts, or new quotes for those noted, and queue their messages.

    A message that still waits for its first reading needs no note: all of it will be read.
    """
    for each in lost:
        await conn.execute(
            """INSERT INTO lost_facts
            SELECT %(id)s, m.id, nullif(%(topic)s::bigint, (
                SELECT min(topic) FROM facts WHERE topic = %(topic)s)), %(pinned)s, %(quote)s
            FROM messages m WHERE m.id = %(message_id)s AND (
                learn_after IS NULL AND learn_attempts = 0
                OR EXISTS (SELECT FROM lost_facts WHERE message_id = m.id))
            ON CONFLICT (id) DO UPDATE SET quote = excluded.quote""",
            vars(each) | {"quote": conn.cipher.encrypt(each.quote)},
        )
    await conn.execute(
        "UPDATE messages SET learn_after = now(), learn_attempts = 0 WHERE id = ANY(%s)",
        [[each.message_id for each in lost]],
    )


async def drop(conn: Connection, message_ids: Collection[MessageId]) -> None:
    await conn.execute("DELETE FROM lost_facts WHERE message_id = ANY(%s)", [list(message_ids)])
