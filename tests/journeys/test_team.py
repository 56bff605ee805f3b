"""What is said in the open is known across the space, and no further."""

import re
from dataclasses import replace
from datetime import timedelta

import pytest

from rapport_bots.access import source_rooms
from tests.fakes.discord import world as discord
from tests.fakes.learning import proposal
from tests.fakes.model import ToolCall
from tests.fakes.slack import FakeSlack
from tests.running import idle, invoke, until

pytestmark = pytest.mark.both_platforms

BILLING = "I own billing, so ask me about Quokka invoices."
WHO = "Who owns billing?"


async def is_told(place, model, user, channel):
    before = len(model.prompts)
    await place.ask(user, channel, WHO)
    return any("Quokka" in prompt.text for prompt in model.prompts[before:])


def make_private(place, channel, *, is_reported=True):
    if isinstance(place.fake, FakeSlack):
        place.workspace.channels[channel].type = "group"
        event = {"type": "message", "subtype": "channel_convert_to_private", "ts": "1.000001"}
        if is_reported:
            place.emit(event | {"channel": channel, "user": place.ana})
    else:
        changed = place.world.channels[channel]
        changed.overwrites += [
            {"id": place.world.guild, "type": 0, "allow": "0", "deny": str(discord.VIEW)},
            {"id": place.world.bot_role, "type": 0, "allow": str(discord.VIEW), "deny": "0"},
        ]
        if is_reported:
            place.gateway.dispatch("CHANNEL_UPDATE", place.world.channel_json(changed))


async def has_kind(place, channel, *kinds):
    async def has():
        async with place.db.connection() as conn:
            return await conn.value("SELECT kind FROM rooms WHERE key = %s", [channel]) in kinds

    await until(has)


async def age_lookups(place, age=timedelta(minutes=10)):
    async with place.db.connection() as conn:
        await conn.execute("UPDATE rooms SET checked_at = checked_at - %s", [age])


async def test_a_colleague_hears_it_elsewhere_until_it_is_deleted(place, model, world):
    eng = await place.add_channel("eng")
    await place.start()
    owns = [proposal("I own billing", "Ana owns billing", "team")]
    model.structured = lambda asked: {"facts": owns * (BILLING in asked.text), "links": []}
    runbook = ("kafka.txt", "text/plain", b"To restart Kafka, drain the Wombat broker first.")
    told = await place.ask(place.ana, eng, BILLING, files=[runbook])

    model.answer = "Ana does. Ask her about Quokka invoices."
    await place.ask(place.ben, place.general, WHO)
    fact = r'\d\d, Ana said of the team in #eng: "I own billing", so: "Ana owns billing"'
    assert re.search(fact, model.prompts[-1].text)
    assert "You also remember what colleagues said" in model.prompts[-1].texts[0]

    def read_file(request):
        file = re.search(r"Ana attached .*\(file (\d+)\) in #eng", request.text)[1]
        return "Ana." if request.tool_results else ToolCall("read_file", {"file": int(file)})

    model.answer = read_file
    await place.ask(place.ben, place.general, "Who knows about restarting Kafka?")
    assert "Wombat" in model.prompts[-1].tool_results[0]

    for line in ("show", "show billing", "forget Wombat broker"):
        card = await place.command(place.ben, place.general, f"/memory {line}")
        assert not re.search("I own|Ana owns|drain", card.text)
    assert (
        "used in your DMs and across" in (await place.command(place.ana, eng, "/memory show")).text
    )

    await place.delete(told)

    async def is_gone():
        return "Quokka" not in await world.dump()

    await until(is_gone)


async def test_a_members_dm_hears_it_and_a_guests_does_not(on_slack, model):
    place = on_slack
    await place.start()
    await place.ask(place.ana, place.general, BILLING)
    assert await is_told(place, model, place.ben, place.dm(place.ben))
    assert f'Ana said in #general: "{BILLING}"' in model.prompts[-1].text
    gil = place.add_user("Gil", guest=True)
    assert not await is_told(place, model, gil, place.dm(gil))
    assert "in other channels is not recalled here" in model.prompts[-1].texts[0]
    helped = await place.press(gil, await place.open_home(gil), "What I can do")
    assert "/memory pause" in helped.text and "what you missed in a channel" in helped.text
    assert not await is_told(place, model, place.ben, await place.add_channel("x", shared=True))
    assert not any("told me in private" in card.text for card in place.ephemerals(place.ben))
    namesake = place.add_user("ANA")
    assert await is_told(place, model, namesake, place.dm(namesake))
    assert "Ana (not the speaker) said in #general" in model.prompts[-1].text
    await place.ask(namesake, place.general, "I own billing too, for Wombat.")
    await place.ask(place.ben, place.dm(place.ben), WHO)
    assert re.findall(r"\(person \d of that name\) said", model.prompts[-1].text)
    assert re.search(r"\d, (Ana|ANA) said in", model.prompts[-1].text)


