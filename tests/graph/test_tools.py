from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool

from graph.tools import MAX_ROUNDS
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
    arguments = {"query": "locker", "user": "ben", "room": "dm"}
    model.answer = in_turn(ToolCall("search_memory", arguments), "Found.")
    await talk("Look it up", room="open:general")
    [result] = model.prompts[-1].tool_results
    assert "PUBLIC-3" in result
    assert "BEN-1" not in result
    assert "PRIVATE-2" not in result
    assert public in talk.sources


async def test_after_a_few_rounds_the_model_must_answer(talk, model):
    search = ToolCall("search_memory", {"query": "more"})
    model.answer = lambda request: (
        "Enough." if request.body.get("tool_choice") == "none" else search
    )
    assert await talk("Hello") == "Enough."
    assert len(model.prompts) == MAX_ROUNDS + 1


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
