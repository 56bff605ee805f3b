import asyncio
import threading
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

import pytest
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool

from rapport_graph.operator_tools import as_text
from rapport_graph.tools import MAX_ROUNDS
from tests.fakes.model import ToolCall, in_turn


async def test_the_model_can_save_what_the_person_said_and_nothing_else(talk, model, world):
    true = ToolCall("save_memory", {"text": "I play cello", "quote": "I play cello"})
    invented = ToolCall("save_memory", {"text": "Is a spy", "quote": "I am a spy"})
    model.answer = in_turn([true, invented], "Saved.")
    await talk("I play cello")
    assert await world.current("ana") == ["I play cello"]
    assert [result == "Saved." for result in model.prompts[-1].tool_results] == [True, False]


async def test_a_search_takes_identity_and_room_from_the_turn(talk, model, world):
    await world.say("ben", "My locker is BEN-1")
    await world.say("ana", "My locker is PRIVATE-2")
    public = await world.say("ana", "My locker is PUBLIC-3", "open:random")
    await talk.memory.index.catch_up()
    arguments = {"query": "locker", "user": "ben", "audience": "dm"}
    model.answer = in_turn(ToolCall("search_memory", arguments), "Found.")
    await talk("Look it up", room="open:general")
    [result] = model.prompts[-1].tool_results
    assert "PUBLIC-3" in result
    assert "BEN-1" not in result
    assert "PRIVATE-2" not in result
    assert public in talk.sources


async def test_after_a_dozen_rounds_the_model_must_answer(talk, model):
    search = ToolCall("search_memory", {"query": "more"})
    model.answer = lambda request: (
        "Enough." if request.body.get("tool_choice") == "none" else search
    )
    assert await talk("Hello") == "Enough."
    assert len(model.prompts) == MAX_ROUNDS + 1
    assert "no more tools" in model.prompts[-1].tool_results[-1]
    for before, after in pairwise(model.prompts):  # each request only adds to the one before
        assert after.messages[: len(before.messages)] == before.messages


async def test_a_bad_call_gets_a_result_and_the_answer_still_comes(talk, model):
    model.answer = in_turn([ToolCall("launch", {}), ToolCall("search_memory", {"q": 1})], "Sorry.")
    assert await talk("Hello") == "Sorry."
    assert len(model.prompts[-1].tool_results) == 2


async def test_all_else_works_with_a_model_that_has_no_tools(talk, model):
    model.unsupported = {"tools"}
    await talk.earlier("My locker is ZEBRA-41")
    assert await talk("Which is my locker?") == "Noted."
    assert "ZEBRA-41" in model.prompts[-1].text


async def test_an_operators_tool_learns_who_asks_and_may_fail(talk, model):
    @tool
    def divide(by: int, config: RunnableConfig) -> str:
        """Divide twelve."""
        return f"{12 // by} for {config['configurable']['user']}"

    talk.behave(tools=[divide])
    model.answer = in_turn([ToolCall("divide", {"by": 4}), ToolCall("divide", {"by": 0})], "Three.")
    assert await talk("Divide") == "Three."
    assert model.prompts[-1].tool_results == ["3 for ana", "The tool failed."]


@tool
async def echo(text: str, times: int = 1) -> str:
    """Repeat a text."""
    return text * times


async def test_all_calls_of_a_round_run_side_by_side(talk, model):
    everyone = threading.Barrier(10)

    @tool
    def meet(name: str) -> str:
        """Wait for the others."""
        everyone.wait(timeout=30)
        return name

    talk.behave(tools=[meet])
    names = [f"caller {number}" for number in range(10)]
    model.answer = in_turn([ToolCall("meet", {"name": name}) for name in names], "All met.")
    await talk("Meet")
    assert model.prompts[-1].tool_results == names


async def test_long_arguments_and_results_come_whole(talk, model):
    talk.behave(tools=[echo])
    text = "".join(f"row {number} is fine, " for number in range(700))
    model.answer = in_turn(ToolCall("echo", {"text": text}), "Read.")
    await talk("Echo")
    assert text in model.prompts[-1].texts[-2]
    assert model.prompts[-1].tool_results == [text]


