"""Queue the periodic jobs. Any number of clocks may run: a job is queued once in each period."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from rapport_bots.access.room_kinds import FRESH_OTHERWISE
from rapport_bots.registry import PLATFORMS
from rapport_memory.db import queue, rooms
from rapport_memory.db.database import Database, DatabaseDown
from rapport_service.queue import Queue

TICK = timedelta(minutes=1)
EXPIRE_EVERY = timedelta(hours=1)
INDEX_EVERY = timedelta(hours=1)  # for what a sweep cannot see, such as another embedder's vectors


async def run_clock(db: Database, jobs: Queue) -> None:
    """Queue jobs until cancelled. Workers run them."""
    scheduler = AsyncIOScheduler(timezone=UTC)
    scheduler.add_job(
        tick,
        "interval",
        args=(db, jobs),
        seconds=TICK.total_seconds(),
        next_run_time=datetime.now(UTC),
        misfire_grace_time=None,
        coalesce=True,
    )
    scheduler.start()
    try:
        await asyncio.Event().wait()
    finally:
        scheduler.shutdown(wait=False)


async def tick(db: Database, jobs: Queue) -> None:
    """Queue what is due, in one transaction. What an outage keeps back is still due next time."""
    with suppress(DatabaseDown):
        async with db.transaction() as conn:
            if await queue.claim_slot(conn, "expire", EXPIRE_EVERY):
                await jobs.expire(conn)
            if await queue.claim_slot(conn, "digest", INDEX_EVERY):
                await jobs.index_and_learn(conn)
            for platform in PLATFORMS:
                is_due = await rooms.unchecked(conn, platform, FRESH_OTHERWISE, limit=1)
                if is_due and await queue.claim_slot(conn, f"{platform} rooms", TICK):
                    await jobs.check_rooms(conn, platform)
