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
        await cursor.execute(same_query, _with_array_literals(params), binary=bool(rows_as))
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
    """Hands a connection straight to whoever waits, and lends none that the server has closed.

    Borrowers wait in a line of their own, which costs far less than psycopg's. For each connection
    in `_handed_on`, one of them is still in that line. It may outlive its age limit meanwhile.
    """

    def __init__(self, url: str, **options: Any) -> None:
        super().__init__(url, connection_class=RawConnection, **options)
        self._free = asyncio.Semaphore(self.max_size)
        self._in_line = 0
        self._at_the_pool = 0  # past the line, so served first, even if the pool cannot grow
        self._handed_on: list[RawConnection] = []

    async def getconn(self, timeout: float | None = None) -> RawConnection:
        await self._wait_in_line()
        try:
            while True:
                raw = self._handed_on.pop() if self._handed_on else await self._take(timeout)
                if _is_silent(raw):  # to an idle connection, a server says nothing but goodbye
                    return raw
                await raw.close()
                await self._give_back(raw)
        except BaseException:
            self._free.release()
            raise

    async def putconn(self, conn: RawConnection) -> None:
        try:
            is_idle = conn.pgconn.transaction_status == TransactionStatus.IDLE
            if is_idle and not self._at_the_pool and self._in_line > len(self._handed_on):
                self._handed_on.append(conn)
            else:
                await self._give_back(conn)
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
                await self._give_back(self._handed_on.pop())
            if isinstance(error, TimeoutError):
                raise PoolTimeout from None
            raise
        self._in_line -= 1

    async def _take(self, timeout: float | None) -> RawConnection:
        self._at_the_pool += 1
        try:
            return await super().getconn(timeout)
        finally:
            self._at_the_pool -= 1

    async def _give_back(self, raw: RawConnection) -> None:
        await asyncio.shield(super().putconn(raw))  # cancelled halfway, it would lose it


def _is_silent(raw: RawConnection) -> bool:
    socket = select.poll()
    socket.register(raw.fileno(), select.POLLIN)
    return not socket.poll(0)


def _with_array_literals(params: Params) -> Params:
    """Write lists of ids, and empty ones, as text: the driver is slow to find a list's type."""
    if isinstance(params, Mapping):
        return {name: _literal(value) for name, value in params.items()}
    return params and list(map(_literal, params))


def _literal(value: object) -> object:
    if isinstance(value, list) and (not value or type(value[0]) is int):
        return f"{{{orjson.dumps(value).decode()[1:-1]}}}"
    return value
