"""Leases: which worker may answer a thread, and until when, by the database's clock."""

from datetime import timedelta
from uuid import UUID

from rapport_memory.db.database import Connection
from rapport_memory.ids import ThreadId


async def take(conn: Connection, thread_id: ThreadId, holder: UUID, length: timedelta) -> bool:
    """Take the lease of a thread that is owed an answer, unless another worker holds it."""
    return bool(
        await conn.execute(
            """INSERT INTO leases AS l (thread_id, holder, expires_at)
            SELECT thread_id, %s, now() + %s FROM turns WHERE thread_id = %s LIMIT 1
            ON CONFLICT (thread_id) DO UPDATE
            SET holder = excluded.holder, expires_at = excluded.expires_at
            WHERE l.expires_at <= now()""",
            [holder, length, thread_id],
        )
    )


async def renew(conn: Connection, thread_id: ThreadId, holder: UUID, length: timedelta) -> bool:
    # `now()` is the start of the transaction, which may have waited for an erasure since.
    query = """UPDATE leases SET expires_at = clock_timestamp() + %s
        WHERE thread_id = %s AND holder = %s"""
    return bool(await conn.execute(query, [length, thread_id, holder]))


async def release(conn: Connection, thread_id: ThreadId, holder: UUID) -> None:
    """End a lease. Its row goes on telling when the thread was last worked on."""
    await conn.execute(
        "UPDATE leases SET holder = NULL, expires_at = now() WHERE thread_id = %s AND holder = %s",
        [thread_id, holder],
    )


async def last_post(conn: Connection, thread_id: ThreadId) -> str | None:
    post: str | None = await conn.value(
        "SELECT last_post FROM leases WHERE thread_id = %s", [thread_id]
    )
    return post
