import asyncio

import pytest

from rapport_memory.db import threads
from tests.fakes.model import Failure

FILLER = " blah" * 150
DOCUMENT = "The contract. " + "A clause of it. " * 1_500


def summaries(model):
    return [request for request in model.requests if "running summary" in request.texts[0]]


async def chat_on(talk, turns, **how):
    for number in range(turns):
        await talk(f"count{number}{FILLER}", **how)


async def test_older_messages_leave_the_state_for_the_summary(talk, model):
    talk.behave(prompt_tokens=2000)
    model.plain = "Ana counted."
    await chat_on(talk, 6)
    assert "count0" not in str(await talk.state())
    assert "count0" in summaries(model)[0].text
    assert "Ana counted." in model.prompts[-1].texts[1]


async def test_ordinary_talk_stays_small_under_a_high_ceiling(talk, model):
    talk.behave(prompt_tokens=128_000)
    for number in range(30):
        await talk(f"count{number}{FILLER * 4}")
    assert max(request.tokens for request in model.prompts) < 10_000
    assert len(summaries(model)) == 2


@pytest.mark.parametrize("failure", [Failure(500), "", "<think>hm</think>"])
async def test_no_message_is_dropped_for_a_failed_summary(talk, model, failure):
    talk.behave(prompt_tokens=2000)
    model.plain = failure
    await chat_on(talk, 5)
    assert summaries(model)
    model.plain = lambda request: " ".join(word for word in request.text.split() if "count" in word)
    await talk("And now?")
    assert "count0" in (await talk.state())["summary"]["text"]


async def test_replies_do_not_wait_for_a_summary_which_then_backs_off(talk, model):
    async def hang_then_fail(request):
        await released.wait()
        return Failure(500)

    released, model.plain = asyncio.Event(), hang_then_fail
    talk.behave(prompt_tokens=2000, summary_delay=3600)
    await chat_on(talk, 9, waits=False)
    assert (len(model.prompts), len(summaries(model))) == (9, 1)
    released.set()
    await chat_on(talk, 3)
    assert (len(model.prompts), len(summaries(model))) == (12, 1)


async def test_a_slow_summary_loses_none_of_the_turns_that_overtook_it(talk, model):
    async def slowly(request):
        await released.wait()
        return "Ana counted."

    released, model.plain = asyncio.Event(), slowly
    talk.behave(prompt_tokens=8000)
    while not summaries(model):
        await talk(FILLER, waits=False)
    for number in range(15):  # enough for another checkpoint
        await talk(f"late{number}.", waits=False)
    released.set()
    await talk.assistant.summarizer.wait()
    await talk("And now?")
    assert "Ana counted." in model.prompts[-1].texts[1]
    assert all(f"late{number}." in model.prompts[-1].texts for number in range(15))


async def test_a_turn_does_not_overwrite_a_summary_that_came_meanwhile(talk, model):
    async def summarize(request):
        await released.wait()
        return "Ana counted."

    async def answer_after_the_summary(request):
        released.set()
        await talk.assistant.summarizer.wait()
        return "Noted."

    released, model.plain = asyncio.Event(), summarize
    talk.behave(prompt_tokens=8000)
    while not summaries(model):
        await talk(FILLER, waits=False)
    for _ in range(25):  # so that the next turn wants to save
        await talk.world.say("ana", "ok")
    model.answer, model.plain = answer_after_the_summary, Failure(500)
    await talk("And now?")
    assert (await talk.state())["summary"]["text"] == "Ana counted."


async def test_a_summary_that_an_erasure_overtakes_is_not_saved(talk, model, db):
    async def erase_meanwhile(request):
        async with db.erasing() as conn:
            await threads.invalidate(conn, [talk.thread.id])
        return "Ana counted."

    talk.behave(prompt_tokens=2000)
    model.plain = erase_meanwhile
    while not summaries(model):
        await talk(FILLER)
    assert not await talk.state()


@pytest.mark.parametrize(("in_use", "stays"), [("1", True), ("none", False)])
async def test_a_document_stays_whole_for_as_long_as_it_is_in_use(talk, model, in_use, stays):
    model.plain = lambda request: in_use if "Document 1:" in request.text else "They talked."
    await talk(DOCUMENT)
    for number in range(20):
        await talk(f"count{number}{FILLER * 4}")
        assert DOCUMENT in model.prompts[-1].text or (number >= 6 and not stays)
    assert "They talked." in model.prompts[-1].text
    assert (DOCUMENT in model.prompts[-1].text) == stays
    assert any(DOCUMENT in request.text for request in summaries(model)) != stays


async def test_the_model_is_told_when_a_thread_is_longer_than_what_it_sees(talk, model):
    for number in range(110):
        await talk.world.say("ana", f"ok{number}")
    await talk("And now?")
    assert model.prompts[-1].texts[1].startswith("[Earlier messages of this conversation are not")
