import asyncio

import pytest

from rapport_memory.db import facts, fence, threads
from rapport_memory.forgetting import ErasedCounts
from rapport_memory.records import Slot
from tests.memory.forgetting.stored import queue_turn, rows, summarise, texts


@pytest.fixture
def forget(world, forgetter):
    async def forget(fact, person="ana", **options):
        return await forgetter.forget(await world.account(person), [fact.topic], **options)

    return forget


async def test_a_forgotten_fact_is_in_no_table(world, forget):
    said = await world.say("ana", "My locker is ZEBRA-41")
    locker = await world.fact(said, "Has locker ZEBRA-41")
    await world.reply(said, "Noted.")
    await world.reply(await world.say("ana", "Which was it?"), "It is zebra-41.")
    await world.reply(await world.say("ana", "And 2 + 2?"), "Four.")
    await summarise(world, said, "Her locker is ZEBRA-41")
    await queue_turn(world, said, "a photo of ZEBRA-41")

    assert await forget(locker) == ErasedCounts(messages=1, facts=1, replies=2)

    assert "zebra" not in (await world.dump()).lower()
    assert await texts(world) == ["Which was it?", "And 2 + 2?", "Four."]
    assert await rows(world, "SELECT message_id FROM turns") == [(None,)]
    assert await rows(world, "SELECT count(*) FROM message_search") == [(3,)]


@pytest.mark.parametrize(
    ("quote", "left"), [("I'm a nurse", "I'm a nurse"), (None, "I'm a nurse and […]")]
)
async def test_a_sibling_stays_and_a_typo_fix_brings_nothing_back(
    world, forgetter, forget, jobs, quote, left
):
    said = await world.say("ana", "I'm a nurse and I smoke")
    nurse = await world.fact(said, "Is a nurse", quote)
    smoking = await world.fact(said, "Smokes", "I smoke")
    await world.reply(said, "Nurses work long hours.")
    elsewhere = await world.say("ana", "Who am I?", thread="2")
    await world.reply(elsewhere, "A smoker.", recalled_messages=[said.id])

    assert await forget(smoking) == ErasedCounts(facts=1, replies=1, redacted=1)
    assert not await forgetter.edited(said.ref, "I am a nurse and I smoke")

    assert await texts(world) == ["I'm a nurse and […]", "Nurses work long hours.", "Who am I?"]
    assert await rows(world, "SELECT terms FROM message_search WHERE id = %s", said.id) == [(None,)]
    async with world.db.connection() as conn:
        assert [fact.quote for fact in await facts.get_many(conn, [nurse.id])] == [left]
    assert "smok" not in (await world.dump()).lower()
    assert jobs.wakes == 1


async def test_repeats_and_older_versions_go_too(world, forget):
    oslo = await world.fact(await world.say("ana", "I live in Oslo", "open:general"))
    await world.fact(await world.say("ana", "Oslo is home"), repeats=oslo)
    porto = await world.fact(await world.say("ana", "I moved to Porto"), replaces=oslo)
    await world.fact(await world.say("ben", "I live in Oslo", "open:general"))

    assert await forget(porto) == ErasedCounts(messages=3, facts=3)
    assert await world.current("ana") == []
    assert await world.current("ben") == ["I live in Oslo"]


async def test_nobody_forgets_for_someone_else(world, forgetter):
    said = await world.say("ana", "I smoke", "open:general")
    fact = await world.fact(said)
    assert not await forgetter.forget(await world.account("ben"), [fact.topic], [said.id])
    assert await world.current("ana") == ["I smoke"]


async def test_a_profile_entry_goes_under_both_linked_accounts(world, forget):
    await world.link("slack:T:ana", "discord:ana")
    await world.fact(await world.say("discord:ana", "I live in Oslo"), slot=Slot.CITY)
    porto = await world.fact(await world.say("slack:T:ana", "Porto now"), slot=Slot.CITY)
    await forget(porto, "slack:T:ana")
    assert await world.current("slack:T:ana") == []


async def test_words_said_again_are_cut_though_nothing_was_learned_from_them(world, forget):
    smoking = await world.fact(await world.say("ana", "I smoke"), "Smokes")
    locker = await world.fact(await world.say("ana", "My locker is ZEBRA-41"))
    waiting = await world.say("ana", "Rain again. I still smoke. Any tips?", thread="2", learn=True)
    await world.reply(waiting, "Smoking is hard to quit.")
    await world.say("ana", "It's raining but ZEBRA-41 is jammed", thread_only=True)
    await world.say("ana", "I love smoked salmon")

    await forget(smoking)
    await forget(locker)

    assert await texts(world) == [
        "Rain again. […]. Any tips?",
        "It's raining […]",
        "I love smoked salmon",
    ]
    async with world.db.fenced() as conn:
        assert not await fence.is_intact(conn, said=[waiting])


async def test_another_fact_in_like_words_stays(world, forget):
    own = await world.fact(await world.say("ana", "I live in Oslo"))
    await world.fact(await world.say("ana", "My sister lives in Oslo"))
    await forget(own)
    assert await texts(world) == await world.current("ana") == ["My sister lives in Oslo"]


