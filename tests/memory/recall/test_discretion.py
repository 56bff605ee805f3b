from dataclasses import replace

from rapport_memory.db import rooms
from rapport_memory.recall.results import RecallResult
from rapport_memory.refs import RoomKind

TOKEN = "xoxb-1234567890-abcdefghijklmnop"


async def test_private_words_are_found_only_in_private(world, searcher):
    await world.fact(await world.say("ana", "I am job hunting."))
    assert await searcher.recalled("ana", "job hunting")
    for person, room in [("ana", "open:general"), ("ana", "closed:team"), ("ben", "dm")]:
        assert await searcher.search(person, "job hunting", room) == []
        assert await searcher.retrieve(person, "job hunting", room) == RecallResult()


async def test_each_message_of_an_episode_obeys_the_rule_by_itself(world, searcher):
    await world.say("ben", "Who is going to Lisbon?", "open:general")
    said = await world.say("ana", "I fly to Lisbon in spring.", "open:general")
    await world.reply(said, "Enjoy Lisbon!", was_open=True)
    assert len(await searcher.recalled("ana", "Lisbon", "open:general")) == 3
    assert await searcher.recalled("ana", "Lisbon", "open:random") == [said.text]
    assert await searcher.recalled("ana", "Lisbon", "external:guests") == []

    query = await searcher.query("ben", "Lisbon", "open:general")
    query = replace(query, audience=replace(query.audience, hears_others=False))
    assert [hit.message.speaker for hit in await searcher.recall.search(query)] == ["ben"]


async def test_what_is_hidden_moves_no_score(world, searcher):
    await world.fact(await world.say("ana", "I live in Oslo.", "open:general"))
    query = await searcher.query("ana", "Oslo or Porto?", "open:general")
    before = await searcher.recall.search(query)
    await world.fact(await world.say("ana", "I left Oslo for Porto."), replaces=before[0].fact)
    await world.say("ben", "Oslo, Oslo, Oslo.", "closed:team")
    await searcher.index.catch_up()
    assert before[0].fact
    assert await searcher.recall.search(query) == before


async def test_a_shared_fact_comes_without_its_quote_or_source(world, searcher):
    fact = await world.fact(await world.say("ana", "Vegan since my diagnosis."), "Is vegan.")
    async with world.db.connection() as conn:
        await conn.execute(
            "INSERT INTO shares VALUES (%s, 'local:', %s)", [fact.account_id, fact.id]
        )
    [hit] = await searcher.search("ana", "Am I vegan?", "open:general")
    assert (hit.fact.text, hit.fact.quote, hit.message) == ("Is vegan.", "", None)


async def test_search_follows_what_is_learned_of_a_room(world, searcher):
    said = await world.say("ana", "I keep bees.", "open:general", was_open=None)
    assert await searcher.ranking("ana", "bees", "open:random") == []
    for kind, found in [(RoomKind.OPEN, [said.text]), (RoomKind.CLOSED, [])]:
        async with world.db.connection() as conn:
            await rooms.set_kind(conn, said.room_id, kind)
        assert await searcher.ranking("ana", "bees", "open:random") == found


async def test_context_of_a_thread_is_never_recalled(world, searcher):
    await world.say("ana", "The deploy is on Friday.", thread_only=True)
    assert await searcher.search("ana", "deploy") == []


async def test_a_pasted_token_is_masked(world, searcher):
    await world.say("ana", f"The Slack bot uses {TOKEN}")
    masked = ["The Slack bot uses [secret]"]
    assert await searcher.recalled("ana", "What does the Slack bot use?") == masked
    assert await searcher.ranking("ana", "Slack") == masked
