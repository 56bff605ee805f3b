from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from rapport_bots.access.policy import Policy
from rapport_bots.access.room_kinds import RoomKinds
from rapport_bots.commands import admin_forget
from rapport_bots.commands.admin_forget import ForgetWordsCommands
from rapport_bots.commands.admin_people import ModerationCommands
from rapport_bots.commands.confirmation import ConfirmCommands
from rapport_bots.commands.dispatcher import Dispatcher
from rapport_bots.commands.viewer import Viewer
from rapport_bots.platform.errors import TransientError
from rapport_memory.db import exclusions, messages, notes, rooms, threads
from rapport_memory.db.talk import Talk
from rapport_memory.forgetting import Forgetter
from rapport_memory.forgetting.redaction import cut
from rapport_memory.forgetting.words import Words
from rapport_memory.records import FactKind
from rapport_memory.refs import AccountRef, MessageRef, Platform, RoomKind, SpaceRef
from tests.bots.commands.people import ANA, BEN, Person, lines_on, words_on
from tests.memory.forgetting.conftest import CountedJobs
from tests.memory.forgetting.stored import rows, summarise, texts

ENG, OPS, BOARD = "open:eng", "open:ops", "closed:board"


class Kinds:
    """A platform on which a room is what its name says, unless `now` says otherwise."""

    def __init__(self):
        self.now = {}

    async def room_kind(self, room):
        kind = self.now.get(room.key, RoomKind(room.key.partition(":")[0]))
        if kind is None:
            raise TransientError("down")
        return kind

    async def roles_in(self, space, account):
        return frozenset()


@pytest.fixture
def platform():
    return Kinds()


@pytest.fixture
def root(db, metrics, platform):
    viewer = Viewer(db, Policy(), RoomKinds(db, {Platform.SLACK: platform}))
    forget = ForgetWordsCommands(db, Forgetter(db, CountedJobs(), metrics, batch=2), viewer)
    every = [*forget.subcommands(), *ConfirmCommands(db, forget.actions(), "rapport").subcommands()]
    return Person(Dispatcher(db, "rapport", "", every), "slack:T:root")


async def forget(admin, words):
    return await admin.presses(await admin.types(f"forget {words}"), "Forget")


@pytest.mark.parametrize(
    ("typed", "text", "left"),
    [
        ("falcon deal", "Lunch at one. The Falcon deals are off. Bye.", "Lunch at one. […] Bye."),
        ("falcon deal", "It is Falcon. Hush. The deal is off.", "[…] Hush. […]"),
        ("project falcon", "A project is due. Project Falcon is off.", "A project is due. […]"),
        ("falcon deal", "Falcon. One. Two. Three. A deal.", None),
        ("deal", "Ask the dealer.", None),
        ("Сокол", "Обед в час. Сделка с Соколом отменена.", "Обед в час. […]"),
        ("猎鹰", "你好。猎鹰项目取消了。", "你好。[…]"),
        ("café", '{"at": "caf\\u00e9"}\nok', "[…]\nok"),
        ("🦅", "Go 🦅\nGo home", "[…]\nGo home"),
    ],
)
def test_only_the_sentences_that_mention_the_words_go(typed, text, left):
    words = Words(typed)
    assert cut(text, words.spans(text)) == (left or text)
    assert not words.are_in(left or text)


async def test_words_go_from_open_rooms_and_this_one_and_from_nowhere_else(world, index, root):
    said = await world.say(ANA, "I row. We are buying Falcon Labs in March.", ENG)
    await world.fact(said, "Rows", "I row")
    await world.fact(said, quote="We are buying Falcon Labs in March", kind=FactKind.TEAM)
    await summarise(world, said, "Falcon is being bought")
    asked = await world.say(BEN, "Any news?", OPS)
    await world.reply(asked, "Hello. We are buying Labs in March. Falcon, hush!", **_from(said))
    await world.say(BEN, "Falcon, really?", OPS, thread_only=True)
    await world.say(ANA, "Falcon costs a lot", BOARD)
    repeat = "We are buying Falcon Labs in March."
    for room in ("dm", "closed:legal", "external:partners"):
        await world.reply(await world.say(BEN, "Falcon news?", room), repeat, **_from(said))
    await world.say(BEN, repeat, ENG, space=SpaceRef(Platform.SLACK, "other"))
    await index.catch_up()

    question = await root.at(BOARD).types("forget falcon")
    counts = "1 fact, 2 messages, part of 1 message and part of 1 reply of mine."
    assert question.text.endswith(counts)
    assert "legal" not in words_on(question) and "partners" not in words_on(question)
    assert (await root.at(BOARD).presses(question, "Forget")).text.endswith(counts)
    kept = ["I row. […]", "Any news?", "Hello. […]", *["Falcon news?", repeat] * 3, repeat]
    assert await texts(world) == kept
    assert await world.current(ANA) == ["Rows"]
    assert "being bought" not in await world.dump()
    admin = await world.account("slack:T:root")
    assert set(await rows(world, "SELECT reason, by_id FROM erasures")) == {
        ("admin forget", admin.id)
    }
    async with world.db.fenced() as conn:  # as a fetch or an import would
        await conn.execute("DELETE FROM messages WHERE id = %s", [said.id])
        thread = await threads.get(conn, said.thread_id)
        again = messages.NewMessage(thread, said.account_id, said.text, said.said_at, said.ref)
        assert await messages.add(conn, again) is None


