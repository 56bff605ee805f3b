"""The talk that waits to be learned, and the allowance of model calls for it.

Talk waits while `batch_after` is set. Each message that is read earns its space one credit, and
each call costs ten. So a short batch, which needs more than it earns, is paid for by full ones.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta

from rapport_memory.db import lost_facts, messages
from rapport_memory.db.database import Connection
from rapport_memory.db.learning_queue import CLAIM_TIME, MAX_ATTEMPTS
from rapport_memory.ids import MessageId
from rapport_memory.records import Message

TALK_KEY = "#talk"  # the account to which a space's batches are charged

MESSAGES_A_CALL = 10
FULL_BATCH = 40
MOST_CREDIT = 1_000
PATIENCE = timedelta(minutes=10)  # of talk, for its batch to fill up
EARLIER_MESSAGES, MOST_EARLIER = 10, 120  # of each thread in a batch, and of all
FIRST_DELAY = timedelta(seconds=30)  # after a failure; it doubles with each attempt

_WORST_COST = 2 * MESSAGES_A_CALL  # one call reads, and one may compare
_READABLE = "m.is_talk AND m.position IS NOT NULL AND NOT m.thread_only AND NOT a.paused"
# Words of one message can enter another's fact, so a batch's messages all have the same audience.
_ALIKE = "(m.room_id, m.was_open, m.for_team) = (%(room_id)s, %(was_open)s, %(for_team)s)"
_DUE = f"""SELECT r.space, m.room_id, m.was_open, m.for_team
    FROM messages m JOIN accounts a ON a.id = m.account_id JOIN rooms r ON r.id = m.room_id
    LEFT JOIN batch_learning b USING (space)
    WHERE batch_after <= now() AND {_READABLE} AND m.was_open IS NOT NULL
        AND coalesce(busy_until <= now(), true)
    GROUP BY 1, 2, 3, 4, credit
    HAVING count(*) >= {FULL_BATCH}
        OR min(batch_after) <= now() - %s AND count(*) + coalesce(credit, 0) >= {_WORST_COST}
    ORDER BY max(m.said_at) DESC LIMIT 1"""


@dataclass(frozen=True)
class Batch:
    """Talk of one room, oldest first. Its space is held for `CLAIM_TIME`, or until `release`."""

    space: str
    new: Sequence[Message]
    earlier: Sequence[Message]  # what led up to it in its threads


async def is_due(conn: Connection) -> bool:
    return bool(await conn.execute(_DUE, [PATIENCE]))


async def claim_next(conn: Connection) -> Batch | None:
    """Take the newest batch that is full, or has waited and can be paid for."""
    if (group := await conn.row(_DUE, [PATIENCE])) is None:
        return None
    credit = await conn.value(
        """INSERT INTO batch_learning AS b VALUES (%s, 0, now() + %s) ON CONFLICT (space) DO UPDATE
        SET busy_until = excluded.busy_until WHERE b.busy_until <= now() RETURNING credit""",
        [group["space"], CLAIM_TIME],
    )
    if credit is None:
        return None
    new = await messages.select(
        conn,
        f"""batch_after <= now() AND {_READABLE} AND {_ALIKE}
        ORDER BY m.said_at DESC, m.id DESC LIMIT {FULL_BATCH}""",
        group,
    )
    if not new or len(new) + credit < _WORST_COST:  # another worker has just read them
        await release(conn, group["space"])
        return None
    earlier = await messages.select(
        conn,
        f"""{_READABLE} AND {_ALIKE} AND m.id <> ALL(%(ids)s) AND m.id IN (
            SELECT e.id FROM messages n JOIN messages e ON e.thread_id = n.thread_id AND (
                e.position BETWEEN n.position - {EARLIER_MESSAGES} AND n.position
                OR e.key = (SELECT key FROM threads WHERE id = n.thread_id) AND e.position = 1)
            WHERE n.id = ANY(%(ids)s))
        ORDER BY m.said_at DESC LIMIT {MOST_EARLIER}""",
        group | {"ids": [each.id for each in new]},
    )
    return Batch(group["space"], new[::-1], earlier[::-1])


async def unchanged(conn: Connection, said: Collection[Message]) -> dict[MessageId, Message]:
    """Read again those of these that a new batch would see the same. Ask behind the fence."""
    revisions = {each.id: each.revision for each in said}
    condition = "m.id = ANY(%s) AND m.is_talk AND NOT m.thread_only AND NOT a.paused"
    found = await messages.select(conn, condition, [list(revisions)])
    return {each.id: each for each in found if each.revision == revisions[each.id]}


async def finish(conn: Connection, ids: Collection[MessageId]) -> None:
    """End the wait of messages that were read."""
    query = "UPDATE messages SET batch_after = NULL, learn_attempts = 0 WHERE id = ANY(%s)"
    await conn.execute(query, [list(ids)])
    await lost_facts.drop(conn, ids)


async def fail(conn: Connection, batch: Batch) -> None:
    """Have a batch tried again later. After the last attempt it counts as failed, as any does."""
    await conn.execute(
        f"""UPDATE messages SET learn_attempts = learn_attempts + 1, batch_after = CASE
            WHEN learn_attempts + 1 < {MAX_ATTEMPTS} THEN now() + %s * 2 ^ learn_attempts END
        WHERE id = ANY(%s) AND batch_after IS NOT NULL""",
        [FIRST_DELAY, [each.id for each in batch.new]],
    )


async def give_up(conn: Connection, ids: Collection[MessageId]) -> None:
    """Mark messages as failed at once, since another attempt would end the same way."""
    query = "UPDATE messages SET batch_after = NULL, learn_attempts = %s WHERE id = ANY(%s)"
    await conn.execute(query, [MAX_ATTEMPTS, list(ids)])


async def release(
    conn: Connection, space: str, *, read: int = 0, calls: int = 0, after: timedelta = timedelta()
) -> None:
    """Settle a batch's account, and let the space's next one begin after a while."""
    await conn.execute(
        f"""UPDATE batch_learning SET busy_until = now() + %s,
            credit = least(greatest(credit + %s, 0), {MOST_CREDIT}) WHERE space = %s""",
        [after, read - MESSAGES_A_CALL * calls, space],
    )
