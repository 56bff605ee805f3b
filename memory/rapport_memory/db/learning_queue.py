"""What waits to be learned.

A message waits while `learn_after` is set. It has failed when that is cleared with all its
attempts used. For talk, setting it puts the message in `batch_queue` instead.
"""

from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from rapport_memory.db import accounts, lost_facts, messages
from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, MessageId
from rapport_memory.records import Account, Message

MAX_ATTEMPTS = 10
CLAIM_TIME = timedelta(minutes=5)  # how long a crashed worker delays its message

_FAILED = f"learn_after IS NULL AND learn_attempts >= {MAX_ATTEMPTS}"
# The facts `f` that a person's new one may be linked to: of a linked account, those from its DM.
COMPARABLE = """(f.account_id = %(own)s::bigint OR f.account_id = %(linked)s::bigint
    AND EXISTS (SELECT FROM rooms WHERE id = f.room_id AND kind = 'direct'))"""


class Claim(NamedTuple):
    """A message that one worker has taken for `CLAIM_TIME`. Attempts count from 1."""

    message: Message
    author: Account
    attempt: int


def comparable_params(account: Account, **others: object) -> dict[str, object]:
    return {"own": account.id, "linked": account.linked_id, **others}


async def claim_next(conn: Connection) -> Claim | None:
    """Take the newest message that is due."""
    due = """SELECT id FROM messages WHERE learn_after <= now()
        ORDER BY said_at DESC LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED"""
    return await _claim(conn, due)


async def claim(conn: Connection, message_id: MessageId) -> Claim | None:
    """Take a message whether or not it is due, unless it is talk."""
    return await _claim(conn, "SELECT id FROM messages WHERE id = %s AND NOT is_talk", message_id)


async def _claim(conn: Connection, choice: str, *params: object) -> Claim | None:
    row = await conn.row(
        f"""UPDATE messages SET learn_after = now() + %s, learn_attempts = learn_attempts + 1
        WHERE id = ({choice}) RETURNING id, learn_attempts""",
        [CLAIM_TIME, *params],
    )
    if row is None or not (found := await messages.get_many(conn, [row["id"]])):
        return None
    return Claim(found[0], await accounts.get(conn, found[0].account_id), row["learn_attempts"])


async def finish(conn: Connection, message: Message) -> None:
    """End a message's wait. If it changed since it was read, it is due again at once."""
    await conn.execute(
        """UPDATE messages SET learn_attempts = 0,
            learn_after = CASE WHEN revision <> %s THEN now() END
        WHERE id = %s AND learn_after IS NOT NULL""",
        [message.revision, message.id],
    )
    await lost_facts.drop(conn, [message.id])


async def postpone(
    conn: Connection, message_id: MessageId, delay: timedelta, *, attempted: bool
) -> None:
    """Make a message due after a delay. Unless `attempted`, the claim uses up no attempt."""
    await conn.execute(
        """UPDATE messages SET learn_after = now() + %s,
            learn_attempts = greatest(learn_attempts - %s, 0)
        WHERE id = %s AND learn_after IS NOT NULL""",
        [delay, int(not attempted), message_id],
    )


async def give_up(conn: Connection, message_id: MessageId) -> None:
    """Mark a message as failed, until `retry_failed` or an edit queues it again."""
    await conn.execute(
        """UPDATE messages SET learn_after = NULL, learn_attempts = %s
        WHERE id = %s AND learn_after IS NOT NULL""",
        [MAX_ATTEMPTS, message_id],
    )


async def count_waiting(conn: Connection, account_ids: Iterable[AccountId] | None = None) -> int:
    """Count the messages still to be learned, due or not, of everyone or of these accounts."""
    count: int = await conn.value(
        """SELECT count(*) FROM messages WHERE learn_after IS NOT NULL
        AND (%(ids)s::bigint[] IS NULL OR account_id = ANY(%(ids)s))""",
        {"ids": None if account_ids is None else list(account_ids)},
    )
    return count


async def count_failed(conn: Connection) -> int:
    count: int = await conn.value(f"SELECT count(*) FROM messages WHERE {_FAILED}")
    return count


async def retry_failed(conn: Connection) -> int:
    """Make every failed message due again, and count them."""
    query = f"UPDATE messages SET learn_after = now(), learn_attempts = 0 WHERE {_FAILED}"
    return await conn.execute(query)
