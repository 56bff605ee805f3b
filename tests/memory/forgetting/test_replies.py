"""A reply loses only the sentences that repeat erased words which its prompt held."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rapport_memory.db import fence, messages
from rapport_memory.forgetting import ErasedCounts, Forgetter, exposure
from rapport_memory.forgetting.sentences import sentences_in, without
from rapport_memory.models.embedder import EmbedderUnavailable
from rapport_memory.recall.embeddings import Embeddings
from tests.memory.forgetting.stored import rows, summarise, texts


class DeadEmbedder:
    name = "dead"

    async def embed(self, texts):
        raise EmbedderUnavailable("Down.")


@pytest.fixture
def left_of(world, forgetter):
    async def left_of(deleted, reply, question="?", by=forgetter, **fields):
        said = await world.say("ana", deleted)
        stored = await world.reply(await world.say("ana", question), reply, **fields)
        await by.deleted([said.ref])
        async with world.db.connection() as conn:
            return await messages.get(conn, stored.id)

    return left_of


@pytest.mark.parametrize("reply", ["Hotel Artemide fits a mid budget", "Draft cider and stout"])
async def test_one_shared_word_takes_nothing(left_of, reply):
    left = await left_of("Can you draft an email about the budget meeting?", reply)
    assert (left.text, left.revision) == (reply, 0)


@pytest.mark.parametrize(
    ("reply", "left"),
    [
        ("Hello! It is ZEBRA-41. Goodbye.", "Hello! […] Goodbye."),
        ("1. Milk\n2. Empty zebra-41\n3. Eggs", "1. Milk\n2. […]\n3. Eggs"),
        ("| a | b |\n|-|-|\n| Yours. Yes | ZEBRA-41 |", "| a | b |\n|-|-|\n[…]"),
        ("```py\nx = 1\ny = 'ZEBRA-41'  # a. b\n```\nDone.", "```py\nx = 1\n[…]\n```\nDone."),
        ("你好。柜子是ZEBRA-41。再见。", "你好。[…]再见。"),
    ],
)
async def test_only_the_piece_that_repeats_goes(left_of, reply, left):
    assert (await left_of("My locker is ZEBRA-41", reply)).text == left


@pytest.mark.parametrize("said", ["I'm Bo", "Yesterday I had a long quarrel with Bo's brother"])
async def test_a_name_of_two_letters_is_a_name(left_of, said):
    assert (await left_of(said, "Good night, Bo. Take a box.")).text == "[…] Take a box."


async def test_a_tools_results_lose_their_lines_too(left_of):
    results = 'status: ok\n{"city": "Troms\\u00f8"}\nrows: 1'
    left = await left_of("I moved to Tromsø", "Done.", tool_results=results)
    assert (left.text, left.tool_results) == ("Done.", "status: ok\n[…]\nrows: 1")


async def test_a_close_paraphrase_goes(left_of):
    left = await left_of("My physician says I am overweight", "Your doctor thinks you are too fat.")
    assert left is None


@pytest.mark.parametrize(
    ("said", "repeat", "unrelated"),
    [
        ("У меня аллергия на арахис", "Избегайте арахиса.", "Завтра будет хорошая погода."),
        ("我对花生过敏", "请不要吃花生。", "我明天在这里等你。"),
        ("私はピーナッツが苦手です", "ピーナッツは避けましょう。", "明日は晴れです。"),
        ("저는 서울에 살고 있습니다", "서울은 춥습니다.", "내일은 비가 옵니다."),
        ("ฉันแพ้ถั่วลิสง", "อย่ากินถั่วลิสง", "พรุ่งนี้อากาศดี"),
        ("मुझे मूंगफली से एलर्जी है", "मूंगफली मत खाइए।", "कल मौसम अच्छा है।"),
    ],
)
async def test_it_works_in_scripts_that_the_embedder_cannot_read(left_of, said, repeat, unrelated):
    assert (await left_of(said, f"{repeat}\n{unrelated}")).text == f"[…]\n{unrelated}"


async def test_without_the_embedder_one_rare_word_takes_its_sentence(left_of, db, jobs, metrics):
    blind = Forgetter(db, jobs, metrics, embeddings=Embeddings(DeadEmbedder()))
    said = "After months of tests the hospital found that i have lupus"
    left = await left_of(said, "With lupus, avoid the sun. Have a good trip.", by=blind)
    assert left.text == "[…] Have a good trip."


async def test_past_the_limit_on_embedding_it_takes_more_than_one_word(left_of, monkeypatch):
    monkeypatch.setattr(exposure, "EMBEDDED_FOR_WORDS", 0)
    monkeypatch.setattr(exposure, "EMBEDDED_FOR_PARAPHRASES", 0)
    said = "After months of tests the hospital found that i have lupus"
    left = await left_of(said, "Run the tests. Ask the hospital about your lupus.")
    assert left.text == "Run the tests. […]"


async def test_a_name_that_its_own_question_supplied_stays(left_of):
    said = "I sprained my ankle while hiking near Porto"
    assert await left_of(said, "Porto has two airports.", "How do I fly to Porto?")


async def test_a_redacted_reply_is_indexed_anew_and_leaves_what_held_it(world, forgetter, jobs):
    said = await world.say("ana", "I keep a quokka")
    asked = await world.say("ana", "My pet?", thread="2")
    reply = await world.reply(asked, "You keep a quokka. Bye.", recalled_messages=[said.id])
    await summarise(world, asked, "She keeps a quokka")
    await rows(world, "UPDATE message_search SET terms = 'hash' RETURNING 1")

    assert await forgetter.deleted([said.ref]) == ErasedCounts(messages=1, redacted_replies=1)

    assert "quokka" not in await world.dump()
    assert await rows(world, "SELECT id FROM message_search WHERE terms IS NULL") == [(reply.id,)]
    assert jobs.wakes == 1
    async with world.db.fenced() as conn:
        assert not await fence.is_intact(conn, said=[reply])


async def test_the_trail_leads_through_a_sentence_that_was_cut_earlier(world, forgetter):
    pet = await world.say("ana", "I keep a quokka", "open:general")
    car = await world.say("ana", "I drive a Trabant", "open:general")
    asked = await world.say("ana", "Me?", "open:general")
    both = await world.reply(asked, "You keep a quokka in a Trabant. Bye.")
    bens = await world.say("ben", "Which car?", "open:general", "2")
    await world.reply(bens, "A Trabant.", recalled_messages=[both.id])

    await forgetter.deleted([pet.ref])
    assert "A Trabant." in await texts(world)
    await forgetter.deleted([car.ref])
    assert "Trabant" not in await world.dump()


async def test_a_reply_that_repeated_nothing_passes_nothing_on(world, forgetter):
    said = await world.say("ana", "I drive a Trabant", "open:general")
    silent = await world.reply(await world.say("ben", "2 + 2?", "open:general"), "Four.")
    asked = await world.say("cy", "Name a car", "open:general", "2")
    await world.reply(asked, "The Trabant.", recalled_messages=[silent.id])
    assert await forgetter.deleted([said.ref]) == ErasedCounts(messages=1)


@given(st.text("ab1 \n.!|`-*。[…]", max_size=40), st.data())
def test_cutting_sentences_leaves_none_of_them(text, data):
    every = sentences_in(text)
    lost = data.draw(st.sets(st.sampled_from(every))) if every else set()
    assert without(text, set()) == text
    assert len(without(text, lost).replace("[…]", "")) <= len(text) - sum(map(len, lost))
