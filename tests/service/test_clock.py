import asyncio
from collections import Counter
from datetime import timedelta

from rapport_memory.db import queue
from rapport_service.clock import run_clock
from tests.running import serving, until


class CountingQueue:
    def __init__(self):
        self.queued = Counter()

    async def expire(self, conn):
        self.queued["expire"] += 1

    async def check_rooms(self, conn, platform):
        self.queued[platform] += 1


async def test_several_clocks_queue_each_job_once(db, monkeypatch):
    monkeypatch.setattr("rapport_service.clock.CHECK_ROOMS_EVERY", timedelta(days=9999))
    monkeypatch.setattr("rapport_service.clock.EXPIRE_EVERY", timedelta(days=9999))
    claims, claim_slot = [], queue.claim_slot

    async def counted(*arguments):
        claims.append(await claim_slot(*arguments))
        return claims[-1]

    async def all_have_ticked():
        return len(claims) == 9

    monkeypatch.setattr(queue, "claim_slot", counted)
    jobs = CountingQueue()
    clocks = [asyncio.create_task(run_clock(db, jobs)) for _ in range(3)]
    await until(all_have_ticked)
    for clock in clocks:
        clock.cancel()
    await asyncio.wait(clocks)
    assert jobs.queued == {"expire": 1, "slack": 1, "discord": 1}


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
