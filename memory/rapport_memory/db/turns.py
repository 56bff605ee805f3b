"""Turns: the answers that are owed, and what has been posted for each."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from uuid import UUID

from rapport_memory.db import messages
from rapport_memory.db.database import Connection
from rapport_memory.db.messages import NewMessage
from rapport_memory.ids import AccountId, MessageId, ThreadId, TurnId
from rapport_memory.refs import TERMINAL, MessageRef, Platform


@dataclass(frozen=True)
class PendingTurn:
    """A question, a typed command or a notice that has not been dealt with yet."""

    id: TurnId
    thread_id: ThreadId
    account_id: AccountId
    message_id: MessageId | None  # None for a command or a notice, and once the question is erased
    ref: MessageRef
    payload: str = field(repr=False)  # the column `extras`
    queued_at: datetime
    attempts: int  # this one, and those before it that ended in a crash
    intended: int  # posts that were begun. One more than `posts` has may be on the platform.
    posts: list[str]


async def begin_next(conn: Connection, thread_id: ThreadId) -> PendingTurn | None:
    """Count an attempt at a thread's next turn: one already begun, or else the first written."""
    row = await conn.row(
        """UPDATE turns SET attempts = attempts + 1 WHERE id = (
            SELECT t.id FROM turns t LEFT JOIN messages m ON m.id = t.message_id
            WHERE t.thread_id = %s
            ORDER BY t.attempts + t.intended = 0 AND m.position IS NULL,
                coalesce(m.said_at, t.command_said_at, t.queued_at), t.id
            LIMIT 1)
        RETURNING id, thread_id, account_id, message_id, channel, key, extras, queued_at, attempts,
            intended, posts""",
        [thread_id],
    )
    if row is None:
        return None
    ref, payload = MessageRef(row.pop("channel"), row.pop("key")), conn.decrypt(row.pop("extras"))
    return PendingTurn(**row, ref=ref, payload=payload)


async def add_question(
    conn: Connection,
    question: NewMessage,
    ref: MessageRef,
    payload: str = "",
    *,
    even_if_context: bool = False,
) -> bool:
    """Store a message with a turn that answers at `ref`. Return False if `messages.add` refuses.

    With `even_if_context`, one that is stored already as mere context gets its turn too.
    """
    message_id = await messages.add(conn, question)
    if message_id is None and even_if_context:
        message_id = await messages.make_question(conn, question)
    if message_id is None:
        return False
    await conn.execute(
        """INSERT INTO turns (thread_id, account_id, message_id, channel, key, extras)
        SELECT thread_id, account_id, id, %s, %s, %s FROM messages WHERE id = %s""",
        [ref.channel, ref.key, _encrypted(conn, payload), message_id],
    )
    return True


async def add_command(
    conn: Connection,
    thread_id: ThreadId,
    account_id: AccountId,
    ref: MessageRef,
    payload: str,
    said_at: datetime,
) -> None:
    """Store a turn for a command that was typed as a message. The message is not kept."""
    await conn.execute(
        """INSERT INTO turns (thread_id, account_id, channel, key, extras, command_said_at)
        VALUES (%s, %s, %s, %s, %s, %s)""",
        [thread_id, account_id, ref.channel, ref.key, _encrypted(conn, payload), said_at],
    )


async def add_notice(
    conn: Connection, thread_id: ThreadId, account_id: AccountId, ref: MessageRef, payload: str
) -> None:
    """Store a turn that posts the text in its payload."""
    await conn.execute(
        """INSERT INTO turns (thread_id, account_id, channel, key, extras)
        VALUES (%s, %s, %s, %s, %s)""",
        [thread_id, account_id, ref.channel, ref.key, _encrypted(conn, payload)],
    )


def _encrypted(conn: Connection, payload: str) -> bytes | None:
    return conn.cipher.encrypt(payload) if payload else None


async def payload(conn: Connection, turn_id: TurnId) -> str:
    """Read a turn's payload again: an erasure may have cleared it."""
    return conn.decrypt(await conn.value("SELECT extras FROM turns WHERE id = %s", [turn_id]))


