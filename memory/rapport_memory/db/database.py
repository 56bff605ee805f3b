"""Connections from the pool, and the fence between those who write and those who erase."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

from psycopg import OperationalError
from psycopg.rows import DictRow

from rapport_memory.db.pool import Pool, RawConnection
from rapport_memory.encryption import Cipher

Params = Sequence[Any] | Mapping[str, Any] | None

DatabaseDown = OperationalError  # also a deadlock or a full pool: all pass, so try again later

# Advisory locks last one transaction, so they work through PgBouncer too.
FENCE_LOCK = 0x7261_7070_0001
MIGRATION_LOCK = 0x7261_7070_0002


class Connection:
    """A borrowed connection, with the key to what it reads."""

    def __init__(self, raw: RawConnection, cipher: Cipher) -> None:
        self.raw = raw
        self.cipher = cipher

    async def execute(self, query: str, params: Params = None) -> int:
        """Run a statement and count the rows that it touched."""
        return (await self.raw.execute(query, params)).rowcount

    async def rows(self, query: str, params: Params = None) -> list[DictRow]:
        return await (await self.raw.execute(query, params, binary=True)).fetchall()

    async def row(self, query: str, params: Params = None) -> DictRow | None:
        """Return the first row, or None."""
        return next(iter(await self.rows(query, params)), None)

    async def column(self, query: str, params: Params = None) -> list[Any]:
        """Return each row's first value."""
        return [next(iter(row.values())) for row in await self.rows(query, params)]

    async def value(self, query: str, params: Params = None) -> Any:
        """Return the first row's first value, or None."""
        return next(iter(await self.column(query, params)), None)

    def decrypt(self, encrypted: bytes | None) -> str:
        """Decrypt a column's value. NULL reads as no text."""
        return "" if encrypted is None else self.cipher.decrypt(encrypted)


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
    async def fenced(self) -> AsyncIterator[Connection]:
        """Open a transaction that no erasure overlaps.

        Write everything that derives from a message or a fact in one, after checking in it that
        the source is still there and unchanged. An erasure then either came first and fails the
        check, or comes later and finds what was written.
        """
        async with self.transaction() as conn:
            await conn.execute("SELECT pg_advisory_xact_lock_shared(%s)", [FENCE_LOCK])
            yield conn

    @asynccontextmanager
    async def erasing(self) -> AsyncIterator[Connection]:
        """Open a transaction that no fenced one overlaps. Keep it short: replies wait for it."""
        async with self.transaction() as conn:
            await conn.execute("SELECT pg_advisory_xact_lock(%s)", [FENCE_LOCK])
            yield conn
