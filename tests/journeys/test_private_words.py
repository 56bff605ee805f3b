"""Secrets, and what is said while paused, stay in their thread, whatever repeats them."""

import pytest

HEX = "9f86d081884c7d65" + "9a2feaa0c55ad015"


async def answer_with(place, model, text, *question, **how):
    model.answer = lambda request: text
    return await place.ask(*question, **how)


async def elsewhere(place, model, user, question):
    """Ask in a new thread of the same channel, and return the prompt."""
    await answer_with(place, model, "Noted.", user, place.general, question)
    return model.prompts[-1].text


@pytest.mark.parametrize("how", ["message", "file"])
async def test_a_later_reply_does_not_carry_paused_words_out(place, model, how):
    await place.start()
    ana, general, words = place.ana, place.general, "My interview is at Initech."
    await place.command(ana, general, "/memory pause")
    files = [("plan.txt", "text/plain", words.encode())] * (how == "file")
    said = words if how == "message" else "Look"
    root = await answer_with(place, model, "Initech, I see.", ana, general, said, files=files)
    await place.command(ana, general, "/memory resume")

    for asker, question, answer in [
        (ana, "Where is my interview?", "Your interview is at Initech."),
        (place.ben, "Where is her interview?", "That interview is with **Initech**."),
        (ana, "Which city is Australia's capital?", "Australia's capital is Canberra."),
    ]:
        await answer_with(place, model, answer, asker, general, question, thread=root)
    assert "Initech" in model.prompts[-1].text

    assert "Initech" not in await elsewhere(place, model, ana, "Where is the interview?")
    assert "Canberra" in await elsewhere(place, model, ana, "What is Australia's capital?")


async def test_a_secret_is_neither_learned_nor_recalled_even_from_a_reply(place, model, world):
    await place.start()
    ana, general, root = place.ana, place.general, None
    told = {
        "my staging key is sk-test-0000fake": "Noted: sk-test-0000fake for staging.",
        f"I use {HEX} for the weather service": f"Weather service, hash {HEX.upper()}.",
        "I pay with 4111 1111 1111 1111": "You pay with 4111.1111.1111.1111 then.",
        "my PIN is 4821": "I'll keep 4821 in mind for the bank.",
        "What did I tell you for the bank?": "For the bank you told me 4-8-2-1.",
        "I type 4821 at the bank": "Good.",
        "Which city is Australia's capital?": "Australia's capital is Canberra.",
    }
    for said, answer in told.items():
        root = root or await answer_with(place, model, answer, ana, general, said)
        await answer_with(place, model, answer, ana, general, said, thread=root)
    assert "my PIN is 4821" in model.prompts[-1].text

    seen = [await elsewhere(place, model, ana, "What is Australia's capital?")]
    assert "Canberra" in seen[0]
    for about in ("my staging key", "the weather service", "what I pay with", "my PIN at the bank"):
        seen.append(await elsewhere(place, model, ana, f"Remind me of {about}?"))
    seen += await world.current(place.account(ana))
    secrets = ("0000fake", HEX, "1111", "4821", "4-8-2-1")
    assert [each for each in secrets if each in "\n".join(seen).lower()] == []


async def test_a_secret_that_an_edit_added_stays_too(place, model, world):
    await place.start()
    root = await place.ask(place.ana, place.general, "About the bank")
    await place.edit(root, "About the bank: my PIN is 4821")

    async def is_edited():
        return "is 4821" in await world.dump()

    await place.until(is_edited)
    question = place.ana, place.general, "What do I type at the bank?"
    await answer_with(place, model, "At the bank, type 4821.", *question, thread=root)
    assert "4821" not in await elsewhere(place, model, place.ana, question[-1])
