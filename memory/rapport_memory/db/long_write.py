"""A long transaction, such as an import's, that delays no erasure.

It stays outside the fence until just before its commit. If a fenced transaction or an erasure comes
to wait for one of its rows, it rolls back with `WriteConflict`, to be run again.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from psycopg import errors

from rapport_memory.db.database import ALL_PLACES_LOCK, FENCE_LOCK, Connection, Database

LONG_WRITE_LOCK = 0x7261_7070_0004
POLL_SECONDS = 0.05


class WriteConflict(Exception):
    """The transaction met other work and was rolled back. Run it again."""


@asynccontextmanager
async def long_write(db: Database) -> AsyncIterator[Connection]:
    """Open the transaction, once no other of its kind is. Call `check_conflicts` often in it."""
    async with db.fenced():
        pass  # wait for the erasure that an earlier attempt conflicted with
    try:
        async with db.transaction() as conn:
            await conn.execute("SELECT pg_advisory_xact_lock(%s)", [LONG_WRITE_LOCK])
            # Under the second after which PostgreSQL ends a deadlock, perhaps at the other's cost.
            await conn.execute("SET LOCAL lock_timeout = '500ms'")
            yield conn
    except (errors.LockNotAvailable, errors.DeadlockDetected, errors.ForeignKeyViolation):
        raise WriteConflict from None


async def check_conflicts(conn: Connection) -> None:
    """Raise `WriteConflict` if a transaction that holds the fence is waiting for this one."""
    if await conn.value(
        """SELECT EXISTS (SELECT FROM pg_locks
            WHERE locktype = 'advisory' AND granted
                AND (classid::bigint << 32) + objid::bigint IN (%s, %s)
                AND pg_backend_pid() = ANY(pg_blocking_pids(pid)))""",
        [FENCE_LOCK, ALL_PLACES_LOCK],
    ):
        raise WriteConflict


async def enter_fence(conn: Connection) -> None:
    """Keep erasures out until the commit. Afterwards, check what they did meanwhile."""
    while not await conn.value("SELECT pg_try_advisory_xact_lock_shared(%s)", [FENCE_LOCK]):
        await check_conflicts(conn)
        await asyncio.sleep(POLL_SECONDS)
