"""Tells a process's workers when there are jobs, so that an idle one need not keep asking."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress

from rapport_bots.concurrency import race
from rapport_memory.db import notifications, queue
from rapport_memory.db.database import Database, DatabaseDown
from rapport_memory.db.server_info import is_read_only
from rapport_memory.db.startup import CannotConnect, connect
from rapport_service.queue import Connector, channel_of

POLL_SECONDS = 0.5
RECONNECT_SECONDS = 2.0


class JobWatcher:
    """Listens on one connection for all `queues`, and polls for as long as it cannot listen.

    `activity` is set at each sign of a job, whichever worker takes it.
    """

    def __init__(self, db: Database, connector: Connector, queues: Sequence[str]) -> None:
        self._db, self._connector, self._queues = db, connector, queues
        self.activity = asyncio.Event()
        self._should_poll = asyncio.Event()
        self._is_listening = False

    async def run(self) -> None:
        await race(self._keep_listening(), self._poll())

    def poll_soon(self) -> None:
        """Poll until no job is waiting."""
        self._should_poll.set()

    async def _keep_listening(self) -> None:
        reconnecting = self._db.pool.reconnecting
        while True:
            reconnecting.clear()
            with suppress(DatabaseDown, CannotConnect):
                await race(self._listen(), reconnecting.wait())
            self._is_listening = False
            self.poll_soon()
            await asyncio.sleep(RECONNECT_SECONDS)

    async def _listen(self) -> bool:
        """Relay notifications until cancelled. Return at once if the server is not the primary."""
        url = self._db.pool.url
        async with await connect(url) as raw:
            if await is_read_only(raw):
                return False
            if not await notifications.is_transaction_pooled(raw, url):
                await notifications.listen(raw, map(channel_of, self._queues))
                self._is_listening = True
                self._note_activity()  # for what came while nothing listened
                async with aclosing(raw.notifies()) as arriving:
                    async for notification in arriving:
                        await self._connector.notify(notification.channel)
                        self._note_activity()
        return await asyncio.Event().wait()

    def _note_activity(self) -> None:
        self.activity.set()
        self.poll_soon()  # Procrastinate forgets a notification that comes while it is fetching

    async def _poll(self) -> None:
        while True:
            if self._is_listening:
                await self._should_poll.wait()
            await asyncio.sleep(POLL_SECONDS)
            self._should_poll.clear()
            try:
                async with self._db.connection() as conn:
                    waiting = await queue.with_waiting_jobs(conn, self._queues)
            except DatabaseDown:
                self.poll_soon()
                continue
            for name in waiting:
                await self._connector.notify(channel_of(name))
                self._note_activity()
