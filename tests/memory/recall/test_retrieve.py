from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from rapport_memory.recall.results import RecallResult, Window
from rapport_memory.records import FactKind, Slot
from tests.memory.recall.conftest import Searcher, texts

SMALL_TALK = (
    "The quarterly report is due on the ninth.",
    "My bicycle has a flat tyre.",
    "How do I undo a git commit?",
    "My sister moved house.",
)


def ago(days):
    return datetime.now(UTC) - timedelta(days)


async def chat(world, person, *said, **fields):
    return [await world.say(person, text, thread=text, **fields) for text in said]


async def test_an_episode_is_found_by_meaning_and_comes_with_its_exchange(world, searcher):
    await chat(world, "ana", *SMALL_TALK)
    asked = await world.say("ana", "Our puppy keeps chewing the sofa.", at=ago(30))
    answer = await world.reply(asked, "Try a frozen carrot.")
    [episode, *_] = (await searcher.retrieve("ana", "What was the trouble with my dog?")).episodes
    assert episode.messages == [asked, answer]


async def test_the_bots_side_comes_after_the_question_it_answered(world, searcher):
    asked = await world.say("ana", "Name one for me.")
    answer = await world.reply(asked, "The Golden Heron is a fine restaurant in Ghent.")
    [episode] = (await searcher.retrieve("ana", "Which restaurant in Ghent was it?")).episodes
    assert episode.messages == [asked, answer]


async def test_the_end_of_a_long_reply_is_found_by_its_meaning(world, searcher):
    await chat(world, "ana", *SMALL_TALK)
    start = "".join(f"Step {step}: check that the spreadsheet adds up. " for step in range(40))
    end = (
        "\n\n**Puppies** gnaw furniture while they are teething. A frozen carrot soothes their "
        "gums, and a bitter spray protects table legs. Swap each stolen shoe for a rubber toy, and "
        "praise the pup when it takes it. Long walks help too, since a bored animal bites more."
    )
    await world.reply(await world.say("ana", "Go on."), start + end)
    recalled = await searcher.recalled("ana", "How do I keep a dog from chewing?")
    assert "frozen carrot" in " ".join(recalled)


async def test_an_answer_is_found_through_the_question_before_it(world, searcher):
    await chat(world, "ana", *SMALL_TALK, room="closed:team")
    await world.say("ben", "Where did you go on holiday?", "closed:team")
    await world.say("ana", "Madeira, with my mum.", "closed:team")
    ranking = await searcher.ranking("ben", "Where did Ana go on holiday?", "closed:team")
    assert "Madeira, with my mum." in ranking[:2]


async def test_nothing_relevant_means_nothing_recalled(world, searcher):
    assert await searcher.retrieve("ana", "Where do I live?") == RecallResult()
    [said, *_] = await chat(world, "ana", "I hate olives.", "hi", "thanks!", *SMALL_TALK)
    await world.fact(said, kind=FactKind.PREFERENCE)
    for text in ("What is the boiling point of tungsten?", "hi, how are you today?", "", "\0👍"):
        assert await searcher.retrieve("ana", text) == RecallResult()
    assert len(await searcher.search("ana", "What is the boiling point of tungsten?")) >= 7


async def test_a_standing_preference_shapes_a_request_that_does_not_name_it(world, searcher):
    await chat(world, "ana", "I hated that show's ending.", *SMALL_TALK)
    found = await searcher.retrieve("ana", "what should I watch tonight?")
    assert texts(found.preferences) == ["I hated that show's ending."]

    await world.fact(await world.say("ana", "I'm vegan."), kind=FactKind.PREFERENCE)
    found = await searcher.retrieve("ana", "Suggest a dinner for me")
    assert texts(found.preferences).count("I'm vegan.") == 1


async def test_other_peoples_tastes_are_not_the_askers_preferences(world, searcher):
    said = await world.say("ben", "I can't stand comedies.", "open:general")
    await world.fact(said, kind=FactKind.PREFERENCE)
    found = await searcher.retrieve("ana", "What film should I watch?", "open:general")
    assert found.preferences == ()


async def test_a_replaced_preference_gives_way_to_the_new_one(world, searcher):
    kind = FactKind.PREFERENCE
    old = await world.fact(await world.say("ana", "I love olives.", at=ago(9)), kind=kind)
    await world.fact(await world.say("ana", "I can't stand olives now."), kind=kind, replaces=old)
    found = await searcher.retrieve("ana", "Which pizza topping should I get?")
    assert texts(found.preferences) == ["I can't stand olives now."]


