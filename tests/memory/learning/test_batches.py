"""Talk: how it is stored, and how team facts are learned from it in batches."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from benchmarks.learning import tell_as_talk
from benchmarks.learning.stories import LabelledStory
from rapport_bots.access.limits import RateLimits
from rapport_bots.access.policy import Policy
from rapport_memory.db import (
    accounts,
    batch_queue,
    facts,
    learning_queue,
    messages,
    rooms,
    talk,
    threads,
)
from rapport_memory.db import token_use as tokens
from rapport_memory.learning.batch_learner import BatchLearner
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.index import Index
from rapport_memory.records import FactKind
from rapport_memory.refs import AccountRef, MessageRef, RoomKind, RoomRef, SpaceRef, ThreadRef
from tests.fakes.learning import proposal, scripted_learning
from tests.fakes.model import Ending, Failure

ROOM = RoomRef(SpaceRef.parse("slack:T1"), "C1")
NOON = datetime.now(UTC).replace(hour=12, minute=0) - timedelta(days=2)


def person(name):
    return AccountRef.parse(f"slack:T1:{name}")


@pytest.fixture
def say(db):
    keys = count(1)

    async def say(*texts, who="Ana", thread="", key=None, at=None, was_open=True):
        """Store talk. A message's key is its second of the afternoon."""
        batch = [
            talk.Talk(
                MessageRef("C1", str(number := key or next(keys))),
                ThreadRef(ROOM, "C1", thread),
                person(who),
                who,
                text,
                at or NOON + timedelta(seconds=number),
            )
            for text in texts
        ]
        async with db.fenced() as conn:
            room = await rooms.ensure(conn, ROOM, "eng", RoomKind.OPEN)
            await talk.add(conn, room, batch, was_open=was_open, for_team=True)
            return await messages.find(conn, batch[-1].ref)

    return say


@pytest.fixture
def new_batches(db, chat, model, embedder, recall, metrics, monkeypatch):
    monkeypatch.setattr(batch_queue, "PATIENCE", timedelta())
    model.structured = scripted_learning
    index = Index(db, Embeddings(embedder))
    return lambda **more: BatchLearner(db, chat, index, recall, metrics, zone=UTC, **more)


@pytest.fixture
def batches(new_batches):
    return new_batches()


def chatter(number):
    return [f"Lunch at {each}?" for each in range(number)]


async def stored_facts(db):
    async with db.connection() as conn:
        return await facts.select(conn, "true")


def answering(*found, links=()):
    """Propose facts, each given as the text of its message and the fields that differ."""

    def answer(request):
        if request.schema_name == "comparison":
            return {"links": list(links)}
        lines = [m for each in json.loads(request.texts[-1])["conversations"] for m in each]
        numbers = {line["text"]: line["message"] for line in lines}
        return {
            "facts": [
                proposal(text, kind="team") | {"message": numbers[text]} | fields
                for text, fields in found
                if text in numbers
            ]
        }

    return answer


async def test_talk_is_put_in_order_and_a_root_joins_its_replies(db, say):
    late = await say("third", key=30)
    await say("first", key=10)
    await say("root", key=20)
    reply = await say("reply", thread="20", key=40)
    early_reply = await say("early reply", thread="25", key=50)
    await say("late root", key=25)
    await say("doubled", key=25)
    async with db.connection() as conn:
        threads = [
            await messages.latest(conn, m.thread_id, 0, 9) for m in (late, reply, early_reply)
        ]
    texts = [[each.text for each in thread] for thread in threads]
    assert texts == [["first", "third"], ["root", "reply"], ["late root", "early reply"]]


async def test_a_threads_context_becomes_talk_unless_it_was_paused_or_redacted(db, say):
    root = await say("root", key=1)
    async with db.fenced() as conn:
        thread = await threads.get(conn, root.thread_id)
        for key in "234":
            ref, how = MessageRef("C1", key), {"thread_only": True, "is_context": True}
            new = messages.NewMessage(thread, root.account_id, "as stored", NOON, ref, **how)
            await messages.append(conn, [new])
        await conn.execute("UPDATE messages SET while_paused = true WHERE key = '3'")
        await messages.tombstone(conn, [MessageRef("C1", "4")])
    freed, paused, redacted = [await say("as fetched", key=key) for key in (2, 3, 4)]
    assert (freed.text, freed.is_talk, freed.thread_only) == ("as stored", True, False)
    assert paused.thread_only
    assert redacted.thread_only
    async with db.connection() as conn:
        searched = await conn.column("SELECT id FROM message_search WHERE for_team AND was_open")
        waiting = await conn.column("SELECT id FROM messages WHERE batch_after IS NOT NULL")
    assert set(searched) == set(waiting) == {root.id, freed.id}


