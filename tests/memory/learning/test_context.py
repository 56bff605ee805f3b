"""What a call sees of its thread, and what becomes of a fact when that is erased."""

from datetime import timedelta

import pytest

from rapport_memory.db import accounts, facts, learning_context, learning_queue, own_memory
from tests.fakes.learning import proposal

ENG = "open:eng"


def borrowing(quote):
    """Word a fact with all that came before it, as a careless model might."""

    def answer(asked):
        earlier = [text for each in asked.get("earlier", ()) for text in each.values()]
        return [proposal(quote, " ".join([f"{quote}:", *earlier]))]

    return answer


def last_context(script):
    return str(script.asked("facts")[-1].get("earlier"))


async def drain(learner):
    while await learner.learn_next():
        pass


@pytest.fixture
async def borrowed(world, tell, script):
    """Ben's message, and Ana's fact that holds a word of it."""
    script.facts["Me too"] = borrowing("Me too")
    bens = await world.say("ben", "Quokkas are great. I row.", ENG)
    [fact] = await tell("Me too", room=ENG)
    assert "Quokkas" in fact.text
    return bens, fact


async def test_a_call_sees_the_last_of_its_own_thread_and_no_fact(world, tell, script):
    await tell("I keep bees", thread="other")
    for number in range(4):
        await world.reply(await world.say("ana", f"Question {number}"), f"Answer {number}")
    await tell("Thanks")
    asked = script.asked("facts")[-1]
    assert asked["earlier"][:2] == [{"ana": "Question 1"}, {"(assistant)": "Answer 1"}]
    assert (len(asked["earlier"]), asked["author"]) == (6, "ana")
    assert "bees" not in str(asked)


async def test_it_sees_no_paused_words_files_or_secrets_even_through_a_reply(
    world, tell, script, db
):
    await world.say("ben", "quokka", ENG)
    await world.say("cy", "[Attached file] okapi", ENG, thread_only=True)
    asked = await world.say("ana", "The password is hunter2hunter2 for it", ENG)
    await world.reply(asked, "A quokka, okapis and hunter2hunter2. Which city?")
    async with db.connection() as conn:
        await accounts.set_paused(conn, (await world.account("ben")).id, True)
    [fact] = await tell("Lisbon", room=ENG)
    assert fact.text == "I live in Lisbon"
    assert not any(word in last_context(script) for word in ("quokka", "okapi", "hunter2"))


async def test_it_sees_nothing_that_a_reply_took_from_a_shared_fact(world, tell, script):
    shared = await world.fact(await world.say("ben", "I have gout"))
    public = await world.fact(await world.say("ben", "I row", "open:random"))
    asked = await world.say("ben", "Any sport?", ENG)
    await world.reply(asked, "Row, with your gout.", recalled_facts=[shared.id, public.id])
    await world.reply(await world.say("ana", "And me?", ENG), "Have you gout too?")
    await tell("No", room=ENG)
    assert "Row, with your […]." in last_context(script)
    assert "gout" not in last_context(script)


async def test_it_sees_nothing_from_before_its_room_was_open(world, tell, script):
    await world.reply(await world.say("ben", "quokka", ENG, was_open=False), "An okapi")
    await world.reply(await world.say("ben", "Public", ENG), "As public as a quokka")
    await tell("Hm", room=ENG)
    assert script.asked("facts")[-1]["earlier"] == [
        {"ben": "Public"},
        {"(assistant)": "As public as a […]"},
    ]


async def test_a_reply_in_a_long_thread_carries_nothing_from_its_start(world, tell, script, db):
    shared = await world.fact(await world.say("ben", "I have gout"))
    await world.say("ben", "quokka", ENG, was_open=False)
    await world.reply(await world.say("ben", "Sport?", ENG), "Hm.", recalled_facts=[shared.id])

    async def last_line_after(messages):
        async with db.connection() as conn:
            await conn.execute("UPDATE messages SET position = position - %s", [messages])
        await world.reply(await world.say("ana", "So?", ENG), "A quokka with gout")
        await tell("Hm", room=ENG)
        return script.asked("facts")[-1]["earlier"][-1]

    assert await last_line_after(50) == {"(assistant)": "A […] with […]"}
    assert await last_line_after(learning_context.LOOK_BACK) == {"ana": "So?"}


@pytest.mark.parametrize("way", ["delete", "edit", "forget all", "redact"])
async def test_a_fact_goes_with_what_it_saw_and_is_learned_from_the_rest(
    world, learner, forgetter, borrowed, way
):
    bens, fact = borrowed
    asked = await world.say("ana", "What do I like?")
    await world.reply(asked, "Quokkas.", recalled_facts=[fact.id])
    await world.reply(asked, "Something else.", recalled_facts=[fact.id])
    ben = await world.account("ben")
    if way == "delete":
        await forgetter.deleted([bens.ref])
    elif way == "edit":
        await forgetter.edited(bens.ref, "Okapis are great.")
    elif way == "forget all":
        await forgetter.forget_all(ben)
    else:
        await forgetter.forget(ben, [(await world.fact(bens, quote="Quokkas are great")).topic])
    assert "Quokka" not in await world.dump()
    assert "Something else" in await world.dump()

    await drain(learner)
    [again] = await world.current("ana")
    assert again.startswith("Me too:")
    assert ("Okapis" in again, "I row" in again) == (way == "edit", way == "redact")
    assert "Quokka" not in await world.dump()


