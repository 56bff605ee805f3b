"""psycopg's pool and connection, spared work that would take a large part of each statement."""

import select
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import orjson
from psycopg import AsyncConnection, AsyncCursor
from psycopg.rows import DictRow
from psycopg_pool import AsyncConnectionPool

Params = Sequence[Any] | Mapping[str, Any] | None
KEPT_STATEMENTS = 200


class RawConnection(AsyncConnection[DictRow]):
    async def run(self, query: str, params: Params, *, reads: bool) -> tuple[int, list[DictRow]]:
        """Count the rows that a statement touched, and read them if asked to."""
        same_query, cursor = self._cursor_for(query)
        await cursor.execute(same_query, _quick(params), binary=reads)
        rows = await cursor.fetchall() if reads else []
        if cursor.pgresult:
            cursor.pgresult.clear()
        return cursor.rowcount, rows

    @cached_property
    def _cursor_for(self) -> Callable[[str], tuple[str, AsyncCursor[DictRow]]]:
        """A cursor keeps its converters for as long as it is given the very same string."""
        return lru_cache(KEPT_STATEMENTS)(lambda query: (query, self.cursor()))


class Pool(AsyncConnectionPool[RawConnection]):
    """Passes over connections that the server has closed, without a round trip or a pause."""

    async def getconn(self, timeout: float | None = None) -> RawConnection:
        while True:
            raw = await super().getconn(timeout)
            socket = select.poll()
            socket.register(raw.fileno(), select.POLLIN)
            if not socket.poll(0):  # to an idle connection, a server says nothing but goodbye
                return raw
            await raw.close()
            await self.putconn(raw)


def _quick(params: Params) -> Params:
    """Write lists of ids as array literals. The driver takes longer over one than over a query."""
    if isinstance(params, Mapping):
        return {name: _literal(value) for name, value in params.items()}
    return params and list(map(_literal, params))


def _literal(value: object) -> object:
    if isinstance(value, list) and (not value or type(value[0]) is int):
        return f"{{{orjson.dumps(value).decode()[1:-1]}}}"
    return value