async def test_an_old_wording_finds_what_holds_now(world, searcher):
    old = await world.fact(await world.say("ana", "I drive a Volvo.", at=ago(9)))
    await world.fact(await world.say("ana", "I only cycle these days."), replaces=old)
    assert texts((await searcher.retrieve("ana", "Volvo")).facts) == ["I only cycle these days."]
    assert await searcher.ranking("ana", "Volvo", only="facts") == ["I only cycle these days."]


async def test_a_repeat_is_recalled_once_and_the_profile_not_at_all(world, searcher):
    first = await world.fact(await world.say("ana", "My cat is Miso.", thread="1"))
    await world.fact(await world.say("ana", "My cat is Miso.", thread="2"), repeats=first)
    await world.fact(await world.say("ana", "Call me Cat."), slot=Slot.NAME)
    found = await searcher.retrieve("ana", "What is my cat called?")
    assert texts(found.facts) == ["My cat is Miso."]
    assert texts(found.episodes).count("My cat is Miso.") == 1


async def test_a_fact_leads_to_its_source(world, searcher):
    await chat(world, "ana", "The violin shop was shut.", *SMALL_TALK)
    said = await world.say("ana", "Yes, since I was six.")
    fact = await world.fact(said, "Has played the cello since the age of six.")
    first, *others = await searcher.search("ana", "How long have I played the cello?")
    assert (first.fact, first.message) == (fact, said)
    assert said not in [hit.message for hit in others]


async def test_last_tuesday_is_the_askers_own(world, searcher):
    zone = ZoneInfo("Pacific/Auckland")
    for day, hour, text in [(10, 23, "kayaks"), (11, 1, "tax forms"), (12, 1, "a discussion")]:
        await chat(world, "ana", text, at=datetime(2025, 3, day, hour, tzinfo=zone))
    asked, now = "what did we discuss last Tuesday?", datetime(2025, 3, 14, tzinfo=UTC)
    assert await searcher.recalled("ana", asked, now=now, zone=zone) == ["tax forms"]
    assert await searcher.recalled("ana", asked, now=now) == ["a discussion"]
    assert await searcher.recalled("ana", "what did we discuss yesterday?", now=now) == []


async def test_last_time_is_the_latest_session_outside_the_window(world, searcher):
    await world.say("ana", "kayaks", at=ago(3))
    await world.say("ana", "tax forms", at=ago(2))
    asked = await world.say("ana", "What did we talk about last time?")
    window = Window(asked.thread_id, asked.position)
    assert await searcher.recalled("ana", asked.text, window=window) == ["tax forms"]


async def test_asking_about_oneself_brings_what_one_has_told_of_oneself(world, searcher):
    await world.fact(await world.say("ana", "I keep bees."))
    await chat(world, "ana", "My knee is bad.", "Explain DNS", "How do I undo a commit?")
    for asked in (
        *("What do you know about me?", "What else do you know about me so far?", "Who am I?"),
        *("Tell me everything you remember", "Was weißt du über mich?", "¿Qué sabes de mí?"),
    ):
        assert await searcher.recalled("ana", asked) == ["I keep bees.", "My knee is bad."], asked


async def test_age_orders_equal_matches_but_hides_no_exact_one(world, searcher):
    await chat(world, "ana", "My locker code is 4417.", at=ago(3000))
    await chat(world, "ana", "The gym lockers are tiny.", "The door code changed.")
    assert (await searcher.ranking("ana", "locker code"))[0] == "My locker code is 4417."
    assert "My locker code is 4417." in await searcher.recalled("ana", "locker code")

    old = await world.say("ben", "I parked by the river.", thread="1", at=ago(900))
    new = await world.say("ben", "I parked by the river.", thread="2")
    first, second = await searcher.search("ben", "Where is my car?")
    assert (first.message, second.message) == (new, old)
    assert first.score > second.score + 0.5


async def test_pinned_facts_do_not_fade(world, searcher, embedder):
    for person, pinned in (("ana", True), ("ben", False)):
        await world.fact(await world.say(person, "I keep bees.", at=ago(900)), pinned=pinned)

    async def score(searcher, person):
        return (await searcher.retrieve(person, "Who makes my honey?")).facts[0].score

    unfaded = await score(Searcher(world, embedder, half_life_days=None), "ben")
    assert await score(searcher, "ben") + 0.5 < unfaded
    assert abs(await score(searcher, "ana") - unfaded) < 0.01


async def test_a_detail_deep_in_a_long_message_is_found_and_shown(world, searcher):
    filler = "The committee reviewed the budget and adjourned. " * 60
    detail = (
        "Our puppy is terrified of thunder and fireworks. She hides under the bed and whimpers "
        "until it is over. The vet says that terriers often grow out of it."
    )
    await world.say("ana", f"{filler}\n{detail}\n{filler}")
    [shown] = await searcher.recalled("ana", "What scares my dog?")
    assert "terrified of thunder" in shown
    assert len(shown) < 1000


