"""Cache breakpoints, and the counting of cached tokens."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from rapport_memory.models.chat import ChatModel
from rapport_memory.models.meter import TokenMeter
from rapport_service.models import model_configs
from tests.models.calls import ask, use_tools
from tests.running import settings_from

EARLIER = [each for n in "123" for each in (HumanMessage(f"Q{n}"), AIMessage(f"A{n}"))]
TALK = [SystemMessage("Be brief."), *EARLIER, HumanMessage("Now")]


def marked(request):
    parts = request.having("cache_control") + request.having("prompt_cache_breakpoint")
    return sorted(part.get("text", "a tool's result") for part in parts)


@pytest.mark.parametrize(
    ("api", "name", "marks"),
    [
        ("anthropic", "claude-sonnet-4-5", ["Be brief.", "Q2", "Q3", "a tool's result"]),
        ("chat", "anthropic/claude-sonnet-4.5", ["Be brief.", "Q2", "Q3"]),
        ("chat", "openai/gpt-5.6", ["Be brief.", "Q2", "Q3"]),
        ("responses", "gpt-6-luna", ["Be brief.", "Q2", "Q3"]),
        ("responses", "gpt-5.5", []),
        ("chat", "gpt-35-turbo", []),
        ("chat", "openai/gpt-oss-120b", []),
        ("gemini", "gemini-3-pro-preview", []),
    ],
)
async def test_breakpoints_are_set_where_a_model_needs_them(connect, model, api, name, marks):
    await use_tools(await connect(model.serve(api, name)), model, TALK)
    assert marked(model.prompts[-1]) == marks and not model.refused


@pytest.mark.parametrize("field", ["cache_control", "stream_options"])
async def test_what_is_refused_three_times_is_no_longer_sent(connect, model, field):
    model.unsupported = {field}
    chat = await connect(model.serve("chat", "claude"))
    for _ in range(3):
        await ask(chat, TALK)
    model.refused.clear()
    await ask(chat, TALK)
    [other] = {"cache_control", "stream_options"} - {field}
    assert model.prompts[-1].having(other) and not model.refused


async def test_cached_tokens_are_counted_apart(model, api, db, metrics):
    model.cached_tokens, model.count_tokens = 7, len
    config, _ = model_configs(settings_from(model.serve(api)))
    chat = ChatModel(config, TokenMeter(db, metrics))
    await ask(chat, TALK)
    await chat.close()
    async with db.connection() as conn:
        [used] = await conn.rows("SELECT tokens, cached_tokens FROM token_use")
    assert used == {"tokens": model.prompts[0].tokens + len("Noted."), "cached_tokens": 7}
    [counted] = metrics.cached_tokens.collect()
    assert counted.samples[0].value == 7
