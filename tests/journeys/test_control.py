import io

import pytest
from PIL import Image

from rapport_bots.access.limits import DAY_SPENT, OWN_DAY_SPENT, TOO_FAST
from tests.fakes.model import Failure
from tests.running import idle, until


async def stored(place, count):
    async def has_arrived():
        async with place.db.connection() as conn:
            return await conn.value("SELECT count(*) FROM messages WHERE NOT from_bot") >= count

    await until(has_arrived)
    await idle(place.db)


async def test_a_blocked_person_is_ignored_but_keeps_their_commands(place, world, caplog):
    caplog.set_level("INFO", "rapport_bots.message_intake")
    await place.start(block_people=place.ben)
    ignored = await place.say(place.ben, place.general, "ZEBRA", mention=True)
    await place.settle(place.ana, place.general)
    assert place.answers(ignored) == []
    assert f"keep out {place.account(place.ben)}" in caplog.text
    await place.command(place.ben, place.general, "/memory remember I keep a ZEBRA")
    assert "ZEBRA" not in await world.dump()
    assert (await place.command(place.ben, place.general, "/memory show")).text


async def test_too_many_messages_get_one_notice(place, model):
    await place.start(messages_per_minute=2)
    dm = place.dm(place.ana)
    said = [await place.say(place.ana, dm, f"Message {number}") for number in range(5)]
    await stored(place, 5)
    assert [place.answers(each) for each in said] == [["Noted."], ["Noted."], [TOO_FAST], [], []]
    assert place.answers(await place.ask(place.ben, place.general, "Hello")) == ["Noted."]


async def test_a_spent_allowance_outlasts_forgetting_everything(on_slack, model):
    place = on_slack
    await place.start(tokens_per_day=10)
    dm = place.dm(place.ana)
    await place.ask(place.ana, dm, "👋")  # words would wait for tokens to be learned
    question = await place.command(place.ana, dm, "/memory forget all")
    await place.press(place.ana, question, question.buttons[0])
    assert place.answers(await place.ask(place.ana, dm, "👋")) == [OWN_DAY_SPENT]
    assert place.answers(await place.ask(place.ben, place.general, "👋")) == ["Noted."]


async def test_the_daily_total_holds_for_everyone_and_for_learning(on_slack, model):
    place = on_slack
    await place.start(total_tokens_per_day=10)
    await place.say(place.ana, place.general, "I live in Tokyo.", mention=True)

    async def is_postponed():
        async with place.db.connection() as conn:
            return await conn.execute(
                "SELECT FROM messages WHERE learn_after > now() + '20 min' AND learn_attempts = 0"
            )

    await until(is_postponed)
    said = await place.say(place.ben, place.general, "hi", mention=True)
    await place.until(lambda: place.answers(said) == [DAY_SPENT])
    assert len(model.requests) == 1


async def test_learning_uses_the_background_model_and_answers_the_persona(on_slack, model):
    await on_slack.start(background_model="scripted-mini", persona="You are Marvin.")
    await on_slack.ask(on_slack.ana, on_slack.general, "I live in Tokyo.")
    answer, *background = model.requests
    assert answer.texts[0].startswith("You are Marvin.")
    assert {request.body["model"] for request in background} == {"scripted-mini"}


@pytest.mark.parametrize("accepted", [True, False])
async def test_an_image_goes_to_a_model_that_accepts_it_or_is_named(on_slack, model, accepted):
    await on_slack.start()
    Image.new("RGB", (4, 4)).save(png := io.BytesIO(), "PNG")

    def has_image(request):
        return "data:image/png;base64," in str(request.messages)

    model.answer = lambda request: Failure(400) if has_image(request) and not accepted else "Seen."
    files = [("dot.png", "image/png", png.getvalue())]
    said = await on_slack.ask(on_slack.ana, on_slack.general, "Look", files=files)
    assert on_slack.answers(said) == ["Seen."]
    assert has_image(model.prompts[-1]) == accepted
    assert ("dot.png" in on_slack.ephemerals(on_slack.ana)[-1].text) != accepted
    assert "tools" in model.prompts[-1].body
