"""Repeats and replacements, whatever order the jobs run in and whatever the model says."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest

from rapport_memory.db import facts
from rapport_memory.learning.comparison import CONTROLS
from rapport_memory.learning.relations import ParsedStatement
from rapport_memory.models.errors import ModelError
from rapport_memory.records import Slot
from tests.fakes.learning import scripted_learning
from tests.fakes.model import Failure

START = datetime(2026, 1, 1, tzinfo=UTC)


def judging(verdict, *, careless=False):
    """Give one verdict on the first and the last statement. A careless model fails the controls."""

    def answer(request):
        if request.schema_name == "facts":
            return scripted_learning(request)
        [*_, (number, text)] = json.loads(request.texts[-1])["new"].items()
        link = {"new": int(number), "other": 1, "relation": verdict}
        return {"links": [link] if careless or text not in dict(CONTROLS) else []}

    return answer


def comparisons(model):
    return [request for request in model.requests if request.schema_name == "comparison"]


async def say_all(world, texts, person="ana"):
    return [
        await world.say(person, text, at=START + timedelta(day)) for day, text in enumerate(texts)
    ]


async def history(world, fact, person="ana"):
    audience = await world.audience(person)
    async with world.db.connection() as conn:
        return await facts.history(conn, audience, fact.topic)


@pytest.mark.parametrize(
    ("said", "current"),
    [
        (["I live in Oslo", "I moved to Porto"], [1]),
        (["I love olives", "I can't stand olives now"], [1]),
        (["I love olives", "I hate olives", "I really like olives"], [2]),
        (["My favourite tree is oak", "My favourite tree is ash"], [1]),
    ],
)
async def test_the_newest_statement_wins_in_any_order(world, learner, model, said, current):
    for number, order in enumerate(permutations(range(len(said)))):
        person = f"person{number}"
        sources = await say_all(world, said, person)
        for place in order:
            [fact] = await learner.learn(sources[place].id)
        assert await world.current(person) == [said[place] for place in current]
        assert [each.text for each in await history(world, fact, person)] == said
    assert comparisons(model) == []


async def test_a_denial_hides_only_what_it_denies(world, learner):
    said = ["I live in Oslo", "I moved to Porto", "I don't live in Oslo anymore"]
    for number, order in enumerate(permutations(range(3))):
        sources = await say_all(world, said, f"person{number}")
        for place in order:
            await learner.learn(sources[place].id)
        current = await world.current(f"person{number}")
        assert said[1] in current
        assert said[0] not in current


async def test_a_repeat_is_shown_once_with_every_source_even_at_the_same_moment(world, learner):
    sources = await say_all(world, ["My cat is Miso"] * 5 + ["My cat is called Miso!"])
    learned = await asyncio.gather(*(learner.learn(source.id) for source in sources))
    assert await world.current("ana") == ["My cat is called Miso"]
    statements = await history(world, learned[0][0])
    assert [each.message_id for each in statements] == [source.id for source in sources]
    assert len({each.claim for each in statements}) == 1


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ("I'm vegan", "I eat no animal products", "same"),
        ("I drive a Fiat", "I drive a Volvo now", "conflicts"),
    ],
)
async def test_a_sound_model_links_what_rules_cannot(world, learner, model, first, second, verdict):
    model.structured = judging(verdict)
    sources = await say_all(world, [first, second])
    [old], [new] = await asyncio.gather(*(learner.learn(source.id) for source in sources))
    assert await world.current("ana") == [second]
    assert (old.claim == new.claim) == (verdict == "same")


async def test_a_messages_facts_are_compared_in_one_call(world, tell, model):
    await tell("I keep bees")
    await tell("I sell honey from my bees. My garden is full of flowers for bees. I fear wasps.")
    [compared] = comparisons(model)
    asked = json.loads(compared.texts[-1])
    assert (list(asked["known"]), list(asked["new"])) == (["1"], ["2", "3", "4"])


async def test_a_message_can_correct_itself(world, tell, model):
    model.structured = judging("conflicts")
    await tell("I drive a Fiat. I drive a Volvo now.")
    assert await world.current("ana") == ["I drive a Volvo now"]


@pytest.mark.parametrize(("new", "other"), [(2, 2), (3, 1), (2, 0), (-1, 2), (1, 1)])
async def test_a_link_to_no_statement_is_dropped(world, tell, model, new, other):
    await tell("I'm vegan")
    links = {"links": [{"new": new, "other": other, "relation": "same"}]}
    model.structured = lambda r: scripted_learning(r) if r.schema_name == "facts" else links
    await tell("I eat no animal products")
    assert len(await world.current("ana")) == 2
    assert len(comparisons(model)) == 1


async def test_a_fact_stored_during_the_comparison_is_compared_too(world, tell, model):
    await tell("I eat early")

    async def interfere(request):
        if request.schema_name == "comparison":
            await world.fact(await world.say("ana", "I'm vegan", at=START))
            model.structured = judging("same")
        return scripted_learning(request)

    model.structured = interfere
    await tell("I eat no animal products")
    assert await world.current("ana") == ["I eat early", "I eat no animal products"]


@pytest.mark.parametrize("verdict", ["same", "conflicts"])
async def test_cello_and_chess_both_stay_whatever_a_model_says(world, tell, model, verdict):
    model.structured = judging(verdict)
    await tell("I play cello")
    await tell("I play chess")
    assert await world.current("ana") == ["I play cello", "I play chess"]


async def test_a_model_that_links_anything_is_not_asked_again(world, tell, model):
    model.structured = judging("same", careless=True)
    said = ["I'm vegan", "I eat early", "I cook vegetables", "I grow vegetables"]
    for text in said:
        await tell(text)
    assert await world.current("ana") == said
    assert len(comparisons(model)) == 2


async def test_a_failed_comparison_is_tried_again(world, learner, model):
    first, second = await say_all(world, ["I'm vegan", "I eat no animal products"])
    await learner.learn(first.id)
    model.structured = lambda r: scripted_learning(r) if r.schema_name == "facts" else Failure(500)
    with pytest.raises(ModelError):
        await learner.learn(second.id)
    model.structured = judging("same")
    await learner.learn(second.id)
    assert await world.current("ana") == [second.text]


async def test_a_change_in_private_does_not_show_in_public(world, tell):
    await tell("I live in Oslo", room="open:general")
    await tell("I moved to Porto")
    assert await world.current("ana") == ["I moved to Porto"]
    assert await world.current("ana", "open:general") == ["I live in Oslo"]


async def test_only_own_facts_and_a_linked_dm_are_compared(world, tell, model):
    await world.link("ana", "discord:1")
    [linked] = await tell("I keep bees", "discord:1")
    await tell("I sell honey from my bees", "discord:1", room="closed:club")
    [bens] = await tell("I keep bees", "ben")
    model.requests.clear()
    [own] = await tell("I keep bees")
    await tell("I got stung by bees")
    assert linked.claim == own.claim != bens.claim
    [compared] = comparisons(model)
    assert json.loads(compared.texts[-1])["known"] == {"1": "I keep bees"}


async def test_a_wish_for_answers_replaces_only_its_own_kind(world, learner):
    audience = await world.audience("ana")
    emojis = await world.fact(await world.say("ana", "No emojis"), slot=Slot.STYLE)
    short = await learner.remember(audience, "Keep your answers short")
    long = await learner.remember(audience, "I prefer detailed answers")
    assert short.topic == long.topic != emojis.topic


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("I hate jazz", "My brother hates jazz"),
        ("My aunt hates jazz", "My brother loves jazz now"),
        ("I love tea", "I love coffee"),
        ("I love tea", "I hate coffee"),
        ("I owe Tom money", "I owe Ben money"),
    ],
)
def test_statements_about_different_things_cannot_be_linked(one, other):
    for first, second in permutations(map(ParsedStatement.of, (one, other))):
        assert not (first.repeats(second) or first.contradicts(second))
        assert not (first.may_repeat(second) or first.may_contradict(second))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("I owe Tom", "Tom owes me"),
        ("I lived in Oslo", "I live in Oslo"),
        ("I play cello", "I want to play cello"),
        ("My email is down", "My email is ana1@example.com"),
        ("My favourite band is Low", "My favourite band is touring"),
        ("I never drink coffee without milk", "I drink coffee milk"),
        ("I don't drink tea, no sugar", "I drink tea, sugar"),
        ("I write C", "I write C++"),
    ],
)
def test_rules_leave_doubtful_pairs_to_the_model(one, other):
    first, second = ParsedStatement.of(one), ParsedStatement.of(other)
    assert not (first.repeats(second) or first.contradicts(second))
