"""Writes that many turns make alike, sent as one statement when they meet."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from rapport_memory.db.database import Connection, Database

T = TypeVar("T")


class GroupedWrites(Generic[T]):
    """Writes at once when idle. What arrives during a write goes into the next one together."""

    def __init__(
        self, db: Database, write: Callable[[Connection, list[T]], Awaitable[None]]
    ) -> None:
        self._db, self._write = db, write
        self._one_at_a_time = asyncio.Lock()
        self._waiting: list[T] = []
        self._next: asyncio.Task[None] | None = None

    async def add(self, item: T) -> None:
        """Return once it is stored, or raise what its write did. A cancelled one is stored too."""
        self._waiting.append(item)
        self._next = self._next or asyncio.create_task(self._write_waiting())
        await asyncio.shield(self._next)

    async def _write_waiting(self) -> None:
        async with self._one_at_a_time:
            items, self._waiting, self._next = self._waiting, [], None
            async with self._db.connection() as conn:
                await self._write(conn, items)
