"""The worker: answers and background work, each with slots of its own so that neither starves."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import timedelta

from procrastinate.exceptions import ConnectorException
from psycopg import DatabaseError

from rapport_bots.assembly import Bots
from rapport_memory.db import confirmations, follows, queue, reminders, store_items, talk, turns
from rapport_memory.db.database import Connection, DatabaseDown
from rapport_memory.ids import ReminderId, ThreadId
from rapport_memory.refs import Platform
from rapport_service.job_watcher import JobWatcher
from rapport_service.queue import BACKGROUND
from rapport_service.wiring import Core

log = logging.getLogger(__name__)

SWEEP_SECONDS = 3
IDLE_SWEEP_SECONDS = 20  # bounds a takeover even if no notification told of the turn
RESTART_SECONDS = 0.5
GRACE_SECONDS = 8  # then turns are handed back; Docker kills after ten
THREAD_SECONDS = 5  # then a thread with more to answer goes to the back of the queue
LEARNING_SECONDS = 10  # then a job makes way, so that indexing and chores get a slot
BUILD_INDEXES_EVERY = timedelta(minutes=5)
# Leases notice a dead worker, and the watcher a new job, so Procrastinate's own timers can be slow.
HEARTBEAT = timedelta(minutes=10)
STALLED = 3 * HEARTBEAT


class Worker:
    """Runs background jobs, and the jobs of the `platforms` that this process has clients for."""

    def __init__(self, core: Core, bots: Bots, platforms: Sequence[Platform]) -> None:
        self._core, self._bots, self._platforms = core, bots, platforms
        self._db, self._queue = core.memory.db, core.queue
        self._queues = [BACKGROUND, *map(str, platforms)]
        self._watcher = JobWatcher(self._db, core.queue.connector, self._queues)
        self._indexing = asyncio.Lock()
        # Queued jobs outlive an upgrade, so these names never change.
        tasks: dict[str, Callable[..., Awaitable[None]]] = {
            "answer": self.answer,
            "check_rooms": self.check_rooms,
            "digest": self.index_and_learn,
            "expire": self.expire,
            "remind": self.remind,
        }
        for name, task in tasks.items():
            core.queue.app.task(name=name)(task)

    async def run(self) -> None:
        """Work until cancelled, then finish or hand back what is under way."""
        slots = self._core.settings.concurrency  # for each kind, or learning would fall behind
        async with asyncio.TaskGroup() as group:
            group.create_task(self._watcher.run())
            group.create_task(self._run_queues([BACKGROUND], slots, grace=0))
            group.create_task(self._build_indexes())
            group.create_task(self._bots.backfills.run(self._platforms))
            if self._platforms:
                group.create_task(self._run_queues(self._platforms, slots, GRACE_SECONDS))
            try:
                await self._keep_sweeping()
            finally:
                self._bots.runner.is_stopping = True

    async def answer(self, thread_id: int) -> None:
        """Run a thread's pending turns."""
        await self._bots.runner.drain(ThreadId(thread_id), THREAD_SECONDS)

    async def remind(self, reminder_id: int) -> None:
        await self._bots.firing.fire(ReminderId(reminder_id))

    async def check_rooms(self, platform: str) -> None:
        """Look up again who can read the platform's rooms that are due for it."""
        await self._bots.room_kinds.refresh(Platform(platform))

    async def index_and_learn(self) -> None:
        """Make new texts searchable, then learn facts for a while, and queue the rest."""
        memory = self._core.memory
        async with self._db.connection() as conn:
            has_unplaced = await talk.has_unplaced(conn)
        if has_unplaced:
            async with self._db.fenced() as conn:
                await talk.place(conn)
        if not self._indexing.locked():
            async with self._indexing:
                while await memory.index.catch_up():
                    pass
        deadline = time.monotonic() + LEARNING_SECONDS
        while await self._bots.learning_job.learn_one() or await memory.batch_learner.learn_next():
            if time.monotonic() > deadline:
                async with self._db.connection() as conn:
                    return await self._queue.index_and_learn(conn)
        return None

    async def expire(self) -> None:
        """Erase the data of those who left, after the grace period, and what is past retention."""
        settings, forgetter = self._core.settings, self._core.memory.forgetter
        async with self._db.connection() as conn:
            await confirmations.sweep(conn)
            await store_items.sweep(conn)
        await forgetter.erase_departed(timedelta(days=settings.grace_days))
        if settings.retention_days:
            await forgetter.expire(timedelta(days=settings.retention_days))

    async def _run_queues(self, queues: Sequence[str], slots: int, grace: float) -> None:
        """Start Procrastinate's worker again whenever an outage of the database ends it."""
        while not self._bots.runner.is_stopping:
            try:
                await self._queue.app.run_worker_async(
                    queues=list(map(str, queues)),
                    concurrency=slots,
                    fetch_job_polling_interval=STALLED.total_seconds(),
                    update_heartbeat_interval=HEARTBEAT.total_seconds(),
                    stalled_worker_timeout=STALLED.total_seconds(),
                    shutdown_graceful_timeout=grace,
                    delete_jobs="always",
                    install_signal_handlers=False,
                )
            except (ConnectorException, DatabaseDown):
                self._core.memory.metrics.errors.labels("database").inc()
                log.warning("The queue lost the database, and will start again.")
            if not self._bots.runner.is_stopping:
                await asyncio.sleep(RESTART_SECONDS)

    async def _build_indexes(self) -> None:
        """Look after the indexes of search. It is no job, because a build can hold on for hours."""
        while True:
            await asyncio.sleep(BUILD_INDEXES_EVERY.total_seconds())
            try:
                async with self._db.connection() as conn:
                    is_mine = await queue.claim_slot(conn, "indexes", BUILD_INDEXES_EVERY)
                if is_mine:
                    await self._core.memory.index.build_indexes()
            except DatabaseError as error:
                self._core.memory.metrics.errors.labels("database").inc()
                log.warning(
                    "An index of search was not built (%s), so large histories are scanned. Check "
                    "the database's free space and statement_timeout.",
                    type(error).__name__,
                )

    async def _keep_sweeping(self) -> None:
        """Sweep often from the first sign of a job until no answer is owed, and else seldom.

        A sweep also reads when the next reminder is due, and the one after it comes no later.
        """
        activity, is_first = self._watcher.activity, True
        while True:
            activity.clear()
            try:
                pause = await self._sweep(is_first)
            except DatabaseDown:
                pause = SWEEP_SECONDS
                log.warning("Waiting for the database.")
            else:
                is_first = False
            if pause > SWEEP_SECONDS:
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause - SWEEP_SECONDS):
                        await activity.wait()
            await asyncio.sleep(min(pause, SWEEP_SECONDS))

    async def _sweep(self, is_first: bool) -> float:
        """Wake the work whose job died with its worker, or that has become due.

        Return the seconds until the next sweep.
        """
        async with self._db.transaction() as conn:
            for platform in self._platforms:
                age = timedelta(seconds=SWEEP_SECONDS)
                for thread_id, is_begun in await turns.unattended(conn, platform, age):
                    await self._queue.answer_again(conn, platform, thread_id, is_begun)
            is_due = is_first or await queue.has_texts_due(conn)  # it may bring a new embedder
            if is_due or await self._core.memory.batch_learner.is_due(conn):
                await self._queue.index_and_learn(conn)
            if await follows.has_backfill_due(conn, self._platforms):
                self._bots.backfills.wake()
            await queue.drop_stalled(conn, STALLED)
            if await queue.with_waiting_jobs(conn, self._queues):
                self._watcher.poll_soon()
            is_busy = await queue.has_turns(conn, self._platforms)
            return min(await self._wake_reminders(conn), SWEEP_SECONDS if is_busy else math.inf)

    async def _wake_reminders(self, conn: Connection) -> float:
        """Queue the reminders that are due, and return the seconds for which none needs a sweep."""
        await reminders.drop_ended(conn)
        pause: float = IDLE_SWEEP_SECONDS
        for platform in self._platforms:
            soon = await reminders.waits(conn, platform, timedelta(seconds=IDLE_SWEEP_SECONDS))
            for reminder_id, wait in soon.items():
                if wait <= 0:
                    await self._queue.remind(conn, platform, reminder_id)
                pause = min(pause, wait if wait > 0 else SWEEP_SECONDS)
        return pause
