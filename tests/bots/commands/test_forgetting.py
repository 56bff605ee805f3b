from datetime import timedelta

import pytest

from rapport_bots.commands import matcher
from rapport_bots.commands.forget import CHANGED
from rapport_bots.commands.matcher import KeywordFilter
from rapport_bots.platform.cards import Card
from rapport_memory.forgetting import Forgetter
from rapport_memory.records import Slot
from tests.bots.commands.people import ANA, ANA_ON_DISCORD, BEN, Person, lines_on
from tests.memory.forgetting.stored import rows, texts


async def test_forget_lists_asks_and_says_what_went(world, ana):
    said = await world.say(ANA, "I'm a nurse and I smoke")
    await world.fact(said, "Is a nurse", "I'm a nurse")
    await world.fact(said, "Smokes", "I smoke")
    await world.say(ANA, "Where is smoking allowed?", thread_only=True)

    question = await ana.types("forget smoking")
    assert lines_on(question) == ["2. Smokes", "You said: Where is smoking allowed?"]
    assert len(await world.current(ANA)) == 2

    done = await ana.presses(question, "Forget")
    assert done.text == "Forgotten: 1 fact, 1 message and part of 1 message."
    assert await world.current(ANA) == ["Is a nurse"]
    assert "smok" not in (await world.dump()).lower()


@pytest.mark.parametrize("always_read", [matcher.ALWAYS_READ, 0])
async def test_a_word_is_forgotten_with_its_particle(world, index, ana, monkeypatch, always_read):
    monkeypatch.setattr(matcher, "ALWAYS_READ", always_read)
    for text in ("제 차는 파란색이에요", "차표를 샀어요", "새 차 샀어요"):
        await world.say(ANA, text)
    await index.catch_up()
    await ana.presses(await ana.types("forget 차"), "Forget")
    assert await texts(world) == ["차표를 샀어요"]


async def test_the_facts_of_a_matching_message_are_listed_with_it(world, ana):
    await world.fact(await world.say(ANA, "I row. Bay 4417"), "Rows", "I row")
    assert lines_on(await ana.types("forget 4417")) == ["1. Rows", "You said: I row. Bay 4417"]


async def test_only_what_was_listed_goes(world, ana):
    oslo = await world.fact(await world.say(ANA, "I live in Oslo"))
    question = await ana.types("forget oslo")
    await world.fact(await world.say(ANA, "Oslo is home"), repeats=oslo)
    await world.fact(await world.say(ANA, "I moved to Porto"), replaces=oslo)
    await world.say(ANA, "Is Oslo cold in May?")

    await ana.presses(question, "Forget")
    assert await texts(world) == ["I moved to Porto", "Is Oslo cold in May?"]


async def test_what_is_erased_during_the_preview_is_not_quoted(world, ana, monkeypatch):
    oslo, preview = await world.say(ANA, "Oslo is cold"), Forgetter.preview
    await world.say(ANA, "Oslo is home")

    async def overtaken(self, account, topics, message_ids=()):
        if message_ids:
            await self.forget(account, [], [oslo.id])
        return await preview(self, account, topics, message_ids)

    monkeypatch.setattr(Forgetter, "preview", overtaken)
    assert await ana.types("forget oslo") == Card(CHANGED)
    assert lines_on(await ana.types("forget oslo")) == ["You said: Oslo is home"]


async def test_a_question_is_its_askers_latest_once_and_for_a_while(world, ana, ben):
    await world.fact(await world.say(ANA, "I row"))
    await world.say(BEN, "I ski")

    older, question = await ana.types("forget 1"), await ana.types("forget all")
    await ben.types("forget all")
    await ben.presses(question, "Forget")
    await ana.presses(older, "Forget")
    assert "Cancelled" in (await ana.presses(question, "Cancel")).text
    await ana.presses(question, "Forget")

    question = await ana.types("forget all")
    await rows(world, "UPDATE confirmations SET expires_at = now() RETURNING 1")
    assert "Nothing is waiting" in (await ana.presses(question, "Forget")).text

    await ana.types("forget all")
    await ana.types("forget zzzz")
    await ana.types("confirm")
    assert await texts(world) == ["I row", "I ski"]


async def test_the_terminal_confirms_by_typing_from_a_later_process(world, make_commands):
    await world.fact(await world.say("ana", "I row"))
    question = await Person(make_commands(), "ana").types("forget #1")
    assert "/memory confirm" in question.footer
    assert "Forgotten" in await Person(make_commands(), "ana").reads("confirm")
    assert await texts(world) == []


