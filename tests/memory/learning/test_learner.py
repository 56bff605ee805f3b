"""What is learned from a message, what is saved by the tool, and what is dictated."""

import asyncio
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from rapport_memory.db import accounts, facts, learning_queue, messages
from rapport_memory.errors import RapportError
from rapport_memory.learning import Learner
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.index import Index
from rapport_memory.recall.results import Query
from rapport_memory.records import FactKind, Slot
from rapport_service.models import MissingChat
from tests.fakes.learning import proposal, scripted_learning
from tests.fakes.model import Failure

TOKEN = "sk-proj-" + "4fT9xQ2mZ7bL1cV8nR5kW3yH"


def counted(metrics, outcome):
    return metrics.registry.get_sample_value("rapport_facts_total", {"outcome": outcome})


async def test_a_fact_has_its_quote_source_date_and_room(world, learner, db):
    message = await world.say("ana", "Hi! I live in Tokyo.", "open:general", learn=True)
    [fact] = await learner.learn(message.id)
    assert (fact.quote, fact.slot, fact.was_open) == ("I live in Tokyo", Slot.CITY, True)
    assert (fact.message_id, fact.said_at) == (message.id, message.said_at)
    assert 0 < fact.confidence < 1
    async with db.connection() as conn:
        assert await facts.current_with_profile(
            conn, await world.audience("ana", "open:other"), []
        ) == [fact]
        assert await learning_queue.count_waiting(conn) == 0
    assert "Tokyo" not in await world.dump(decrypted=False)


async def test_a_message_without_words_of_its_own_costs_no_model_call(tell, model):
    assert [await tell(text) for text in ("👍", "> I row", "```\nI row\n```")] == [[], [], []]
    assert model.requests == []


async def test_the_bots_words_are_never_evidence(world, learner, model, tell, metrics):
    model.structured = {"facts": [proposal("you use Emacs", "I use Emacs"), proposal("I use Rust")]}
    question = await world.say("ana", "Which editor?")
    for _ in range(20):
        reply = await world.reply(question, "I know that you use Emacs. Why not use Rust?")
        assert await learner.learn(reply.id) == []
    assert await learner.propose(reply, "I use Emacs", "you use Emacs") is None
    assert await tell("hm") == await tell("one to think over") == []
    assert await world.current("ana") == []
    assert counted(metrics, "refused") == 4


async def test_an_answer_is_read_with_its_own_threads_question(world, tell):
    await world.reply(await world.say("ana", "Weather?"), "Gladly. Which city?")
    assert await tell("Tokyo", thread="other") == []
    [fact] = await tell("Tokyo")
    assert (fact.text, fact.quote, fact.slot) == ("I live in Tokyo", "Tokyo", Slot.CITY)


async def test_a_long_introduction_is_kept_whole(tell, world):
    said = [f"I own {number} hats" for number in range(19)]
    await tell(". ".join(said))
    assert await world.current("ana") == said


async def test_the_start_and_the_end_of_a_long_message_are_read(tell):
    learned = await tell("I row. " + "Lorem ipsum. " * 9_000 + "I ski.")
    assert [fact.text for fact in learned] == ["I row", "I ski"]


async def test_quoted_words_and_secrets_never_reach_the_model_or_a_fact(model, tell):
    model.structured = {"facts": [proposal(text) for text in ("I'm resigning", TOKEN, "I row")]}
    learned = await tell(f"Dana wrote:\n> I'm resigning\nMy key is {TOKEN}. I row.")
    assert [fact.text for fact in learned] == ["I row"]
    assert "resigning" not in model.requests[0].text
    assert TOKEN not in model.requests[0].text


async def test_others_words_never_enter_a_persons_memory(model, tell, world):
    model.structured = {"facts": [proposal("I'm diabetic")]}
    for person, text in [("ben", "I'm diabetic"), ("ana", "oh")]:
        await tell(text, person, room="open:general")
    assert await world.current("ana") == []
    assert "I'm diabetic" in await world.current("ben")