async def test_a_room_whose_talk_waits_is_looked_up_before_a_backlog(db, say):
    waiting = await say("Who can read this?", was_open=None)
    async with db.connection() as conn:
        await rooms.ensure(conn, RoomRef(ROOM.space, "C2"))
        query = "UPDATE rooms SET checked_at = now() - interval '2 minutes' WHERE key = 'C1'"
        await conn.execute(query)
        due = await rooms.unchecked(conn, ROOM.space.platform, timedelta(hours=1), 1)
    assert [room.id for room in due] == [waiting.room_id]


async def test_what_was_said_before_an_erasure_or_during_a_pause_stays_out(
    db, say, forgetter, world
):
    ana, ben, cy = [await world.account(person(name)) for name in ("Ana", "Ben", "Cy")]
    await forgetter.forget_all(ana)
    await forgetter.erase_in_space(ben, ROOM.space, cy)
    async with db.connection() as conn:
        await accounts.set_paused(conn, cy.id, True)
    during = datetime.now(UTC)
    assert not await say("old", who="Ana")
    assert not await say("old", who="Ben")
    assert not await say("old", who="Cy")
    async with db.connection() as conn:
        await accounts.set_paused(conn, cy.id, False)
        assert (await accounts.get(conn, ana.id)).name == ana.ref.user
    assert not await say("paused", who="Cy", at=during)
    assert await say("old", who="Cy")
    assert await say("new", who="Ana", at=datetime.now(UTC))


async def test_only_team_facts_with_their_authors_own_quote_are_kept(
    db, say, batches, model, learner
):
    ill = await say("I have diabetes")
    await say("Deploys are on Tuesdays", "> Backups are off", "My name is Ana", *chatter(20))
    model.structured = answering(
        ("Deploys are on Tuesdays", {}),
        ("I have diabetes", {"kind": "personal"}),
        ("My name is Ana", {"kind": "name"}),
        ("Lunch at 1?", {"quote": "Deploys are on Tuesdays"}),
        ("[…]", {"quote": "Backups are off"}),
        ("Lunch at 2?", {"message": 999}),
    )
    assert await learner.learn_next() is None
    assert await learner.learn(ill.id) == []
    assert await batches.learn_next()
    [fact] = await stored_facts(db)
    assert (fact.text, fact.kind, fact.speaker) == ("Deploys are on Tuesdays", FactKind.TEAM, "Ana")
    assert len(model.requests) == 1
    assert not await batches.learn_next()


async def test_calls_never_exceed_one_for_ten_and_full_batches_pay_for_a_lone_message(
    db, say, batches, model
):
    await say("Decision: we use Kafka")
    assert not await batches.learn_next()
    await say("Decision: we use Redis", *chatter(38))
    assert await batches.learn_next()
    await say("Decision: we use Rust")
    assert await batches.learn_next()
    assert len(await stored_facts(db)) == 3
    await say("Decision: we use Go")
    assert not await batches.learn_next()
    assert len(model.requests) == 4  # for 41 messages


async def test_a_batch_is_read_in_order_and_two_changes_to_one_fact_both_hold(db, batches, model):
    said = ["Deploys are on Mondays at 9", "Deploys are on Tuesdays", "Deploys are at 14"]
    turns = [("Hello", "main"), ("When?", "main"), (said[0], "2"), *((s, "main") for s in said[1:])]
    story = LabelledStory(
        name="two changes",
        language="en",
        room="followed",
        turns=[{"by": "Ana", "text": text, "thread": thread} for text, thread in turns],
        private=["Mondays", "Hello"],
    )
    model.structured = answering(
        *((text, {}) for text in reversed(said)),
        links=[{"new": new, "other": 1, "relation": "conflicts"} for new in (2, 3)],
    )
    learned, failed = await tell_as_talk(db, batches, story, "one")
    assert [each.fact.text for each in learned if each.holds] == said[1:]
    conversations = json.loads(model.requests[0].texts[-1])["conversations"]
    assert [[line["message"] for line in each] for each in conversations] == [[1, 4, 5], [2, 3]]
    assert (story.score(learned)["leaked"], failed) == (1, 0)


