"""A write that meets an erasure waits for it, and undoes none of it."""

import asyncio

import pytest

from rapport_memory.db import (
    erasure,
    fence,
    messages,
    search_index,
    threads,
    turns,
)
from rapport_memory.refs import MessageRef
from tests.running import until

WAITING = """SELECT FROM pg_locks JOIN pg_database d ON d.oid = database
    WHERE locktype = 'advisory' AND NOT granted AND datname = current_database()"""


@pytest.fixture
async def question(world):
    earlier = await world.say("ana", "Hello")
    async with world.db.fenced() as conn:
        thread, ref = await threads.get(conn, earlier.thread_id), MessageRef("C1", "1")
        new = messages.NewMessage(thread, earlier.account_id, "ZEBRA", earlier.said_at, ref)
        await turns.add_question(conn, new, ref)
        return await messages.find(conn, ref)


async def during_a_redaction(db, question, write):
    async def run():
        async with db.fenced(question.room_id) as conn:
            return await write(conn)

    async with db.erasing(question.room_id) as conn:
        writing = asyncio.create_task(run())
        await until(lambda: conn.execute(WAITING), 10)
        await erasure.rewrite(conn, {question.id: "[…]"}, {})
        await threads.invalidate(conn, [question.thread_id])
    return await writing


async def test_the_terms_of_erased_words_do_not_land(db, question):
    async with db.connection() as conn:
        await messages.enter_question(conn, question)
        [entry] = await search_index.entries(conn, search_index.SearchTable.MESSAGES, [question.id])

    async def store(conn):
        await search_index.store_features(conn, entry, search_index.TextFeatures(b"hash", 0))

    await during_a_redaction(db, question, store)
    async with db.connection() as conn:
        assert await conn.column("SELECT terms FROM message_search") == [None, None]


async def test_a_check_sees_the_erasure_that_it_waited_for(db, question):
    assert not await during_a_redaction(
        db, question, lambda conn: fence.is_intact(conn, said=[question])
    )


@pytest.mark.parametrize(
    ("erased", "written", "waits"),
    [
        ([1], [2], False),
        ([1, "C1"], [2, "C2", "1"], False),
        ([1, 3], [2, 3], True),
        (["C1"], ["C1"], True),
        ([1], [], True),
        ([], [2], True),
        (range(100), [200], True),
        ([200], range(100), True),
    ],
)
async def test_a_write_waits_only_for_an_erasure_that_may_concern_it(db, erased, written, waits):
    async def write():
        async with db.fenced(*written):
            pass

    async def is_settled():
        return writing.done() or await conn.execute(WAITING)

    async with db.erasing(*erased) as conn:
        writing = asyncio.create_task(write())
        await until(is_settled, 10)
        assert writing.done() != waits
    await writing
