from rapport_memory.db import threads
from tests.bots.commands.people import ANA, lines_on
from tests.memory.forgetting.stored import summarise


async def test_remember_and_edit_are_private_wherever_they_are_typed(world, ana):
    ana = ana.at("open:general")
    assert lines_on(await ana.types("remember I have <@2> cats")) == ["1. I have <@2> cats"]
    assert lines_on(await ana.types("edit 1 I have 3 cats")) == ["1. I have 3 cats"]
    assert await world.current(ANA) == ["I have 3 cats"]
    assert await world.current(ANA, "open:general") == []

    await ana.presses(await ana.types("forget 1"), "Forget")
    assert "cats" not in await world.dump()


async def test_editing_a_public_fact_says_that_channels_keep_the_old_words(world, ana):
    await world.fact(await world.say(ANA, "I row", "open:general"))
    assert "channels keep the earlier words" in await ana.reads("edit 1 I ski")
    assert await world.current(ANA, "open:general") == ["I row"]


async def test_pins_are_set_by_number_or_by_button(world, ana):
    await world.fact(await world.say(ANA, "I row"))
    await ana.types("pin 1")
    [item] = (await ana.types("show")).items
    assert "pinned" in item.detail
    await ana.presses(item, "Unpin")
    assert "pinned" not in await ana.reads("show")


async def test_nothing_is_saved_during_a_pause(world, ana):
    await ana.types("pause")
    assert (await world.account(ANA)).paused
    assert "/memory resume" in await ana.reads("remember I row")
    await ana.types("resume")
    await ana.types("remember I ski")
    assert await world.current(ANA) == ["I ski"]


async def test_new_ends_a_running_thread_but_not_a_platforms_own(world, ana):
    running, inner = await world.say(ANA, "Hello"), await world.say(ANA, "Hi", thread="1")
    await summarise(world, running, "A summary")
    places = [ana.at("@ana", running.ref.channel, key) for key in ("", "1")]
    for place in places:
        await place.types("new")
    async with world.db.connection() as conn:
        ended, kept = [await threads.find(conn, place.caller.thread) for place in places]
    assert (ended, kept.id) == (None, inner.thread_id)
    assert "A summary" not in await world.dump()
