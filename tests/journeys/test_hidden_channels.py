"""Discord channels that not every member can read, or not back in time."""

from unittest.mock import patch

import pytest

from rapport_bots.discord.client import DiscordClient
from rapport_bots.platform.errors import TransientError
from tests.fakes.discord import world as w
from tests.fakes.model import ToolCall
from tests.running import idle, until

WORDS = "I keep a ferret called Marzipan."
QUESTION = "What is the ferret called?"


async def deny_history(place, channel):
    await place.overwrite(channel, place.world.bot_role, allow=w.READ_HISTORY)
    await place.overwrite(channel, place.world.guild, deny=w.READ_HISTORY)


async def restrict_by_age(place, channel):
    await place.restrict_by_age(channel)


async def becomes(place, channel, kind):
    async def has_it():
        async with place.db.connection() as conn:
            return await conn.value("SELECT kind FROM rooms WHERE key = %s", [channel]) == kind

    await until(has_it, 10)


@pytest.mark.parametrize(
    ("restrict", "kind"), [(restrict_by_age, "closed"), (deny_history, "no_history")]
)
async def test_words_stay_in_a_restricted_channel(on_discord, model, restrict, kind):
    place = on_discord
    await place.start()
    lounge = await place.add_channel("lounge")
    await place.ask(place.ana, lounge, WORDS)
    await place.ask(place.ana, place.general, QUESTION)
    assert "Marzipan" in model.prompts[-1].text

    await restrict(place, lounge)
    await becomes(place, lounge, kind)
    await place.ask(place.ana, place.general, QUESTION)
    assert "Marzipan" not in model.prompts[-1].text
    await place.ask(place.ana, place.dm(place.ana), QUESTION)
    assert "Marzipan" in model.prompts[-1].text


async def test_earlier_words_reach_no_newcomer_until_the_history_can_be_read(on_discord, model):
    place = on_discord
    await place.start()
    first = await place.ask(place.ana, place.general, WORDS)
    await deny_history(place, place.general)
    await becomes(place, place.general, "no_history")

    searching, before = ToolCall("search_memory", {"query": "ferret"}), len(model.prompts)
    model.answer = lambda request: "Noted." if request.messages[-1]["role"] == "tool" else searching
    files = [("pets.txt", "text/plain", b"Ferrets eat kibble.")]
    for asker in (place.add_user("Newcomer"), place.ana):  # the newcomer reads her answer too
        await place.ask(asker, place.general, QUESTION)
        await place.ask(asker, place.general, QUESTION, thread=first, files=files)
    assert not any("Marzipan" in prompt.text for prompt in model.prompts[before:])
    last = model.prompts[-1].text
    assert last.count("kibble") == 1 and "Earlier messages" in last and "hides its history" in last

    await place.overwrite(place.general, place.world.guild)
    await becomes(place, place.general, "open")
    await place.ask(place.ben, place.general, "Hello", thread=first)
    assert "Marzipan" in model.prompts[-1].text


async def cards_with(place, words):
    await idle(place.db)
    return [each.text for each in place.ephemerals(place.ana) if words in each.text]


async def test_the_asker_is_told_once_that_the_history_is_hidden(on_discord):
    place = on_discord
    await place.start()
    first = await place.ask(place.ana, place.general, WORDS)
    await deny_history(place, place.general)
    await becomes(place, place.general, "no_history")
    for _ in range(2):
        await place.ask(place.ana, place.general, QUESTION, thread=first)
    assert len(await cards_with(place, "I see no earlier messages")) == 1


async def test_a_failed_lookup_is_named_to_the_model_and_the_asker(on_discord, model):
    place = on_discord
    await place.start()
    first = await place.ask(place.ana, place.general, WORDS)
    with patch.object(DiscordClient, "room_kind", side_effect=TransientError("503")):
        async with place.db.connection() as conn:
            await conn.execute("UPDATE rooms SET checked_at = now() - interval '2 minutes'")
        await place.ask(place.ana, place.general, QUESTION, thread=first)
    prompt = model.prompts[-1].text
    assert "Marzipan" not in prompt and "could not be looked up" in prompt
    assert await cards_with(place, "without the earlier messages")