async def test_a_reply_is_found_after_the_fact_that_it_recalled_was_learned_again(
    world, tell, script, forgetter
):
    script.facts["Me too"] = borrowing("Me too")
    first, second = [await world.say("ben", text, ENG) for text in ("Quokkas", "Okapis")]
    [fact] = await tell("Me too", room=ENG)
    await world.reply(await world.say("ana", "Well?"), "Quokkas", recalled_facts=[fact.id])
    await forgetter.deleted([second.ref])
    await forgetter.deleted([first.ref])
    assert "Quokka" not in await world.dump()


async def test_a_fact_goes_with_a_reply_that_repeated_erased_words(world, tell, script, forgetter):
    script.facts["Yes"] = borrowing("Yes")
    told = await world.say("ana", "Quokkas", thread="old")
    await world.reply(await world.say("ana", "Pets?"), "Quokkas?", recalled_messages=[told.id])
    [fact] = await tell("Yes")
    asked = await world.say("ana", "Well?", thread="new")
    await world.reply(asked, "Quokkas", recalled_facts=[fact.id])
    await forgetter.deleted([told.ref])
    assert "Quokka" not in await world.dump()


async def test_it_keeps_its_number_and_pin_and_waits_out_a_pause(
    world, learner, forgetter, borrowed, db
):
    bens, fact = borrowed
    async with db.connection() as conn:
        await own_memory.pin(conn, fact.id)
        await accounts.set_paused(conn, fact.account_id, True)
        await forgetter.deleted([bens.ref])
        await drain(learner)
        assert await learning_queue.count_waiting(conn) == 1
        await accounts.set_paused(conn, fact.account_id, False)
    [again] = await learner.learn(fact.message_id)
    assert (again.topic, again.pinned, again.text) == (fact.topic, True, "Me too:")


async def test_learning_again_brings_back_nothing_that_was_forgotten(
    world, learner, tell, script, forgetter
):
    await world.reply(await world.say("ana", "Hi"), "Any vices?")
    smoking, dog = proposal("Cigars", "I smoke"), proposal("with my dog Rex", "I have a dog, Rex")
    script.facts["Cigars, outside with my dog Rex"] = [smoking, dog]
    script.facts["[…], outside with my dog Rex"] = [proposal("outside with my", "I smoke"), dog]
    forgotten, _ = await tell("Cigars, outside with my dog Rex")
    await forgetter.forget(await world.account("ana"), [forgotten.topic])
    await drain(learner)
    assert script.asked("facts")[-1]["message"].startswith("[…]")
    assert await world.current("ana") == ["I have a dog, Rex"]
    assert "smoke" not in await world.dump()


async def test_an_erasure_during_the_call_refuses_the_write(world, model, tell, script, forgetter):
    script.facts["Me too"] = borrowing("Me too")
    bens = await world.say("ben", "Quokkas are great", ENG)

    async def erase_then_answer(request):
        await forgetter.deleted([bens.ref])
        return script(request)

    model.structured = erase_then_answer
    assert await tell("Me too", room=ENG) == []
    assert "Quokka" not in await world.dump()
    async with world.db.connection() as conn:
        assert await learning_queue.claim_next(conn)


async def test_a_fact_in_its_authors_own_words_depends_on_nothing_else(world, tell, forgetter):
    bens = await world.say("ben", "Quokkas are great", ENG)
    [fact] = await tell("I row", room=ENG)
    await forgetter.deleted([bens.ref])
    async with world.db.connection() as conn:
        assert await facts.get_many(conn, [fact.id]) == [fact]


async def test_a_profile_outlasts_the_expiry_of_its_context(world, tell, forgetter):
    await world.reply(await world.say("ana", "Weather?"), "Which city?")
    await tell("Lisbon")
    await forgetter.expire(timedelta(0))
    assert await world.current("ana") == ["I live in Lisbon"]


async def test_an_outdated_fact_returns_as_history_whatever_the_comparison_says(
    world, learner, forgetter, borrowed
):
    bens, fact = borrowed
    await world.fact(await world.say("ana", "Not any more"), replaces=fact)
    await forgetter.deleted([bens.ref])
    [again] = await learner.learn(fact.message_id)
    assert (again.topic, await world.current("ana")) == (fact.topic, ["Not any more"])


@pytest.mark.parametrize("has_other_version", [True, False])
async def test_a_fact_forgotten_while_it_waits_does_not_return(
    world, learner, forgetter, borrowed, has_other_version
):
    bens, fact = borrowed
    if has_other_version:
        await world.fact(await world.say("ana", "Not any more"), replaces=fact)
    await forgetter.deleted([bens.ref])
    await forgetter.forget(await world.account("ana"), [fact.topic])
    await drain(learner)
    assert await world.current("ana") == []
    assert "Me too" not in await world.dump()
