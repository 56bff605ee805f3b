import asyncio

import pytest

from rapport_memory.db import erasure, search_index
from rapport_memory.recall import index, recall
from tests.memory.recall.conftest import Searcher
from tests.memory.recall.test_discretion import TOKEN


@pytest.fixture
def searcher(world, endpoint):
    return Searcher(world, endpoint.embedder())


async def widths(db):
    async with db.connection() as conn:
        return await conn.column(
            """SELECT vector_dims(vector) FROM (
                SELECT 0, s.id, vector FROM message_search s
                    LEFT JOIN message_chunks c ON c.id = s.id AND place = 0
                UNION ALL SELECT 1, id, vector FROM facts LEFT JOIN fact_chunks USING (id)
                ORDER BY 1, 2) AS every"""
        )


async def test_keywords_serve_while_the_endpoint_refuses_and_all_is_embedded_later(
    world, searcher, endpoint, caplog
):
    endpoint.status = 429
    said = await world.say("ana", "My cat is Miso.", thread="1")
    await world.say("ana", "The report is late.", thread="2")
    await searcher.index.add_messages([said.id])
    await searcher.index.add_facts([(await world.fact(said, "Has a cat, Miso.")).id])
    assert await searcher.recalled("ana", "What is my cat called?") == [
        "Has a cat, Miso.",
        said.text,
    ]
    assert await widths(world.db) == [None] * 3
    assert "429" in caplog.text
    assert "Miso" not in caplog.text

    endpoint.status = 200
    assert [await searcher.index.catch_up(2) for _ in range(3)] == [2, 1, 0]
    assert await widths(world.db) == [384] * 3


async def test_a_silent_endpoint_delays_one_turn_only(world, searcher, endpoint, monkeypatch):
    await world.say("ana", "My cat is Miso.")
    query = await searcher.query("ana", "cat")
    endpoint.may_answer.clear()
    monkeypatch.setattr(recall, "TURN_TIMEOUT_SECONDS", 0.05)
    assert (await searcher.recall.retrieve(query)).episodes
    monkeypatch.setattr(recall, "TURN_TIMEOUT_SECONDS", None)
    assert (await asyncio.wait_for(searcher.recall.retrieve(query), 20)).episodes


async def test_a_refused_text_holds_up_no_other_and_is_tried_again(world, searcher, endpoint):
    endpoint.refuses = lambda text: len(text) > 150 or "poison" in text
    for text in ("poison ivy", "a long story. " * 50, "short", " "):
        await world.say("ana", text)
    assert (await searcher.ranking("ana", "ivy"))[0] == "poison ivy"
    assert await widths(world.db) == [None, 384, 384, 384]

    endpoint.refuses = lambda text: False
    async with world.db.connection() as conn:
        assert await search_index.count_unembedded(conn) == 1
        await conn.execute("UPDATE message_search SET retry_at = retry_at - interval '2 hours'")
    assert await searcher.index.catch_up() == 1
    assert await widths(world.db) == [384] * 4


@pytest.mark.parametrize("name", ["wider", "words"])
async def test_another_embedder_is_noticed_and_nothing_is_lost(world, searcher, endpoint, name):
    said = await world.say("ana", "My cat is Miso.")
    await world.fact(said)
    query = await searcher.query("ana", "cat")
    endpoint.width = 1536
    changed = Searcher(world, endpoint.embedder(name))
    for each in (searcher, changed):
        assert (await each.recall.retrieve(query)).facts
    assert await changed.index.catch_up() == 2
    assert await widths(world.db) == [1536, 1536]
    assert (await changed.recall.retrieve(query)).facts


@pytest.mark.parametrize(
    ("erasure", "left"),
    [("DELETE FROM messages", []), ("UPDATE messages SET revision = revision + 1", [None])],
)
async def test_a_late_vector_is_not_written(world, searcher, endpoint, erasure, left):
    await searcher.index.catch_up()
    said = await world.say("ana", "My locker is ZEBRA-41.")
    endpoint.called.clear()
    endpoint.may_answer.clear()
    indexing = asyncio.create_task(searcher.index.add_messages([said.id]))
    await endpoint.called.wait()
    async with world.db.erasing() as conn:
        await conn.execute(erasure)
    endpoint.may_answer.set()
    await indexing
    assert await widths(world.db) == left


async def test_new_texts_do_not_wait_for_a_history_to_be_embedded_again(
    world, searcher, monkeypatch
):
    monkeypatch.setattr(index, "BATCH", 2)
    for number in range(5):
        await world.say("ana", f"Old {number}")
    await searcher.index.catch_up()
    async with world.db.connection() as conn:  # as the migration leaves them
        await conn.execute("UPDATE message_search SET embedder = 0; DELETE FROM message_chunks")
    for number in range(3):
        await world.say("ana", f"New {number}")
    await searcher.index.catch_up_for(seconds=0)
    embedded = await widths(world.db)
    assert (embedded[:5].count(None), embedded[5:]) == (3, [384] * 3)
    await searcher.index.catch_up_for(seconds=60)
    assert await widths(world.db) == [384] * 8


async def test_a_rewritten_message_is_indexed_anew(world, searcher):
    said = await world.say("ana", "My locker is ZEBRA-41.")
    query = await searcher.query("ana", "zebra")
    async with world.db.erasing() as conn:
        await erasure.rewrite(conn, {said.id: "I keep bees."}, {})
    assert await searcher.recall.search(query) == []
    assert await searcher.recalled("ana", "zebra") == []
    assert await searcher.recalled("ana", "bees") == ["I keep bees."]


async def test_no_word_is_stored_and_no_secret_is_sent(world, searcher, endpoint):
    said = await world.say("ana", f"zebra {TOKEN}")
    await searcher.search("ana", f"is {TOKEN} valid?")
    await searcher.index.add_messages([said.id])
    assert [text for text in endpoint.texts if "[secret]" in text] == [
        "zebra [secret]",
        "is [secret] valid?",
    ]
    assert "zebra" not in await world.dump(decrypted=False)
