"""Called into a thread, it reads all of it, and says what it could not."""

import re

import pytest

from rapport_bots.turns import history
from tests.fakes.discord import world as w
from tests.fakes.model import Failure

SUMMARISE = "Summarise this thread"


async def thread_of(place, count):
    root = await place.say(place.ben, place.general, "point0")
    others = [
        place.said_unheard((place.ben, place.ana)[number % 2], root, f"point{number} is so")
        for number in range(1, count)
    ]
    return root, others


def points(*requests):
    return [int(n) for request in requests for n in re.findall(r"point(\d+)", request.text)]


def summaries(model):
    return [request for request in model.requests if "running summary" in request.texts[0]]


def told(place):
    return " ".join(card.text for card in place.ephemerals(place.ana))


def history_call(place):
    return "history" if hasattr(place.fake, "gateway") else "conversations.replies"


@pytest.mark.parametrize("count", [60, pytest.param(1_200, marks=pytest.mark.slow)])
async def test_a_thread_that_fits_is_read_whole_and_stays_for_a_follow_up(place, model, count):
    await place.start(prompt_tokens=100_000)
    root, _ = await thread_of(place, count)
    for question in (SUMMARISE, "Who said the 30th?"):
        await place.ask(place.ana, place.general, question, thread=root)
        assert points(model.prompts[-1]) == list(range(count))
        assert "not shown" not in model.prompts[-1].text
    assert not summaries(model)


async def test_what_does_not_fit_is_summarised_in_order_and_again_after_an_erasure(place, model):
    await place.start(prompt_tokens=4_000)
    root, others = await thread_of(place, 700)
    model.plain = lambda request: f"Summary {len(summaries(model))}."
    await place.ask(place.ana, place.general, SUMMARISE, thread=root)
    before = model.requests.index(model.prompts[-1])
    folds = [each for each in summaries(model) if model.requests.index(each) < before]
    assert points(*folds, model.prompts[-1]) == list(range(700))
    assert len(folds) > 1 and "Summary 1." in folds[1].text
    assert f'summarised: "Summary {len(folds)}."' in model.prompts[-1].text
    assert "left out" not in told(place)

    await place.server.bots.assistant.summarizer.wait()
    await place.delete(others[4])
    model.requests.clear()
    await place.ask(place.ana, place.general, "Again, please", thread=root)
    read = model.requests[: model.requests.index(model.prompts[-1]) + 1]
    assert points(*read) == [number for number in range(700) if number != 5]


@pytest.mark.parametrize("cause", ["model", "tokens"])
async def test_a_summary_that_cannot_be_finished_is_owned_up_to(on_slack, model, cause):
    place = on_slack
    await place.start(prompt_tokens=4_000, tokens_per_day=1_000 * (cause == "tokens"))
    root, _ = await thread_of(place, 700)
    model.plain = Failure(400) if cause == "model" else "They talked."
    # Not `ask`, which would wait for learning, and so for tomorrow's tokens.
    await place.say(place.ana, place.general, SUMMARISE, thread=root, mention=True)
    await place.until(lambda: "I left out" in told(place))
    summarised = points(summaries(model)[0]) if cause == "tokens" else []
    missing = 700 - len(summarised) - len(points(model.prompts[-1]))
    assert f"I left out {missing} of its earlier messages" in told(place)
    assert "are not shown" in model.prompts[-1].text


async def test_past_the_limit_it_keeps_the_root_and_the_latest(place, model, monkeypatch):
    monkeypatch.setattr(history, "MAX_MESSAGES", 110)
    await place.start()
    root, _ = await thread_of(place, 250)
    await place.ask(place.ana, place.general, SUMMARISE, thread=root)
    assert points(model.prompts[-1]) == [0, *range(141, 250)]
    assert "left out those between" in model.prompts[-1].text
    assert "left out those between" in told(place)
    await place.ask(place.ana, place.general, "Sure?", thread=root)
    assert "are not shown" in model.prompts[-1].text


async def test_it_reads_what_was_said_since_its_last_answer_once_and_in_order(place, model):
    await place.start()
    root = await place.ask(place.ana, place.general, "point0")
    await place.alert(place.general, "point1", thread=root)
    await place.say(place.ben, place.general, "point2", thread=root)
    place.said_unheard(place.ben, root, "point3")
    await place.say(place.ben, place.general, "point4", thread=root)
    for _ in range(2):
        await place.ask(place.ana, place.general, "What is new?", thread=root)
        assert points(model.prompts[-1]) == [0, 1, 2, 3, 4]


async def test_nothing_that_was_erased_comes_back(place, model, world):
    await place.start()
    root = await place.say(place.ben, place.general, "ZEBRA one")
    await place.ask(place.ana, place.general, "Hello", thread=root)
    await place.say(place.ben, place.general, "ZEBRA two", thread=root)
    await place.settle(place.ana, place.general)
    for person in (place.ben, place.ana):
        question = await place.command(person, place.general, "/memory forget all")
        await place.press(person, question, question.buttons[0])
    await place.ask(place.ana, place.general, SUMMARISE, thread=root)
    assert not re.search(r"ZEBRA|\bBen\b", await world.dump())


async def test_a_blocked_persons_words_stay_out_and_the_asker_is_told(place, model):
    await place.start(block_people=place.ben)
    root, _ = await thread_of(place, 4)
    await place.ask(place.ana, place.general, SUMMARISE, thread=root)
    await place.say(place.ben, place.general, "point9", thread=root)
    await place.ask(place.ana, place.general, "And now?", thread=root)
    assert points(model.prompts[-1]) == [1, 3]
    assert told(place).count("set not to listen to") == 1


async def test_a_rate_limit_is_waited_out_and_an_outage_is_made_up_for(place, model):
    await place.start_and_catch_up()
    root, _ = await thread_of(place, 5)
    place.fail(history_call(place), "error", times=4)
    await place.ask(place.ana, place.general, SUMMARISE, thread=root)
    assert points(model.prompts[-1]) == []
    assert "couldn't fetch" in model.prompts[-1].text and "couldn't fetch" in told(place)
    place.fail(history_call(place), "rate_limit")
    await place.ask(place.ana, place.general, "Try again", thread=root)
    assert points(model.prompts[-1]) == [0, 1, 2, 3, 4]
    assert "not shown" not in model.prompts[-1].text


async def test_a_history_that_discord_withholds_is_no_empty_thread(on_discord, model):
    place = on_discord
    await place.start()
    root, _ = await thread_of(place, 5)
    await place.overwrite(place.general, place.world.bot_role, deny=w.READ_HISTORY)
    for _ in range(2):
        await place.ask(place.ana, place.general, SUMMARISE, thread=root)
    assert told(place).count("not allowed to read") == 1


async def test_a_question_whose_event_is_late_is_still_answered(on_slack, model):
    place = on_slack
    await place.start()
    root = await place.ask(place.ana, place.general, "Hello")
    late = place.said_unheard(place.ben, root, f"<@{place.bot}> point1?")
    await place.ask(place.ana, place.general, "And me?", thread=root)
    assert points(model.prompts[-1]) == [1]
    place.emit(late.json() | {"channel": place.general, "channel_type": "channel"})
    await place.answered(late)
