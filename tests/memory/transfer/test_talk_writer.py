"""A workspace's import against what was erased before it."""

from datetime import UTC, datetime

import pytest

from rapport_memory.db import exclusions, imports, rooms
from rapport_memory.db.talk import Talk
from rapport_memory.forgetting import Forgetter
from rapport_memory.refs import (
    AccountRef,
    MessageRef,
    Platform,
    RoomKind,
    RoomRef,
    SpaceRef,
    ThreadRef,
)
from rapport_memory.team import TeamMemory
from rapport_memory.transfer.entries import Place
from rapport_memory.transfer.results import ImportResult, Skip
from rapport_memory.transfer.talk_writer import TalkWriter
from tests.memory.forgetting.conftest import CountedJobs
from tests.memory.forgetting.stored import texts

ROOM = RoomRef(SpaceRef(Platform.DISCORD, "1"), "10")
ANA, THEN = AccountRef.parse("discord:7"), datetime(2024, 3, 1, tzinfo=UTC)


async def import_thread(db, was_open, *said):
    place, result = Place(ROOM, None, "eng"), ImportResult()
    await TalkWriter(db, place, was_open, TeamMemory(True), False, result).write(
        [Talk(MessageRef("20", e), ThreadRef(ROOM, "10", "20"), ANA, "", e, THEN) for e in said]
    )
    return result


@pytest.mark.parametrize(("was_open", "kept"), [(None, []), (False, ["Falcon is off"])])
async def test_forgotten_words_stay_out_of_a_channel_that_may_be_open(db, world, was_open, kept):
    async with db.fenced() as conn:
        await exclusions.exclude_words(conn, "falcon", ROOM.space, None)
    await import_thread(db, was_open, "Lunch at one", "Falcon is off")
    assert await texts(world) == ["Lunch at one", *kept]
    if was_open is None:  # the platform's word comes with the next import
        await import_thread(db, True, "Falcon is off")
        assert await texts(world) == ["Lunch at one"]


async def test_forgotten_words_stay_out_of_a_channel_that_opened_unnoticed(db, world):
    async with db.fenced() as conn:
        await rooms.set_kind(conn, (await rooms.ensure(conn, ROOM)).id, RoomKind.CLOSED)
        await exclusions.exclude_words(conn, "falcon", ROOM.space, None)
    await import_thread(db, True, "Lunch at one", "Falcon is off")
    assert await texts(world) == ["Lunch at one"]


async def test_words_that_were_forgotten_before_or_during_an_import_are_not_opened(db, monkeypatch):
    await import_thread(db, None, "Lunch at one", "Falcon is off", "Heron is late")
    async with db.fenced() as conn:
        await exclusions.exclude_words(conn, "falcon", ROOM.space, None)

    async def forget_meanwhile(conn, ids):
        monkeypatch.undo()
        await imports.keep_closed(conn, ids)
        await exclusions.exclude_words(conn, "heron", ROOM.space, None)

    monkeypatch.setattr(imports, "keep_closed", forget_meanwhile)
    writer = TalkWriter(db, Place(ROOM, None, "eng"), True, TeamMemory(True), False, ImportResult())
    assert (await writer.settle(), writer.kept_closed) == (1, 2)
    async with db.connection() as conn:
        assert await conn.column("SELECT key FROM messages WHERE was_open") == ["Lunch at one"]


async def test_nothing_of_a_deleted_channel_comes_back(db, world, metrics):
    await Forgetter(db, CountedJobs(), metrics).channel_deleted(ROOM.space, ROOM.key)
    result = await import_thread(db, None, "Lunch at one")
    assert (await texts(world), result.skipped) == ([], {Skip.ERASED: 1})
    async with db.connection() as conn:
        assert await rooms.find(conn, ROOM) is None
