"""Writes that take no fenced transaction still wait for an erasure, and undo none of it."""

import asyncio
from datetime import timedelta
from uuid import uuid4

import pytest

from rapport_memory.db import erasure, leases, messages, search_index, threads, turn_context, turns
from rapport_memory.refs import MessageRef
from tests.running import until


@pytest.fixture
async def question(world):
    earlier = await world.say("ana", "Hello")
    async with world.db.fenced() as conn:
        thread, ref = await threads.get(conn, earlier.thread_id), MessageRef("C1", "1")
        new = messages.NewMessage(thread, earlier.account_id, "ZEBRA", earlier.said_at, ref)
        await turns.add_question(conn, new, ref)
        return await messages.find(conn, ref)


@pytest.fixture
async def holder(db, question):
    holder = uuid4()
    async with db.connection() as conn:
        assert await leases.take(conn, question.thread_id, holder, timedelta(minutes=5))
    return holder


@pytest.fixture
async def reply(db, question):
    async with db.connection() as conn:
        thread = await threads.get(conn, question.thread_id)
    return messages.NewMessage(
        thread, question.account_id, "A ZEBRA", question.said_at, from_bot=True
    )


async def during_a_redaction(db, question, write):
    async def run():
        async with db.connection() as conn:
            return await write(conn)

    async with db.erasing() as conn:
        writing = asyncio.create_task(run())
        waiting = """SELECT FROM pg_locks JOIN pg_database d ON d.oid = database
            WHERE locktype = 'advisory' AND NOT granted AND datname = current_database()"""
        await until(lambda: conn.execute(waiting), 10)
        await erasure.rewrite(conn, {question.id: "[…]"}, {})
        await threads.invalidate(conn, [question.thread_id])
    return await writing


async def test_a_question_is_entered_as_the_erasure_left_it(db, question):
    entered = await during_a_redaction(
        db, question, lambda conn: messages.enter_question(conn, question)
    )
    assert (entered.text, entered.revision, entered.position) == ("[…]", 1, 2)


async def test_the_terms_of_erased_words_do_not_land(db, question):
    async with db.connection() as conn:
        await messages.enter_question(conn, question)
        [entry] = await search_index.entries(conn, search_index.SearchTable.MESSAGES, [question.id])

    async def store(_):
        async with db.fenced() as conn:
            await search_index.store_features(conn, entry, search_index.TextFeatures(b"hash", 0))

    await during_a_redaction(db, question, store)
    async with db.connection() as conn:
        assert await conn.column("SELECT terms FROM message_search") == [None, None]


async def test_a_turn_still_ends(db, question):
    async with db.connection() as conn:
        owed, _ = await turn_context.begin_next(conn, question.thread_id)
    await during_a_redaction(db, question, lambda conn: turns.finish(conn, owed))
    async with db.connection() as conn:
        assert not await turns.any_pending(conn, question.thread_id)


async def test_a_reply_sees_the_erasure_that_it_waited_for(world, question, reply, holder):
    added = await during_a_redaction(
        world.db, question, lambda conn: messages.add_reply(conn, reply, [question], holder)
    )
    assert added is None
    assert "ZEBRA" not in await world.dump()


async def test_only_the_holder_of_the_lease_records_a_reply(db, question, reply, holder):
    async with db.connection() as conn:
        assert await messages.add_reply(conn, reply, [question], uuid4()) is None
        assert (await messages.add_reply(conn, reply, [question], holder)).position == 2


async def test_a_turn_that_wakes_nobody_is_seen_after_the_release(db, question, holder):
    thread_id = question.thread_id

    async def add(conn):
        thread = await threads.get(conn, thread_id)
        new = messages.NewMessage(thread, question.account_id, "And?", question.said_at)
        return (await turns.add_question(conn, new, question.ref)).is_attended

    async def release_and_look_again():
        async with db.connection() as conn:
            await leases.release(conn, thread_id, holder)
            return await turns.any_pending(conn, thread_id)

    async with db.connection() as conn:
        await turns.withdraw(conn, question.ref)
    async with db.fenced() as conn:
        assert await add(conn)
        looking = asyncio.create_task(release_and_look_again())
        await asyncio.wait([looking], timeout=0.2)
    assert await looking
    async with db.connection() as conn:
        await turns.withdraw(conn, question.ref)
        assert not await add(conn)
