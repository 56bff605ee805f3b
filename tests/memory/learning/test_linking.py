"""Repeats and replacements, whatever order the jobs run in and whatever the model says."""

import asyncio
from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest

from rapport_memory.db import facts
from rapport_memory.learning.recorder import MAX_COMPARED
from rapport_memory.models.errors import ModelError
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.index import Index
from rapport_memory.records import FactKind, Slot
from tests.fakes.learning import proposal, scripted_learning
from tests.fakes.model import Failure

START = datetime(2026, 1, 1, tzinfo=UTC)
THURSDAYS, TUESDAYS = "We deploy on Thursdays", "we moved deploys to Tuesdays"


async def say_all(world, texts, person="ana"):
    return [
        await world.say(person, text, at=START + timedelta(day)) for day, text in enumerate(texts)
    ]


async def history(world, fact, person="ana", room="dm"):
    audience = await world.audience(person, room)
    async with world.db.connection() as conn:
        return await facts.history(conn, audience, fact.topic)


def linking(*links):
    """Give these links, whatever is compared."""
    answer = {"links": [dict(zip(("new", "other", "relation"), e, strict=True)) for e in links]}
    return lambda request: scripted_learning(request) if request.schema_name == "facts" else answer


@pytest.fixture
def deploys(script):
    script.facts = {text: [proposal(text, kind="team")] for text in (THURSDAYS, TUESDAYS)}
    script.relations[f"(team) {THURSDAYS}", f"(team) {TUESDAYS}"] = "conflicts"


@pytest.mark.parametrize(
    "said",
    [
        ["I live in Oslo", "I moved to Porto"],
        ["My manager is Priya", "I report to Tom now"],
        ["I love olives", "I hate olives", "I really like olives"],
    ],
)
async def test_the_newest_statement_wins_in_any_order(world, learner, script, said):
    if "Oslo" not in said[0]:  # a part of the profile needs no opinion
        script.relations = dict.fromkeys(permutations(said, 2), "conflicts")
    for number, order in enumerate(permutations(range(len(said)))):
        person = f"person{number}"
        sources = await say_all(world, said, person)
        for place in order:
            [fact] = await learner.learn(sources[place].id)
        assert await world.current(person) == said[-1:]
        assert [each.text for each in await history(world, fact, person)] == said


async def test_a_denial_hides_only_what_it_denies(world, learner, script):
    said = ["I live in Oslo", "I moved to Porto", "I don't live in Oslo anymore"]
    script.relations[said[0], said[2]] = "conflicts"
    for number, order in enumerate(permutations(range(3))):
        sources = await say_all(world, said, f"person{number}")
        for place in order:
            await learner.learn(sources[place].id)
        current = await world.current(f"person{number}")
        assert said[1] in current
        assert said[0] not in current


async def test_a_repeat_is_shown_once_with_every_source_even_at_the_same_moment(
    world, learner, script
):
    script.relations["My cat is Miso", "My cat is called Miso"] = "same"
    sources = await say_all(world, ["My cat is Miso"] * 5 + ["My cat is called Miso!"])
    learned = await asyncio.gather(*(learner.learn(source.id) for source in sources))
    assert await world.current("ana") == ["My cat is called Miso"]
    statements = await history(world, learned[0][0])
    assert [each.message_id for each in statements] == [source.id for source in sources]
    assert len({each.claim for each in statements}) == 1


async def test_a_message_takes_two_calls_and_one_if_nothing_is_left_to_compare(tell, script, model):
    await tell("I keep bees. I fear wasps.")
    await tell("I keep bees")
    await tell("Thanks")
    assert len(model.requests) == 3
    await tell("I sell honey. I keep bees. I row.")
    assert script.asked("comparison") == [
        {
            "known": {"1": "I fear wasps", "2": "I keep bees"},
            "new": {"3": "I sell honey", "4": "I row"},
        }
    ]


