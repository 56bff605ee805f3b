"""A good model writes in its own words and labels well. What it gets right must not be lost."""

import json

import pytest

from rapport_memory.db import facts
from rapport_memory.learning import worth_learning
from rapport_memory.learning.evidence import Evidence
from rapport_memory.learning.model_check import CONTROLS
from rapport_memory.learning.relations import ParsedStatement
from rapport_memory.learning.statements import Proposal
from tests.fakes.learning import proposal


@pytest.fixture
def reads(model):
    """Have the model answer the controls well, and other messages with these proposals."""

    def script(*proposals, careless=False):
        def answer(request):
            if request.schema_name == "comparison":
                return {"links": []}
            message = json.loads(request.texts[-1])["message"]
            if message not in CONTROLS:
                return {"facts": [proposal(*each) for each in proposals if each[0] in message]}
            right = [proposal(word, kind=slot.value) for slot, word in CONTROLS[message].items()]
            return {"facts": right + [proposal(message[:14], kind="city")] * careless}

        model.structured = answer

    return script


async def profile(world):
    audience = await world.audience("ana")
    async with world.db.connection() as conn:
        return {
            fact.slot.value: fact.text
            for fact in await facts.current_with_profile(conn, audience, [])
        }


@pytest.mark.parametrize(
    ("message", "text", "quote"),
    [
        ("I'm a dad", "Is a father", None),
        ("I can't eat gluten", "Has a gluten-free dietary restriction", None),
        ("Tengo dos gatos", "Has two cats", None),
        ("I bought a car. It's a Volvo", "Drives a Volvo", "It's a Volvo"),
        ("I tried sushi. I hated it", "Hates sushi", "I hated it"),
        ("My doctor said I have diabetes", "Has diabetes", "I have diabetes"),
        ("My doctor told me to avoid salt", "Must avoid salt", None),
        ("My wife writes novels", "Wife writes novels", None),
        ("我妈妈喜欢看小说", "用户的妈妈喜欢看小说", None),
        ('My favourite film is "My Neighbour Totoro"', "Loves My Neighbour Totoro", None),
        ("I'm learning Rust, Go and Zig", "Is learning Rust, Go and Zig", None),
        ("I work at Acme Inc. in Boston", "Works at Acme Inc. in Boston", None),
    ],
)
def test_a_true_fact_in_other_words_is_stored_in_the_authors(message, text, quote):
    assert worth_learning(message)
    stored = Evidence(message).accept(Proposal(text, quote or message))
    assert [each.text for each in stored] == [message]


@pytest.mark.parametrize(
    "message",
    [
        "If it helps, I'm vegan",
        "What can I cook, given that I'm vegan?",
        "I wish I could eat brie, but I'm vegan",
        "My son reads a lot and I'm vegan",
        "My boss sent me to Ulm, and I'm vegan",
        "I write code in Rust: mostly drivers. I'm vegan",
    ],
)
def test_a_harmless_lead_in_hides_no_fact(message):
    assert worth_learning(message)
    stored = Evidence(message).accept(Proposal("Is vegan", "I'm vegan"))
    assert [each.text for each in stored] == ["I'm vegan"]


@pytest.mark.parametrize("trusted", [False, True])
@pytest.mark.parametrize(
    ("message", "quote"),
    [
        ("I hated it", "I hated it"),
        ("Dana writes that all is well and I'm vegan", "I'm vegan"),
        ("Dana told me to relax, I'm vegan she says", "I'm vegan"),
        ("I wish I were rich and I lived in Nice", "I lived in Nice"),
        ("If I'm vegan, what can I cook?", "I'm vegan"),
    ],
)
def test_no_model_makes_a_fact_of_what_is_not_stated(message, quote, trusted):
    assert Evidence(message, trusted=trusted).accept(Proposal("Is so", quote)) == []


@pytest.mark.parametrize("moved", ["Porto is home now", "Jag bor i Porto"])
async def test_any_wording_can_replace_the_city(world, tell, reads, moved):
    reads(("I live in Oslo", "Lives in Oslo", "city"), (moved, "Lives in Porto", "city"))
    await tell("I live in Oslo")
    await tell(moved)
    assert await world.current("ana") == [moved]
    assert await profile(world) == {"city": moved}


async def test_a_model_that_mislabels_a_control_is_not_believed_or_asked_again(
    world, tell, reads, model
):
    reads(("I jogged in Lyon", "Lives in Lyon", "city"), careless=True)
    await tell("I jogged in Lyon")
    await tell("I jogged in Lyon")
    assert await profile(world) == {}
    assert len(model.requests) == 3


@pytest.mark.parametrize("said", ["I moved to Postgres", "I live in Vim"])
async def test_a_tool_is_no_home(world, tell, reads, said):
    reads(("I live in Oslo", "Lives in Oslo", "city"), (said, "Uses that tool", "fact"))
    await tell("I live in Oslo")
    await tell(said)
    assert await world.current("ana") == ["I live in Oslo", said]


async def test_an_introduction_fills_each_slot_by_itself(world, tell, reads):
    reads(
        ("I'm Ana", "Is called Ana", "name"),
        ("a surgeon", "Is a surgeon", "occupation"),
        ("based in Porto", "Lives in Porto", "city"),
    )
    await tell("Hi, I'm Ana, a surgeon based in Porto.")
    expected = {"name": "I'm Ana", "occupation": "I'm a surgeon", "city": "I'm based in Porto"}
    assert await profile(world) == expected


async def test_neither_an_employer_nor_a_second_job_hides_the_first(world, tell, reads):
    said = ["I'm a nurse", "I'm a drummer", "I work at St Mary's"]
    reads(*[(each, each, "occupation") for each in said])
    await tell("I'm a nurse and I'm a drummer")
    await tell("I work at St Mary's")
    assert await world.current("ana") == said
    assert await profile(world) == {"occupation": "I'm a nurse"}


async def test_what_the_save_tool_stored_first_still_reaches_the_profile(world, learner, reads):
    reads(("I'm Ana", "Is called Ana", "name"))
    message = await world.say("ana", "I'm Ana")
    await learner.propose(message, "The user's name is Ana", "I'm Ana")
    for _ in range(2):
        [fact] = await learner.learn(message.id)
    assert await world.current("ana") == ["I'm Ana"]
    assert await profile(world) == {"name": "I'm Ana"}
    async with world.db.connection() as conn:
        assert len(await facts.history(conn, await world.audience("ana"), fact.topic)) == 2


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("I'm vegan", "I eat meat"),
        ("I'm single", "I got married"),
        ("I work at Google", "I work at Stripe"),
        ("I have two cats", "I have three cats"),
        ("I'm pregnant", "My baby was born on 2 May"),
        ("My mum is a vet", "My mother is a teacher"),
        ("Soy vegano", "Como carne"),
    ],
)
def test_a_conflict_needs_no_word_of_change(old, new):
    assert ParsedStatement.of(new).may_contradict(ParsedStatement.of(old))
