import re
from datetime import UTC, datetime, timedelta

import pytest

from rapport_memory.db import exclusions, follows, messages, rooms, talk, threads
from rapport_memory.forgetting import ErasedCounts
from rapport_memory.refs import AccountRef, MessageRef, RoomRef, SpaceRef, ThreadRef
from tests.memory.forgetting.stored import age, queue_turn, rows, summarise, texts

WORKSPACE, SERVER = SpaceRef.parse("slack:T"), SpaceRef.parse("discord:G")
NOW, A_WEEK = timedelta(0), timedelta(days=7)


async def test_deleting_a_mistake_restores_what_it_replaced(world, forgetter):
    oslo = await world.fact(await world.say("ana", "I live in Oslo"))
    mistake = await world.say("ana", "I moved to Porto")
    porto = await world.fact(mistake, replaces=oslo)
    await world.reply(mistake, "Enjoy Portugal!")
    asked = await world.say("ana", "Where am I?", thread="2")
    await world.reply(asked, "In Porto.", recalled_facts=[porto.id])

    assert await forgetter.deleted([mistake.ref]) == ErasedCounts(messages=1, facts=1, replies=2)
    assert not await forgetter.deleted([mistake.ref])

    assert await world.current("ana") == ["I live in Oslo"]
    assert "Port" not in await world.dump()
    assert await rows(world, "SELECT account_id FROM erasures") == [(mistake.account_id,)]


async def test_a_deletion_that_overtakes_its_message_keeps_it_out(world, forgetter):
    said, ref = await world.say("ana", "Hello"), MessageRef("C", "late")
    await forgetter.deleted([ref])
    async with world.db.fenced() as conn:
        thread = await threads.get(conn, said.thread_id)
        late = messages.NewMessage(thread, said.account_id, "Oops", said.said_at, ref)
        assert await messages.add(conn, late) is None


async def test_an_edit_erases_what_came_from_the_old_words(world, forgetter, jobs):
    said = await world.say("ana", "I live in Oslo")
    await world.fact(said)
    await world.reply(said, "Oslo is lovely.")
    await summarise(world, said, "Oslo")
    assert not await forgetter.edited(said.ref, "I live in Oslo")

    await forgetter.edited(said.ref, "I live in Bergen")
    await forgetter.edited(said.ref, "I live in Bodø")

    assert "Oslo" not in await world.dump()
    assert await texts(world) == ["I live in Bodø"]
    assert await rows(world, "SELECT revision, learn_after <= now() FROM messages") == [(2, True)]
    assert jobs.wakes == 2


async def test_a_typo_fix_keeps_the_replies_and_their_trail(world, forgetter):
    said = await world.say("ana", "I keeep a quokka")
    fact = await world.fact(said)
    asked = await world.say("ana", "My pet?", thread="2")
    await world.reply(asked, "A quokka.", recalled_facts=[fact.id])

    await forgetter.edited(said.ref, "I keep a quokka")
    assert "A quokka." in await texts(world)

    relearned = await world.fact(said, "Keeps a quokka", "I keep a quokka")
    await forgetter.forget(await world.account("ana"), [relearned.topic])
    assert "quokka" not in await world.dump()


@pytest.mark.parametrize("change", ["thread_only = true", "position = NULL"])
async def test_an_edit_does_not_make_context_learnable(world, forgetter, change):
    said = await world.say("ana", "I row")
    await rows(world, f"UPDATE messages SET {change} RETURNING 1")
    await forgetter.edited(said.ref, "I ski")
    assert await rows(world, "SELECT learn_after FROM messages") == [(None,)]


async def test_a_deleted_channel_or_thread_goes_with_all_that_came_from_it(world, forgetter):
    said = await world.say("discord:1", "I keep a quokka", "closed:pets", space=SERVER)
    fact = await world.fact(said)
    await world.reply(await world.say("discord:1", "My pet?"), "A quokka", recalled_facts=[fact.id])
    await world.fact(await world.say("discord:1", "I row", "open:general", "77", space=SERVER))
    await world.say("discord:1", "I ski", "open:general", "78", space=SERVER)
    await queue_turn(world, said, "quokka.png")

    assert not await forgetter.channel_deleted(WORKSPACE, "closed:pets")
    await forgetter.channel_deleted(SERVER, "closed:pets")
    await forgetter.channel_deleted(SERVER, "77")

    assert await texts(world) == ["My pet?", "I ski"]
    assert await world.current("discord:1") == []
    assert await rows(world, "SELECT message_id, extras FROM turns") == [(None, None)]