async def test_forget_thread_takes_the_thread_where_it_was_asked(world, ana):
    said = await world.say(ANA, "I row", "open:general", "1")
    await world.say(ANA, "I ski", "open:general", "2")
    assert "mention me" in await ana.at("open:general", said.ref.channel).reads("forget thread")
    await ana.at("open:general", said.ref.channel, "1").types("forget thread")
    await ana.types("confirm")
    assert await texts(world) == ["I ski"]


async def test_forget_thread_reaches_a_fact_that_outlived_its_message(world, ana, db, metrics):
    said = await world.say(ANA, "I row", "open:general", "1")
    await world.fact(said, pinned=True)
    await Forgetter(db, None, metrics).expire(timedelta(0))
    await ana.at("open:general", said.ref.channel, "1").types("forget thread")
    await ana.types("confirm")
    assert await world.current(ANA) == []


async def test_forget_all_covers_a_linked_account_only_after_naming_it(world, ana):
    await world.say(ANA_ON_DISCORD, "I row")
    unaware = await ana.types("forget all")
    await world.link(ANA, ANA_ON_DISCORD)
    await ana.presses(unaware, "Forget")
    assert await texts(world) == ["I row"]

    question = await ana.types("forget ALL")
    assert "Discord account ana" in question.text
    await ana.presses(question, "Forget")
    await ana.types("show")
    assert await texts(world) == await rows(world, "SELECT FROM accounts WHERE name NOTNULL") == []


@pytest.mark.parametrize(
    ("words", "meant"),
    [("where I live", "1. I moved to Porto"), ("my pet", "3. I have a dog called Rex")],
)
async def test_a_proposal_matches_by_meaning_and_erases_nothing(
    world, commands, index, ana, words, meant
):
    await world.fact(await world.say(ANA, "I moved to Porto"), slot=Slot.CITY)
    await world.fact(await world.say(ANA, "My sister lives in Rome"))
    await world.fact(await world.say(ANA, "I have a dog called Rex"))
    asked = await world.say(ANA, f"Forget {words}")
    await world.reply(asked, f"Confirm, and I will forget {words}.")
    await index.catch_up()

    card = await commands.propose_forgetting(ana.caller, words)

    assert [line for line in lines_on(card) if " said: " not in line] == [meant]
    assert len(await world.current(ANA)) == 3
    await ana.presses(card, "Forget")
    assert len(await world.current(ANA)) == 2


@pytest.mark.parametrize(
    ("typed", "numbers"),
    [
        ("2-4", [2, 3, 4]),
        ("#2 – #3, 5", [2, 3, 5]),
        ("4 to 999999999999", [4, 5]),
        ("10-20", []),
        ("4-2", []),
        ("1 99", []),
    ],
)
async def test_a_range_names_its_facts_and_never_another(world, index, ana, typed, numbers):
    for text in ("I row", "I ski", "I knit", "I am 15", "I own 25 hens"):
        await world.fact(await world.say(ANA, text))
    await index.catch_up()
    card = await ana.types(f"forget {typed}")
    assert sorted(int(line.partition(".")[0]) for line in lines_on(card)) == numbers


@pytest.mark.parametrize("what", ["1", "quokka", "thread", "all"])
async def test_the_question_and_the_result_count_the_replies_to_others(world, ana, what):
    said = await world.say(ANA, "I keep a quokka", "open:general", "1")
    await world.fact(said)
    await world.reply(said, "Sweet.")
    for answer in ("Ana keeps a quokka. Lunch is at noon.", "Four."):
        await world.reply(await world.say(BEN, "Well?", "open:general", "1"), answer)
    counts = (
        "1 fact, 1 message, 1 reply of mine and part of 1 reply of mine, "
        "including 1 reply to other people."
    )
    assert counts in await ana.at("open:general", said.ref.channel, "1").reads(f"forget {what}")
    assert counts in await ana.reads("confirm")
    assert await texts(world) == ["Well?", "[…] Lunch is at noon.", "Well?", "Four."]


async def test_a_search_reads_only_what_the_index_names_or_lacks(world, index, ana, monkeypatch):
    await world.say(ANA, "A quokka, indexed")
    await world.say(ANA, "A quokka, for its thread", thread_only=True)
    await world.reply(await world.say(ANA, "Look it up"), "Done.", tool_results="quokka")
    await world.say(ANA, "My password is swordfish")
    await world.say(ANA, "Я живу в Москве")
    await index.catch_up()
    await world.say(ANA, "A quokka, not indexed yet")
    read, holding = [], KeywordFilter.holding
    monkeypatch.setattr(matcher, "ALWAYS_READ", 0)
    monkeypatch.setattr(KeywordFilter, "holding", lambda f, m: read.extend(m) or holding(f, m))

    assert len(lines_on(await ana.types("show quokkas"))) == len(read) == 4
    for word in ("swordfish", "Москва"):
        assert len(lines_on(await ana.types(f"show {word}"))) == 1
