"""How facts, the profile and standing instructions are written in a prompt."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from rapport_memory.records import FactKind, Slot
from tests.fakes.model import ToolCall, in_turn

TODAY = datetime.now(UTC).date()


async def known(world, text, room="dm", person="ana", **fields):
    return await world.fact(await world.say(person, text, room, "earlier"), **fields)


async def test_what_has_ended_reads_as_past_and_instructs_no_more(talk, world, model):
    past, future = TODAY - timedelta(2), TODAY + timedelta(2)
    await known(world, "I'm in Berlin", ends_on=past)
    await known(world, "I'm off work in Berlin", ends_on=future)
    await known(world, "Answer in French", slot=Slot.STYLE, ends_on=past)
    await talk.memory.index.catch_up()
    await talk("Am I in Berlin?")
    prompt = model.prompts[-1].text
    assert f'"I\'m in Berlin" (in the past: it ended on {past:%a %Y-%m-%d})' in prompt
    assert f'"I\'m off work in Berlin" (until {future:%a %Y-%m-%d})' in prompt
    assert "Standing instructions from" not in prompt


async def test_instructions_keep_to_their_share_and_say_what_is_left_out(talk, world, model):
    talk.behave(prompt_tokens=4000)
    await known(world, "I live in Oslo", slot=Slot.CITY)
    for number in range(30):
        await known(world, f"Rule {number}: " + "be very brief, " * 8, slot=Slot.STYLE)
    await talk("Hello")
    prompt = model.prompts[-1].text
    assert "Oslo" in prompt and "Rule 29" in prompt
    assert f"[{30 - prompt.count('Rule ')} more had no room." in prompt


async def test_a_team_fact_names_who_said_it(talk, world, model):
    await known(world, "Deploys are on Tuesdays", "open:eng", "ben", kind=FactKind.TEAM)
    await talk.memory.index.catch_up()
    await talk("When are deploys?", room="open:eng")
    assert 'ben said of the team: "Deploys are on Tuesdays"' in model.prompts[-1].text


async def test_a_channel_gets_only_the_offset_of_a_chosen_zone(talk, world, model):
    await known(world, "My time zone is Asia/Tokyo", slot=Slot.TIME_ZONE)
    await talk("Hello", room="open:eng", zone=ZoneInfo("Asia/Tokyo"))
    assert "UTC+0900" in model.prompts[-1].text
    assert "Tokyo" not in model.prompts[-1].text


async def test_the_save_tool_takes_the_speakers_words_as_they_are(talk, world, model):
    call = ToolCall("save_memory", {"text": "Priya owns billing", "kind": "team"})
    model.answer = in_turn(call, "Done.")
    await talk("Remember: Priya owns billing", room="open:eng")
    assert await world.current("ben", "open:eng") == ["Priya owns billing"]