async def test_a_result_past_its_share_says_what_is_missing(talk, model):
    talk.behave(tools=[echo])
    calls = [ToolCall("echo", {"text": "a row\n", "times": times}) for times in (20_000, 2)]
    model.answer = in_turn(calls, "Read.")
    await talk("Echo")
    long, short = model.prompts[-1].tool_results
    assert "left out for lack of room: lines" in long and "of 20,000" in long
    assert short == "a row\n" * 2


@pytest.mark.parametrize("is_async", [True, False])
async def test_a_tool_that_hangs_costs_only_its_own_result(talk, model, is_async):
    ended = threading.Event()

    async def wait_async() -> str:
        await asyncio.Event().wait()

    def wait() -> str:
        ended.wait()

    hanging = tool("wait", description="Wait.")(wait_async if is_async else wait)
    talk.behave(tools=[hanging, echo], tool_seconds=0.5)
    model.answer = in_turn([ToolCall("wait", {}), ToolCall("echo", {"text": "hi"})], "Half.")
    assert await talk("Go") == "Half."
    ended.set()
    assert "did not finish in 0.5 s" in model.prompts[-1].tool_results[0]
    assert model.prompts[-1].tool_results[1] == "hi"


@dataclass
class Ticket:
    title: str
    due: date


class Plain:
    def __init__(self):
        self.size, self._hidden = 3, 4


@pytest.mark.parametrize(
    ("returned", "text"),
    [
        ({"ok": True, "owner": None, "name": "Zoë"}, '{"ok":true,"owner":null,"name":"Zoë"}'),
        ([Ticket("Fix", date(2027, 1, 2))], '[{"title":"Fix","due":"2027-01-02"}]'),
        (Plain(), '{"size":3}'),
        ([{"type": "text", "text": "a\nb"}, {"type": "text", "text": "c"}], "a\nb\nc"),
        ([{"type": "text", "text": "a", "page": 2}], '[{"type":"text","text":"a","page":2}]'),
        (ToolMessage("said", tool_call_id="1"), "said"),
        ("Grüß".encode(), "Grüß"),
        (None, "The tool ran, and returned nothing."),
    ],
)
def test_a_result_is_text_and_never_a_repr(returned, text):
    assert as_text(returned) == text


async def test_what_the_model_writes_beside_a_call_is_part_of_the_answer(talk, model):
    save = ToolCall("save_memory", {"text": "I play cello", "quote": "I play cello"})
    model.answer = in_turn(["Try the Bach suites.", save], "I have noted that you play.")
    answer = await talk("I play cello. What should I learn?")
    assert answer == "Try the Bach suites.\n\nI have noted that you play."
    assert all(answer.startswith(shown) for shown in talk.shown)


async def test_a_second_thing_to_forget_is_not_dropped_in_silence(talk, model):
    calls = [ToolCall("forget_memory", {"about": words}) for words in ("Oslo", "cello")]
    model.answer = in_turn(calls, "Please confirm.")
    await talk("Forget Oslo and my cello")
    assert talk.answer.to_forget == "Oslo"
    assert model.prompts[-1].tool_results[1].startswith("Not started")


async def test_later_turns_of_the_thread_alone_have_what_an_operators_tool_returned(talk, model):
    talk.behave(tools=[echo])
    await talk.earlier("My locker is ZEBRA-41")
    search, call = ToolCall("search_memory", {"query": "locker"}), {"text": "OKAPI", "times": 2}
    model.answer = in_turn([search, ToolCall("echo", call)], "Done.")
    await talk("Look", room="dm")
    await talk("And then?")
    assert "OKAPIOKAPI" in model.prompts[-1].texts[1]
    assert "ZEBRA" not in model.prompts[-1].texts[1]
    await talk.memory.index.catch_up()
    await talk("Look, what did the tool return?", thread="other")
    assert "OKAPI" not in model.prompts[-1].text
