"""Languages that the default embedder does not know."""

from itertools import product

import pytest

from rapport_bots.commands.matcher import KeywordFilter
from rapport_memory.recall.terms import roots_of, terms_of
from rapport_service.checks.languages import check_languages
from rapport_service.settings import Settings
from tests.memory.recall.conftest import texts
from tests.memory.recall.test_choosing import EVERYDAY

HISTORIES = {
    "German": (
        ["Ich mag {}.", "Mein Bruder kauft oft {}.", "Meine Mutter hasst {}.", "Wir brauchen {}."],
        "Äpfel Bücher Kerzen Nudeln Stiefel Blumen Kaffee Uhren Teppiche Gitarren",
        ("Meine Katze heißt Miso.", "Wie heißt meine Katze?", "Wie heißen die Katzen?"),
        ("Wie hoch ist der Eiffelturm?", "Guten Morgen, wie geht es dir?"),
    ),
    "Japanese": (
        ["私は{}が好きです。", "兄はよく{}を買います。", "母は{}が嫌いです。", "{}が必要です。"],
        "りんご 本 ろうそく うどん 長靴 花 コーヒー 時計 絨毯 ギター",
        ("私の猫の名前はミソです。", "私の猫の名前は何ですか？", "猫の名前を教えて"),
        ("富士山の高さはどれくらいですか？", "おはようございます"),
    ),
}


@pytest.mark.parametrize("language", HISTORIES)
async def test_a_fact_is_found_without_all_others_of_its_language(world, searcher, language):
    frames, things, (wanted, *questions), unrelated = HISTORIES[language]
    for frame, thing in product(frames, things.split()):
        await world.fact(await world.say("ana", frame.format(thing)))
    await world.fact(await world.say("ana", wanted, thread="cat"))
    for question in questions:
        found = await searcher.retrieve("ana", question)
        assert texts(found.facts)[0] == wanted
        assert len({*texts(found.facts), *texts(found.episodes)}) <= 5, question
    for text in unrelated:
        assert await searcher.recalled("ana", text) == [], text


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("제 차는 파란색이에요", "차"),
        ("제 차는 파란색이에요", "차가"),
        ("Мы завели кошку", "кошка"),
        ("Я живу в большом доме", "дом"),
        ("Wir haben zwei Katzen", "Katze"),
        ("Arabam mavi", "araba"),
        ("Koirani on musta", "koiran"),
        ("السيارة زرقاء", "سيارة"),
    ],
)
def test_a_word_is_found_with_another_ending(said, asked):
    assert {*terms_of(asked), *roots_of(asked)} & {*terms_of(said), *roots_of(said)}


def test_a_longer_word_is_not_taken_for_a_short_one_with_a_particle():
    assert "차" not in roots_of("차표를 샀어요")
    assert roots_of("I bought a carpet for the hallway") == []


def test_forgetting_finds_a_word_before_its_particle():
    assert KeywordFilter("차").matches("제 차는 파란색이에요")
    assert not KeywordFilter("차").matches("차표를 샀어요")


async def test_doctor_suggests_a_multilingual_embedder_where_it_would_help(
    world, searcher, embedder, database_url
):
    async def advice(said):
        for text in said:
            await world.say("ana", text)
        await searcher.index.catch_up()
        settings = Settings.model_construct(database_url=database_url)
        return [finding.detail async for finding in check_languages(settings, embedder)]

    assert await advice(EVERYDAY) == []
    frames, things, *_ = HISTORIES["German"]
    [detail] = await advice(map(frames[1].format, things.split()))
    assert "multilingual" in detail