async def payloads_for(conn: Connection, ref: MessageRef) -> list[str]:
    """Read the payloads of the turns that still owe this message an answer."""
    query = "SELECT extras FROM turns WHERE channel = %s AND key = %s"
    return list(map(conn.decrypt, await conn.column(query, [ref.channel, ref.key])))


async def payloads_in(conn: Connection, thread_id: ThreadId) -> list[str]:
    """Read the payloads of the notices and commands that wait in a thread, oldest first."""
    query = "SELECT extras FROM turns WHERE thread_id = %s AND message_id IS NULL ORDER BY id"
    return list(map(conn.decrypt, await conn.column(query, [thread_id])))


async def set_payload(conn: Connection, turn_id: TurnId, new: str) -> None:
    query = "UPDATE turns SET extras = %s WHERE id = %s"
    await conn.execute(query, [_encrypted(conn, new), turn_id])


async def hand_back(conn: Connection, turn_id: TurnId) -> None:
    """Uncount an attempt that was stopped through no fault of its turn."""
    await conn.execute("UPDATE turns SET attempts = attempts - 1 WHERE id = %s", [turn_id])


async def set_posts(
    conn: Connection, turn_id: TurnId, holder: UUID, posts: list[str], intended: int
) -> bool:
    """Record a reply's posts, unless another worker has taken over."""
    return bool(
        await conn.execute(
            """WITH held AS (
                UPDATE leases SET last_post = coalesce(%(last)s, last_post)
                WHERE holder = %(holder)s
                    AND thread_id = (SELECT thread_id FROM turns WHERE id = %(id)s)
                RETURNING 1)
            UPDATE turns SET posts = %(posts)s, intended = %(intended)s FROM held WHERE id = %(id)s
            """,
            {
                "id": turn_id,
                "holder": holder,
                "posts": posts,
                "last": posts[-1] if posts else None,
                "intended": intended,
            },
        )
    )


async def is_asked(conn: Connection, turn_id: TurnId) -> bool:
    """Say whether a turn's question still exists."""
    query = "SELECT FROM turns WHERE id = %s AND message_id IS NOT NULL"
    return bool(await conn.execute(query, [turn_id]))


async def finish(
    conn: Connection,
    turn: PendingTurn,
    reply: MessageId | None = None,
    post: MessageRef | None = None,
) -> None:
    """End a turn, and have its question learned. Call it behind the fence.

    The reply gets its post's address, so that deleting it there erases it here.
    """
    if reply and post:
        query = "UPDATE messages SET channel = %s, key = %s WHERE id = %s"
        await conn.execute(query, [post.channel, post.key, reply])
    query = "UPDATE messages SET learn_after = now() WHERE id = %s AND NOT thread_only"
    await conn.execute(query, [turn.message_id])
    await conn.execute("DELETE FROM turns WHERE id = %s", [turn.id])


async def any_pending(conn: Connection, thread_id: ThreadId) -> bool:
    return bool(await conn.execute("SELECT FROM turns WHERE thread_id = %s LIMIT 1", [thread_id]))


async def unattended(
    conn: Connection, platform: Platform, age: timedelta
) -> list[tuple[ThreadId, bool]]:
    """List the threads with a pending turn and no living worker, each with whether it is begun."""
    rows = await conn.rows(
        """SELECT t.thread_id, bool_or(t.attempts + t.intended > 0) AS is_begun
        FROM turns t JOIN accounts a ON a.id = t.account_id
        WHERE a.platform = %s AND t.channel <> %s AND t.queued_at < now() - %s AND NOT EXISTS (
            SELECT FROM leases l WHERE l.thread_id = t.thread_id AND l.expires_at > now())
        GROUP BY t.thread_id""",
        [platform.value, TERMINAL, age],
    )
    return [(row["thread_id"], row["is_begun"]) for row in rows]


async def withdraw(conn: Connection, ref: MessageRef) -> bool:
    """Drop a message's turn, and say whether it still had one."""
    query = "DELETE FROM turns WHERE channel = %s AND key = %s"
    return bool(await conn.execute(query, [ref.channel, ref.key]))
