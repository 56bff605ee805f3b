from dataclasses import replace
from datetime import UTC, datetime

import pytest

from rapport_memory.db import facts, messages, rooms
from rapport_memory.db.audience_rule import audience_params, visible_messages
from rapport_memory.records import Slot
from rapport_memory.refs import Platform, RoomKind, SpaceRef

ANA, BEN, ANA_ON_DISCORD = "slack:T:ana", "slack:T:ben", "discord:ana"
ROOMS = ["dm", "open:general", "open:random", "closed:team", "external:guests"]
ELSEWHERE = SpaceRef(Platform.SLACK, "other")


async def heard(world, audience):
    async with world.db.connection() as conn:
        return {
            found.text
            for found in await messages.select(
                conn, visible_messages(audience), audience_params(audience)
            )
        }


@pytest.mark.parametrize(
    ("room", "own_words_from"),
    [
        ("dm", ROOMS),
        ("open:general", ["open:general", "open:random"]),
        ("closed:team", ["closed:team", "open:general", "open:random"]),
        ("external:guests", ["external:guests"]),
    ],
)
async def test_a_room_hears_itself_and_what_the_speaker_may_bring(world, room, own_words_from):
    for place in ROOMS:
        for person in (ANA, BEN):
            said = await world.say(person, f"{person} in {place}", place)
            await world.fact(said)
            await world.reply(said, f"bot to {person} in {place}")

    present = [ANA] if room == "dm" else [ANA, BEN]
    words = {f"{ANA} in {place}" for place in own_words_from}
    words |= {f"{person} in {room}" for person in present}
    replies = {f"bot to {person} in {room}" for person in present}
    assert await heard(world, await world.audience(ANA, room)) == words | replies
    assert set(await world.current(ANA, room)) == words


async def test_open_words_stay_in_their_space(world):
    await world.fact(await world.say(ANA, "Call me Sam", "open:general"))
    assert await world.current(ANA, "open:general", ELSEWHERE) == []


async def test_a_linked_account_brings_only_its_dm_and_only_to_a_dm(world):
    await world.fact(await world.say(ANA_ON_DISCORD, "in private"))
    await world.fact(await world.say(ANA_ON_DISCORD, "on a server", "open:lobby"))
    assert await world.current(ANA) == []
    await world.link(ANA, ANA_ON_DISCORD)
    assert await world.current(ANA) == ["in private"]
    assert await world.current(ANA, "open:general") == []


@pytest.mark.parametrize(
    ("room", "now"), [("closed:x", RoomKind.OPEN), ("open:x", RoomKind.CLOSED)]
)
async def test_earlier_memories_stay_in_a_room_that_changes_kind(world, room, now):
    said = await world.say(ANA, "earlier", room)
    await world.fact(said)
    async with world.db.connection() as conn:
        await rooms.set_kind(conn, said.room_id, now)
    assert await world.current(ANA, room) == ["earlier"]
    assert await world.current(ANA, "open:general") == []


async def test_a_doubted_room_gives_and_gets_nothing_until_it_is_looked_up(world):
    await world.fact(await world.say(ANA, "here", "open:random"))
    async with world.db.connection() as conn:
        await rooms.invalidate(conn, (await world.audience(ANA, "open:general")).room.ref)
    said = await world.say(ANA, "there", "open:general", was_open=None)
    await world.fact(said)
    assert await world.current(ANA, "open:general") == ["there"]
    assert await world.current(ANA, "open:random") == ["here"]
    async with world.db.connection() as conn:
        await rooms.set_kind(conn, said.room_id, RoomKind.OPEN)
    assert await world.current(ANA, "open:random") == ["here", "there"]


async def test_words_whose_lookup_failed_do_not_spread_when_their_room_is_opened(world):
    said = await world.say(ANA, "there", "closed:team", was_open=None)
    await world.fact(said)
    async with world.db.connection() as conn:
        await rooms.invalidate(conn, (await world.audience(ANA, "closed:team")).room.ref)
        await rooms.set_kind(conn, said.room_id, RoomKind.OPEN)
    assert await world.current(ANA, "open:random") == []
    assert await heard(world, await world.audience(ANA, "open:random")) == set()


async def test_a_lookup_that_a_change_overtook_is_not_stored(world):
    room = (await world.audience(ANA, "open:general")).room
    async with world.db.connection() as conn:
        changes = await rooms.count_changes(conn, room.id)
        await rooms.invalidate(conn, room.ref.space)
        assert not await rooms.set_kind(conn, room.id, RoomKind.OPEN, changes)
        assert (await rooms.find(conn, room.ref)).kind is None


@pytest.mark.parametrize(
    ("person", "room", "is_inside"),
    [
        ("ana", "dm", True),
        ("ana", "external:guests", False),
        (ANA, "dm", False),  # until a lookup says so
        (ANA_ON_DISCORD, "dm", False),
        (ANA, "open:general", True),
        (ANA, "closed:team", True),
        (ANA_ON_DISCORD, "no_history:lobby", True),
    ],
)
async def test_a_room_is_inside_if_only_full_members_read_it(world, person, room, is_inside):
    audience = await world.audience(person, room)
    assert audience.is_inside is is_inside
    assert not replace(audience, room=replace(audience.room, kind=None), is_member=True).is_inside


async def test_a_change_made_in_private_does_not_show_in_public(world):
    oslo = await world.fact(await world.say(ANA, "Oslo", "open:general"), slot=Slot.CITY)
    await world.fact(await world.say(ANA, "Porto"), replaces=oslo, slot=Slot.CITY)
    assert await world.current(ANA) == ["Porto"]
    assert await world.current(ANA, "open:general") == ["Oslo"]


async def test_linked_accounts_have_one_profile(world):
    earlier = datetime(2020, 1, 1, tzinfo=UTC)
    await world.fact(await world.say(ANA, "Porto"), slot=Slot.CITY)
    await world.fact(await world.say(ANA_ON_DISCORD, "Oslo", at=earlier), slot=Slot.CITY)
    await world.link(ANA, ANA_ON_DISCORD)
    assert await world.current(ANA_ON_DISCORD) == ["Porto"]


async def test_a_shared_fact_comes_without_its_quote_and_only_for_its_owner(world):
    fact = await world.fact(await world.say(ANA, "no meat since my diagnosis"), "Eats no meat")
    async with world.db.connection() as conn:
        await conn.execute(
            "INSERT INTO shares VALUES (%s, 'slack:T', %s)", [fact.account_id, fact.id]
        )
        [shared] = await facts.current(conn, await world.audience(ANA, "open:general"))
    assert (shared.text, shared.quote, shared.message_id) == ("Eats no meat", "", None)
    assert await world.current(BEN, "open:general") == []
    assert await world.current(ANA, "external:guests") == []
    assert await world.current(ANA, "open:general", ELSEWHERE) == []


async def test_a_channel_can_be_limited_to_the_speakers_own_words(world):
    await world.say(ANA, "mine", "open:general")
    await world.say(BEN, "his", "open:general")
    audience = replace(await world.audience(ANA, "open:general"), hears_others=False)
    assert await heard(world, audience) == {"mine"}


async def test_context_for_one_thread_is_never_recalled(world):
    await world.say(ANA, "while paused", thread_only=True)
    assert await heard(world, await world.audience(ANA)) == set()


async def test_wishes_about_style_add_up(world):
    for wish in ("Keep it short", "No emojis"):
        await world.fact(await world.say(ANA, wish), slot=Slot.STYLE)
    assert await world.current(ANA) == ["Keep it short", "No emojis"]
