from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from rapport_memory.db import accounts, facts, messages, rooms
from rapport_memory.errors import RapportError
from rapport_memory.local import LOCAL_SPACE
from rapport_memory.records import Slot
from rapport_memory.refs import RoomKind
from rapport_memory.team import TeamMemory
from rapport_memory.transfer import Importer, Skip, limits
from tests.memory.transfer.conftest import jsonl, line, records

ROOMS = ("dm", "open:general", "open:random", "closed:board", "external:guests")


def day(number):
    return datetime(2024, 3, number, tzinfo=UTC)


@pytest.fixture
async def life(site):
    """Ana's memory, with a history, a pin, a share, three kinds of room, and Ben beside her."""
    said = await site.say("ana", "I live in Oslo", "open:general", at=day(1))
    oslo = await site.fact(said, slot=Slot.CITY)
    await site.reply(said, "BOT IN PUBLIC")
    await site.fact(await site.say("ben", "BEN's words", "open:general"))
    moved = await site.say("ana", "I moved to Porto", at=day(2))
    porto = await site.fact(moved, replaces=oslo, slot=Slot.CITY, confidence=0.7)
    locker = await site.fact(await site.say("ana", "My locker is ZEBRA-41", at=day(3)), pinned=True)
    vegan = await site.fact(await site.say("ana", "I am vegan", at=day(4)))
    await site.share("ana", LOCAL_SPACE, vegan)
    await site.fact(await site.say("ana", "I plan to resign", "closed:board", at=day(5)))
    asked = await site.say("ana", "Which is mine again?", thread="later", at=day(6), learn=True)
    await site.reply(asked, "It is ZEBRA-41.", recalled_facts=[locker.id])
    ana = await site.account("ana")
    async with site.db.connection() as conn:
        await accounts.ensure(conn, ana.ref, "Ana Lima", "Europe/Lisbon")
    return SimpleNamespace(ana=ana, porto=porto, locker=locker)


def comparable(content):
    header, *rest = records(content)
    return [header | {"id": None, "exported_at": None}, *rest]


@pytest.mark.parametrize("is_on", [True, False])
async def test_an_import_gives_team_memory_only_what_it_had(site, elsewhere, is_on):
    await site.fact(await site.say("ana", "Given", "open:general", for_team=True))
    await site.fact(await site.say("ana", "Kept", "open:general"))
    elsewhere.importer = Importer(elsewhere.db, elsewhere, TeamMemory(is_on))
    await elsewhere.load(await site.export("ana"))
    for table in ("messages", "facts"):
        assert await elsewhere.sql(f"SELECT for_team FROM {table} ORDER BY id") == [is_on, False]


async def test_talk_returns_as_talk_and_teaches_no_personal_fact(site, elsewhere):
    await site.say("ana", "I am ill", "open:general", is_talk=True, is_followed=True, learn=True)
    content = await site.export("ana")
    await elsewhere.load(content)
    await elsewhere.load(content, "bea")
    waiting = "is_talk AND is_followed AND is_context AND batch_after IS NOT NULL"
    assert await elsewhere.sql(f"SELECT {waiting} FROM messages ORDER BY id") == [True, False]
    assert await elsewhere.sql("SELECT id FROM messages WHERE learn_after IS NOT NULL") == []


async def test_an_export_holds_nothing_of_others(site, life):
    await site.link("ana", "discord:7")
    await site.say("discord:7", "LINKED words")
    content = (await site.export("ana")).decode()
    assert all(words in content for words in ("Oslo", "resign", "It is ZEBRA-41.", "discord:7"))
    assert not any(words in content for words in ("BEN", "BOT IN PUBLIC", "LINKED"))


async def test_another_installation_gets_the_same_memory_without_learning(site, elsewhere, life):
    content = await site.export("ana")
    result = await elsewhere.load(content)

    assert (result.messages, result.facts, result.model_calls) == (7, 5, 1)  # one was unread
    for room in ROOMS:
        expected = [text for text in await site.current("ana", room) if "BEN" not in text]
        assert await elsewhere.current("ana", room) == expected
    assert await elsewhere.current("ana", "open:random") == ["I live in Oslo", "I am vegan"]
    assert await elsewhere.texts("ana") == await site.texts("ana")


