"""psycopg's connection pool, made to outlast a restart or a failover of the database."""

import asyncio
import select
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from psycopg import AsyncConnection, OperationalError, errors
from psycopg.rows import DictRow
from psycopg_pool import AsyncConnectionPool

from rapport_memory.db.server_info import is_read_only

RawConnection = AsyncConnection[DictRow]

READ_ONLY = (
    "The database is read-only, as in a failover or when its disk is full. If that lasts, check "
    "that DATABASE_URL names the primary."
)


class DatabaseReadOnly(OperationalError):
    """The server takes no writes. That is an outage like any other."""

    def __init__(self) -> None:
        super().__init__(READ_ONLY)


class Pool(AsyncConnectionPool[RawConnection]):
    """Lends no connection that the server has closed, and leaves a server that refuses a write.

    psycopg's own `check` waits longer after each dead connection, so a pool full of them, as after
    a restart of the database, would time out.
    """

    def __init__(
        self, url: str, prepare: Callable[[RawConnection], Awaitable[None]], **options: Any
    ) -> None:
        super().__init__(url, configure=self._admit, reconnect_failed=_try_again, **options)
        self.url = url
        self.reconnecting = asyncio.Event()  # set at each refusal, for connections outside the pool
        self._prepare = prepare
        self._needs_primary = False  # until a write is refused: a replica serves one who only reads

    async def getconn(self, timeout: float | None = None) -> RawConnection:
        while _is_dead(raw := await super().getconn(timeout)):
            await raw.close()
            await self.putconn(raw)
        return raw

    async def putconn(self, conn: RawConnection) -> None:
        await asyncio.shield(super().putconn(conn))  # cancelled halfway, the pool would lose it

    @asynccontextmanager
    async def connection(self, timeout: float | None = None) -> AsyncIterator[RawConnection]:
        async with super().connection(timeout) as raw, self.following_primary():
            yield raw

    @asynccontextmanager
    async def following_primary(self) -> AsyncIterator[None]:
        """Raise `DatabaseReadOnly` for a refused write, and replace every connection.

        New connections look up the host again, and are kept only if they can write.
        """
        try:
            yield
        except errors.ReadOnlySqlTransaction as error:
            self._needs_primary = True
            self.reconnecting.set()
            await asyncio.shield(self.drain())
            raise DatabaseReadOnly from error

    async def _admit(self, raw: RawConnection) -> None:
        try:
            if self._needs_primary and await is_read_only(raw):
                raise DatabaseReadOnly
            await self._prepare(raw)
        except BaseException:
            await raw.close()
            raise


async def _try_again(pool: AsyncConnectionPool[RawConnection]) -> None:
    """Having given up on a connection, psycopg would leave those who wait for it to time out."""
    if pool.get_stats()["requests_waiting"]:
        await pool.check()


def _is_dead(raw: RawConnection) -> bool:
    """An idle connection's socket is readable only once the server has closed it."""
    socket = select.poll()
    socket.register(raw.fileno(), select.POLLIN)
    return bool(socket.poll(0))
