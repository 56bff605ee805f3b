"""Borrowed connections, and the fence between those who write and those who erase."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from itertools import pairwise, starmap
from typing import Any

from psycopg import AsyncCursor, OperationalError
from psycopg.errors import FeatureNotSupported
from psycopg.rows import DictRow, RowMaker, dict_row

from rapport_memory.db.pool import Params, Pool, RawConnection
from rapport_memory.encryption import Cipher

DatabaseDown = OperationalError  # also a deadlock or a full pool: all pass, so try again later

# Advisory locks last one transaction, so they work through PgBouncer too.
FENCE_LOCK = 0x7261_7070_0001
MIGRATION_LOCK = 0x7261_7070_0002

# For a single statement that writes no text: joined to it, the statement waits for an erasure
# instead of deadlocking with it. It reads from before the wait, so it cannot check a source.
AFTER_ERASURES = f"erasures_done AS (SELECT pg_advisory_xact_lock_shared({FENCE_LOCK}))"


def id_of(name: str) -> str:
    """Write a parameter that the planner does not look into, so that one plan serves all values.

    Planning anew takes longer than most statements of a turn do.
    """
    return f"(SELECT %({name})s::bigint)"


def ids_of(name: str) -> str:
    """Write a list parameter for `ANY`, as `id_of` does a single one."""
    return f"(SELECT %({name})s::bigint[])::bigint[]"


class Connection:
    """A borrowed connection, with the key to what it reads."""

    def __init__(self, raw: RawConnection, cipher: Cipher) -> None:
        self.raw = raw
        self.cipher = cipher

    async def execute(self, query: str, params: Params = None) -> int:
        """Run a statement and count the rows that it touched."""
        count, _ = await self.raw.run(query, params, None)
        return count

    async def rows(self, query: str, params: Params = None) -> list[DictRow]:
        _, rows = await self.raw.run(query, params, dict_row)
        return rows

    async def row(self, query: str, params: Params = None) -> DictRow | None:
        return next(iter(await self.rows(query, params)), None)

    async def one_of_each(
        self, queries: Sequence[str], params: Params, with_clause: str = ""
    ) -> list[DictRow | None]:
        """Run queries in one round trip. Each gives a row or none, and has `id` first and once."""
        joins = (f"LEFT JOIN ({query}) q{place} ON true" for place, query in enumerate(queries))
        query = f"{with_clause} SELECT * FROM (SELECT) nothing {' '.join(joins)}"
        _, [rows] = await self.raw.run(query, params, _cut_at_ids)
        return [None if row["id"] is None else row for row in rows]

    async def column(self, query: str, params: Params = None) -> list[Any]:
        return [next(iter(row.values())) for row in await self.rows(query, params)]

    async def value(self, query: str, params: Params = None) -> Any:
        return next(iter(await self.column(query, params)), None)

    def decrypt(self, encrypted: bytes | None) -> str:
        return "" if encrypted is None else self.cipher.decrypt(encrypted)


def _cut_at_ids(cursor: AsyncCursor[Any]) -> RowMaker[list[DictRow]]:
    result = cursor.pgresult
    names = [(result.fname(at) or b"").decode() for at in range(result.nfields)] if result else []
    cuts = [*(at for at, name in enumerate(names) if name == "id"), None]
    parts = list(starmap(slice, pairwise(cuts)))
    return lambda values: [dict(zip(names[part], values[part], strict=True)) for part in parts]


class Database:
    """Lends connections. Never hold one across a call to a model, a platform or the pool."""

    def __init__(self, pool: Pool, cipher: Cipher) -> None:
        self.pool = pool
        self.cipher = cipher

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        """Lend a connection on which each statement commits by itself."""
        task = asyncio.current_task()
        assert task
        cancellations = task.cancelling()
        try:
            raw = await self.pool.getconn()
            try:
                yield Connection(raw, self.cipher)
            except FeatureNotSupported as error:
                await raw.close()  # a newer version has migrated under its prepared statements
                raise DatabaseDown from error
            finally:
                await self.pool.putconn(raw)
        finally:
            # The pool loses a cancellation that comes together with a free connection, and the
            # driver one that comes with an error. The caller would then run on for ever.
            if task.cancelling() > cancellations:
                raise asyncio.CancelledError

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        async with self.connection() as conn, conn.raw.transaction():
            yield conn

    @asynccontextmanager
    async def fenced(self, lock: str = "") -> AsyncIterator[Connection]:
        """Open a transaction that no erasure overlaps.

        Write everything that derives from a message or a fact in one, after checking in it that
        the source is still there and unchanged. An erasure then either came first and fails the
        check, or comes later and finds what was written.

        `lock` is a statement that takes a further lock.
        """
        async with self.connection() as conn, conn.raw:  # commits, or rolls back after an error
            await conn.execute(f"BEGIN; SELECT pg_advisory_xact_lock_shared({FENCE_LOCK}); {lock}")
            yield conn

    @asynccontextmanager
    async def erasing(self) -> AsyncIterator[Connection]:
        """Open a transaction that no fenced one overlaps. Keep it short: replies wait for it."""
        async with self.transaction() as conn:
            await conn.execute("SELECT pg_advisory_xact_lock(%s)", [FENCE_LOCK])
            yield conn