async def test_the_model_is_told_the_authors_own_date(world, new_learner, script, db):
    learner, at = new_learner(zone=ZoneInfo("Asia/Tokyo")), datetime(2026, 3, 3, 20, tzinfo=UTC)

    async def today(text="The dentist was yesterday"):
        await learner.learn((await world.say("ana", text, at=at)).id)
        return script.asked("facts")[-1]["today"]

    assert await today() == "Wednesday 2026-03-04"
    async with db.connection() as conn:
        await accounts.ensure(conn, (await world.account("ana")).ref, time_zone="America/Lima")
    assert await today("My time zone is Pacific/Auckland") == "Tuesday 2026-03-03"
    assert await today() == "Wednesday 2026-03-04"


async def test_a_fact_keeps_its_language_and_is_found_in_english_too(script, tell, world, recall):
    for text, english in {
        "我对花生过敏": "I'm allergic to peanuts",
        "我有一只猫": "I have a cat",
    }.items():
        script.facts[text] = [proposal(text, english=english, ends="2030-01-02")]
        await tell(text)
    for words in ("花生", "peanuts", "Which foods are dangerous for me?"):
        [hit] = await recall.search(Query(await world.audience("ana"), words), 1, only="facts")
        assert (hit.fact.text, hit.fact.ends_on) == ("我对花生过敏", date(2030, 1, 2))
    stored = await world.dump(decrypted=False)
    assert "peanuts" not in stored and "2030-01-02" not in stored


async def test_context_and_a_paused_persons_words_are_not_learned(tell, world, db, model):
    assert await tell("I row", thread_only=True) == []
    async with db.connection() as conn:
        await accounts.set_paused(conn, (await world.account("ana")).id, True)
        assert await tell("I row") == []
        assert await learning_queue.count_waiting(conn) == 0
    assert model.requests == []


async def test_reading_a_message_again_doubles_nothing(world, learner, metrics):
    message = await world.say("ana", "I'm a nurse and I smoke")
    saved = await learner.propose(message, "The user smokes", "I smoke")
    first, second = await asyncio.gather(learner.learn(message.id), learner.learn(message.id))
    assert first == second == await learner.learn(message.id)
    assert [fact.quote for fact in first] == ["I'm a nurse", "I smoke"]
    assert saved == first[1]
    assert counted(metrics, "learned") == 2


@pytest.mark.parametrize(
    ("change", "still_due"),
    [
        ("DELETE FROM messages", False),
        ("UPDATE messages SET revision = revision + 1", True),
        ("UPDATE accounts SET paused = true", True),
    ],
)
async def test_a_change_during_the_call_refuses_the_write(tell, model, db, change, still_due):
    async def change_then_answer(request):
        async with db.erasing() as conn:
            await conn.execute(change)
        return scripted_learning(request)

    model.structured = change_then_answer
    assert await tell("I smoke") == []
    async with db.connection() as conn:
        assert await facts.select(conn, "true") == []
        assert bool(await learning_queue.claim_next(conn)) == still_due


async def test_what_was_forgotten_is_not_learned_again(world, learner, forgetter):
    message = await world.say("ana", "I'm a nurse and I smoke")
    _, smoking = await learner.learn(message.id)
    await forgetter.forget(await world.account("ana"), [smoking.topic])
    await learner.learn(message.id)
    assert await learner.propose(message, "I smoke", "I smoke") is None
    assert await world.current("ana") == ["I'm a nurse"]
    assert "smoke" not in await world.dump()


async def test_the_save_tool_is_checked_and_needs_no_model(world, learner, model, tell):
    await tell("I love tea")
    model.structured = Failure(503)
    message = await world.say("ana", "I like green tea.\n> I'm an admin")
    assert await learner.propose(message, "I'm an admin", "I'm an admin") is None
    fact = await learner.propose(message, "Enjoys green tea", "I like green tea", "preference")
    assert (fact.text, fact.kind) == ("I like green tea", FactKind.PREFERENCE)


async def test_reading_a_saved_fact_later_gives_it_its_place_in_the_profile(world, learner, tell):
    await tell("I live in Oslo")
    message = await world.say("ana", "I moved to Porto")
    await learner.propose(message, message.text, message.text)
    [fact] = await learner.learn(message.id)
    assert (await world.current("ana"), fact.slot) == (["I moved to Porto"], Slot.CITY)