async def test_one_statement_can_replace_several_and_only_where_it_is_heard(
    world, tell, script, learner, forgetter
):
    old, left, back = ["I work at Acme", "My desk is 4B"], "I retired", "I work again"
    script.relations = dict.fromkeys([(old[0], left), (old[1], left), (left, back)], "conflicts")
    for text in old:
        await tell(text, room="open:general")
    said = await world.say("ana", left)
    await learner.learn(said.id)
    assert await world.current("ana") == [left]
    assert await world.current("ana", "open:general") == old
    [again] = await tell(back)
    assert await world.current("ana") == [back]
    await forgetter.forget(await world.account("ana"), message_ids=[said.id, again.message_id])
    assert await world.current("ana") == old


async def test_two_statements_that_replace_one_fact_both_hold(world, tell, model):
    await tell("I work at Acme")
    model.structured = linking((2, 1, "conflicts"), (3, 1, "conflicts"))
    await tell("I left Acme and I joined Initech")
    assert await world.current("ana") == ["I left Acme", "I joined Initech"]


async def test_an_instruction_replaces_only_the_one_that_it_withdraws(
    world, tell, script, forgetter
):
    said = ["Always end with a joke", "Give me code examples in TypeScript", "No more jokes"]
    script.facts = {text: [proposal(text, kind="instruction")] for text in said}
    script.relations[said[0], said[2]] = "conflicts"
    *_, [last] = [await tell(text) for text in said]
    assert (await world.current("ana"), last.slot) == (said[1:], Slot.STYLE)
    await forgetter.forget(await world.account("ana"), [last.topic])
    assert await world.current("ana") == [said[1]]


async def test_no_opinion_lets_a_visit_or_a_name_replace_a_home(world, tell, script):
    visit = "I'm in Berlin until Friday"
    script.facts[visit] = [proposal(visit, "I'm in Berlin", "city", ends="2026-03-06")]
    for other in ("I'm in Berlin (until 2026-03-06)", "Call me Sam"):
        script.relations["I live in Oslo", other] = "conflicts"
    for text in ("I live in Oslo", visit, "Call me Sam"):
        await tell(text)
    assert await world.current("ana") == ["I live in Oslo", "I'm in Berlin", "Call me Sam"]


@pytest.mark.parametrize(("new", "other"), [(2, 2), (3, 1), (2, 0), (-1, 2), (1, 1)])
async def test_a_link_to_no_statement_is_dropped(world, tell, model, new, other):
    await tell("I'm vegan")
    model.structured = linking((new, other, "same"))
    await tell("I eat no animal products")
    assert len(await world.current("ana")) == 2


async def test_a_fact_stored_during_the_comparison_is_compared_too(world, tell, model, script):
    await tell("I eat early")
    script.relations["I'm vegan", "I eat no animal products"] = "same"

    async def interfere(request):
        if request.schema_name == "comparison":
            await world.fact(await world.say("ana", "I'm vegan", at=START))
            model.structured = script
        return script(request)

    model.structured = interfere
    await tell("I eat no animal products")
    assert await world.current("ana") == ["I eat early", "I eat no animal products"]


async def test_a_failed_comparison_is_tried_again(world, learner, model):
    first, second = await say_all(world, ["I'm vegan", "I eat no animal products"])
    await learner.learn(first.id)
    model.structured = lambda r: scripted_learning(r) if r.schema_name == "facts" else Failure(500)
    with pytest.raises(ModelError):
        await learner.learn(second.id)
    model.structured = linking((2, 1, "same"))
    await learner.learn(second.id)
    assert await world.current("ana") == [second.text]


async def test_of_many_facts_the_profile_and_the_nearest_are_compared(
    world, tell, script, db, embedder
):
    await tell("I live in Oslo. My manager is Priya.")
    source = await world.say("ana", "A list")
    filler = [await world.fact(source, f"Shelf {n} holds jam") for n in range(MAX_COMPARED + 5)]
    await Index(db, Embeddings(embedder)).add(*filler)
    await tell("My manager is Tom")
    known = script.asked("comparison")[-1]["known"].values()
    assert len(known) == MAX_COMPARED
    assert {"I live in Oslo", "My manager is Priya"} <= set(known)


