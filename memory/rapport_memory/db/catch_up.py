"""How far each platform has been heard, and what is stored to compare its history with."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from rapport_memory.db import threads
from rapport_memory.db.database import Connection
from rapport_memory.refs import AccountRef, MessageRef, Platform, ThreadRef

# Imports and the terminal have channels too, but not with ids of the platforms' form.
_ON_A_PLATFORM = "t.channel ~ '^[A-Z0-9]+$'"


@dataclass(frozen=True)
class Progress:
    first_heard: datetime
    heard_until: datetime
    bookmark: str = field(repr=False)


async def progress(conn: Connection, platform: Platform, started_at: datetime) -> Progress:
    """Read how far a platform has been heard. The first listener's record begins at its start."""
    await conn.execute(
        "INSERT INTO listeners VALUES (%s, %s, %s) ON CONFLICT DO NOTHING",
        [platform.value, started_at, started_at],
    )
    [row] = await conn.rows("SELECT * FROM listeners WHERE platform = %s", [platform.value])
    return Progress(row["first_heard"], row["heard_until"], conn.decrypt(row["bookmark"]))


async def advance(
    conn: Connection, platform: Platform, heard_until: datetime | None, bookmark: str
) -> None:
    """Save a bookmark, and with a time, that all which was written before it has been heard."""
    await conn.execute(
        """UPDATE listeners SET heard_until = greatest(heard_until, %s),
            bookmark = coalesce(%s, bookmark) WHERE platform = %s""",
        [heard_until, conn.cipher.encrypt(bookmark) if bookmark else None, platform.value],
    )


async def recent_threads(
    conn: Connection, platform: Platform, age: timedelta, limit: int
) -> list[ThreadRef]:
    """List the threads that are owed an answer or lately got one, the latest first."""
    rows = await conn.rows(
        f"""{threads.SELECT} starts_with(r.space, %s) AND {_ON_A_PLATFORM} AND t.id IN (
            SELECT thread_id FROM leases WHERE expires_at > now() - %s
            UNION SELECT thread_id FROM turns)
        ORDER BY (SELECT expires_at FROM leases WHERE thread_id = t.id) DESC NULLS FIRST
        LIMIT %s""",
        [f"{platform}:", age, limit],
    )
    return list(dict.fromkeys(threads.from_row(row).ref for row in rows))


async def followed_threads(
    conn: Connection, platform: Platform, age: timedelta, limit: int
) -> list[ThreadRef]:
    """List where following has lately kept something: top levels, then the latest threads."""
    rows = await conn.rows(
        f"""SELECT * FROM (
            SELECT DISTINCT ON (t.channel, t.key) t.*, r.space, r.key AS room_key, said_at
            FROM (SELECT thread_id AS id, max(said_at) AS said_at FROM messages
                WHERE is_followed AND said_at > now() - %s GROUP BY 1) latest
            JOIN threads t USING (id) JOIN rooms r ON r.id = t.room_id
            WHERE starts_with(r.space, %s) AND {_ON_A_PLATFORM}) places
        ORDER BY key <> '', said_at DESC LIMIT %s""",
        [age, f"{platform}:", limit],
    )
    return [threads.from_row(row).ref for row in rows]


async def direct_channels(
    conn: Connection, platform: Platform, limit: int
) -> dict[AccountRef, str | None]:
    """Map the people who have talked with the bot to their DM, if they ever wrote there."""
    rows = await conn.rows(
        f"""SELECT a.tenant, a.key, max(t.channel) AS channel FROM accounts a
        LEFT JOIN rooms r ON (r.space, r.key) = (a.platform || ':' || a.tenant, '@' || a.key)
        LEFT JOIN threads t ON t.room_id = r.id AND {_ON_A_PLATFORM}
        LEFT JOIN leases l ON l.thread_id = t.id
        WHERE a.platform = %s AND (a.greeted OR t.id IS NOT NULL) GROUP BY a.id
        ORDER BY max(l.expires_at) DESC NULLS LAST, a.id DESC LIMIT %s""",
        [platform.value, limit],
    )
    return {AccountRef(platform, row["tenant"], row["key"]): row["channel"] for row in rows}


async def settled(conn: Connection, refs: Sequence[MessageRef]) -> dict[MessageRef, bool]:
    """Pick the messages that are stored or were erased, and say of each if it is only context."""
    rows = await conn.rows(
        """SELECT channel, key, coalesce(m.is_context AND gone IS NULL, false) AS is_context
        FROM unnest(%s::text[], %s::text[]) asked (channel, key)
        LEFT JOIN messages m USING (channel, key) LEFT JOIN tombstones gone USING (channel, key)
        WHERE m.id IS NOT NULL OR gone IS NOT NULL""",
        [[ref.channel for ref in refs], [ref.key for ref in refs]],
    )
    return {MessageRef(row["channel"], row["key"]): row["is_context"] for row in rows}


async def latest_stored(
    conn: Connection, thread: ThreadRef, after: datetime, before: datetime, limit: int
) -> dict[MessageRef, bool]:
    """List a thread's last messages of a period, and say of each if it has a stored file."""
    rows = await conn.rows(
        """SELECT m.channel, m.key,
            EXISTS (SELECT FROM messages WHERE parent_id = m.id AND NOT from_bot) AS has_files
        FROM threads t JOIN messages m ON m.thread_id = t.id
        WHERE (t.channel, t.key) = (%s, %s) AND m.said_at BETWEEN %s AND %s
            AND m.key ~ '^[0-9.]+$' AND (m.from_bot OR m.parent_id IS NULL)
        ORDER BY m.said_at DESC, m.id DESC LIMIT %s""",
        [thread.channel, thread.key, after, before, limit],
    )
    return {MessageRef(row["channel"], row["key"]): row["has_files"] for row in rows}


async def last_worked_on(conn: Connection, channel: str, key: str) -> datetime | None:
    """Find when a worker last held a thread, or with no key, any thread of the channel."""
    held: datetime | None = await conn.value(
        """SELECT max(l.expires_at) FROM threads t JOIN leases l ON l.thread_id = t.id
        WHERE t.channel = %s AND %s IN ('', t.key)""",
        [channel, key],
    )
    return held
