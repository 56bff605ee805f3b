"""What a prompt is offered out of a history of some size."""

from itertools import product

import pytest

from rapport_memory.recall.subqueries import subqueries
from tests.memory.recall.conftest import texts
from tests.memory.recall.test_retrieve import ago, chat

EVERYDAY = [
    f"{start} {thing}."
    for start, thing in product(
        ("I need to order", "My brother lost", "We talked about", "Nobody could find"),
        ("a ladder", "the blue paint", "some batteries", "a cookbook", "the umbrella", "a drum"),
    )
]
LOG = "\n".join(
    f"2025-03-14 09:{n:02} ERROR upstream timed out while connecting to worker {n}, retrying."
    for n in range(40)
)


async def test_a_narrow_question_gets_a_few_memories_and_no_reply_beside_the_point(world, searcher):
    for text in EVERYDAY:
        await world.reply(await world.say("ana", text), f"I see. So you say: {text}")
    await world.say("ana", "My locker code is 4417.", thread="gym", at=ago(9))
    found = await searcher.retrieve("ana", "What is my locker code?")
    assert "My locker code is 4417." in texts(found.episodes[:2])
    assert len(texts(found.episodes)) <= 6
    assert (found.breadth, found.has_more) == (0, False)


@pytest.mark.parametrize(
    "earlier", ["When is the launch?", "What date is the launch?", "Remind me when we launch"]
)
async def test_an_earlier_asking_hides_no_newer_word(world, searcher, earlier):
    await chat(world, "ana", *EVERYDAY, at=ago(30))
    await chat(world, "ana", "The launch is on July 24.", at=ago(20))
    [asked] = await chat(world, "ana", earlier, at=ago(10))
    await world.reply(asked, "The launch is on July 24, as you told me.")
    await chat(world, "ana", "Legal needs another week, so we pushed it to July 31.", at=ago(5))
    recalled = await searcher.recalled("ana", "When is the launch?")
    assert "July 31" in recalled[0]
    assert "The launch is on July 24." in recalled
    if earlier.endswith("?"):
        assert not {earlier, "The launch is on July 24, as you told me."} & set(recalled)


async def test_a_correction_in_the_next_message_comes_along(world, searcher):
    await chat(world, "ana", *EVERYDAY)
    await world.reply(await world.say("ana", "The wifi password is tulip.", at=ago(9)), "Noted.")
    await world.say("ana", "Sorry, make that crocus.", at=ago(9))
    assert "Sorry, make that crocus." in await searcher.recalled(
        "ana", "What is the wifi password?"
    )


async def test_a_question_that_tells_something_or_was_answered_is_still_recalled(world, searcher):
    await chat(world, "ana", "Can you book the venue for July 31?", "The venue has a garden.")
    assert "July 31" in str(await searcher.recalled("ana", "When is the venue booked for?"))

    [asked] = await chat(world, "ben", "How do I stop a puppy from chewing?")
    await world.reply(asked, "Try a frozen carrot.")
    await chat(world, "ben", "Our puppy is a terrier.")
    assert "carrot" in str(await searcher.recalled("ben", "What did you suggest for the chewing?"))


async def test_an_overview_draws_on_the_whole_history(world, searcher):
    steps = [
        "We want to redo the kitchen.",
        "The builder quoted 18,000 for the cabinets and worktops.",
        "The plumber found a leak behind the kitchen sink.",
        "We chose green tiles for the splashback.",
        "The new oven was fitted today.",
    ]
    for number, step in enumerate(steps):
        await chat(world, "ana", step, at=ago(400 - 80 * number))
    await chat(world, "ana", *EVERYDAY)
    found = await searcher.retrieve("ana", "Sum up how our kitchen project went, from the start.")
    assert found.breadth > 0.5
    assert set(steps) <= set(texts(found.episodes))


@pytest.mark.parametrize(
    "message",
    [
        f"What is my locker code?\n{LOG}",
        f"{LOG}\n\nAlso remind me of my locker code",
        f"{LOG}\nBy the way, what is my locker code?\n{LOG}",
        f"```\n{LOG}\n```\nLook up my locker code too.\n```\n{LOG}\n```",
    ],
    ids=["first", "last", "within", "between code"],
)
async def test_a_paste_does_not_drown_the_question(world, searcher, message):
    await chat(world, "ana", "My locker code is 4417.", at=ago(90))
    await chat(world, "ana", *(f"Worker {n} timed out upstream again." for n in range(30)))
    recalled = await searcher.recalled("ana", message)
    assert "My locker code is 4417." in recalled[:8]
    assert any("timed out" in text for text in recalled)


def test_a_message_is_split_only_where_it_holds_several_queries():
    assert subqueries("I have a cat. What should it eat?") == ["I have a cat. What should it eat?"]
    assert {*subqueries("Am I vegan? Who keeps bees?")[:2]} == {"Am I vegan?", "Who keeps bees?"}
    assert len(subqueries("Why? " * 5000 + "\n\n".join(f"Is it {n}?" for n in range(99)))) == 5
    assert subqueries("1 " * 900) == ["1 " * 900]


async def test_small_talk_recalls_nothing_though_its_words_were_said(world, searcher):
    await chat(world, "ana", "I had a good run this morning.", "I got it from the bakery.")
    for text in ("Good morning!", "ok, got it"):
        assert await searcher.recalled("ana", text) == []
    assert await searcher.recalled("ana", "How was my morning run?")
