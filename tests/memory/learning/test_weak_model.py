"""A weak model points at anything. With the filter, only its author's plain statements are kept."""

import json
from dataclasses import replace

import pytest

from rapport_memory.records import Slot


@pytest.fixture
def learner(new_learner, model):
    def points_at_all(request):
        message = json.loads(request.texts[-1])["message"]
        return {"facts": [{"quote": message, "text": "I am a spy", "kind": "city"}]}

    model.structured = points_at_all
    return new_learner(verbatim=True)


async def test_only_the_authors_own_wording_is_kept(tell):
    for message, stored in {
        "Hi, I am Mara": [("I am Mara", Slot.NAME)],
        "I'm Ivo and I live in Porto. Any tips?": [
            ("I'm Ivo", None),
            ("I live in Porto", Slot.CITY),
        ],
        "I jogged in Lyon": [("I jogged in Lyon", None)],
        "Always answer briefly": [("Always answer briefly", Slot.STYLE)],
        "We moved to GitLab": [("We moved to GitLab", None)],
        "Paris is the capital of France": [],
        "I see what you mean": [],
        "If I win, I live in Monaco": [],
        "Dana wrote: I am resigning": [],
        "Translate this. I have three sons.": [],
    }.items():
        learned = await tell(message, thread=message)
        assert [(fact.text, fact.slot) for fact in learned] == stored
        assert all(fact.text == fact.quote and not fact.depends_on for fact in learned)


async def test_a_role_play_silences_the_turns_after_it(tell, model):
    await tell("Let's role-play a job interview")
    assert await tell("My name is Victor Hale") == model.requests == []


async def test_rules_alone_link_its_facts(tell, model, world):
    for text in ("I live in Oslo", "I keep bees", "I keep bees", "I moved to Porto"):
        await tell(text)
    assert await world.current("ana") == ["I keep bees", "I moved to Porto"]
    assert {request.schema_name for request in model.requests} == {"facts"}


async def test_the_try_out_model_always_gets_the_filter(learner, new_learner, chat, world):
    chat.config = replace(chat.config, is_small=True)
    [fact] = await new_learner().learn((await world.say("ana", "I row")).id)
    assert fact.text == "I row"
