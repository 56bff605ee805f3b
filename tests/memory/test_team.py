"""Team memory: the audience rule's row for it, recall under that row, and team facts."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from rapport_memory.db import facts, rooms, store_reads
from rapport_memory.recall.lookup import Lookup
from rapport_memory.recall.withheld import find_withheld
from rapport_memory.records import FactKind, Slot
from rapport_memory.refs import RoomKind
from rapport_memory.team import TeamMemory
from tests.fakes.learning import proposal
from tests.memory.learning.conftest import learner, new_learner, recall, script, tell
from tests.memory.recall.conftest import searcher, texts

__all__ = ["learner", "new_learner", "recall", "script", "searcher", "tell"]

ON = TeamMemory(is_on=True)
ADA, BEN = "slack:T:ada", "slack:T:ben"


async def member(world, person, room="dm", **changes):
    audience = await world.audience(person, room)
    return replace(audience, **{"team": ON, "is_member": room == "dm"} | changes)


async def heard(world, audience):
    async with world.db.connection() as conn:
        said = await store_reads.newest(conn, audience, 100, 0)
        return {each.text for each in [*said, *await facts.current(conn, audience)]}


async def asking(searcher, person, text, room="dm"):
    query = await searcher.query(person, text, room)
    return replace(query, audience=replace(query.audience, team=ON))


async def test_only_marked_open_words_and_team_facts_reach_only_rooms_inside_the_space(world):
    said = await world.say(ADA, "open", "open:eng", for_team=True)
    await world.fact(said, "team fact", kind=FactKind.TEAM)
    await world.fact(said, "personal fact")
    await world.fact(said, "profile", slot=Slot.CITY)
    await world.reply(said, "reply", was_open=True, for_team=True)
    old = await world.say(ADA, "unmarked", "open:eng")
    await world.fact(old, "unmarked fact", kind=FactKind.TEAM)
    await world.fact(said, "worded from it", kind=FactKind.TEAM, depends_on=[old.id, said.id])
    await world.say(ADA, "paused", "open:eng", for_team=True, thread_only=True)
    await world.say(ADA, "before it was opened", "open:eng", for_team=True, was_open=False)
    for room in ("dm", "closed:hr", "external:partners"):
        await world.fact(await world.say(ADA, room, room, for_team=True), kind=FactKind.TEAM)

    for room in ("dm", "open:product", "closed:board", "no_history:desk"):
        assert await heard(world, await member(world, BEN, room)) == {"open", "team fact"}
    for outside in [
        await member(world, BEN, is_member=False),
        await member(world, BEN, is_member=None),
        await member(world, BEN, "external:clients"),
        await member(world, "slack:OTHER:ben", "open:product"),
        await member(world, BEN, "open:product", team=TeamMemory()),
        await member(world, BEN, "open:product", hears_others=False),
        *[
            await member(world, BEN, "open:product", team=TeamMemory(True, frozenset([left_out])))
            for left_out in ("open:eng", "open:product", "*")
        ],
    ]:
        assert await heard(world, outside) == set()

    async with world.db.connection() as conn:
        await rooms.set_kind(conn, said.room_id, RoomKind.CLOSED)
    assert await heard(world, await member(world, BEN)) == set()


async def test_colleagues_crowd_out_nothing_of_the_askers_own(world, searcher):
    yesterday = datetime.now(UTC) - timedelta(days=1)
    await world.say("ben", "Booked the plane for the 9th.", at=yesterday)
    await world.say("ben", "The table with Maria is at Zuma.", at=yesterday, thread="2")
    for n in range(12):
        said = f"My flight is on the {n + 10}th."
        await world.say(f"p{n}", said, "open:travel", str(n), yesterday, for_team=True)
    await world.say("maria", "I have rewritten the parser.", "open:eng", for_team=True)

    async def recalled(question):
        found = await searcher.recall.retrieve(await asking(searcher, "ben", question))
        return texts(found.episodes)

    assert "Booked the plane for the 9th." in (await recalled("When is my flight?"))[:2]
    assert "The table with Maria is at Zuma." in await recalled("Where am I meeting Maria?")
    assert "I have rewritten the parser." in await recalled("What did Maria say?")
    recap = await recalled("What did we discuss yesterday?")
    assert len(recap) == 2 and "flight" not in str(recap)


async def test_filters_reach_namesakes_and_channels_but_show_no_closed_one(world, searcher):
    for person, room in [("john a", "open:eng"), ("john b", "open:ops"), ("john c", "closed:deal")]:
        await world.say(person, f"Kafka, says {person}", room, for_team=True)
    await world.say("ada", "Kafka, says ada", "open:eng", for_team=True)
    lookup, query = Lookup(world.db, searcher.recall), await asking(searcher, "ben", "Kafka")

    async def found(person="", room=""):
        hits, _ = await lookup.page(query, person, room, None, 1)
        return sorted(hit.message.speaker for hit in hits)

    assert await found("John") == ["john a", "john b"]
    assert await found(room="#eng") == ["ada", "john a"]
    assert await found("John", "ops") == ["john b"]
    assert await found(room="deal") == await found(room="nowhere") == await found("john c") == []


async def test_the_newest_team_fact_holds_across_channels_and_a_private_one_in_private(
    world, script, tell
):
    days = [f"Deploys are on {day}" for day in ("Monday", "Tuesday", "Friday", "Sunday")]
    script.facts = {day: [proposal(day, kind="team")] for day in days}
    script.relations = {
        (f"(team) {a}", f"(team) {b}"): "conflicts" for a in days for b in days if a < b
    }

    async def holding(room):
        async with world.db.connection() as conn:
            return [f.text for f in await facts.current(conn, await member(world, "cy", room))]

    await tell(days[0], "ada", room="open:eng", for_team=True)
    await tell(days[1], "ben", room="open:ops", for_team=True)
    assert await holding("open:eng") == await holding("dm") == [days[1]]

    await tell(days[2], "ben", room="closed:leads", for_team=True)
    assert await holding("closed:leads") == [days[2]]
    assert await holding("open:eng") == await holding("dm") == [days[1]]

    await tell(days[3], "ada", room="open:eng", for_team=True)
    assert days[2] not in str(script.asked("comparison")[-1])
    assert await holding("closed:leads") == await holding("open:ops") == [days[3]]

    await tell(days[0], "gil", room="external:partners", for_team=True)
    assert len(script.asked("comparison")) == 3


@pytest.mark.parametrize("room", ["open:product", "closed:leads"])
async def test_no_fact_is_worded_from_what_a_reply_brought_from_a_colleague_elsewhere(
    world, script, tell, room
):
    source = await world.say("ada", "Our vendor is Quokka.", "open:eng", for_team=True)
    question = await world.say("ben", "Who is our vendor?", room, for_team=True)
    await world.reply(question, "Ada says the vendor is Quokka.", recalled_messages=[source.id])
    await tell("We will drop them in May", "ben", room=room, for_team=True)
    earlier = str(script.asked("facts")[-1]["earlier"])
    assert "Ada says" in earlier and "Quokka" not in earlier


async def test_a_private_answer_is_not_offered_once_a_colleague_has_changed_it(world, searcher):
    own = await world.fact(await world.say("ben", "Deploys are on Monday"), kind=FactKind.TEAM)

    async def offered():
        query = await asking(searcher, "ben", "When are deploys?", "open:product")
        return await find_withheld(world.db, searcher.recall, query)

    assert (await offered()).id == own.id
    newer = await world.say("ada", "Deploys are on Friday", "open:eng", for_team=True)
    await world.fact(newer, kind=FactKind.TEAM, replaces=own)
    assert await offered() is None
