"""Connections from the pool, and the fence between those who write and those who erase."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

from psycopg import OperationalError
from psycopg.rows import DictRow

from rapport_memory.db.pool import Pool, RawConnection
from rapport_memory.encryption import Cipher
from rapport_memory.ids import RoomId

Params = Sequence[Any] | Mapping[str, Any] | None
# A room, or the channel of a platform's message that is being stored or deleted.
Place = RoomId | str

DatabaseDown = OperationalError  # also a deadlock or a full pool: all pass, so try again later

# Advisory locks last one transaction, so they work through PgBouncer too.
FENCE_LOCK = 0x7261_7070_0001  # taken by every erasure, and shared by writers that name no place
MIGRATION_LOCK = 0x7261_7070_0002
ALL_PLACES_LOCK = 0x7261_7070_0011  # shared by the other writers, taken by erasures that name none
FIRST_PLACE_LOCK = 0x7261_7070 << 32
MAX_PLACES = 60  # PostgreSQL sets 64 locks aside for each connection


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
                async with self.pool.following_primary():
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
    async def fenced(self, *places: Place) -> AsyncIterator[Connection]:
        """Open a transaction that no erasure in these places overlaps, or with none, no erasure.

        Write everything that derives from a message or a fact in one, after checking in it that
        the source is still there and unchanged. An erasure then either came first and fails the
        check, or comes later and finds what was written. Name the room that is written to and the
        room of every source, so as not to wait for erasures elsewhere.
        """
        locks = _locks_of(places)
        async with self.transaction() as conn:
            await conn.execute(
                "SELECT pg_advisory_xact_lock_shared(key) FROM unnest(%s::bigint[]) key",
                [[ALL_PLACES_LOCK, *locks] if locks else [FENCE_LOCK]],
            )
            yield conn

    @asynccontextmanager
    async def erasing(self, *places: Place) -> AsyncIterator[Connection]:
        """Open a transaction that no fenced one in these places overlaps, or with none, anywhere.

        Keep it short: replies in those places wait for it, and so do learning and other erasures.
        """
        async with self.transaction() as conn:
            await conn.execute(
                "SELECT pg_advisory_xact_lock(key) FROM unnest(%s::bigint[]) key",
                [[FENCE_LOCK, *(_locks_of(places) or [ALL_PLACES_LOCK])]],
            )
            yield conn


def _locks_of(places: Sequence[Place]) -> list[int]:
    """Number places' locks, or none if they are too many. In one order, they cannot deadlock."""
    locks = {FIRST_PLACE_LOCK + zlib.crc32(repr(place).encode()) for place in places}
    return sorted(locks) if len(locks) <= MAX_PLACES else []
