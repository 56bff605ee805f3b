import re
import time

import pytest

from rapport_bots.commands.admin import ADMINS_ONLY
from rapport_bots.commands.dispatcher import OUTDATED
from rapport_bots.platform.cards import Caller
from rapport_memory.refs import TERMINAL, AccountRef, RoomRef, SpaceRef, ThreadRef
from rapport_service.wiring import build_bots, open_core
from tests.running import settings_from

NOTE = "The VPN's address is vpn.example.com"
QUESTION = "What is the address of the VPN?"
REFUSAL = "/rapport is for"


async def as_admin(place, line):
    if "admin" not in vars(place):
        place.admin = place.add_user("Root", admin=True)
    return await place.command(place.admin, place.general, f"/rapport {line}")


def caller_in(space, account, is_admin=True):
    return Caller(account, "Root", ThreadRef(RoomRef(space, "1"), "1"), is_admin)


@pytest.fixture
async def admin(env):
    async with open_core(settings_from(env | {"RAPPORT_BLOCK_SPACES": "666"})) as core:
        yield build_bots(core, {}).handlers[1]


async def test_a_note_reaches_everyones_prompt_until_it_is_removed(place, model, world):
    await place.start()
    await as_admin(place, f"note add {NOTE}")
    await place.ask(place.ana, place.general, QUESTION)
    assert f'a note from the admins: "{NOTE}"' in model.prompts[-1].text
    assert "vpn.example" not in (await place.command(place.ana, place.general, "/memory show")).text

    listed = await as_admin(place, "note list")
    assert "removed" in (await place.press(place.admin, listed, "Remove")).text
    assert "vpn.example" not in await world.dump()


async def test_a_note_stays_out_of_external_rooms_and_other_spaces(on_slack, model):
    place = on_slack
    await place.start()
    await as_admin(place, f"note add {NOTE}")
    elsewhere = AccountRef.parse("slack:T0OTHER:U00000001")
    caller = caller_in(SpaceRef(elsewhere.platform, elsewhere.tenant), elsewhere)
    other = place.server.bots.handlers[1]
    await other.run(caller, "note add The VPN's address is vpn.other.example")

    await place.ask(place.ana, await place.add_channel("partners", shared=True), QUESTION)
    assert "vpn." not in model.prompts[-1].text
    await place.ask(place.ana, place.dm(place.ana), QUESTION)
    assert re.findall(r"vpn\.[a-z.]+", model.prompts[-1].text) == ["vpn.example.com"]

    number = re.search(r"(\d+)\. The VPN", (await as_admin(place, "note list")).text)[1]
    assert "No note here" in (await other.run(caller, f"note remove {number}")).text


async def test_a_blocked_person_is_ignored_until_unblocked(place):
    await place.start()
    await as_admin(place, f"block <@{place.ben}>")
    ignored = await place.say(place.ben, place.general, "Hello?", mention=True)
    await place.settle(place.ana, place.general)
    assert place.answers(ignored) == []
    usage = (await as_admin(place, "usage")).text
    assert "Today: 1 answer to 1 person" in usage and f"Blocked: {place.ben}" in usage

    await as_admin(place, f"unblock {place.ben}")
    assert place.answers(await place.ask(place.ben, place.general, "Hello?")) == ["Noted."]


async def test_erase_asks_an_admin_and_takes_only_what_was_said_in_channels(place, world):
    await place.start()
    await place.ask(place.ben, place.general, "I keep ZEBRAS.")
    await place.ask(place.ben, place.dm(place.ben), "I keep OTTERS.")
    question = await as_admin(place, f"erase <@{place.ben}>")
    assert "Ben" in question.text and "keep" not in question.text
    assert REFUSAL in (await place.press(place.ana, question, "Erase")).text
    assert "ZEBRAS" in await world.dump()

    question = await as_admin(place, f"erase {place.ben}")
    assert "1 fact" in (await place.press(place.admin, question, "Erase")).text
    stored = await world.dump()
    assert "ZEBRAS" not in stored and "OTTERS" in stored


async def test_only_admins_of_a_space_get_anything(admin):
    person = AccountRef.parse("discord:1")
    member = caller_in(SpaceRef(person.platform, "7"), person, is_admin=False)
    for caller in (member, caller_in(SpaceRef(person.platform), person)):
        assert await admin.run(caller, "usage") == ADMINS_ONLY
        assert await admin.press(caller, "rapport:note:add Mine") == ADMINS_ONLY
        assert await admin.complete(caller, "note", "") == []


async def test_a_server_learns_nothing_of_another_or_of_dms(admin, world):
    here, there = SpaceRef.parse("discord:7"), SpaceRef.parse("discord:8")
    await world.reply(await world.say("discord:2", "Hi", "open:a", space=there), "Hello")
    await world.reply(await world.say("discord:2", "Hi"), "Hello")
    await world.say("discord:3", "Hi", "open:a", space=here)
    caller = caller_in(here, AccountRef.parse("discord:1"))
    assert (
        "Last 30 days: 0 answers to 0 people, 0 tokens\n" in (await admin.run(caller, "usage")).text
    )
    assert [choice.value for choice in await admin.complete(caller, "erase", "")] == ["3"]


async def test_bad_input_gets_advice(admin):
    caller = caller_in(SpaceRef.parse("discord:7"), AccountRef.parse("discord:1"))
    for text, advice in {
        "block Ben": "@mention",
        "erase <@2> <@3>": "@mention",
        "erase <@2> confirm": "@mention",
        "note add": "note add <text>",
        "note remove everything": "note remove <number>",
        "note add " + "word " * 300: "at most",
        "unblock <@2>": "No admin here has blocked",
    }.items():
        assert advice in (await admin.run(caller, text)).text
    for action in ("erase:", f"erase:{int(time.time()) - 1}:2", "block:<@2>"):
        assert await admin.press(caller, f"rapport:{action}") == OUTDATED
    shut_out = caller_in(SpaceRef.parse("discord:666"), caller.account)
    assert "operator's lists" in (await admin.run(shut_out, f"note add {NOTE}")).text


async def test_in_the_terminal_notes_are_pinned_and_erasing_is_confirmed_by_typing(admin, world):
    me = AccountRef.parse("me")
    caller = Caller(me, "me", ThreadRef(RoomRef.direct(me), TERMINAL), is_admin=True)
    await admin.run(caller, f"note add {NOTE}")
    async with world.db.connection() as conn:
        assert await conn.column("SELECT pinned FROM facts") == [True]
    assert await world.current("ana", "open:general") == [NOTE]

    await world.say("ana lee", "I keep ZEBRAS.", "open:general")
    question = await admin.run(caller, "erase ana lee")
    assert "ZEBRAS" in await world.dump()
    await admin.run(caller, re.search(r"/rapport (.*) to go ahead", question.footer)[1])
    assert "ZEBRAS" not in await world.dump()
