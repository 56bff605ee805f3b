"""Tools, schemas, images and options reach each provider in the form that it takes."""

import json

import pytest
from langchain_core.messages import HumanMessage

from rapport_memory.learning import comparison, extraction, structured
from rapport_memory.models.errors import ModelError, RequestRefused
from rapport_memory.models.features import Feature
from tests.fakes.learning import scripted_learning
from tests.fakes.model import Ending, Failure
from tests.models.calls import PROMPT, TOOL, ask, use_tools


async def test_signed_reasoning_goes_back_on_each_api(connect, model, api):
    model.thinks = True
    await use_tools(await connect(model.serve(api)), model)
    assert {request.api for request in model.requests} == {api} and not model.refused


@pytest.mark.parametrize("vendor", ["gemini", "deepseek", "openrouter"])
async def test_a_compatible_servers_own_fields_go_back(connect, model, vendor):
    model.thinks, model.vendor = True, vendor
    await use_tools(await connect(model.env), model)
    assert not model.refused


@pytest.mark.parametrize("vendor", ["gemini", "deepseek", "openrouter"])
async def test_a_server_that_misses_its_fields_refuses(connect, model, monkeypatch, vendor):
    model.thinks, model.vendor = True, vendor
    monkeypatch.setattr("rapport_memory.models.compatible._restore", lambda message, delta: None)
    with pytest.raises(RequestRefused):
        await use_tools(await connect(model.env), model)


async def test_fields_that_their_own_server_refuses_are_left_out(connect, model):
    model.thinks, model.vendor = True, "groq"
    await use_tools(await connect(model.env), model)
    assert model.refused and "stream_options" in model.prompts[-1].body


async def test_by_default_openai_gets_responses_and_stores_nothing(connect, model):
    model.thinks, model.names = True, {"gpt-6-luna"}
    await use_tools(await connect({"OPENAI_API_KEY": "test"}), model)
    assert {(each.api, each.body["store"]) for each in model.requests} == {("responses", False)}
    assert not model.refused


async def test_a_model_of_openai_that_langchain_does_not_know_keeps_its_reasoning(connect, model):
    model.thinks, model.names = True, {"gpt-7"}
    await use_tools(await connect({"OPENAI_API_KEY": "test", "RAPPORT_MODEL": "gpt-7"}), model)
    assert not model.refused


@pytest.mark.parametrize("name", ["gpt-4o", "gpt-4-turbo"])
async def test_a_model_that_does_not_reason_is_not_asked_for_reasoning(connect, model, name):
    model.names, model.unsupported = {name}, {"include"}
    await use_tools(await connect({"OPENAI_API_KEY": "test", "RAPPORT_MODEL": name}), model)
    assert not model.refused


@pytest.mark.parametrize("name", ["gpt-6-luna", "gpt-6-astra"])
async def test_openai_behind_a_proxy_keeps_its_tools(connect, model, name):
    model.thinks = True
    chat = await connect(model.serve("chat", name), OPENAI_BASE_URL=f"{model.url}?api-version=1")
    await use_tools(chat, model)
    assert [each.api for each in model.refused] == ["chat"]
    for request in model.requests:
        assert (request.api, request.query) == ("responses", {"api-version": "1"})


async def test_a_proxy_without_responses_gets_tools_with_reasoning_off(connect, model):
    model.apis = {"chat"}
    await use_tools(await connect(model.serve("chat", "gpt-6-luna")), model)
    assert len(model.refused) == 2 and model.prompts[-1].body["reasoning_effort"] == "none"


@pytest.mark.parametrize("status", [403, 501])
async def test_a_proxy_that_forbids_responses_gets_tools_with_reasoning_off(connect, model, status):
    model.answer = lambda request: Failure(status) if request.api == "responses" else "Hello."
    chat = await connect(model.serve("chat", "gpt-6-luna"))
    assert (await ask(chat, tools=[TOOL])).text == "Hello."


async def test_where_neither_api_takes_tools_the_model_answers_without(connect, model):
    model.apis = {"chat"}
    chat = await connect(model.serve("chat", "gpt-6-astra"))
    with pytest.raises(RequestRefused):
        await ask(chat, tools=[TOOL])
    assert (await ask(chat)).text == "Noted."


async def test_the_last_round_keeps_the_tools_and_forbids_calls(connect, model, api):
    await ask(await connect(model.serve(api)), tools=[TOOL], must_answer=True)
    body = model.prompts[0].body
    choice = body.get("tool_choice") or body["toolConfig"]["functionCallingConfig"]["mode"]
    assert body["tools"] and choice in ("none", {"type": "none"}, "NONE")


