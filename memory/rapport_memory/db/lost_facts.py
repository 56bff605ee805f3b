"""Facts that went with a message which they depended on, and that wait to be learned again."""

from collections.abc import Collection
from dataclasses import dataclass, field

from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, FactId, MessageId


@dataclass(frozen=True)
class LostFact:
    """What is kept of such a fact: its author's own words, and nothing that a model wrote."""

    id: FactId
    message_id: MessageId
    topic: int
    pinned: bool
    was_shared: bool
    quote: str = field(repr=False)  # "" once those words have gone
    keeps_topic: bool = True  # `add` clears it for one that hid earlier versions


async def of(conn: Connection, message_ids: Collection[MessageId]) -> list[LostFact]:
    return await _select(conn, "l.message_id = ANY(%s)", message_ids)


async def of_person(conn: Connection, account_ids: Collection[AccountId]) -> list[LostFact]:
    """Read those of a person's that can still return."""
    own = "(SELECT account_id FROM messages WHERE id = l.message_id) = ANY(%s)"
    return [each for each in await _select(conn, own, account_ids) if each.quote]


async def _select(conn: Connection, condition: str, ids: Collection[int]) -> list[LostFact]:
    rows = await conn.rows(f"SELECT * FROM lost_facts l WHERE {condition} ORDER BY id", [list(ids)])
    return [LostFact(quote=conn.decrypt(row.pop("quote")), **row) for row in rows]


async def add(conn: Connection, lost: Collection[LostFact]) -> None:
    """Note erased facts, or new quotes for those noted, and queue their messages.

    A message that still waits for its first reading needs no note: all of it will be read.
    A fact that was outdated stays on its topic, or it could return as current. One that was the
    newest version may mean something else now, so a comparison must place it.
    """
    for each in lost:
        await conn.execute(
            """INSERT INTO lost_facts
            SELECT %(id)s, m.id, %(topic)s::bigint, coalesce(m.said_at < (
                SELECT max(said_at) FROM facts WHERE topic = %(topic)s::bigint), true),
                %(pinned)s, %(was_shared)s, %(quote)s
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
