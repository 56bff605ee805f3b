import asyncio
from random import Random

import pytest

from rapport_memory.db.database import DatabaseDown
from rapport_memory.db.startup import connect, open_database
from tests.conftest import SECRET_KEY


@pytest.fixture
async def db(database_url):
    """With the pool as Rapport sets it up."""
    async with open_database(database_url, SECRET_KEY) as database:
        yield database


@pytest.mark.parametrize("steps", range(6))
@pytest.mark.parametrize("holder", ["rapport", "queue"])
async def test_a_cancellation_that_comes_with_a_free_connection_is_not_lost(
    database_url, holder, steps
):
    async with open_database(database_url, SECRET_KEY, pool_size=1) as db:

        async def borrow():
            async with db.connection() as conn:
                await conn.execute("SELECT")

        async with db.connection() if holder == "rapport" else db.pool.connection():
            waiter = asyncio.create_task(borrow())
            done, _ = await asyncio.wait([waiter], timeout=0.05)
            assert not done
        for _ in range(steps):
            await asyncio.sleep(0)
        was_running = waiter.cancel()
        await asyncio.wait([waiter])
        assert waiter.cancelled() == was_running
        await borrow()


async def test_a_long_wait_for_a_connection_is_a_passing_outage(database_url):
    async with open_database(database_url, SECRET_KEY, pool_size=1) as db:
        async with db.connection():
            db.pool.timeout = 0.05
            with pytest.raises(DatabaseDown):
                async with db.connection():
                    pass
        async with db.connection() as conn:
            assert await conn.value("SELECT %s::bigint[]", [[1, None, 2**62]]) == [1, None, 2**62]


async def test_a_whole_pool_of_closed_connections_fails_no_statement(db, database_url):
    await db.pool.resize(10)
    await db.pool.wait()
    async with await connect(database_url) as raw:
        await raw.execute(
            """SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
            WHERE datname = current_database() AND pid <> pg_backend_pid()"""
        )
    async with db.connection() as conn:
        assert await conn.value("SELECT 1") == 1


async def test_a_fenced_transaction_commits_whole_or_not_at_all(db):
    async def write(key, then):
        async with db.fenced() as conn:
            await conn.execute("INSERT INTO tombstones VALUES ('C', %s)", [key])
            await conn.execute(then)

    await write("kept", "SELECT")
    with pytest.raises(Exception, match="division"):
        await write("dropped", "SELECT 1 / 0")
    async with db.erasing() as conn:  # so the fence is free again
        assert await conn.column("SELECT key FROM tombstones") == ["kept"]


async def test_a_migration_under_a_running_process_fails_no_statement(database_url):
    async with open_database(database_url, SECRET_KEY, pool_size=1) as db:

        async def read():
            async with db.connection() as conn:
                return await conn.row("SELECT * FROM keyring")

        for _ in range(10):
            await read()
        async with await connect(database_url) as raw:
            await raw.execute("ALTER TABLE keyring ADD note text")
        assert "note" in await read()


async def test_a_crowd_that_is_cancelled_at_random_shares_and_loses_no_connection(database_url):
    random, lent = Random(0), set()

    async def borrow():
        async with db.fenced() if random.random() < 0.5 else db.connection() as conn:
            assert conn.raw not in lent
            lent.add(conn.raw)
            try:
                await conn.execute("SELECT")
            finally:
                lent.remove(conn.raw)

    async with open_database(database_url, SECRET_KEY, pool_size=3) as db:
        crowd = [asyncio.create_task(borrow()) for _ in range(400)]
        while waiting := [task for task in crowd if not task.done()]:
            await asyncio.sleep(0)
            if random.random() < 0.3:
                random.choice(waiting[:6]).cancel()
        assert not any(task.exception() for task in crowd if not task.cancelled())
        async with db.erasing(), db.connection(), db.connection():
            assert db.pool.get_stats()["pool_size"] == 3
