"""One worker's right to answer one thread. It lapses soon after that worker dies or is cut off."""

import asyncio
import time
from contextlib import suppress
from datetime import timedelta
from uuid import uuid4

from rapport_memory.db import leases
from rapport_memory.db.database import Connection, Database, DatabaseDown
from rapport_memory.ids import ThreadId

LEASE_SECONDS = 12.0


class LeaseLost(Exception):
    """Another worker may have taken over, so this one must send and write nothing more."""


class Lease:
    def __init__(self, db: Database, thread_id: ThreadId, seconds: float) -> None:
        self.holder = uuid4()
        self.thread_id = thread_id
        self._db, self._seconds = db, seconds
        self._safe_until = 0.0

    async def take(self) -> bool:
        """Return False if another worker holds it, or the thread has no pending turn."""
        asked_at = time.monotonic()
        async with self._db.connection() as conn:
            taken = await leases.take(conn, self.thread_id, self.holder, self._length)
        self._hold_from(asked_at)
        return taken

    async def renew(self, conn: Connection) -> None:
        """Extend it, or raise `LeaseLost`."""
        asked_at = time.monotonic()
        if not await leases.renew(conn, self.thread_id, self.holder, self._length):
            raise LeaseLost
        self._hold_from(asked_at)

    async def keep(self) -> None:
        """Renew until cancelled. A short database outage is survived; a long one loses it."""
        while True:
            await asyncio.sleep(self._seconds / 6)
            with suppress(DatabaseDown, TimeoutError):
                async with (
                    asyncio.timeout(self._seconds / 3),
                    self._db.connection() as conn,
                ):
                    await self.renew(conn)
            self.check()

    def check(self) -> None:
        """Raise `LeaseLost` unless there is time left for one more call to the platform."""
        if time.monotonic() > self._safe_until:
            raise LeaseLost

    async def release(self) -> None:
        with suppress(DatabaseDown):  # then it lapses by itself
            async with self._db.connection() as conn:
                await leases.release(conn, self.thread_id, self.holder)

    @property
    def _length(self) -> timedelta:
        return timedelta(seconds=self._seconds)

    def _hold_from(self, asked_at: float) -> None:
        # Given up early, so that a send begun at the last moment lands before anyone takes over.
        self._safe_until = asked_at + self._seconds * 0.75
