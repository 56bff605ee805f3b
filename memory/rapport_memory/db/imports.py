"""What an import asks and writes, beyond single messages and facts."""

from collections.abc import Iterable, Mapping, Sequence

from rapport_memory.db import messages
from rapport_memory.db.batch_queue import FULL_BATCH, PATIENCE
from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, FactId, MessageId, RoomId, ThreadId
from rapport_memory.records import Message, Slot
from rapport_memory.refs import MessageRef

_ADDRESSES = "(channel, key) IN (SELECT * FROM unnest(%s::text[], %s::text[]))"
# New positions in the threads that turns have read; `talk.add` sorts the others. All but talk keeps
# its order, and a reply stays with its question.
_MOVES = """WITH timed AS (
        SELECT id, thread_id, position, CASE WHEN is_talk THEN said_at ELSE
            max(said_at) FILTER (WHERE NOT (is_talk OR from_bot))
                OVER (PARTITION BY thread_id ORDER BY position) END AS at
        FROM messages WHERE position IS NOT NULL AND thread_id IN (
            SELECT thread_id FROM messages WHERE room_id = %s AND position IS NOT NULL
            GROUP BY 1 HAVING bool_or(is_talk) AND NOT bool_and(is_context))),
    ranked AS (
        SELECT id, thread_id, position,
            row_number() OVER (PARTITION BY thread_id ORDER BY at NULLS FIRST, position) AS wanted,
            row_number() OVER (PARTITION BY thread_id ORDER BY position) AS held
        FROM timed)
    SELECT own.id, other.position FROM ranked own
    JOIN ranked other ON (other.thread_id, other.held) = (own.thread_id, own.wanted)
    WHERE own.wanted <> own.held"""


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


async def assume_closed(conn: Connection, refs: Sequence[MessageRef]) -> None:
    """Mark the talk that an import has just stored at these addresses, for `settle`."""
    await conn.execute(
        f"""UPDATE messages SET assumed_closed = true
        WHERE {_ADDRESSES} AND is_talk AND NOT (is_followed OR was_open)""",
        [[ref.channel for ref in refs], [ref.key for ref in refs]],
    )


async def assumed_closed(conn: Connection, room_id: RoomId) -> list[MessageId]:
    query = "SELECT id FROM messages WHERE room_id = %s AND assumed_closed"
    return await conn.column(query, [room_id])


async def keep_closed(conn: Connection, ids: Iterable[int]) -> None:
    """Have `settle` pass over these messages."""
    await conn.execute("UPDATE messages SET assumed_closed = false WHERE id = ANY(%s)", [list(ids)])


async def settle(conn: Connection, room_id: RoomId, is_open: bool) -> int:
    """Record whether a room's talk that was assumed closed is open, and count it."""
    count: int = await conn.value(
        """WITH said AS (
            UPDATE messages SET assumed_closed = false, was_open = %(open)s AND is_talk
            WHERE room_id = %(room)s AND assumed_closed RETURNING id, was_open),
        opened AS (SELECT id FROM said WHERE was_open),
        stated AS (
            UPDATE facts SET was_open = true WHERE message_id IN (TABLE opened) AND NOT EXISTS (
                SELECT FROM unnest(depends_on) source WHERE source NOT IN (TABLE opened)))
        SELECT count(*) FROM said""",
        {"room": room_id, "open": is_open},
    )
    return count


async def misplaced(conn: Connection, room_id: RoomId) -> bool:
    """Say whether any of a room's threads has talk behind messages that were said later."""
    return bool(await conn.execute(f"{_MOVES} LIMIT 1", [room_id]))


async def put_in_order(conn: Connection, room_id: RoomId) -> set[ThreadId]:
    """Move such talk to its place, and name the threads. Call it as an erasure would."""
    query = f"""UPDATE messages m SET position = moves.position FROM ({_MOVES}) moves
        WHERE m.id = moves.id RETURNING thread_id"""
    return set(await conn.column(query, [room_id]))


async def hasten_learning(conn: Connection, room_id: RoomId) -> None:
    """Have a room's last batch learned without waiting for more talk to fill it."""
    await conn.execute(
        """UPDATE messages SET batch_after = batch_after - %s WHERE id IN (
            SELECT id FROM messages WHERE room_id = %s AND batch_after <= now()
            ORDER BY said_at LIMIT %s)""",
        [PATIENCE, room_id, FULL_BATCH],
    )


async def count_waiting_talk(conn: Connection) -> int:
    return int(await conn.value("SELECT count(*) FROM messages WHERE batch_after IS NOT NULL"))
