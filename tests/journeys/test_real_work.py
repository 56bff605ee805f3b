"""Everyday jobs, with default settings: long pastes, long answers, and the operator's tools."""

import json

import pytest
from langchain_core.tools import tool

from tests.fakes.model import ToolCall, in_turn

TRACE = "\n".join(
    f'  File "/srv/billing/step_{n}.py", line {7 * n}, in run_{n}\n\treturn run_{n + 1}(order)'
    for n in range(150)
)
SIX_PAGES = "\n\n".join(
    f"Clause {n}." + " The supplier shall give notice of any material change." * 6
    for n in range(56)
)


def program(version):
    lines = (f"total_{n} = convert(rows[{n}], rate)" for n in range(149))
    return "```python\n" + "\n".join(lines) + f"\nprint({version})\n```"


@tool
def find_ticket(number: int) -> dict:
    """Look a ticket up."""
    return {"number": number, "owner": "Okapi", "open": True}


@pytest.mark.parametrize("paste", [TRACE, SIX_PAGES], ids=["trace", "six pages"])
async def test_a_paste_reaches_the_model_whole_and_stays(on_slack, model, paste):
    await on_slack.start()
    for channel in (on_slack.dm(on_slack.ana), on_slack.general):
        root = await on_slack.ask(on_slack.ana, channel, f"What is wrong?\n{paste}")
        assert paste in model.prompts[-1].text
        thread = root if channel == on_slack.general else None
        await on_slack.ask(on_slack.ana, channel, "And in the middle?", thread=thread)
        assert paste in model.prompts[-1].text


async def test_its_own_program_is_whole_in_each_round_of_changes(place, model):
    await place.start()
    model.answer = in_turn(*map(program, range(6)))
    await place.ask(place.ana, place.dm(place.ana), "Write me the converter")
    for version in range(5):
        await place.ask(place.ana, place.dm(place.ana), "Change the rate")
        assert program(version) in model.prompts[-1].text


async def test_what_had_to_be_cut_is_named_to_the_model_and_the_sender(place, model):
    await place.start(prompt_tokens=4000)
    files = [("crash.log", "text/plain", TRACE.encode())]
    await place.ask(place.ana, place.dm(place.ana), "Why did it crash?", files=files)
    told = place.ephemerals(place.ana)[-1].text
    left_out = model.prompts[-1].text.partition("lack of room: ")[2].partition(", from part")[0]
    assert left_out.startswith("lines ")
    assert "crash.log" in told and left_out in told
    assert model.prompts[-1].last_line == "Why did it crash?"


async def test_a_tools_result_serves_the_thread_and_goes_with_its_question(place, model, world):
    await place.start(tools=f"{__name__}:find_ticket")
    model.answer = in_turn(ToolCall("find_ticket", {"number": 7}), "It is open.")
    root = await place.ask(place.ana, place.general, "Hello")
    model.answer = in_turn(ToolCall("find_ticket", {"number": 8}), "It is open.")
    asked = await place.ask(place.ana, place.general, "And number eight?", thread=root)
    await place.ask(place.ben, place.general, "Who owns it?", thread=root)
    assert '{"number":8,"owner":"Okapi","open":true}' in model.prompts[-1].text
    assert "Okapi" not in await world.dump(decrypted=False)

    await place.delete(asked)
    await place.ask(place.ben, place.general, "Say again?", thread=root)
    assert '"number":7' in model.prompts[-1].text
    assert '"number":8' not in await world.dump()


async def test_a_tools_result_is_exported_and_can_be_forgotten_by_its_words(place, model, world):
    await place.start(tools=f"{__name__}:find_ticket")
    ana, dm = place.ana, place.dm(place.ana)
    model.answer = in_turn(ToolCall("find_ticket", {"number": 7}), "It is open.")
    await place.ask(ana, dm, "Is it open?")
    await place.command(ana, dm, "/memory export")
    *_, exported = place.files(ana)[-1]
    kept = [json.loads(line).get("tool_results") for line in exported.splitlines()]
    assert "Okapi" in "".join(filter(None, kept))
    question = await place.command(ana, dm, "/memory forget Okapi")
    await place.press(ana, question, question.buttons[0])
    assert "Okapi" not in await world.dump()


async def test_a_fact_is_erased_from_a_tool_call_that_has_it_behind_an_escape(
    on_slack, model, world
):
    place, ana, dm = on_slack, on_slack.ana, on_slack.dm(on_slack.ana)
    await place.start(tools=f"{__name__}:find_ticket")
    await place.ask(ana, dm, "I live in Oslo")
    model.answer = in_turn(ToolCall("find_ticket", {"number": 7, "for": "City:\nOslo"}), "Done.")
    await place.ask(ana, dm, "Look it up")
    assert "\\nOslo" in await world.dump()
    question = await place.command(ana, dm, "/memory forget Oslo")
    await place.press(ana, question, question.buttons[0])
    assert "Oslo" not in await world.dump()