async def test_exporting_what_was_imported_gives_the_same_file(site, elsewhere, life):
    await site.sql("UPDATE messages SET learn_after = NULL")
    await site.share("ana", LOCAL_SPACE)
    await site.sql("UPDATE accounts SET paused = true")
    content = await site.export("ana")
    assert "Memory is paused" in str(await elsewhere.load(content))
    assert comparable(await elsewhere.export("ana")) == comparable(content)
    assert (await elsewhere.account("ana")).time_zone == "Europe/Lisbon"


async def test_what_was_waiting_to_be_learned_still_is(site, elsewhere):
    await site.say("ana", "I keep bees", learn=True)
    await site.say("ana", "I play the cello")
    await site.share("ana", LOCAL_SPACE)
    assert await elsewhere.calls_for(await site.export("ana")) == (1, 1)
    await site.sql("UPDATE accounts SET paused = true")
    assert await elsewhere.calls_for(await site.export("ana"), user="cy") == (0, 0)


async def test_a_time_zone_that_does_not_exist_is_left_out(site, elsewhere):
    header, end = records(await site.export("ana"))
    await elsewhere.load(jsonl(header | {"time_zone": "America"}, end))
    assert (await elsewhere.account("ana")).time_zone is None


@pytest.mark.parametrize("by_operator", [True, False])
async def test_importing_twice_changes_nothing_there_or_at_home(site, elsewhere, life, by_operator):
    content = await site.export("ana")
    await elsewhere.load(content, "ana", by_operator)
    for installation in (site, elsewhere):
        before = sorted((await installation.dump()).split("\n"))
        result = await installation.load(content, "ana", by_operator)
        assert (result.messages, result.facts, result.known) == (0, 0, 12)
        assert sorted((await installation.dump()).split("\n")) == before


async def test_a_later_export_adds_to_the_history_and_travels_back(site, elsewhere, life):
    await elsewhere.load(await site.export("ana"))
    await site.fact(await site.say("ana", "Now I am in Faro"), replaces=life.porto)
    assert (await elsewhere.load(await site.export("ana"))).facts == 1
    assert "I moved to Porto" not in await elsewhere.current("ana")
    result = await site.load(await elsewhere.export("ana"))
    assert (result.messages, result.facts) == (0, 0)


async def test_what_was_forgotten_does_not_return(site, elsewhere, life):
    content = await site.export("ana")
    await elsewhere.load(content, "ana", by_operator=False)
    for installation in (site, elsewhere):
        topics = await installation.sql("SELECT topic FROM facts WHERE pinned")
        await installation.forgetter.forget(await installation.account("ana"), topics)
        assert "ZEBRA" not in await installation.dump()  # the reply in another thread too
        for by_operator in (True, False):
            result = await installation.load(content, "ana", by_operator)
            assert result.skipped[Skip.ERASED] == 3
        assert "ZEBRA" not in await installation.dump()


async def test_a_fact_from_words_that_were_forgotten_here_is_not_taken(site, elsewhere):
    said = await site.say("ana", "My locker is ZEBRA-41")
    await elsewhere.load(await site.export("ana"))
    [copy] = await elsewhere.heard("ana")
    await elsewhere.forgetter.forget(await elsewhere.account("ana"), message_ids=[copy.id])
    await site.fact(said)
    await elsewhere.load(await site.export("ana"))
    assert "ZEBRA" not in await elsewhere.dump()


async def test_a_withdrawn_share_does_not_return(site, life):
    await site.share("ana", LOCAL_SPACE)
    content = await site.export("ana")
    await site.sql("DELETE FROM shares")
    await site.load(content)
    assert await site.current("ana", "open:random") == ["I live in Oslo"]


async def test_sharing_everything_does_not_spread_to_what_was_here_before(site, elsewhere):
    await site.share("ana", LOCAL_SPACE)
    await elsewhere.fact(await elsewhere.say("ana", "I am job hunting"))
    result = await elsewhere.load(await site.export("ana"))
    assert await elsewhere.current("ana", "open:general") == []
    assert result.skipped == {Skip.NOT_SHARED: 1}


async def test_private_facts_are_not_let_into_a_dm_that_is_shared(site, elsewhere, life):
    await elsewhere.share("ana", LOCAL_SPACE)
    with pytest.raises(RapportError, match="unshare"):
        await elsewhere.load(await site.export("ana"), "ana", by_operator=False)
    assert await elsewhere.texts("ana") == []


