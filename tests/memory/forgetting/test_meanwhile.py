"""An erasure is worked out with no lock held, so all else goes on meanwhile."""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest

from rapport_graph.window import MOST_NEW_LINES, MOST_UNSAVED_LINES
from rapport_memory.db import erasure, messages, threads
from rapport_memory.db.database import Connection
from rapport_memory.forgetting import Forgetter
from rapport_memory.forgetting.plan import ErasurePlan
from rapport_memory.refs import SpaceRef
from tests.memory.forgetting.stored import rows, texts

ANA, BEN, SERVER = "discord:ana", "discord:ben", SpaceRef.parse("discord:G")


@pytest.fixture
def before_the_fence(db, monkeypatch):
    """Add async functions here: one runs before each of the next erasing transactions."""
    waiting, erasing = [], db.erasing

    @asynccontextmanager
    async def delayed(*places):
        if waiting:
            await waiting.pop(0)()
        async with erasing(*places) as conn:
            yield conn

    monkeypatch.setattr(db, "erasing", delayed)
    return waiting


async def nothing():
    pass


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

    assert (erased.messages, erased.facts, erased.replies) == (5 if what == "person" else 10, 5, 10)
    assert "quokka" not in await world.dump()
    assert await rows(world, "SELECT max(messages) <= 2, sum(facts) FROM erasures") == [(True, 5)]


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

    before_the_fence += [nothing, watch]  # the first only marks where reading ends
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

    before_the_fence += [nothing, meanwhile]
    await forgetter.forget(await world.account("ana"), [fact.topic])
    assert "quokka" not in (held := await world.dump())
    assert ("wombat" in held) == (change == "said again")


@pytest.mark.parametrize("moment", [0, 1])
async def test_a_reply_that_is_recorded_meanwhile_in_another_room_loses_the_words(
    world, forgetter, before_the_fence, moment
):
    said = await world.say("ana", "I keep a quokka", "open:pets")

    async def answer():
        asked = await world.say("ana", "My pet?", "open:general")
        await world.reply(asked, "A quokka. Anything else?", recalled_messages=[said.id])
        await world.reply(await world.say("ben", "Again?", "open:general"), "Ana keeps a quokka.")

    before_the_fence += [*[nothing] * moment, answer]
    await forgetter.deleted([said.ref])
    assert await texts(world) == ["My pet?", "[…] Anything else?", "Again?"]


@pytest.mark.parametrize("moment", range(1, 6))
async def test_after_a_crash_the_same_request_takes_the_rest(
    world, in_twos, before_the_fence, moment
):
    async def crash():
        raise ConnectionError

    last = await world.say("ana", "I keep a quokka", "open:pets")
    for number in range(5):  # each has it only from the one before
        await world.say("ana", "Hello", "open:pets")
        asked = await world.say("ben", "Her pet?", "open:pets", str(number))
        last = await world.reply(asked, "A quokka. Bye.", recalled_messages=[last.id])

    before_the_fence += [*[nothing] * moment, crash]
    with pytest.raises(ConnectionError):
        await in_twos.forget_all(await world.account("ana"))
    await in_twos.forget_all(await world.account("ana"))
    assert await texts(world) == ["Her pet?", "[…] Bye."] * 5


@pytest.mark.parametrize("how", ["deleted", "edited", "fact", "all"])
async def test_an_erasure_holds_up_no_write_in_another_room(world, forgetter, monkeypatch, how):
    said, bens = await world.say("ana", "I keep a quokka"), await world.say("ben", "Hello")
    fact, ana = await world.fact(said), await world.account("ana")
    apply, written = ErasurePlan.apply, []

    async def write_then_apply(*arguments, **options):
        async with asyncio.timeout(20), world.db.fenced(bens.room_id, bens.ref.channel):
            written.append(True)
        await apply(*arguments, **options)

    monkeypatch.setattr(ErasurePlan, "apply", write_then_apply)
    await {
        "deleted": lambda: forgetter.deleted([said.ref]),
        "edited": lambda: forgetter.edited(said.ref, "Hi"),
        "fact": lambda: forgetter.forget(ana, [fact.topic]),
        "all": lambda: forgetter.forget_all(ana),
    }[how]()
    assert written


async def test_two_erasures_at_once_each_take_their_sentence_of_a_reply(world, forgetter):
    pet, car = [await world.say("ana", text) for text in ("I keep a quokka", "I drive a Trabant")]
    await world.reply(await world.say("ana", "Me?"), "You keep a quokka. So. You drive a Trabant.")
    await asyncio.gather(forgetter.deleted([pet.ref]), forgetter.deleted([car.ref]))
    assert await texts(world) == ["Me?", "[…] So. […]"]


async def test_edits_land_in_their_order(world, forgetter):
    said = await world.say("ana", "I keep a quokka")
    await world.reply(said, "Sweet.")
    edits = ("I keep a cat", "I keep a quokka!")  # the second takes out no word, so it is quicker
    await asyncio.gather(*(forgetter.edited(said.ref, text) for text in edits))
    assert (await texts(world))[0] == edits[-1]


async def test_a_long_erasure_restarts_a_shared_threads_turns_only_while_in_their_window(
    world, db, jobs, metrics
):
    assert erasure.REBUILT_FROM > MOST_NEW_LINES + MOST_UNSAVED_LINES
    people = [await world.say(name, "Hi", "open:general") for name in ("ana", "ben")]
    async with db.fenced() as conn:
        thread = await threads.get(conn, people[0].thread_id)
        said = [people[0]] * 200 + [people[1]] * 200
        batch = [messages.NewMessage(thread, m.account_id, "Hi", m.said_at) for m in said]
        await messages.append(conn, batch)
    await Forgetter(db, jobs, metrics, batch=20).forget_all(await world.account("ana"))
    assert await rows(world, "SELECT erasures FROM threads") == [(1,)]


@pytest.mark.parametrize(("first", "later"), [({}, {"file_id": 1}), ({"thread_only": True}, {})])
async def test_a_window_that_reaches_further_back_is_dropped_at_every_step(world, first, later):
    """It does across a file's passages, and to what people said among themselves in a thread."""
    said = await world.say("ana", "I keep a quokka", "open:general", "1", **first)
    async with world.db.fenced() as conn:
        thread = await threads.get(conn, said.thread_id)
        new = messages.NewMessage(thread, said.account_id, "Hi", said.said_at, **later)
        await messages.append(conn, [new] * 200)
        assert not await erasure.rebuilt_without(conn, [said], {thread.id: 201})
