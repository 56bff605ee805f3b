import asyncio
from collections import Counter
from datetime import timedelta

from rapport_memory.db import rooms
from rapport_memory.refs import Platform, RoomRef, SpaceRef
from rapport_service import clock
from tests.running import serving, until


class CountingQueue:
    def __init__(self):
        self.queued = Counter()

    async def expire(self, conn):
        self.queued["expire"] += 1

    async def index_and_learn(self, conn):
        self.queued["digest"] += 1

    async def check_rooms(self, conn, platform):
        self.queued[platform] += 1


async def test_several_clocks_queue_each_job_once_and_lookups_only_where_due(db, monkeypatch):
    for period in ("TICK", "EXPIRE_EVERY", "INDEX_EVERY"):
        monkeypatch.setattr(clock, period, timedelta(days=9999))
    async with db.connection() as conn:
        await rooms.ensure(conn, RoomRef(SpaceRef(Platform.SLACK, "T1"), "C1"))
    jobs = CountingQueue()
    await asyncio.gather(*(clock.tick(db, jobs) for _ in range(3)))
    assert jobs.queued == {"expire": 1, "digest": 1, "slack": 1}


async def test_the_clock_and_a_worker_erase_what_is_past_retention(env, world, db):
    old = await world.say("ana", "OLD-WORDS")
    await world.say("ana", "NEW-WORDS")
    async with db.connection() as conn:
        await conn.execute("UPDATE messages SET stored_at = '2001-01-01' WHERE id = %s", [old.id])

    async def has_expired():
        return "OLD-WORDS" not in await world.dump()

    async with serving(env, "worker", "clock"):
        await until(has_expired)
    assert "NEW-WORDS" in await world.dump()