async def test_a_channel_that_turns_private_unreported_is_found_out_before_the_prompt(place, model):
    eng = await place.add_channel("eng")
    await place.start()
    await place.ask(place.ana, eng, BILLING)
    assert await is_told(place, model, place.ben, place.general)
    if not isinstance(place.fake, FakeSlack):
        assert not await is_told(place, model, place.ben, place.dm(place.ben))
    make_private(place, eng, is_reported=False)
    await age_lookups(place)
    assert not await is_told(place, model, place.ben, place.general)


async def test_a_channel_that_turns_private_during_an_answer_starts_it_again(place, model):
    eng = await place.add_channel("eng")
    await place.start()
    await place.ask(place.ana, eng, BILLING)

    async def answer(request):
        if "Quokka" in request.text:
            make_private(place, eng)
            await has_kind(place, eng, None, "closed")
        yield "Quokka" if "Quokka" in request.text else "I don't know."

    model.answer = answer
    asked = await place.ask(place.ben, place.general, WHO)
    assert "Quokka" in model.prompts[-2].text
    assert place.answers(asked) == ["I don't know."]


@pytest.mark.parametrize("in_dm", [True, False])
async def test_an_asker_who_becomes_a_guest_during_an_answer_does_not_get_it(
    on_slack, model, in_dm
):
    place, eng = on_slack, await on_slack.add_channel("eng")
    await place.start()
    await place.join(place.ben, place.general)
    await place.ask(place.ana, eng, BILLING)

    async def answer(request):
        if "Quokka" in request.text:
            await place.change_user(place.ben, is_restricted=True)
            await place.acknowledged()
        yield "Quokka" if "Quokka" in request.text else "I don't know."

    model.answer = answer
    asked = await place.ask(place.ben, place.dm(place.ben) if in_dm else place.general, WHO)
    assert "Quokka" in model.prompts[-2].text
    assert place.answers(asked) == ["I don't know."]


async def test_a_source_that_cannot_be_looked_up_is_withheld_and_both_are_told(
    on_slack, model, monkeypatch
):
    place, dm = on_slack, on_slack.dm(on_slack.ben)
    await place.start()
    await place.ask(place.ana, place.general, BILLING)
    await age_lookups(place)
    place.fail("conversations.members", "error")
    assert not await is_told(place, model, place.ben, dm)
    assert "Some public channels could not be looked up" in model.prompts[-1].text
    assert "couldn't look up some public channels" in place.ephemerals(place.ben)[-1].text

    monkeypatch.setattr(source_rooms, "MINUTE", 0)
    assert await is_told(place, model, place.ben, dm)

    # With no lookups left to spend, a recent one does, and an old one does not.
    monkeypatch.setattr(source_rooms, "LOOKUPS_A_MINUTE", 0)
    await age_lookups(place)
    assert await is_told(place, model, place.ben, dm)
    await age_lookups(place, source_rooms.TRUSTED_AT_MOST)
    assert not await is_told(place, model, place.ben, dm)


async def test_words_edited_in_while_it_is_off_stay_in_their_room(on_slack, model):
    place = on_slack
    await place.start()
    said = await place.ask(place.ana, place.general, "I own billing.")
    inbox = place.server.bots.inbox
    policy, inbox._policy = inbox._policy, replace(inbox._policy, team_memory=False)
    await place.edit(said, BILLING)
    await place.acknowledged()
    await idle(place.db)
    inbox._policy = policy
    assert await is_told(place, model, place.ben, place.general)
    assert not await is_told(place, model, place.ben, place.dm(place.ben))


async def test_in_the_terminal_with_the_setting_on_and_off(env, model, tmp_path):
    async def run(command, user, room, text, **settings):
        where = [command, "--user", user, "--room", room]
        done = await invoke(env | settings, *where, input=text, cwd=tmp_path)
        assert done.code == 0, done.err
        return done.out

    off = {"RAPPORT_TEAM_MEMORY": "false"}
    await run("chat", "ada", "open:eng", BILLING)
    await run("chat", "cy", "open:eng", "I own billing for Wombat.", **off)
    await run("chat", "ben", "open:product", WHO)
    assert f'ada said in #eng: "{BILLING}"' in model.prompts[-1].text
    assert "Wombat" not in model.prompts[-1].text
    await run("chat", "ben", "dm", WHO)
    assert "chat with ben." in model.prompts[-1].text and "Quokka" in model.prompts[-1].text
    assert "Quokka" in await run("search", "ben", "dm", WHO)
    assert "Quokka" not in await run("search", "ben", "dm", WHO, **off)
