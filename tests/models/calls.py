"""Calls to a chat model, as a turn makes them."""

from langchain_core.messages import HumanMessage, SystemMessage, ToolMessage

from tests.fakes.model import ToolCall, in_turn

PROMPT = [SystemMessage("Be brief."), HumanMessage("Hi")]
PARAMETERS = {"type": "object", "properties": {"for": {"type": "string"}}}
TOOL = {
    "type": "function",
    "function": {"name": "look", "description": "Look.", "parameters": PARAMETERS},
}


async def ask(chat, prompt=PROMPT, tools=(), **how):
    return await chat.answer(prompt, None, lambda text: None, tools, **how)


async def use_tools(chat, model, prompt=PROMPT):
    """Go through two rounds, of two calls and of one, and check that the answer follows."""
    first = [ToolCall("look", {"for": "a"}), ToolCall("look", {"for": "b"})]
    model.answer = in_turn(first, ["Once more.", ToolCall("look", {"for": "c"})], "Found.")
    prompt = list(prompt)
    while (reply := await ask(chat, prompt, [TOOL])).calls_tools:
        calls = reply.message.tool_calls
        results = [ToolMessage(call["args"]["for"], tool_call_id=call["id"]) for call in calls]
        prompt += [reply.message, *results]
    assert (reply.text, model.prompts[-1].tool_results) == ("Found.", ["a", "b", "c"])