async def test_older_messages_with_the_words_are_not_read_in(world, root):
    places = {}
    for room in (ENG, BOARD, "closed:legal", "dm"):
        said = await world.say(ANA, "Hello", room)
        async with world.db.connection() as conn:
            places[room] = (await threads.get(conn, said.thread_id)).ref
    for words in ("falcon deal", "Сокол"):
        await forget(root.at(BOARD), words)
    ana, now = (await world.account(ANA)).ref, datetime.now(UTC)

    async def is_read(room, text, at=now - timedelta(days=1)):
        async with world.db.connection() as conn:
            talk = Talk(said.ref, places[room], ana, "", text, at)
            return bool(await exclusions.allowed(conn, [(talk.thread, talk)]))

    places["new"] = replace(places[ENG], room=replace(places[ENG].room, key="open:new"))
    assert [room for room in places if await is_read(room, "Falcon's deals")] == [
        "closed:legal",
        "dm",
    ]
    assert not await is_read(ENG, "Сделка с Соколом")
    assert await is_read(ENG, "Falcon's dealer")
    assert await is_read(ENG, "The Falcon deal is on again", now + timedelta(minutes=1))


async def test_they_stay_out_of_this_channel_also_if_nothing_of_it_was_stored(world, root):
    before, there = datetime.now(UTC) - timedelta(days=1), root.at(BOARD, "C9")
    await forget(there, "falcon")
    place, ana = there.caller.thread, (await world.account(ANA)).ref
    talk = Talk(MessageRef("C9", "1"), place, ana, "", "Falcon is off", before)
    async with world.db.connection() as conn:  # as `follow 90` would
        await rooms.set_kind(conn, (await rooms.ensure(conn, place.room)).id, RoomKind.CLOSED)
        assert await exclusions.allowed(conn, [(place, talk)]) == []


async def test_an_erased_persons_past_stays_out_also_if_nothing_of_it_was_stored(db, metrics):
    every = ModerationCommands(db, Forgetter(db, CountedJobs(), metrics)).subcommands()
    admin = Person(Dispatcher(db, "rapport", "", every), "slack:T:root").at(ENG, "C9")
    place, before = admin.caller.thread, datetime.now(UTC) - timedelta(days=1)
    await admin.presses(await admin.types("erase <@U0CYRIL01>"), "Erase")
    talk = Talk(
        MessageRef("C9", "1"), place, AccountRef.parse("slack:T:U0CYRIL01"), "", "Hi", before
    )
    async with db.connection() as conn:
        assert await exclusions.allowed(conn, [(place, talk)]) == []


def _from(source):
    return {"recalled_messages": [source.id]}


async def test_a_private_copy_of_an_erased_question_is_neither_counted_nor_touched(world, root):
    asked = await world.say(ANA, "Is Falcon off?", ENG)
    copy = await world.say(ANA, "Is Falcon off?", parent_id=asked.id)
    await world.fact(copy, "Follows Falcon")
    await world.reply(copy, "Yes.")
    assert (await forget(root, "falcon")).text == "Forgotten for everyone: 1 message."
    assert await texts(world) == ["Is Falcon off?", "Yes."]
    assert await world.current(ANA) == ["Follows Falcon"]


async def test_the_preview_quotes_only_what_the_admin_could_be_told(world, root):
    said = await world.say(ANA, "Lunch at one. I left Falcon.", ENG, for_team=True)
    await world.fact(said, "Is out of work since Falcon", "I left Falcon")
    await world.reply(said, "Sorry about Falcon, with your mortgage.")
    await world.say(ANA, "Falcon, when it was closed", ENG, was_open=False, for_team=True)
    await world.say(BEN, "Falcon, while paused", ENG, thread_only=True, for_team=True)

    question = await root.types("forget falcon")
    assert lines_on(question) == ["ana said: I left Falcon."]
    assert "Mentions: 4 in #open:eng." in question.footer
    assert lines_on(await root.at(ENG).types("forget falcon")) == [
        "ana said: Falcon, when it was closed",
        "ana said: I left Falcon.",
    ]