async def test_learning_and_summaries_work_on_each_api(connect, model, api):
    model.structured = scripted_learning
    name = {"anthropic": "claude-sonnet-4-6", "gemini": "gemini-3.5-flash"}.get(api, "gpt-6-luna")
    chat = await connect(model.serve(api, name))
    [fact] = await extraction.extract(chat, None, "I live in Oslo.")
    links = await structured.ask(chat, None, "Compare.", {}, comparison.SCHEMA)
    assert (fact.text, json.loads(links)) == ("I live in Oslo", {"links": []})
    assert await chat.complete(PROMPT, "summarize", None) == "They talked."
    assert [each.kind for each in model.requests] == ["structured", "structured", "plain"]
    assert {each.api for each in model.requests} == {api}
    if api == "anthropic":  # it refuses a schema that limits an array
        assert not model.requests[0].having("maxItems")


async def test_a_refused_schema_is_left_out(connect, model, api):
    model.unsupported = {"response_format", "text", "output_config", "responseJsonSchema"}
    chat = await connect(model.serve(api))
    assert await chat.complete(PROMPT, "learn", None, extraction.SCHEMA) == "They talked."
    assert chat.refusals.was_refused(Feature.SCHEMA)


async def test_half_a_summary_is_not_taken(connect, model, api):
    model.plain = ["They tal", Ending("length")]
    with pytest.raises(ModelError, match="cut short"):
        await (await connect(model.serve(api))).complete(PROMPT, "summarize", None)


async def test_an_image_arrives_in_the_form_of_each_api(connect, model, api):
    url = "data:image/png;base64,aW1hZ2Vz"
    parts = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": "What?"}]
    await ask(await connect(model.serve(api)), [HumanMessage(parts)])
    key, value = {
        "chat": ("image_url", {"url": url}),
        "responses": ("image_url", url),
        "anthropic": ("source", {"type": "base64", "media_type": "image/png", "data": "aW1hZ2Vz"}),
        "gemini": ("data", "aW1hZ2Vz"),
    }[api]
    [request] = model.prompts
    assert [each[key] for each in request.having(key)] == [value] and request.last_line == "What?"


@pytest.mark.parametrize(
    ("api", "options", "sent"),
    [
        ("chat", {"reasoning_effort": "low"}, {"reasoning_effort": "low"}),
        ("chat", {"top_k": 5, "provider": {"sort": "price"}}, {"provider": {"sort": "price"}}),
        ("chat", {"extra_body": {"top_k": 5}}, {"top_k": 5}),
        ("chat", {"max_tokens": 99}, {"max_tokens": 99}),
        ("responses", {"reasoning_effort": "low"}, {"reasoning": {"effort": "low"}}),
        ("responses", {"max_tokens": 99}, {"max_output_tokens": 99}),
        ("responses", {"novel": 1}, {"novel": 1}),
        ("anthropic", {"thinking": {"type": "adaptive"}}, {"thinking": {"type": "adaptive"}}),
        ("anthropic", {"max_tokens": 99}, {"max_tokens": 99}),
        ("gemini", {"max_tokens": 99}, {"maxOutputTokens": 99}),
    ],
)
async def test_options_are_sent_with_both_kinds_of_call(connect, model, api, options, sent):
    env = model.serve(api)
    options = json.loads(env.get("RAPPORT_MODEL_OPTIONS", "{}")) | options
    chat = await connect(env, RAPPORT_MODEL_OPTIONS=json.dumps(options))
    await ask(chat)
    await chat.complete(PROMPT, "summarize", None)
    [(key, value)] = sent.items()
    assert [each[key] for request in model.requests for each in request.having(key)] == [value] * 2


async def test_a_model_of_openai_gets_its_own_name_for_max_tokens(connect, model):
    env = model.serve("chat", "gpt-5.5")
    await ask(await connect(env, RAPPORT_MODEL_OPTIONS='{"max_tokens": 99}'))
    [request] = model.prompts
    assert request.body["max_completion_tokens"] == 99 and "max_tokens" not in request.body


async def test_a_gateway_for_anthropics_api_needs_no_key(connect, model):
    chat = await connect(model.serve("anthropic", key=""), OPENAI_BASE_URL="")
    assert (await ask(chat)).text == "Noted." and model.prompts[0].api == "anthropic"


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_without_a_key_none_is_sent_and_a_query_is_kept(connect, model, api):
    chat = await connect(model.serve(api, key=""), OPENAI_BASE_URL=f"{model.url}/?a=1&b=")
    await ask(chat)
    await chat.complete(PROMPT, "summarize", None)
    for request in model.requests:
        assert (request.api, request.authorization) == (api, None)
        assert request.query["a"] == "1"
