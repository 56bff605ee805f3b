"""However a model's answer ends, the person who asked is told the truth about it."""

import asyncio

import pytest

from rapport_memory.models import errors
from tests.fakes.model import APIS, KEEP_ALIVE, Ending, Failure, Thinking, ToolCall, in_turn
from tests.models.turns import chatting

FILTERED = Failure(400, code="content_filter")
on_each_api = pytest.mark.parametrize("api", APIS)


async def reply(place, text):
    return "\n".join(place.answers(await place.ask(place.ana, place.dm(place.ana), text)))


async def test_a_notice_names_the_cause_and_what_was_declined_is_left_out(place, model, caplog):
    await place.start()
    for number, (ending, cause) in enumerate(
        [
            (Failure(402, message="ZEBRA"), "out of credit"),
            (Failure(400, message="ZEBRA", code="content_filter"), "content filter"),
            (Failure(400, message="API key not valid: ZEBRA"), "refused my API key"),
            (Ending("refusal"), "refused to answer"),
        ],
        start=1,
    ):
        model.answer = ending
        assert cause in await reply(place, f"ZEBRA{number}?")
        assert len(model.prompts) == number
    model.answer = "Hello."
    assert await reply(place, "Hello?") == "Hello."
    assert "ZEBRA2" not in model.prompts[-1].text and "ZEBRA4" not in model.prompts[-1].text
    assert "no credit" in caplog.text and "ZEBRA" not in caplog.text


@on_each_api
async def test_each_api_says_why_an_answer_ended(env, world, model, api):
    reasons = {"length": "output limit", "content_filter": "content filter"}
    empty = {
        "length": errors.OutputLimitReached,
        "content_filter": errors.ContentFiltered,
        "refusal": errors.ModelRefused,
    }
    if api == "anthropic":  # it has one reason for both
        del reasons["content_filter"], empty["content_filter"]
    if api == "gemini":
        del empty["refusal"]
    async with chatting(env | model.serve(api), world) as write:
        for reason, cause in reasons.items():
            model.answer = ["First,", Ending(reason)]
            shown = await write("How?")
            assert shown.startswith("First,") and "Cut short" in shown and cause in shown
        for reason, error in empty.items():
            model.answer = Ending(reason)
            with pytest.raises(error):
                await write("ZEBRA?")
        model.answer = "Hello."
        assert await write("Hello?") == "Hello."
    assert len(model.prompts) == len(reasons) + len(empty) + 1
    assert "ZEBRA" not in model.prompts[-1].text


async def test_only_reasoning_that_leads_the_reply_is_hidden(env, world, model):
    answer = "Put the notes inside <thinking> tags, then answer."
    code = "Strip it with `re.sub(r'.*?</think>', '', text)`, or s/.*</think>'."
    model.answer = in_turn([*answer.partition("<thin")], ["<think>Hm.</think>", answer], code)
    async with chatting(env, world) as write:
        assert [await write("How?"), await write("Again?")] == [answer, answer]
        assert await write("In code?") == code


async def for_ever(chunk):
    while True:
        yield chunk
        await asyncio.sleep(0.01)


ARGUMENTS = {"tool_calls": [{"index": 0, "function": {"arguments": "1,"}}]}


@pytest.mark.parametrize("chunk", [Thinking(), ARGUMENTS], ids=["reasoning", "arguments"])
async def test_a_stream_without_end_meets_the_deadline(on_slack, model, chunk):
    model.answer = lambda request: for_ever(chunk) if request.last_line == "Think?" else "Hello."
    await on_slack.start(turn_timeout=1.5)
    assert "took me too long" in await reply(on_slack, "Think?")
    assert await reply(on_slack, "Hello?") == "Hello."


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])  # Gemini sends none
async def test_keep_alive_comments_are_no_silence(env, world, model, api):
    async def slowly():
        for _ in range(25):
            yield KEEP_ALIVE
            await asyncio.sleep(0.05)
        yield "Done."

    model.answer = in_turn(slowly(), "It was asked again.")
    async with chatting(env | model.serve(api) | {"RAPPORT_MODEL_TIMEOUT": "1"}, world) as write:
        assert await write("Well?") == "Done."


