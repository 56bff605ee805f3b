"""psycopg's connection pool, with a check that costs no round trip."""

import asyncio
import select

from psycopg import AsyncConnection
from psycopg.rows import DictRow
from psycopg_pool import AsyncConnectionPool

RawConnection = AsyncConnection[DictRow]


class Pool(AsyncConnectionPool[RawConnection]):
    """Lends no connection that the server has closed.

    psycopg's own `check` waits longer after each dead connection, so a pool full of them, as after
    a restart of the database, would time out.
    """

    async def getconn(self, timeout: float | None = None) -> RawConnection:
        while _is_dead(raw := await super().getconn(timeout)):
            await raw.close()
            await self.putconn(raw)
        return raw

    async def putconn(self, conn: RawConnection) -> None:
        await asyncio.shield(super().putconn(conn))  # cancelled halfway, the pool would lose it


def _is_dead(raw: RawConnection) -> bool:
    """A server sends an idle connection nothing but its goodbye."""
    socket = select.poll()
    socket.register(raw.fileno(), select.POLLIN)
    return bool(socket.poll(0))
