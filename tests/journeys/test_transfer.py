"""People carry their own memory out and in, through the whole product."""

from rapport_memory.transfer import importer
from tests.fakes.slack import FakeSlack
from tests.memory.transfer.conftest import jsonl, line, records
from tests.memory.transfer.test_chatgpt import conversation, export
from tests.memory.transfer.test_files import zipped
from tests.running import idle

HISTORY = jsonl(line("1", "I keep bees"))


async def send(place, user, content):
    """Import a file in the DM, as the platform lets a person, and read the last card."""
    dm, files = place.dm(user), [("history", "application/octet-stream", content)]
    if not isinstance(place.fake, FakeSlack):
        return (await place.command(user, dm, "/memory import", files)).text
    seen = len(place.ephemerals(user))
    await place.say(user, dm, "memory import", files=files)
    await place.until(lambda: place.ephemerals(user)[seen:])
    await idle(place.db)
    return place.ephemerals(user)[-1].text


async def take_out(place, user):
    card = await place.command(user, place.general, "/memory export")
    assert "sent to our DM" in card.text
    *_, content = place.files(user)[-1]
    return content


async def test_a_chatgpt_export_is_announced_learned_and_kept_private(
    place, model, world, monkeypatch
):
    told_first, long_write = [], importer.long_write

    def storing(db):
        told_first.extend(card.text for card in place.ephemerals(place.ana))
        return long_write(db)

    monkeypatch.setattr(importer, "long_write", storing)
    await place.start()
    card = await send(place, place.ana, zipped({"conversations.json": export(conversation())}))
    await idle(place.db)

    assert "Imported 2 messages. Skipped 6" in card
    [forecast] = told_first
    assert "about 1 model call." in forecast
    assert len(model.requests) == 1
    assert await world.current(place.account(place.ana)) == ["I live in Oslo"]
    await place.ask(place.ana, place.general, "Where do I live?")
    await place.ask(place.ana, place.dm(place.ana), "Where do I live?")
    assert ["Oslo" in prompt.text for prompt in model.prompts] == [False, True]


async def test_an_export_comes_back_once_and_never_into_another_persons_rooms(place, model, world):
    await place.start()
    await place.ask(place.ana, place.general, "I play the cello.")
    content = await take_out(place, place.ana)
    assert "Imported 0 messages. Already here: 2." in await send(place, place.ana, content)

    forged = content.replace(b"cello", b"ZEBRA")
    assert "Imported 1 message and 1 fact." in await send(place, place.ben, forged)
    assert await world.current(place.account(place.ana)) == ["I play the cello"]
    assert await world.current(place.account(place.ben)) == ["I play the ZEBRA"]
    await place.ask(place.ben, place.general, "What do I play?")
    assert "ZEBRA" not in model.prompts[-1].text
    assert "Line 1" in await send(place, place.ben, b"not JSON")


async def test_blocks_and_limits_stop_an_import_but_never_an_export(place, world):
    cy, dee = place.add_user("Cy"), place.add_user("Dee")
    await place.start(
        allow_people=f"{place.ana},{place.ben},{dee}",
        block_people=place.ben,
        messages_per_minute=1,
        tokens_per_day=10,
    )
    await place.ask(dee, place.general, "👋")  # words would wait for tokens to be learned
    assert "Imported 1 message." in await send(place, place.ana, jsonl(line("0", "👍")))

    refusals = {
        place.ana: "again in a minute",
        place.ben: "may not import",
        cy: "may not import",
        dee: "allowance is used up",
    }
    for person, refusal in refusals.items():
        assert refusal in await send(place, person, HISTORY)
        assert records(await take_out(place, person))[0]["account"] == str(place.account(person))
    assert "bees" not in await world.dump()
