import asyncio

import pytest
from langchain_core.messages import HumanMessage

from rapport_memory.db import usage
from rapport_memory.db.usage import UsagePeriod
from rapport_memory.models.chat import ChatModel
from rapport_memory.models.config import ModelConfig
from rapport_memory.models.errors import ModelError, ModelUnavailable
from rapport_memory.models.meter import TokenMeter
from rapport_memory.models.reasoning import without_reasoning
from tests.fakes.model import CUT, NAME, Failure, ToolCall

PROMPT = [HumanMessage("Hi")]
TOOL = {"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}


async def test_reasoning_never_shows_however_it_is_chunked(chat, model):
    model.answer = ["<Thi", "nk>x</thi", "nk>Hello"]
    shown = []
    assert (await chat.answer(PROMPT, None, shown.append)).text == "Hello"
    assert shown == ["", "", "Hello"]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("<think>never closed", ""),
        ("opened by the template</think>\nHi", "Hi"),
        ("A<thinking>`x`</thinking> B", None),
        ("Use `<think>` tags:\n```\n<think>x</think>\n```", None),
        ("1 < 2 and x <t", None),
    ],
)
def test_only_reasoning_is_removed(written, shown):
    assert without_reasoning(written) == (written if shown is None else shown)


async def test_tool_calls_are_returned(chat, model):
    model.answer = ToolCall("look", {"for": "it"})
    [call] = (await chat.answer(PROMPT, None, print, [TOOL])).message.tool_calls
    assert (call["name"], call["args"]) == ("look", {"for": "it"})


async def test_a_model_without_schemas_is_asked_without_them(chat, model):
    model.unsupported = {"response_format"}
    assert (await chat.answer(PROMPT, None, print, [TOOL])).text == "Noted."
    assert await chat.complete(PROMPT, "learn", None, {"type": "object"}) == "They talked."
    assert "stream_options" in model.prompts[0].body


async def test_tools_stay_where_only_usage_is_refused(chat, model):
    model.unsupported = {"stream_options"}
    await chat.answer(PROMPT, None, print, [TOOL])
    assert "tools" in model.prompts[-1].body


async def test_fenced_json_reaches_the_caller(chat, model):
    model.structured = "```json\n{}\n```"
    assert await chat.complete(PROMPT, "learn", None, {"type": "object"}) == model.structured


async def test_a_rate_limit_says_how_long_to_wait(chat, model):
    model.answer = Failure(429, {"Retry-After": "7"})
    with pytest.raises(ModelUnavailable) as raised:
        await chat.answer(PROMPT, None, print)
    assert raised.value.retry_after == 7


@pytest.mark.parametrize(("status", "setting"), [(401, "OPENAI_API_KEY"), (404, "RAPPORT_MODEL")])
async def test_a_fault_in_the_setup_names_its_setting(chat, model, status, setting):
    model.answer = Failure(status)
    with pytest.raises(ModelError, match=setting) as raised:
        await chat.answer(PROMPT, None, print)
    assert not isinstance(raised.value, ModelUnavailable)


async def test_tokens_are_counted_even_where_the_endpoint_does_not_say(chat, model, db):
    model.unsupported = {"stream_options"}
    await chat.answer(PROMPT, None, print)
    async with db.connection() as conn:
        assert await conn.value("SELECT tokens FROM token_use WHERE purpose = 'answer'") == 3


async def test_calls_that_end_together_are_each_counted(chat, model, world):
    ana = await world.account("ana")
    model.count_tokens = len
    await asyncio.gather(*(chat.complete(PROMPT, "learn", who) for who in [ana.id, None] * 5))
    async with world.db.connection() as conn:
        used = await conn.rows("SELECT account_id, calls, tokens FROM token_use ORDER BY 1")
    tokens = 5 * len("Hi" + model.plain)
    assert used == [{"account_id": who, "calls": 5, "tokens": tokens} for who in (ana.id, None)]


async def test_both_kinds_of_call_bear_the_key_and_the_settings(model, db, metrics, monkeypatch):
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "admin")
    config = ModelConfig(NAME, model.url, "own", options={"temperature": 0})
    chat = ChatModel(config, TokenMeter(db, metrics))
    await chat.answer(PROMPT, None, print)
    await chat.complete(PROMPT, "learn", None)
    await chat.close()
    for request in model.requests:
        assert (request.authorization, request.body["temperature"]) == ("Bearer own", 0)
        assert request.messages == [{"role": "user", "content": "Hi"}]


async def test_calls_that_break_off_count_and_refused_ones_do_not(chat, model, db):
    for model.answer in (Failure(429), ["Half an answer", CUT]):
        with pytest.raises(ModelError):
            await chat.answer(PROMPT, None, lambda _: None)
    model.answer, begun = ["Half an answer", asyncio.Event()], asyncio.Event()
    call = asyncio.create_task(chat.answer(PROMPT, None, lambda _: begun.set()))
    await begun.wait()
    call.cancel()
    await asyncio.gather(call, return_exceptions=True)
    async with db.connection() as conn:
        assert await conn.column("SELECT calls FROM token_use") == [2]
        [(_, use)] = await usage.by_purpose(conn, UsagePeriod(1))
    assert use.input >= 2 and use.output >= 3