async def test_tool_calls_that_keep_failing_end_in_an_answer_without_tools(env, world, model):
    failure = Failure(400, code="tool_use_failed")
    model.answer = lambda request: failure if "tools" in request.body else "Hello."
    async with chatting(env, world) as write:
        assert await write("Hello?") == "Hello."
    assert ["tools" in request.body for request in model.prompts] == [True, True, False]


async def test_a_model_without_tools_answers_and_is_offered_them_again_later(
    env, world, model, caplog, monkeypatch
):
    model.unsupported = {"tools"}
    async with chatting(env, world) as write:
        assert [await write("Hello?") for _ in range(3)] == ["Noted."] * 3
        assert "refuses tools" in caplog.text
        model.refused.clear()
        assert "/memory forget" in await write("Forget that I live in Oslo")
        assert not model.refused

        model.unsupported = set()
        monkeypatch.setattr("rapport_memory.models.features.PAUSE_SECONDS", 0)
        await write("And now?")
        assert "tools" in model.prompts[-1].body


async def test_openai_behind_a_proxy_can_be_asked_to_forget(env, world, model):
    forget = ToolCall("forget_memory", {"about": "Oslo"})
    model.answer, model.thinks = in_turn("Noted.", forget, "Please confirm."), True
    async with chatting(env | model.serve("chat", "gpt-6-astra"), world) as write:
        await write("I live in Oslo")
        assert "I live in Oslo" in await write("Please erase my home town")


@on_each_api
async def test_a_prompt_that_is_too_long_is_made_smaller(env, world, model, caplog, api):
    model.window = 4_000
    async with chatting(env | model.serve(api), world) as write:
        shown = await write("\n".join(f"line {number} of the log" for number in range(800)))
    assert shown.startswith("Noted.") and "I left out" in shown
    assert model.refused and "Set RAPPORT_PROMPT_TOKENS=" in caplog.text
    assert "refuses tools" not in caplog.text and "tools" in model.prompts[-1].body


async def test_a_prompt_that_was_silently_shortened_is_logged(env, world, model, caplog):
    model.window, model.shortens = 2_048, True
    async with chatting(env, world) as write:
        await write("Hello?")
        assert not caplog.text
        await write("word " * 3000)
    assert "read only a part of a prompt" in caplog.text


async def test_a_declined_question_is_kept_but_blocks_nothing(on_slack, model, world):
    model.answer = lambda request: FILTERED if "ZEBRA" in request.text else "Hello."
    model.plain = model.answer
    await on_slack.start()
    await reply(on_slack, "We met on Tuesday")
    assert "content filter" in await reply(on_slack, "ZEBRA?")
    assert "content filter" in await reply(on_slack, "ZEBRA, I said?")
    assert await reply(on_slack, "Hello?") == "Hello."
    assert "We met on Tuesday" in model.prompts[-1].text
    assert "ZEBRA, I said?" in await world.dump()


async def test_a_thread_goes_on_without_earlier_words_that_are_declined(on_slack, model, world):
    model.answer = lambda request: FILTERED if "ZEBRA" in request.text else "A ZEBRA."
    await on_slack.start()
    await reply(on_slack, "Name an animal")
    assert "content filter" in await reply(on_slack, "Thanks!")
    assert await reply(on_slack, "Hello?") == "A ZEBRA."
    assert "without the earlier messages" in on_slack.ephemerals(on_slack.ana)[-1].text
    assert "Name an animal" in await world.dump()


async def test_a_long_prompt_that_is_refused_in_unknown_words_is_made_smaller(env, world, model):
    refusal = Failure(422, message="`inputs` tokens + `max_new_tokens` must be <= 8192")
    model.answer = lambda request: refusal if len(request.text) > 16_000 else "Hello."
    async with chatting(env, world) as write:
        assert (await write("word " * 6000)).startswith("Hello.")
        assert await write("Hello?") == "Hello."
    assert "tools" in model.prompts[-1].body


async def test_an_error_that_repeats_the_prompt_is_not_judged_by_its_words(env, world, model):
    def answer(request):
        echo = str([{"type": "extra_forbidden", "input": request.body}])
        return Failure(422, message=echo) if "stream_options" in request.body else "Call them."

    model.answer = answer
    async with chatting(env, world) as write:
        assert await write("My payment was flagged, what do I do?") == "Call them."
