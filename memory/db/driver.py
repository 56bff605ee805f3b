"""psycopg's pool and connection, spared work that would take a large part of each statement."""

import asyncio
import select
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import orjson
from psycopg import AsyncConnection, AsyncCursor
from psycopg.pq import TransactionStatus
from psycopg.rows import AsyncRowFactory, DictRow, dict_row
from psycopg_pool import AsyncConnectionPool, PoolTimeout

Params = Sequence[Any] | Mapping[str, Any] | None
KEPT_STATEMENTS = 200


class RawConnection(AsyncConnection[DictRow]):
    async def run(
        self, query: str, params: Params, rows_as: AsyncRowFactory[Any] | None
    ) -> tuple[int, list[Any]]:
        """Count the rows that a statement touched, and read them if told in what shape."""
        same_query, cursor = self._cursor_for(query, rows_as or dict_row)
        await cursor.execute(same_query, _quick(params), binary=bool(rows_as))
        rows = await cursor.fetchall() if rows_as else []
        if cursor.pgresult:
            cursor.pgresult.clear()
        return cursor.rowcount, rows

    @cached_property
    def _cursor_for(self) -> Callable[..., tuple[str, AsyncCursor[Any]]]:
        """A cursor keeps its converters for as long as it is given the very same string."""
        keep = lru_cache(KEPT_STATEMENTS)
        return keep(lambda query, rows_as: (query, self.cursor(row_factory=rows_as)))


class Pool(AsyncConnectionPool[RawConnection]):
    """Hands a connection straight to whoever waits, and lends none that the server has closed."""

    def __init__(self, url: str, **options: Any) -> None:
        super().__init__(url, connection_class=RawConnection, **options)
        self._free = asyncio.Semaphore(self.max_size)
        self._in_line = 0
        self._handed_on: list[RawConnection] = []

    async def getconn(self, timeout: float | None = None) -> RawConnection:
        await self._wait_in_line()
        try:
            while True:
                raw = self._handed_on.pop() if self._handed_on else await super().getconn(timeout)
                if _is_silent(raw):  # to an idle connection, a server says nothing but goodbye
                    return raw
                await raw.close()
                await super().putconn(raw)
        except BaseException:
            self._free.release()
            raise

    async def putconn(self, conn: RawConnection) -> None:
        try:
            is_idle = conn.pgconn.transaction_status == TransactionStatus.IDLE
            if is_idle and self._in_line > len(self._handed_on):
                self._handed_on.append(conn)
            else:
                await super().putconn(conn)
        finally:
            self._free.release()

    async def _wait_in_line(self) -> None:
        self._in_line += 1
        try:
            async with asyncio.timeout(self.timeout if self._free.locked() else None):
                await self._free.acquire()
        except BaseException as error:
            self._in_line -= 1
            if len(self._handed_on) > self._in_line:
                await super().putconn(self._handed_on.pop())
            if isinstance(error, TimeoutError):
                raise PoolTimeout from None
            raise
        self._in_line -= 1


def _is_silent(raw: RawConnection) -> bool:
    socket = select.poll()
    socket.register(raw.fileno(), select.POLLIN)
    return not socket.poll(0)


def _quick(params: Params) -> Params:
    """Write lists of ids as array literals. The driver takes longer over one than over a query."""
    if isinstance(params, Mapping):
        return {name: _literal(value) for name, value in params.items()}
    return params and list(map(_literal, params))


def _literal(value: object) -> object:
    if isinstance(value, list) and (not value or type(value[0]) is int):
        return f"{{{orjson.dumps(value).decode()[1:-1]}}}"
    return value
