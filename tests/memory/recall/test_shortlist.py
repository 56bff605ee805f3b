"""A history that is too large to rank whole, with the limits made small."""

from datetime import UTC, datetime, timedelta
from itertools import product

import pytest

from rapport_memory.db import index_builds, own_memory
from rapport_memory.db.search_index import SearchTable
from rapport_memory.recall import index, shortlist
from rapport_memory.recall.terms import terms_of
from rapport_memory.recall.text_features import hash_terms
from tests.memory.recall.conftest import Searcher

ROOM = "closed:team"
NOW = datetime(2025, 3, 14, tzinfo=UTC)
CHATTER = [
    f"The {thing} {state} {when}."
    for thing, state, when in product(
        ("build", "printer", "invoice", "meeting", "backup"),
        ("failed", "is late", "was moved", "looks fine"),
        ("again", "in Oslo", "for marketing"),
    )
]


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for module in (index, shortlist):
        monkeypatch.setattr(module, "EXACT_ROWS", 20)
    for name, value in {"BEST": 4, "NEWEST": 1, "MATCHES": 10}.items():
        monkeypatch.setattr(shortlist, name, value)


@pytest.fixture
def searcher(world, endpoint):
    return Searcher(world, endpoint.embedder())


async def chatter(world, person="ben", room=ROOM):
    for number, text in enumerate(CHATTER):
        await world.say(person, text, room, str(number // 3), NOW - timedelta(hours=number))


async def indexes(db, table=SearchTable.MESSAGES):
    async with db.connection() as conn:
        return await index_builds.existing(conn, table)


@pytest.mark.parametrize("is_built", [False, True])
async def test_a_shortlist_ranks_first_what_the_whole_does(world, searcher, monkeypatch, is_built):
    old = NOW - timedelta(90)
    await world.say("ben", "Where did you go on holiday?", ROOM, "trip", old)
    await world.say("ana", "Madeira, with my mum.", ROOM, "trip", old)
    await world.say("cy", "Our backup is in a safe behind the painting of a heron.", ROOM, "a", old)
    await chatter(world)
    await world.say("cy", "The holiday of the printer is secret.", "closed:other")
    texts = ("Where did Ana go on holiday?", "heron", "What did Cy say of the backup?")
    queries = [await searcher.query("ben", text, ROOM, now=NOW) for text in texts]
    if is_built:
        await searcher.index.build_indexes()
    assert list((await indexes(world.db)).values()) == [True, True] * is_built

    for query in queries:
        ranked = await searcher.recall.scorer.score(query)
        assert len(ranked.messages.id) < 50
        short = await searcher.recall.search(query, 50)
        assert not any("secret" in hit.message.text for hit in short)
        with monkeypatch.context() as patched:
            patched.setattr(shortlist, "EXACT_ROWS", 1000)
            [whole] = await searcher.recall.search(query, 1)
        assert (short[0].message, short[0].score) == (
            whole.message,
            pytest.approx(whole.score, abs=0.1),
        )


async def test_an_old_wording_among_many_facts_finds_what_holds_now(world, searcher):
    old = await world.fact(await world.say("ana", "I drive a Volvo.", at=NOW))
    await world.fact(await world.say("ana", "Only cycling these days."), replaces=old)
    said = await world.say("ana", "Notes")
    for text in CHATTER:
        await world.fact(said, text)
    await searcher.index.catch_up()
    await searcher.index.build_indexes()
    assert list((await indexes(world.db, SearchTable.FACTS)).values()) == [True, True]
    assert (await searcher.ranking("ana", "Volvo", only="facts"))[0] == "Only cycling these days."


async def test_the_indexes_follow_the_embedder_and_mend_themselves(world, searcher, endpoint):
    await world.say("ben", "My cat is Miso.", ROOM, "cat", NOW)
    await searcher.index.catch_up()
    await searcher.index.build_indexes()
    assert await indexes(world.db) == {}

    await chatter(world)
    await searcher.index.catch_up()
    await searcher.index.build_indexes()
    before = await indexes(world.db)
    async with world.db.connection() as conn:  # as an interrupted build leaves it
        await conn.execute(
            """UPDATE pg_index SET indisvalid = false
            WHERE indexrelid = 'message_search_gin'::regclass"""
        )
    endpoint.width = 4096  # more than HNSW takes
    changed = Searcher(world, endpoint.embedder("wider"))
    await changed.index.build_indexes()
    assert await indexes(world.db) == {"message_search_gin": True}

    assert (await changed.ranking("ben", "cat", ROOM))[0] == "My cat is Miso."
    await changed.index.build_indexes()
    after = await indexes(world.db)
    assert (len(after), all(after.values()), len(after.keys() & before.keys())) == (2, True, 1)
    assert (await changed.ranking("ben", "cat", ROOM))[0] == "My cat is Miso."


@pytest.mark.parametrize("is_built", [False, True])
async def test_a_persons_words_are_looked_up_in_the_inverted_index(world, searcher, is_built):
    await chatter(world)
    wanted = await world.say("ben", "A heron nests by the printer.", ROOM)
    await world.say("ben", "A heron.", ROOM)
    await world.say("cy", "Another heron nests by the printer.", ROOM)
    await searcher.index.catch_up()
    if is_built:
        await searcher.index.build_indexes()
    audience = await world.audience("ben")
    scans = "SELECT coalesce(pg_stat_get_xact_numscans(to_regclass('message_search_gin')), 0)"
    async with world.db.transaction() as conn:
        before = await conn.value(scans)
        assert await own_memory.may_hold(conn, audience, ["heron", "printer"]) == {wanted.id}
        assert (await conn.value(scans) > before) == is_built


async def test_terms_from_before_an_upgrade_rule_no_message_out(world, searcher):
    said = await world.say("ben", "제 차는 파란색이에요")
    audience = await world.audience("ben")
    async with world.db.connection() as conn:  # the first release stored no roots
        terms = hash_terms(conn.cipher, terms_of(said.text))
        await conn.execute("UPDATE message_search SET terms = %s", [terms])
        assert await own_memory.may_hold(conn, audience, ["차"]) == {said.id}
    await searcher.index.catch_up()
    async with world.db.connection() as conn:
        assert await own_memory.may_hold(conn, audience, ["차"]) == {said.id}
        assert await own_memory.may_hold(conn, audience, ["집"]) == set()


async def test_the_planner_keeps_no_copy_of_a_vector(world, searcher):
    await chatter(world)
    said = await world.say("ana", "Notes")
    for text in CHATTER[:25]:
        await world.fact(said, text)
    await searcher.index.catch_up()
    await searcher.index.build_indexes()
    async with world.db.connection() as conn:
        sampled = await conn.column(
            """SELECT DISTINCT attname::text FROM pg_stats
            WHERE tablename ~ '^(message|fact)_chunks'"""
        )
    assert sorted(sampled) == ["embedder", "id", "place"]
