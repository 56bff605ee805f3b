from datetime import UTC, datetime, timedelta

from rapport_memory.db import facts
from rapport_memory.forgetting import ErasedCounts
from rapport_memory.records import Slot
from tests.memory.forgetting.stored import age, summarise, texts

YEAR = timedelta(days=365)
LONG_AGO = datetime(2001, 1, 1, tzinfo=UTC)


async def test_age_counts_from_storing_and_batches_take_it_all(world, in_twos):
    old = [await world.say("ana", f"Quokka {number}") for number in range(5)]
    await world.fact(old[0])
    await summarise(world, old[0], "Quokka")
    await world.fact(await world.say("ana", "Imported today", at=LONG_AGO))
    await age(world, *old)

    assert await in_twos.expire(YEAR) == ErasedCounts(messages=5, facts=1)
    assert "Quokka" not in await world.dump()
    assert await texts(world) == await world.current("ana") == ["Imported today"]


async def test_the_profile_and_pinned_facts_stay_with_their_quotes(world, forgetter):
    first = await world.say("ana", "I live in Oslo")
    second = await world.say("ana", "Hi. I moved to Porto. I row. I ski")
    oslo = await world.fact(first, slot=Slot.CITY)
    await world.fact(second, "Porto", "I moved to Porto", replaces=oslo, slot=Slot.CITY)
    await world.fact(second, "Rows", "I row", pinned=True)
    await world.fact(second, "Skis", "I ski")
    await age(world, first, second)

    await forgetter.expire(YEAR)

    async with world.db.connection() as conn:
        assert [f.quote for f in await facts.select(conn, "true")] == ["I moved to Porto", "I row"]
    assert await texts(world) == []


async def test_a_channel_keeps_the_profile_entry_that_it_knows(world, forgetter):
    public = await world.say("ana", "I live in Oslo", "open:general")
    oslo = await world.fact(public, slot=Slot.CITY)
    await world.fact(await world.say("ana", "I moved to Porto"), replaces=oslo, slot=Slot.CITY)
    await age(world, public)
    await forgetter.expire(YEAR)
    assert await world.current("ana", "open:general") == ["I live in Oslo"]


async def test_a_repeat_keeps_a_fact_whose_first_source_expires(world, forgetter):
    old = await world.say("ana", "I row")
    await world.fact(await world.say("ana", "I still row"), repeats=await world.fact(old))
    await age(world, old)
    await forgetter.expire(YEAR)
    assert await world.current("ana") == ["I still row"]


async def test_an_expired_replacement_makes_nothing_stale_current(world, forgetter):
    imported = await world.fact(await world.say("ana", "I drive a Trabant", at=LONG_AGO))
    pinned = await world.fact(await world.say("ana", "I row", at=LONG_AGO), pinned=True)
    sold, stopped = await world.say("ana", "I sold my car"), await world.say("ana", "I quit rowing")
    await world.fact(sold, replaces=imported)
    await world.fact(stopped, replaces=pinned)
    await age(world, sold, stopped)

    await forgetter.expire(YEAR)
    assert await world.current("ana") == ["I quit rowing"]


async def test_a_fact_that_outlived_its_message_can_still_be_erased_by_it(world, forgetter):
    deleted = await world.say("ana", "I row", thread="1")
    in_thread = await world.say("ana", "I ski", thread="2")
    both = await world.say("ana", "I'm a nurse and I smoke", thread="3")
    for said in (deleted, in_thread):
        await world.fact(said, pinned=True)
    await world.fact(both, "Is a nurse", pinned=True)
    smoking = await world.fact(both, "Smokes", "I smoke", pinned=True)
    await world.reply(await world.say("ana", "Any advice?", thread="3"), "Stop smoking.")
    await age(world, deleted, in_thread, both)
    await forgetter.expire(YEAR)

    ana = await world.account("ana")
    await forgetter.deleted([deleted.ref])
    await forgetter.forget_thread(ana, in_thread.thread_id)
    await forgetter.forget(ana, [smoking.topic])

    assert await world.current("ana") == ["Is a nurse"]
    assert "smok" not in (await world.dump()).lower()