async def test_a_fact_goes_with_its_repeats_and_a_note_with_its_versions(world, index, root):
    vague = await world.say(ANA, "Good news. It is signed.", ENG)
    fact = await world.fact(vague, "Falcon is signed", "It is signed", kind=FactKind.TEAM)
    again = await world.say(BEN, "We closed the purchase", OPS)
    await world.fact(again, repeats=fact, kind=FactKind.TEAM)
    await world.fact(await world.say(BEN, "They signed"), repeats=fact)
    async with world.db.connection() as conn:
        author = (await notes.author(conn, SpaceRef(Platform.SLACK, "T"))).speaker.ref
        [room] = await conn.column(
            "UPDATE rooms SET key = 'closed:n' WHERE key = '#notes' RETURNING id"
        )
    old = await world.fact(await world.say(author, "No plans", "closed:n"), kind=FactKind.NOTE)
    new = await world.say(author, "One plan. It is Falcon.", "closed:n")
    await world.fact(new, replaces=old, kind=FactKind.NOTE)
    await rows(world, "UPDATE rooms SET key = '#notes' WHERE id = %s RETURNING 1", room)
    await index.catch_up()

    question = await root.types("forget falcon")
    assert "Note: One plan. It is Falcon." in lines_on(question)
    await root.presses(question, "Forget")
    assert await texts(world) == ["Good news. […].", "They signed"]
    assert await rows(world, "SELECT count(*) FROM facts") == [(1,)]


async def test_a_file_loses_a_sentence_or_goes_for_its_name(world, root):
    await world.say(ANA, "[Attached file plan.txt | page 1]\nHire two. Buy Falcon.", ENG, file_id=1)
    for page in (1, 2):
        await world.say(ANA, f"[Attached file falcon.pdf | page {page}]\nSums.", ENG, file_id=2)
    assert "2 files" in (await forget(root, "falcon")).text
    assert await texts(world) == ["[Attached file plan.txt | page 1]\nHire two. […]"]


async def test_what_the_index_cannot_hold_is_found_too(world, index, root):
    await world.say(ANA, "The password is tr0ub4dor99", ENG)
    asked = await world.say(BEN, "Look it up", ENG)
    await world.reply(asked, "Found it.", tool_results='{"key": "tr0ub4dor99"}')
    await index.catch_up()
    await forget(root, "tr0ub4dor99")
    assert "tr0ub4dor99" not in await world.dump()
    assert await texts(world) == ["Look it up", "Found it."]


async def test_confirming_searches_again_under_the_rooms_kinds_now(world, root, platform):
    await world.say(ANA, "Falcon is off", ENG)
    turning = await world.say(ANA, "Falcon is on", OPS)
    await world.say(ANA, "Falcon is late", "open:flaky")
    platform.now["open:flaky"] = None
    question = await root.types("forget falcon")
    assert "2 messages" in question.text and "could not check" in question.footer

    await world.say(BEN, "What about Falcon?", "open:new")
    platform.now[OPS] = RoomKind.CLOSED
    async with world.db.connection() as conn:
        await rooms.invalidate(conn, (await threads.get(conn, turning.thread_id)).ref.room)
    assert "could not check" in (await root.presses(question, "Forget")).footer
    assert await texts(world) == ["Falcon is on", "Falcon is late"]


async def test_nothing_goes_without_a_yes_to_the_latest_question(world, root, ana, monkeypatch):
    await world.say(ANA, "Falcon is off", ENG)
    await world.say(ANA, "Falcon is on", ENG)
    assert "too common" in await root.reads("forget the of")
    question = await root.types("forget falcon")
    assert "Nothing is waiting" in await Person(ana.commands, "slack:T:root").reads("confirm")
    assert "Nothing is waiting" in await Person(root.commands, BEN).reads("confirm")
    elsewhere = root.at(ENG, space=SpaceRef(Platform.SLACK, "other"))
    assert "somewhere else" in (await elsewhere.presses(question, "Forget")).text
    assert "Cancelled" in (await root.presses(await root.types("forget falcon"), "Cancel")).text
    await root.types("forget falcon")
    assert "found no such words" in await root.reads("forget osprey")
    assert "Nothing that I have stored" in await root.reads("confirm")
    monkeypatch.setattr(admin_forget, "MOST_MESSAGES", 1)
    assert "Add another word" in await root.reads("forget falcon")
    assert len(await texts(world)) == 2
