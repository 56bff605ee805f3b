"""Messages wait in their table until they are learned, and no failure loses one."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from rapport_memory.db import learning_queue
from rapport_memory.models.errors import ModelError
from tests.fakes.learning import proposal, scripted_learning
from tests.fakes.model import Failure

ANSWER = json.dumps({"facts": [proposal("I row")]})


async def waits(db):
    """Each message's attempts, and the seconds until it is due."""
    query = "SELECT learn_attempts, date_part('epoch', learn_after - now()) FROM messages"
    async with db.connection() as conn:
        return [tuple(row.values()) for row in await conn.rows(query)]


async def make_due(db):
    async with db.connection() as conn:
        await conn.execute("UPDATE messages SET learn_after = now() WHERE learn_after IS NOT NULL")


async def test_live_talk_goes_before_an_import(world, learner):
    live = await world.say("ana", "I row", learn=True)
    old = await world.say("ana", "I ski", at=datetime.now(UTC) - timedelta(99), learn=True)
    await world.say("ana", "I sail")
    assert [(await learner.learn_next()).message for _ in range(2)] == [live, old]
    assert await learner.learn_next() is None


async def test_workers_drain_together_and_read_each_message_once(world, new_learner, model, db):
    people = [f"person{number}" for number in range(8)]
    for person in people:
        await world.say(person, "I row", learn=True)
    async with db.connection() as conn:
        assert await learning_queue.count_waiting(conn) == 8
        assert await learning_queue.count_waiting(conn, [(await world.account(people[0])).id]) == 1

    async def drain(learner):
        while await learner.learn_next():
            pass

    await asyncio.gather(*(drain(new_learner()) for _ in range(4)))
    assert len(model.requests) == 8
    assert [await world.current(person) for person in people] == [["I row"]] * 8


async def test_json_is_used_however_it_is_wrapped(tell, model):
    draft = json.dumps({"facts": []})
    for wrapped in [f"```json\n{ANSWER}\n```", f"<think>{draft}</think>{ANSWER}", f"So: {ANSWER}."]:
        model.structured = wrapped
        assert [fact.text for fact in await tell("I row")] == ["I row"]


async def test_unusable_json_is_tried_again(world, learner, model, db):
    await world.say("ana", "I row", learn=True)
    for unusable in [ANSWER[:-9], "", "Sure!", '{"facts": 3}', '{"facts": ["I row"]}']:
        model.structured = unusable
        assert "JSON" in str((await learner.learn_next()).failed)
        assert await learner.learn_next() is None
        await make_due(db)
    model.structured = ANSWER
    assert [fact.text for fact in (await learner.learn_next()).facts] == ["I row"]
    assert await waits(db) == [(0, None)]


async def test_learn_raises_and_waits_as_long_as_the_endpoint_asks(tell, model, db):
    model.structured = Failure(429, {"retry-after": "7200"})
    with pytest.raises(ModelError):
        await tell("I row")
    [(attempts, seconds)] = await waits(db)
    assert attempts == 1
    assert 3600 < seconds <= 7200


async def test_a_message_backs_off_then_stays_failed_until_retried(
    world, learner, model, db, caplog
):
    model.structured = Failure(500)
    await world.say("ana", "I row", learn=True)
    delays = []
    while await learner.learn_next():
        delays += [seconds for _, seconds in await waits(db)]
        await make_due(db)
    assert len(delays) == learning_queue.MAX_ATTEMPTS
    assert delays[0] < 60 < 3600 < delays[-2]
    assert "I row" not in caplog.text
    async with db.connection() as conn:
        assert (
            await learning_queue.count_failed(conn),
            await learning_queue.count_waiting(conn),
        ) == (1, 0)
        assert await learning_queue.retry_failed(conn) == 1
        model.structured = scripted_learning
        assert (await learner.learn_next()).facts
        assert await learning_queue.count_failed(conn) == 0


async def test_a_crash_only_delays(world, learner, db):
    await world.say("ana", "I row", learn=True)
    async with db.connection() as conn:
        await learning_queue.claim_next(conn)
    assert await learner.learn_next() is None
    await make_due(db)
    assert (await learner.learn_next()).facts


async def test_a_message_that_kills_every_worker_ends_as_failed(world, learner, db):
    await world.say("ana", "I row", learn=True)
    async with db.connection() as conn:
        for _ in range(learning_queue.MAX_ATTEMPTS):
            await learning_queue.claim_next(conn)
            await make_due(db)
        assert await learner.learn_next() is None
        assert await learning_queue.count_failed(conn) == 1


async def test_someone_out_of_tokens_waits_without_using_an_attempt(world, new_learner, model, db):
    async def may_spend(account_id):
        return False

    await world.say("ana", "I row", learn=True)
    assert (await new_learner(may_spend=may_spend).learn_next()).facts == []
    [(attempts, seconds)] = await waits(db)
    assert (attempts, seconds > 0, model.requests) == (0, True, [])
