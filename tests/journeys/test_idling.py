"""An idle worker leaves the database alone, and still learns of all that it has to do."""

import asyncio
from unittest.mock import AsyncMock

import pytest

from rapport_memory.db import queue, turns
from rapport_memory.db.startup import connect
from rapport_service import job_watcher, worker
from tests.running import idle, until

NEVER = 10_000


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(worker, "SWEEP_SECONDS", 0.05)
    monkeypatch.setattr(worker, "IDLE_SWEEP_SECONDS", NEVER)
    monkeypatch.setattr(job_watcher, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(job_watcher, "RECONNECT_SECONDS", 0.02)


async def falls_silent(db):
    """Wait until nobody has borrowed a connection for the time of many polls and sweeps."""

    async def is_silent():
        before = db.pool.get_stats()["requests_num"]
        await asyncio.sleep(0.6)
        return db.pool.get_stats()["requests_num"] == before

    await until(is_silent, timeout=30)


async def test_a_worker_falls_silent_and_wakes_for_a_message(on_slack):
    await on_slack.start()
    for _ in range(2):
        await falls_silent(on_slack.db)
        said = await on_slack.ask(on_slack.ana, on_slack.dm(on_slack.ana), "I live in Tokyo.")
        assert on_slack.answers(said) == ["Noted."]


@pytest.mark.parametrize("is_told", [True, False])
async def test_an_idle_worker_takes_over_from_one_that_dies(on_slack, monkeypatch, is_told):
    async def taken_by_a_worker_that_dies(conn, thread):
        await answer(conn, thread)
        await conn.execute("UPDATE procrastinate_jobs SET status = 'doing'")
        await conn.execute(
            "INSERT INTO leases (thread_id, expires_at) VALUES (%s, now() + interval '1 s')",
            [thread.id],
        )
        await turns.begin_next(conn, thread.id)

    if not is_told:
        monkeypatch.setattr(job_watcher.notifications, "listen", AsyncMock())
        monkeypatch.setattr(worker, "IDLE_SWEEP_SECONDS", 1.5)
    await on_slack.start()
    await falls_silent(on_slack.db)
    answer = on_slack.server.core.queue.answer
    monkeypatch.setattr(on_slack.server.core.queue, "answer", taken_by_a_worker_that_dies)
    said = await on_slack.ask(on_slack.ana, on_slack.dm(on_slack.ana), "Hello")
    assert on_slack.answers(said) == ["Noted."]


async def test_where_notifications_are_dropped_a_worker_polls(on_slack, monkeypatch):
    async def is_transaction_pooled(raw, url):
        return True

    monkeypatch.setattr(job_watcher.notifications, "is_transaction_pooled", is_transaction_pooled)
    await on_slack.start()
    for text in ("Hello", "Again"):
        said = await on_slack.ask(on_slack.ana, on_slack.dm(on_slack.ana), text)
        assert on_slack.answers(said) == ["Noted."]


async def test_a_worker_listens_again_after_its_connection_is_cut(on_slack, database_url):
    await on_slack.start()
    await falls_silent(on_slack.db)
    async with await connect(database_url) as raw:
        cut = await raw.execute(
            """SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
            WHERE datname = current_database() AND query LIKE 'LISTEN%'"""
        )
    assert cut.rowcount == 1
    await falls_silent(on_slack.db)
    said = await on_slack.ask(on_slack.ana, on_slack.dm(on_slack.ana), "Hello")
    assert on_slack.answers(said) == ["Noted."]


async def test_a_sweep_finds_texts_that_no_job_was_queued_for(on_slack, world, monkeypatch):
    async def is_indexed():
        async with world.db.connection() as conn:
            return not await queue.has_texts_due(conn)

    monkeypatch.setattr(worker, "IDLE_SWEEP_SECONDS", 1)
    await on_slack.start("slack", "worker")
    await falls_silent(on_slack.db)
    await world.say("ana", "I live in Tokyo.")
    async with world.db.connection() as conn:
        await conn.execute("UPDATE messages SET learn_after = now()")
    await idle(world.db)
    await until(is_indexed)
    assert await world.current("ana")
