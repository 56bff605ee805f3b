"""Stories that span learning, sharing and forgetting, told through Slack."""

import asyncio
from unittest.mock import patch

from rapport_bots.slack.client import SlackClient
from tests.fakes.learning import scripted_learning
from tests.fakes.model import in_turn
from tests.running import idle


async def forget(place, what):
    question = await place.command(place.ana, place.dm(place.ana), f"/memory forget {what}")
    await place.press(place.ana, question, question.buttons[0])


async def test_a_channel_never_gets_the_private_wording_of_what_it_knows(on_slack, model):
    place = on_slack
    model.structured = lambda request: (
        {"links": [{"new": 2, "other": 1, "relation": "same"}]}
        if request.schema_name == "comparison"
        else scripted_learning(request)
    )
    await place.start()
    await place.ask(place.ana, place.general, "I'm vegan.")
    await place.ask(place.ana, place.dm(place.ana), "I'm vegan since my diagnosis.")
    await place.ask(place.ana, place.general, "Am I vegan, and since when?")
    assert "I'm vegan" in model.prompts[-1].text
    assert "diagnosis" not in model.prompts[-1].text


async def test_a_summarised_fact_is_forgotten_in_its_own_thread_too(on_slack, model, world):
    place, model.plain = on_slack, "Her locker is ZEBRA-41."
    await place.start(prompt_tokens=2000)
    dm = place.dm(place.ana)
    for text in ("My locker is ZEBRA-41.", "blah " * 400, "blah " * 400, "Which locker?"):
        await place.ask(place.ana, dm, text)
    assert "Her locker is ZEBRA-41" in model.prompts[-1].text

    model.plain = "They talked."
    await forget(place, "ZEBRA-41")
    assert "ZEBRA" not in await world.dump()
    await place.command(place.ana, dm, "/memory export")
    [(_, exported)] = place.files(place.ana)
    assert b"blah" in exported
    assert b"ZEBRA" not in exported
    await place.ask(place.ana, dm, "Which locker?")
    assert "ZEBRA" not in model.prompts[-1].text


async def test_neither_relearning_nor_a_typo_fix_brings_a_habit_back(on_slack, world):
    place = on_slack
    await place.start()
    dm = place.dm(place.ana)
    said = await place.ask(place.ana, dm, "Helo. I'm a nurse and I smoke.")
    await forget(place, "smoking")
    async with place.db.connection() as conn:
        await conn.execute("UPDATE messages SET learn_after = now() WHERE NOT from_bot")
    await place.edit(said, "Hello. I'm a nurse and I smoke.")
    await place.settle(place.ana, dm)
    assert await world.current(place.account(place.ana)) == ["I'm a nurse"]
    assert "smok" not in await world.dump()


async def test_forgetting_all_during_learning_refuses_the_late_write(on_slack, model, world):
    place, begun, forgotten, ended = on_slack, asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def slowly(request):
        begun.set()
        await forgotten.wait()
        return scripted_learning(request)

    model.structured = slowly
    await place.start()
    learner = place.server.core.memory.learner
    learn_next = learner.learn_next

    async def watched():
        learned = await learn_next()
        if learned:
            ended.set()
        return learned

    learner.learn_next = watched
    await place.say(place.ana, place.dm(place.ana), "I keep a quokka.")
    await begun.wait()
    await forget(place, "all")
    forgotten.set()
    await ended.wait()
    assert "quokka" not in await world.dump()


async def test_a_file_forgotten_during_its_answer_is_not_fetched_again(on_slack, model, world):
    place = on_slack
    await place.start()
    model.answer = in_turn([forgotten := asyncio.Event(), "ZEBRA-41"], "I see no file.")
    files = [("a.txt", "text/plain", b"My locker is ZEBRA-41.")]
    with patch.object(
        SlackClient, "download", autospec=True, side_effect=SlackClient.download
    ) as spy:
        said = await place.say(place.ana, place.dm(place.ana), "Read this", files=files)
        await place.until(lambda: model.prompts)
        await forget(place, "ZEBRA-41")
        forgotten.set()
        await place.answered(said)
    assert (place.answers(said), spy.call_count) == (["I see no file."], 1)
    assert "ZEBRA" not in await world.dump()


async def test_a_blocked_person_can_forget_all_and_stays_blocked(on_slack, model, world):
    place = on_slack
    await world.say(place.account(place.ana), "I keep a quokka")
    await place.start(block_people=place.ana)
    await forget(place, "all")
    assert "quokka" not in await world.dump()
    ignored = await place.say(place.ana, place.general, "Hello", mention=True)
    await place.settle(place.ben, place.general)
    await idle(place.db)
    assert place.answers(ignored) == []
