"""Queue the periodic jobs. Any number of clocks may run: a job is queued once in each period."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from functools import partial

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from rapport_bots.registry import PLATFORMS
from rapport_memory.db import queue
from rapport_memory.db.database import Connection, Database
from rapport_service.queue import Queue

EXPIRE_EVERY = timedelta(hours=1)
CHECK_ROOMS_EVERY = timedelta(minutes=1)


async def run_clock(db: Database, jobs: Queue) -> None:
    """Queue jobs until cancelled. Workers run them."""
    scheduler = AsyncIOScheduler(timezone=UTC)

    def every(
        period: timedelta, chore: str, enqueue: Callable[[Connection], Awaitable[None]]
    ) -> None:
        async def tick() -> None:
            async with db.transaction() as conn:
                if await queue.claim_slot(conn, chore, period):
                    await enqueue(conn)

        scheduler.add_job(
            tick,
            "interval",
            seconds=period.total_seconds() / 2,  # so that drift or one failure skips no slot
            next_run_time=datetime.now(UTC),
            misfire_grace_time=None,
            coalesce=True,
        )

    every(EXPIRE_EVERY, "expire", jobs.expire)
    for platform in PLATFORMS:
        every(CHECK_ROOMS_EVERY, f"{platform} rooms", partial(jobs.check_rooms, platform=platform))
    scheduler.start()
    try:
        await asyncio.Event().wait()
    finally:
        scheduler.shutdown(wait=False)