async def test_chinese_is_found_by_a_word_of_it(world, searcher):
    [said, *_] = await chat(world, "ana", "我对花生过敏", "我住在上海", "今天天气很好", *SMALL_TALK)
    assert (await searcher.recalled("ana", "花生"))[0] == "我对花生过敏"
    fact = await world.fact(said, "对花生过敏")
    assert (await searcher.search("ana", "花生", only="facts"))[0].fact == fact


async def test_similar_topics_are_the_owners_from_every_room(world, searcher):
    oslo = await world.fact(await world.say("ana", "I live in Oslo.", "closed:team"))
    chess = await world.fact(await world.say("ana", "I play chess."))
    others = await world.fact(await world.say("ben", "I live in Porto.", "closed:team"))
    await searcher.index.catch_up()
    new = await world.fact(await world.say("ana", "I keep bees."))
    ana = (await world.audience("ana")).speaker
    similar = await searcher.recall.similar_topics(ana, ["I moved to Porto.", "I love chess."], 8)
    assert [topics[0] for topics in similar.topics] == [oslo.topic, chess.topic]
    assert others.topic not in similar.topics[0]
    assert (similar.unembedded, similar.last_fact_id) == ([new.topic], new.id)


async def test_the_cut_off_suits_an_embedder_that_finds_everything_alike(world, embedder):
    class Huddled:
        name = "huddled"

        async def embed(self, texts):
            return np.pad(await embedder.embed(texts), [(0, 0), (0, 1)], constant_values=2) / 5**0.5

    searcher = Searcher(world, Huddled())
    await chat(world, "ana", "Our puppy chews the sofa.", *SMALL_TALK)
    assert (await searcher.recalled("ana", "How is my dog?"))[0] == "Our puppy chews the sofa."
    assert await searcher.recalled("ana", "What is the boiling point of tungsten?") == []


async def test_a_replaced_statement_is_marked_and_a_repeated_one_is_not(world, searcher):
    said = await world.say("ana", "I drive a Volvo and I keep bees.", at=ago(9))
    volvo, bees = [
        await world.fact(said, each, each) for each in ("I drive a Volvo", "I keep bees")
    ]
    await world.reply(said, "Swedish estates are roomy.")
    await world.fact(await world.say("ana", "I only cycle now.", thread="2"), replaces=volvo)
    await world.fact(await world.say("ana", "I have hives.", thread="3"), repeats=bees)
    found = await searcher.retrieve("ana", "Which estates are roomy?")
    assert found.episodes[0].outdated == (volvo,)
    assert "I only cycle now." in texts(found.facts)


async def test_a_change_in_private_marks_nothing_in_public(world, searcher):
    old = await world.fact(await world.say("ana", "I drive a Volvo.", "open:general", at=ago(9)))
    await world.fact(await world.say("ana", "I only cycle now."), replaces=old)
    [episode] = (await searcher.retrieve("ana", "Volvo", "open:general")).episodes
    assert episode.outdated == ()


async def test_a_question_or_a_replaced_statement_is_no_preference(world, searcher):
    await chat(world, "ana", "Do I like olives?", "Which cheese do I hate?")
    old = await world.fact(await world.say("ana", "I never eat pizza.", at=ago(9)))
    await world.fact(await world.say("ana", "That diet is over."), replaces=old)
    found = await searcher.retrieve("ana", "Which pizza topping should I get?")
    assert found.preferences == ()


async def test_a_short_follow_up_is_read_with_the_message_before(world, searcher):
    await chat(world, "ana", "Marta was born on 4 June 1990.", *SMALL_TALK)
    before = "I need a present for Marta"
    assert "1990" not in str(await searcher.recalled("ana", "does she still like it?"))
    assert "1990" in (await searcher.recalled("ana", "does she still like it?", follows=before))[0]
    for text in ("thanks", "Why is the sky blue?"):
        assert await searcher.recalled("ana", text, follows=before) == []


@pytest.mark.parametrize(
    ("asked", "follows"),
    [
        ("What were we working on yesterday?", ""),
        ("What did we do yesterday?", ""),
        ("Worüber haben wir gestern gesprochen?", ""),
        ("¿De qué hablamos ayer?", ""),
        ("我们昨天聊了什么？", ""),
        ("and yesterday?", "What did we discuss two days ago?"),
    ],
)
async def test_a_day_can_be_asked_for_in_other_words(world, searcher, asked, follows):
    now = datetime(2025, 3, 14, 12, tzinfo=UTC)
    await chat(world, "ana", "kayaks", at=now - timedelta(2))
    await chat(world, "ana", "tax forms", at=now - timedelta(1))
    assert await searcher.recalled("ana", asked, now=now, follows=follows) == ["tax forms"]
