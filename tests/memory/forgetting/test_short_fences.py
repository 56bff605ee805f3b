"""Every reply waits while something is erased, so large erasures keep each wait short."""

from contextlib import asynccontextmanager
from datetime import timedelta

import pytest

from rapport_memory.db.database import Connection
from rapport_memory.forgetting import ErasedCounts, Forgetter
from rapport_memory.refs import SpaceRef
from tests.memory.forgetting.stored import rows, texts

ANA, BEN, SERVER = "discord:ana", "discord:ben", SpaceRef.parse("discord:G")


@pytest.fixture
def before_the_fence(db, monkeypatch):
    """Add async functions here: one runs before each of the next erasing transactions."""
    waiting, erasing = [], db.erasing

    @asynccontextmanager
    async def delayed():
        if waiting:
            await waiting.pop(0)()
        async with erasing() as conn:
            yield conn

    monkeypatch.setattr(db, "erasing", delayed)
    return waiting


@pytest.mark.parametrize("what", ["person", "channel", "space"])
async def test_batches_take_it_all_with_what_arrives_between_them(
    world, in_twos, before_the_fence, what
):
    async def talk():
        said = await world.say(ANA, "I keep a quokka", "open:pets", space=SERVER)
        await world.reply(said, "Noted.")
        asked = await world.say(BEN, "Any pets?", "open:pets", "2", space=SERVER)
        await world.reply(asked, "A quokka.", recalled_facts=[(await world.fact(said)).id])

    await talk()
    await talk()
    before_the_fence += [talk, talk, talk]
    match what:
        case "person":
            erased = await in_twos.forget_all(await world.account(ANA))
        case "channel":
            erased = await in_twos.channel_deleted(SERVER, "open:pets")
        case "space":
            await in_twos.left(SERVER)
            erased = await in_twos.erase_departed(timedelta(0))

    assert erased == ErasedCounts(messages=5 if what == "person" else 10, facts=5, replies=10)
    assert "quokka" not in await world.dump()
    assert await rows(world, "SELECT max(messages), sum(facts) FROM erasures") == [(2, 5)]


async def test_a_departure_that_a_crash_cuts_short_is_finished_later(
    world, in_twos, before_the_fence
):
    async def crash():
        raise ConnectionError

    async def talk():
        for _ in range(3):
            await world.say(ANA, "I keep a quokka", "open:pets", space=SERVER)

    await talk()
    await in_twos.left(SERVER)
    before_the_fence += [talk, crash]
    with pytest.raises(ConnectionError):
        await in_twos.erase_departed(timedelta(0))
    await in_twos.erase_departed(timedelta(0))
    assert await texts(world) == await rows(world, "TABLE departures") == []


async def test_unrelated_words_are_not_read_behind_the_fence(
    world, forgetter, before_the_fence, monkeypatch
):
    fact = await world.fact(await world.say("ana", "I keep a quokka"))
    await world.reply(await world.say("ana", "Lunch?"), "Soup.")
    read, decrypt = [], Connection.decrypt

    async def watch():
        spy = lambda conn, encrypted: read.append(decrypt(conn, encrypted)) or read[-1]  # noqa: E731
        monkeypatch.setattr(Connection, "decrypt", spy)

    before_the_fence.append(watch)
    await forgetter.forget(await world.account("ana"), [fact.topic])
    assert "I keep a quokka" in read
    assert not {"Lunch?", "Soup."} & set(read)


@pytest.mark.parametrize("change", ["said again", "edited in", "new version"])
async def test_what_changes_just_before_the_fence_goes_too(
    world, db, jobs, metrics, before_the_fence, change
):
    forgetter = Forgetter(db, jobs, metrics)
    fact = await world.fact(await world.say("ana", "I keep a quokka"))
    other = await world.say("ana", "I keep a wombat")
    await world.reply(await world.say("ana", "Which?"), "A wombat.")

    async def meanwhile():
        match change:
            case "said again":
                await world.reply(await world.say("ana", "Hi. I keep a quokka"), "A quokka!")
            case "edited in":
                await forgetter.edited(other.ref, "Hi. I keep a quokka")
            case "new version":
                await world.fact(other, replaces=fact)

    before_the_fence.append(meanwhile)
    await forgetter.forget(await world.account("ana"), [fact.topic])
    assert "quokka" not in (held := await world.dump())
    assert ("wombat" in held) == (change == "said again")
