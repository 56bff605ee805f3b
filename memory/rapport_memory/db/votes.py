"""Thumbs up and down on the bot's replies: one for each person and reply, and no text."""

from collections.abc import Collection

from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, MessageId, RoomId
from rapport_memory.refs import ThreadRef


async def cast(
    conn: Connection, reply_id: MessageId, channel: str, voter: AccountId, is_up: bool
) -> bool:
    """Store or change a vote. Return False if the channel has no such reply."""
    return bool(
        await conn.execute(
            """INSERT INTO votes (reply_id, account_id, is_up)
            SELECT m.id, %s, %s FROM messages m JOIN threads t ON t.id = m.thread_id
            WHERE m.id = %s AND m.from_bot AND t.channel = %s FOR KEY SHARE OF m
            ON CONFLICT (reply_id, account_id) DO UPDATE
            SET is_up = excluded.is_up, voted_at = excluded.voted_at""",
            [voter, is_up, reply_id, channel],
        )
    )


async def last_reply(conn: Connection, thread: ThreadRef) -> MessageId | None:
    reply_id: MessageId | None = await conn.value(
        """SELECT max(m.id) FROM rooms r JOIN threads t ON t.room_id = r.id
        JOIN messages m ON m.thread_id = t.id
        WHERE (r.space, r.key, t.channel, t.key) = (%s, %s, %s, %s) AND m.from_bot""",
        [str(thread.room.space), thread.room.key, thread.channel, thread.key],
    )
    return reply_id


async def drop(
    conn: Connection, voters: Collection[AccountId], rooms: Collection[RoomId] | None = None
) -> None:
    """Erase people's votes, in these rooms or in all."""
    await conn.execute(
        """DELETE FROM votes v USING messages m
        WHERE m.id = reply_id AND v.account_id = ANY(%(voters)s)
            AND (%(rooms)s::bigint[] IS NULL OR m.room_id = ANY(%(rooms)s))""",
        {"voters": list(voters), "rooms": None if rooms is None else list(rooms)},
    )