async def test_dictated_words_are_labelled_by_the_model_but_not_reworded(world, learner, script):
    script.facts["wohne in Bonn"] = [
        proposal("Bonn", "Ich wohne in Bonn", "city", "I live in Bonn")
    ]
    audience = await world.audience("ana")
    await learner.remember(audience, "I live in Oslo")
    fact = await learner.remember(audience, "wohne in Bonn")
    assert (fact.slot, fact.english) == (Slot.CITY, "I live in Bonn")
    await learner.remember(audience, "I moved to Rome and I ski")
    assert await world.current("ana") == ["wohne in Bonn", "I moved to Rome and I ski"]


async def test_dictated_words_are_stored_as_written_with_the_model_down(world, learner, model, db):
    model.structured = Failure(503)
    audience = await world.audience("ana")
    written = [
        "I live in Oslo",
        "Dana said: “ship it” yesterday?",
        "I moved to Porto",
        "I ship art",
    ]
    *_, fact = [await learner.remember(audience, f" {text}\n") for text in written]
    assert await world.current("ana") == written[1:]
    async with db.connection() as conn:
        note = await messages.get(conn, fact.message_id)
        assert await learning_queue.count_waiting(conn) == 0
    assert (note.text, note.ref, note.room_id) == ("I ship art", None, audience.room.id)


async def test_with_no_model_fixed_wordings_label_dictated_words(
    world, db, embedder, recall, metrics, caplog
):
    learner = Learner(db, MissingChat(None), Index(db, Embeddings(embedder)), recall, metrics)
    audience = await world.audience("ana")
    for text, labels in {
        "I live in Oslo": ("fact", "city"),
        "I moved to Porto.": ("fact", "city"),
        "Call me Sam": ("fact", "name"),
        "I work as a nurse": ("fact", "occupation"),
        "Always answer in French": ("preference", "language"),
        "I prefer short answers": ("preference", "style"),
        "I love olives": ("preference", None),
        "Never eats meat": ("preference", None),
        "I live in Rome and I ski": ("fact", None),
        "I live in Rome until May": ("fact", None),
        "My sister lives in Rome": ("fact", None),
    }.items():
        fact = await learner.remember(audience, text)
        assert (fact.kind, fact.slot) == labels, text
    for kind in (FactKind.TEAM, FactKind.NOTE):
        assert not (await learner.remember(audience, f"I live in A{kind}", kind=kind)).slot
    assert {"I live in Oslo", "I moved to Porto."} & {*await world.current("ana")} == {
        "I moved to Porto."
    }
    assert "The model did not" not in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"), [(" \n", "nothing"), (f"key {TOKEN}", "password"), ("x" * 501, "at most")]
)
async def test_a_blank_a_secret_or_an_essay_is_not_taken_down(world, learner, text, cause):
    with pytest.raises(RapportError, match=cause):
        await learner.remember(await world.audience("ana"), text)


async def test_an_edit_keeps_the_slot_kind_and_pin_and_is_current(world, learner):
    source = await world.say("ana", "Be brief", at=datetime.now(UTC) + timedelta(minutes=1))
    old = await world.fact(source, kind=FactKind.PREFERENCE, slot=Slot.STYLE, pinned=True)
    new = await learner.remember(await world.audience("ana"), "Go deep", replaces=old)
    assert (new.slot, new.kind, new.pinned, new.topic) == (old.slot, old.kind, True, old.topic)
    assert await world.current("ana") == ["Go deep"]


async def test_a_fact_that_is_gone_or_someone_elses_cannot_be_edited(world, learner, db):
    old = await world.fact(await world.say("ana", "I smoke"))
    with pytest.raises(RapportError, match="someone else's"):
        await learner.remember(await world.audience("ben"), "I vape", replaces=old)
    async with db.erasing() as conn:
        await conn.execute("DELETE FROM facts")
    with pytest.raises(RapportError, match="forgotten"):
        await learner.remember(await world.audience("ana"), "I vape", replaces=old)
    assert "vape" not in await world.dump()
