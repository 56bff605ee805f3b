"""Work through events in order, and hold on to them while they cannot be stored.

Discord has no acknowledgement to withhold, and never sends an event again.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable

from rapport_bots.platform.errors import PermanentError, TransientError

log = logging.getLogger(__name__)

Job = Callable[[], Awaitable[object]]

FIRST_DELAY, LONGEST_DELAY = 0.1, 5.0
MAX_WAITING = 50_000
MAX_FAILURES = 30


class KeyedQueue:
    """Runs the jobs of one key one after another, and those of different keys side by side.

    A failing job is repeated for as long as `probe` fails too, which means an outage. Otherwise the
    job is at fault, and after `MAX_FAILURES` it is dropped so that those behind it can run.
    """

    def __init__(self, probe: Job) -> None:
        self._probe = probe
        self._waiting: dict[str, deque[Job]] = {}
        self._count = 0
        self._tasks: set[asyncio.Task[None]] = set()

    def add(self, key: str, job: Job) -> None:
        """Queue a job without waiting. Past `MAX_WAITING` jobs, log an error and drop it."""
        if self._count >= MAX_WAITING:
            log.error("Dropped a Discord event: %d are already waiting", self._count)
            return
        if key not in self._waiting:
            self._waiting[key] = deque()
            task = asyncio.create_task(self._work(key))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        self._waiting[key].append(job)
        self._count += 1

    async def close(self, grace: float) -> None:
        """Give what is waiting `grace` seconds to finish, and drop the rest."""
        try:
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=grace)
        finally:
            if self._count:
                log.error("Stopped with %d Discord events not handled", self._count)
            for task in self._tasks:
                task.cancel()

    async def _work(self, key: str) -> None:
        jobs = self._waiting[key]
        while jobs:
            await self._finish(jobs.popleft())
            self._count -= 1
        del self._waiting[key]

    async def _finish(self, job: Job) -> None:
        delay, failures = FIRST_DELAY, 0
        while failures < MAX_FAILURES:
            try:
                await job()
                return
            except PermanentError as error:
                log.warning("Discord refused what an event needed: %s", error)
                return
            except TransientError as error:
                await asyncio.sleep(max(delay, error.retry_after))
            except Exception as error:  # only its type is logged: its message could hold text
                if delay == FIRST_DELAY:
                    log.warning("Holding a Discord event after %s", type(error).__name__)
                failures += await self._store_works()
                await asyncio.sleep(delay)
            delay = min(2 * delay, LONGEST_DELAY)
        log.error("Dropped a Discord event that failed %d times", failures)

    async def _store_works(self) -> bool:
        try:
            await self._probe()
        except Exception:
            return False
        return True
