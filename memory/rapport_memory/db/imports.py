"""What an import asks and writes, beyond single messages and facts."""

from collections.abc import Iterable, Mapping

from rapport_memory.db import messages
from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, FactId, MessageId
from rapport_memory.records import Message, Slot
from rapport_memory.refs import MessageRef

_ADDRESSES = "(channel, key) IN (SELECT * FROM unnest(%s::text[], %s::text[]))"


async def at_addresses(
    conn: Connection, refs: Iterable[MessageRef]
) -> dict[MessageRef | None, Message | None]:
    """Read the messages at these addresses. One with a tombstone reads as None."""
    wanted = list(refs)
    params = [[ref.channel for ref in wanted], [ref.key for ref in wanted]]
    ids = await conn.column(f"SELECT id FROM messages WHERE {_ADDRESSES}", params)
    found: dict[MessageRef | None, Message | None] = {
        message.ref: message for message in await messages.get_many(conn, ids)
    }
    for row in await conn.rows(f"SELECT channel, key FROM tombstones WHERE {_ADDRESSES}", params):
        found[MessageRef(row["channel"], row["key"])] = None
    return found


async def set_parents(conn: Connection, questions: Mapping[MessageId, MessageId]) -> None:
    """Tie each reply, given as a key, to the message that it answered."""
    await conn.execute(
        """UPDATE messages m SET parent_id = question
        FROM unnest(%s::bigint[], %s::bigint[]) AS pair (reply, question) WHERE m.id = reply""",
        [list(questions), list(questions.values())],
    )


async def last_message_id(conn: Connection) -> MessageId:
    return MessageId(await conn.value("SELECT coalesce(max(id), 0) FROM messages"))


async def wrote_over_a_tombstone(conn: Connection, after: MessageId) -> bool:
    """Say whether a message that this transaction stored has been erased meanwhile."""
    return bool(
        await conn.value(
            """SELECT EXISTS (SELECT FROM messages JOIN tombstones USING (channel, key)
            WHERE id > %s AND stored_at = now())""",
            [after],
        )
    )


async def is_blank(conn: Connection, account_id: AccountId) -> bool:
    """Say whether an account has no memory here, and has never imported or exported any."""
    return not await conn.value(
        """SELECT EXISTS (SELECT FROM messages WHERE account_id = %(id)s)
            OR EXISTS (SELECT FROM facts WHERE account_id = %(id)s)
            OR EXISTS (SELECT FROM passports WHERE account_id = %(id)s)""",
        {"id": account_id},
    )


async def slot_topic(conn: Connection, account_id: AccountId, slot: Slot) -> int | None:
    query = "SELECT max(topic) FROM facts WHERE account_id = %s AND slot = %s"
    topic: int | None = await conn.value(query, [account_id, slot.value])
    return topic


async def new_group(conn: Connection) -> int:
    """Draw a number for a topic or a claim."""
    return int(await conn.value("SELECT nextval('fact_groups')"))


async def set_recalled(
    conn: Connection, reply: MessageId, message_ids: list[MessageId], fact_ids: list[FactId]
) -> None:
    """Record which messages and facts were in a reply's prompt."""
    await conn.execute(
        "UPDATE messages SET recalled_messages = %s, recalled_facts = %s WHERE id = %s",
        [message_ids or None, fact_ids or None, reply],
    )


async def last_erasure_id(conn: Connection) -> int:
    return int(await conn.value("SELECT coalesce(max(id), 0) FROM erasures"))


async def erased_since(conn: Connection, after: int, reasons: Iterable[str]) -> set[AccountId]:
    """List the accounts that had an erasure for one of these reasons, after the one given."""
    query = "SELECT account_id FROM erasures WHERE id > %s AND reason = ANY(%s)"
    return set(await conn.column(query, [after, list(reasons)]))