async def test_fetched_history_never_outlives_the_fact_that_replaced_it(db, say, batches, model):
    old, new = ["Deploys are on Mondays", "Deploys are at 9"], "Deploys are on Tuesdays at 14"
    model.structured = answering(
        *((text, {}) for text in [*old, new]),
        links=[{"new": number, "other": 1, "relation": "conflicts"} for number in (2, 3)],
    )
    await say(new, *chatter(29))
    await batches.learn_next()
    await say(*old, at=NOON - timedelta(days=30))
    await batches.learn_next()
    stored = await stored_facts(db)
    assert (len(stored), len({fact.topic for fact in stored})) == (3, 1)


async def test_erasing_takes_all_that_the_model_worded_and_one_batch_brings_it_back(
    db, say, batches, model, forgetter
):
    ill = await say("I start chemo soon", who="Cy")
    await say("I take billing", "Deploys are on Tuesdays", who="Ben")
    other = await say(*chatter(37))
    model.structured = answering(
        ("I take billing", {"text": "Ben covers billing during a colleague's treatment"}),
        ("Deploys are on Tuesdays", {}),
    )
    await batches.learn_next()
    await forgetter.deleted([ill.ref])
    await forgetter.edited(other.ref, "Dinner?")
    assert [fact.text for fact in await stored_facts(db)] == ["Deploys are on Tuesdays"]

    model.structured = answering(("I take billing", {"text": "Ben owns billing"}))
    while await batches.learn_next():
        pass
    assert {fact.text for fact in await stored_facts(db)} > {"Ben owns billing"}
    assert len(model.requests) == 4
    assert "chemo" not in model.requests[-2].texts[-1]


async def test_a_message_that_changes_during_the_call_costs_only_its_own_facts(
    db, say, batches, model, forgetter
):
    edited = await say("Decision: we use Kafka")
    await say("Decision: we use Redis", *chatter(38))

    async def meanwhile(request):
        await forgetter.edited(edited.ref, "Decision: we use Pulsar")
        return scripted_learning(request)

    model.structured = meanwhile
    await batches.learn_next()
    assert [fact.text for fact in await stored_facts(db)] == ["we use Redis"]
    await batches.learn_next()
    assert [fact.text for fact in await stored_facts(db)] == ["we use Pulsar", "we use Redis"]


async def test_a_batch_never_mixes_audiences(say, batches, model):
    await say("The merger is on", was_open=False)
    await say(*chatter(20))
    assert await batches.learn_next()
    assert "merger" not in model.requests[0].texts[-1]


@pytest.mark.parametrize("decline", [Failure(400, code="content_filter"), Ending("refusal")])
async def test_a_message_that_the_provider_declines_fails_alone(db, say, batches, model, decline):
    def answer(request):
        return decline if "wombat" in request.texts[-1] else scripted_learning(request)

    model.structured = answer
    await say(*chatter(37), "Decision: we use Kafka", "A rude wombat", "Decision: Ben owns billing")
    await batches.learn_next()
    assert len(await stored_facts(db)) == 2
    assert len(model.requests) <= 2 + 12

    await say("Decision: deploys are on Tuesdays", *chatter(39))  # it is among the earlier ones
    await batches.learn_next()
    assert len(await stored_facts(db)) == 3
    assert not await batches.learn_next()
    async with db.connection() as conn:
        assert await learning_queue.count_failed(conn) == 1


async def test_a_batch_that_is_declined_throughout_takes_a_limited_number_of_calls(
    db, say, batches, model
):
    model.structured = Failure(400, code="content_filter")
    await say(*chatter(40))
    await batches.learn_next()
    assert len(model.requests) == 25
    async with db.connection() as conn:
        assert await learning_queue.count_failed(conn) == 40


async def test_a_weak_model_a_spent_day_and_a_failure_leave_talk_waiting(
    db, say, new_batches, model, monkeypatch
):
    await say("Decision: we use Kafka", *chatter(20))
    assert not await new_batches(verbatim=True).learn_next()

    monkeypatch.setattr("rapport_memory.learning.batch_learner.WAIT", timedelta())
    async with db.connection() as conn:
        await tokens.add(conn, tokens.Call(None, None, "answer", 500, 0, 0))
    await new_batches(
        may_spend=RateLimits(db, Policy(total_tokens_per_day=999)).may_spend
    ).learn_next()
    assert not model.requests

    monkeypatch.setattr(batch_queue, "FIRST_DELAY", timedelta())
    monkeypatch.setattr(batch_queue, "MAX_ATTEMPTS", 1)
    model.structured = Failure(400)
    await new_batches().learn_next()
    async with db.connection() as conn:
        await conn.execute("UPDATE messages SET learn_attempts = 10 WHERE batch_after IS NULL")
        assert await learning_queue.retry_failed(conn) == 21
    model.structured = scripted_learning
    await new_batches().learn_next()
    assert len(await stored_facts(db)) == 1