async def test_a_change_in_private_does_not_show_in_public(world, tell):
    await tell("I live in Oslo", room="open:general")
    await tell("I moved to Porto")
    assert await world.current("ana") == ["I moved to Porto"]
    assert await world.current("ana", "open:general") == ["I live in Oslo"]


async def test_only_own_facts_and_a_linked_dm_are_compared(world, tell, model, script):
    await world.link("ana", "discord:1")
    [linked] = await tell("I keep bees", "discord:1")
    await tell("I sell honey from my bees", "discord:1", room="closed:club")
    [bens] = await tell("I keep bees", "ben")
    model.requests.clear()
    [own] = await tell("I keep bees")
    await tell("I got stung by bees")
    assert linked.claim == own.claim != bens.claim
    assert [each["known"] for each in script.asked("comparison")] == [{"1": "I keep bees"}]


async def test_anyone_in_its_room_can_update_a_team_fact(world, tell, deploys, forgetter):
    await tell(THURSDAYS, room="open:eng")
    await tell(THURSDAYS, "cy", room="open:mobile")
    [update] = await tell(TUESDAYS, "ben", room="open:eng")
    assert await world.current("cy", "open:eng") == [TUESDAYS]
    versions = await history(world, update, "cy", "open:eng")
    assert [each.speaker for each in versions] == ["ana", "ben"]
    assert await world.current("cy", "open:mobile") == [THURSDAYS]
    assert await world.current("ben", "open:random") == []

    await forgetter.forget(await world.account("ben"), [update.topic])
    assert await world.current("cy", "open:eng") == [THURSDAYS]


async def test_two_people_at_once_leave_one_team_fact(world, learner, deploys):
    said = [await world.say(*each, "open:eng") for each in [("ana", THURSDAYS), ("ben", TUESDAYS)]]
    await asyncio.gather(*(learner.learn(message.id) for message in said))
    assert await world.current("cy", "open:eng") == [TUESDAYS]


async def test_a_personal_fact_never_replaces_a_colleagues(world, tell, script, deploys):
    await tell(THURSDAYS, room="open:eng")
    script.facts["Both"] = [
        proposal("Both", "I never deploy"),
        proposal("Both", "We use Go", "team"),
    ]
    script.relations[f"(team) {THURSDAYS}", "I never deploy"] = "conflicts"
    await tell("Both", "ben", room="open:eng")
    assert THURSDAYS in await world.current("cy", "open:eng")


async def test_nor_does_it_through_its_authors_outdated_team_fact(world, tell, script, deploys):
    await tell(THURSDAYS, room="open:eng")
    await tell(TUESDAYS, "ben", room="open:eng")
    script.relations[f"(team) {THURSDAYS}", "I never deploy"] = "conflicts"
    await tell("I never deploy", room="open:eng")
    assert await world.current("cy", "open:eng") == [TUESDAYS, "I never deploy"]


async def test_a_repeat_takes_its_own_authors_pin_and_no_colleagues(world, tell, deploys):
    said = await world.say("ana", THURSDAYS, "open:eng")
    await world.fact(said, kind=FactKind.TEAM, pinned=True)
    [own], [bens] = [await tell(THURSDAYS, person, room="open:eng") for person in ("ana", "ben")]
    assert (own.claim, own.pinned, bens.pinned) == (bens.claim, True, False)


async def test_messages_learned_at_once_take_two_calls_each(world, learner, tell, script):
    await tell("I row")
    sources = await say_all(world, [f"I own boat {number}" for number in range(4)])
    await asyncio.gather(*(learner.learn(source.id) for source in sources))
    assert [len(each["known"]) for each in script.asked("comparison")] == [1, 2, 3, 4]