async def test_words_said_again_are_cut_from_the_quote_of_an_unrelated_fact(world, forget):
    smoking = await world.fact(await world.say("ana", "I smoke"), "Smokes")
    await world.fact(await world.say("ana", "I'm a nurse and I smoke"), "Is a nurse")
    await forget(smoking)
    assert await world.current("ana") == ["Is a nurse"]
    assert "smok" not in (await world.dump()).lower()


async def test_replies_are_followed_into_other_peoples_threads(world, forget):
    fact = await world.fact(await world.say("ana", "I keep a quokka"))
    asked = await world.say("ana", "My pet?", "open:general", "1")
    first = await world.reply(asked, "A quokka.", recalled_facts=[fact.id])
    bens = await world.say("ben", "Her pet?", "open:general", "2")
    await world.reply(bens, "Ana has a quokka.", recalled_messages=[first.id])
    await world.reply(await world.say("ben", "Again?", "open:general", "2"), "Quokkas!")
    await summarise(world, bens, "Ana has a quokka")
    unreached = await world.say("cy", "Name a marsupial", "open:general", "3")
    await world.reply(unreached, "The quokka.")

    assert (await forget(fact)).replies == 3
    assert (await world.dump()).lower().count("quokka") == 1
    assert "The quokka." in await texts(world)


async def test_the_trail_leads_through_a_reply_that_was_erased_earlier(world, forget):
    pet = await world.fact(await world.say("ana", "I keep a quokka"))
    car = await world.fact(await world.say("ana", "I drive a Trabant"))
    asked = await world.say("ana", "About me?", "open:general")
    await world.reply(asked, "A quokka, a Trabant.", recalled_facts=[pet.id, car.id])
    await world.reply(await world.say("ben", "Which car?", "open:general"), "A Trabant.")

    await forget(pet)
    assert "A Trabant." in await texts(world)
    await forget(car)
    assert "Trabant" not in await world.dump()


@pytest.mark.parametrize(
    ("said", "echo", "unrelated"),
    [
        ("I like living in Oslo", "Oslo's fjord is near.", "I'd like to help you live well."),
        ("我住在北京", "北京今天很冷。", "我在这里，答案是四。"),
        ("Я живу в Москве", "Москва большая.", "Я в порядке."),
        ("I bought a yacht", "Your YACHTS are fine.", "Four."),
        ("My mood is 🦩", "Still 🦩?", "Four."),
    ],
)
async def test_only_replies_that_repeat_it_go(world, forget, said, echo, unrelated):
    fact = await world.fact(await world.say("ana", said))
    for answer in (echo, unrelated):
        await world.reply(await world.say("ana", "?", thread="2"), answer, recalled_facts=[fact.id])
    await forget(fact)
    assert await texts(world) == ["?", "?", unrelated]


async def test_a_turn_that_may_hold_a_siblings_old_quote_is_fenced(world, forget):
    said = await world.say("ana", "I'm a nurse and I smoke")
    await world.fact(said, "Is a nurse")
    smoking = await world.fact(said, "Smokes", "I smoke")
    asked = await world.say("ana", "My job?", thread="2")
    await queue_turn(world, asked, "")
    async with world.db.connection() as conn:
        thread = await threads.get(conn, asked.thread_id)
    await forget(smoking)
    async with world.db.fenced() as conn:
        assert not await fence.is_intact(conn, thread)


async def test_an_erasure_waits_for_a_write_under_way_and_takes_it(world, forgetter):
    said = await world.say("ana", "I keep a quokka")
    ana = await world.account("ana")
    async with world.db.fenced() as conn:
        erasure = asyncio.create_task(forgetter.forget_all(ana))
        waiting = """SELECT FROM pg_locks l JOIN pg_database d ON d.oid = l.database
            WHERE NOT granted AND datname = current_database()"""
        while not await rows(world, waiting):
            assert not erasure.done()
            await asyncio.sleep(0.01)
        late = facts.NewFact(ana.id, said.room_id, said.id, "quokka", "quokka", said.said_at)
        await facts.add(conn, late)
    assert await erasure == ErasedCounts(messages=1, facts=1)
    assert "quokka" not in await world.dump()


async def test_a_preview_counts_the_same_and_changes_nothing(world, forgetter, forget):
    said = await world.say("ana", "Hello there. I smoke")
    fact = await world.fact(said, "Smokes", "I smoke")
    await world.reply(said, "Smoking is costly.")
    before = await world.dump()
    plan = await forgetter.preview(await world.account("ana"), [fact.topic])
    assert await world.dump() == before
    assert plan.counts == await forget(fact) == ErasedCounts(facts=1, replies=1, redacted=1)


async def test_a_preview_follows_the_facts_that_depend_on_the_words(world, forgetter):
    said = await world.say("ana", "We went to Tromsø", "open:general")
    agreed = await world.say("ben", "I loved it there", "open:general")
    fact = await world.fact(agreed, "Ben loved Tromsø", depends_on=[said.id, agreed.id])
    asked = await world.say("ben", "What do I love?")
    await world.reply(asked, "You loved Tromsø. Bye.", recalled_facts=[fact.id])
    ana = await world.account("ana")

    counts = (await forgetter.preview(ana, message_ids=[said.id])).counts
    assert counts == ErasedCounts(messages=1, redacted_replies=1, to_others=1, relearned=1)
    assert await forgetter.forget(ana, message_ids=[said.id]) == counts
