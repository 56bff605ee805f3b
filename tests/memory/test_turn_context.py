import pytest

from rapport_memory.db import messages, threads, turn_context, turns
from rapport_memory.refs import AccountRef, MessageRef, Platform, RoomRef, SpaceRef, ThreadRef

ANA = AccountRef(Platform.SLACK, "T1", "U1")
PLACE = ThreadRef(RoomRef(SpaceRef(Platform.SLACK, "T1"), "C1"), "C1", "1.0")
FIRST = ("Ana", "Europe/Oslo", "general")


async def meet(conn, name, zone, room_name):
    context = await turn_context.ensure(conn, ANA, name, zone, PLACE, room_name)
    return context, (context.speaker.name, context.speaker.time_zone, context.room.name)


@pytest.mark.parametrize(
    ("given", "known"),
    [
        (FIRST, FIRST),
        (("", None, ""), FIRST),
        (("Anna", None, ""), ("Anna", "Europe/Oslo", "general")),
        (("", "Asia/Tokyo", ""), ("Ana", "Asia/Tokyo", "general")),
        (("", None, "lobby"), ("Ana", "Europe/Oslo", "lobby")),
    ],
)
async def test_a_known_context_takes_only_the_names_that_are_given(db, given, known):
    async with db.connection() as conn:
        first, _ = await meet(conn, *FIRST)
        again, names = await meet(conn, *given)
    assert (again.speaker.id, again.thread, names) == (first.speaker.id, first.thread, known)


async def test_a_closed_thread_is_not_met_again(db):
    async with db.connection() as conn:
        first, _ = await meet(conn, *FIRST)
        await threads.close(conn, first.thread.id)
        again, _ = await meet(conn, *FIRST)
    assert again.thread.id != first.thread.id


async def test_a_turns_context_outlasts_its_question_but_not_its_thread(world):
    await world.link("ana", "ben")
    said = await world.say("ana", "Hello", "open:general", "1")
    audience = await world.audience("ana", "open:general")
    async with world.db.connection() as conn:
        thread, ref = await threads.get(conn, said.thread_id), MessageRef("general", "2")
        new = messages.NewMessage(thread, said.account_id, "Well?", said.said_at, ref)
        await turns.add_question(conn, new, ref)
        turn = await turns.begin_next(conn, said.thread_id)
        asked = await messages.find(conn, ref)
        whole = turn_context.TurnContext(audience.speaker, audience.room, thread, asked)
        assert await turn_context.of_turn(conn, turn) == whole
        await conn.execute("DELETE FROM messages")
        assert (await turn_context.of_turn(conn, turn)).question is None
        await conn.execute("DELETE FROM threads")
        assert await turn_context.of_turn(conn, turn) is None