async def test_talk_that_was_fetched_before_its_thread_was_deleted_is_not_stored(world, forgetter):
    pets, ana, now = RoomRef(SERVER, "pets"), (await world.account("ana")).ref, datetime.now(UTC)
    page = [
        talk.Talk(MessageRef(key, "1"), ThreadRef(pets, "pets", key), ana, "", f"In {key}", now)
        for key in ("77", "78")
    ]
    await forgetter.channel_deleted(SERVER, "77")
    async with world.db.fenced() as conn:
        await talk.add(conn, await rooms.ensure(conn, pets), page, was_open=True, for_team=True)
    assert await texts(world) == ["In 78"]


async def test_a_room_that_stays_for_its_turn_is_no_longer_followed(world, forgetter):
    asked = await world.say("discord:1", "Well?", "open:general", space=SERVER)
    await queue_turn(world, asked, "")
    async with world.db.connection() as conn:
        await follows.announce(conn, asked.room_id, asked.ref, 0)
        await exclusions.exclude_words(conn, "quokka", SERVER, asked.room_id)

    await forgetter.left(SERVER)
    await forgetter.erase_departed(NOW)

    assert await rows(world, "SELECT id FROM rooms") == [(asked.room_id,)]
    assert await rows(world, "TABLE follows") == await rows(world, "TABLE excluded_words") == []


async def test_a_space_is_erased_only_once_its_grace_period_is_over(world, forgetter):
    await world.fact(await world.say("slack:T:ana", "In a Slack DM"))
    await world.say("slack:T:ana", "In a Slack channel", "open:general")
    await world.say("discord:1", "In a server", "open:general", space=SERVER)
    await world.say("discord:1", "In a Discord DM")
    for space in (WORKSPACE, WORKSPACE, SERVER):
        await forgetter.left(space)

    assert not await forgetter.erase_departed(A_WEEK)
    assert await forgetter.erase_departed(NOW) == ErasedCounts(messages=3, facts=1)

    assert await texts(world) == ["In a Discord DM"]
    assert await rows(world, "SELECT space FROM rooms") == [("discord:",)]
    assert await rows(world, "SELECT key FROM accounts WHERE name IS NOT NULL") == [("1",)]


async def test_whoever_returns_in_time_keeps_their_memory(world, forgetter):
    ana, ben, stranger = (AccountRef.parse(f"slack:T:{name}") for name in ("ana", "ben", "cy"))
    await world.say(ana, "Ana's")
    await world.say(ben, "Ben's")
    for who in (ana, ben, stranger, WORKSPACE):
        await forgetter.left(who)
    await forgetter.returned(ana)
    await forgetter.returned(WORKSPACE)

    await forgetter.erase_departed(NOW)
    assert await texts(world) == ["Ana's"]


@pytest.mark.parametrize("earlier", ["partly forgotten", "expired"])
async def test_an_edit_takes_words_out_of_a_message_that_is_not_read_again(
    world, forgetter, earlier
):
    said = await world.say("ana", "I smoke. I keep a quokka. I am a nurse.")
    smoking = await world.fact(said, "Smokes", "I smoke")
    pet = await world.fact(said, "Has a quokka", "I keep a quokka", pinned=True)
    await world.fact(said, "Is a nurse", "I am a nurse", pinned=True)
    asked = await world.say("ana", "My pet?", thread="2")
    await world.reply(asked, "A quokka.", recalled_facts=[pet.id])
    if earlier == "expired":
        await age(world, said)
        await forgetter.expire(A_WEEK)
    else:
        await forgetter.forget(await world.account("ana"), [smoking.topic])

    await forgetter.edited(said.ref, "I smoke. I'm a nurse.")

    assert await world.current("ana") == ["Is a nurse"]
    assert not re.search("quokka|smoke", await world.dump())


async def test_a_deleted_channel_takes_its_private_threads(world, forgetter):
    await world.say("discord:ana", "I row", "open:general", space=SERVER)
    aside = await world.say("discord:ana", "I ski", "closed:aside", "aside", space=SERVER)
    hang = "UPDATE threads SET channel = 'open:general' WHERE id = %s RETURNING 1"
    await rows(world, hang, aside.thread_id)
    await forgetter.channel_deleted(SERVER, "open:general")
    assert await texts(world) == []