async def test_a_room_that_was_closed_since_stays_closed_where_it_is_open(site, elsewhere, life):
    general = (await site.audience("ana", "open:general")).room
    async with site.db.connection() as conn:
        await rooms.set_kind(conn, general.id, RoomKind.CLOSED)
    await elsewhere.audience("ana", "open:general")
    await elsewhere.load(await site.export("ana"))
    assert await elsewhere.current("ana", "open:random") == ["I am vegan"]


@pytest.mark.parametrize(("person", "by_operator"), [("ana", False), ("cy", False), ("cy", True)])
async def test_an_own_import_writes_only_into_the_own_dm(
    site, elsewhere, life, person, by_operator
):
    await site.share("ana", LOCAL_SPACE)
    await elsewhere.load(await site.export("ben"))
    theirs = await elsewhere.export("ben")
    *lines, end = records(await site.export("ana"))
    fact = next(each for each in lines if each["type"] == "fact")
    note = fact | {"id": "0" * 32, "kind": "note", "text": "A NOTE"}
    stolen = [each | {"text": "FORGED"} for each in records(theirs) if "text" in each]

    await elsewhere.load(jsonl(*lines, note, *stolen, end), person, by_operator)

    assert comparable(await elsewhere.export("ben")) == comparable(theirs)
    assert {"I plan to resign", "FORGED"} < set(await elsewhere.current(person))
    assert "A NOTE" not in await elsewhere.dump()
    assert await elsewhere.current(person, "open:general") == ["BEN's words"]
    assert await elsewhere.texts(person, "closed:board") == []
    assert all(message.ref is None or message.ref.channel.startswith("import:")
               for message in await elsewhere.heard(person))  # fmt: skip


async def test_a_future_date_in_a_file_cannot_outrank_a_correction(site, elsewhere):
    await site.fact(
        await site.say("ana", "In Oslo", at=datetime(2999, 1, 1, tzinfo=UTC)), slot=Slot.CITY
    )
    await elsewhere.load(await site.export("ana"), "ana", by_operator=False)
    await elsewhere.fact(await elsewhere.say("ana", "In Porto"), slot=Slot.CITY)
    assert await elsewhere.current("ana") == ["In Porto"]


async def test_imported_ids_survive_the_journey(site, elsewhere):
    history = jsonl(line("m1", "I keep bees"))
    await site.load(history)
    await elsewhere.load(await site.export("ana"), "ana", by_operator=False)
    assert (await elsewhere.load(history)).known == 1


async def test_a_damaged_oversized_or_newer_export_is_refused_whole(site, elsewhere, life):
    header, *rest = records(await site.export("ana"))
    room, said, fact = (
        next(each for each in rest if each["type"] == kind) for kind in ("room", "message", "fact")
    )
    rooms = [room | {"number": number} for number in range(limits.ROOMS + 1)]
    for cause, lines in {
        "cut short": [header, *rest[:-1]],
        "version 1": [header | {"version": 2}, *rest],
        "follows the export's end": [header, *rest, header],
        'describes its "room"': [header, *rest[1:]],
        "longer than 200,000": [header, room, said | {"text": "x" * 200_001}],
        "longer than 2,000": [header, room, fact | {"text": "x" * 2001}],
        "at most 200 items": [header, room, fact | {"shared_with": ["local:"] * 201}],
        "at most 10,000 rooms": [header, *rooms],
    }.items():
        with pytest.raises(RapportError, match=cause):
            await elsewhere.load(jsonl(*lines))
    assert await elsewhere.sql("SELECT id FROM accounts") == []


async def test_a_fact_keeps_its_translation_end_and_context_and_instructions_stay_apart(
    site, elsewhere
):
    wishes = ["Be brief", "No emojis"]
    for wish in wishes:
        await site.fact(await site.say("ana", wish), slot=Slot.STYLE)
    before, said = [await site.say("ana", text) for text in ("Bonn?", "Ja, bis Freitag")]
    details = {"english": "I am in Bonn", "ends_on": day(8).date()}
    await site.fact(said, "Ich bin in Bonn", depends_on=[before.id, said.id], **details)
    await elsewhere.load(await site.export("ana"))

    assert await elsewhere.current("ana") == [*wishes, "Ich bin in Bonn"]
    async with elsewhere.db.connection() as conn:
        [fact] = await facts.select(conn, "depends_on IS NOT NULL")
        read = await messages.get_many(conn, fact.depends_on)
    assert {"english": fact.english, "ends_on": fact.ends_on} == details
    assert [message.text for message in read] == [before.text, said.text]
