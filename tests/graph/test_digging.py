"""The tools with which the model looks for more, and the prompt's note that there is more."""

import re
from datetime import UTC, datetime

import pytest

from rapport_graph.prompt import MORE_TO_FIND
from tests.fakes.model import ToolCall, in_turn
from tests.memory.recall.test_discretion import TOKEN


@pytest.fixture
def call(talk, model):
    async def call(name, asked_in="dm", **arguments):
        await talk.memory.index.catch_up()
        model.answer = in_turn(ToolCall(name, arguments), "Done.")
        await talk("Hm", room=asked_in, thread=f"asking {len(model.prompts)}")
        return model.prompts[-1].tool_results[0]

    return call


def march(day):
    return datetime(2025, 3, day, 12, tzinfo=UTC)


async def test_a_search_is_narrowed_by_person_room_and_period(call, world):
    room = "open:general"
    await world.reply(await world.say("ben", "Deploy BEN-1", room, at=march(1)), "Deploy BOT-1")
    await world.fact(await world.say("ben", "Deploy BEN-9", room, at=march(9)))
    await world.say("ana", "Deploy ANA-5", room, at=march(5))
    await world.say("ana", "Deploy ANA-6", "open:random", at=march(6))
    await world.say("ana", "Deploy ANA-7", "closed:secret", at=march(7))

    async def found(**arguments):
        result = await call("search_memory", room, **{"query": "deploy"} | arguments)
        return re.findall(r"[A-Z]{3}-\d", result)

    assert sorted(await found(person="@Ben")) == ["BEN-1", "BEN-9"]
    assert sorted(await found(person="me")) == ["ANA-5", "ANA-6"]
    assert await found(person="you") == ["BOT-1"]
    assert await found(room="#random") == ["ANA-6"]
    assert await found(room="here", since="2025-03-02", until="2025-03-05") == ["ANA-5"]
    assert await found(query="", since="2025-03-02", until="2025-03-31") == [
        "BEN-9",
        "ANA-6",
        "ANA-5",
    ]
    hidden, absent = [await call("search_memory", room, query="", room=r) for r in ("secret", "x")]
    assert hidden == absent
    assert "such as 2025" in await call("search_memory", query="", since="last week")


async def test_pages_hold_each_result_once_and_all_are_sources(call, talk, world):
    said = [await world.say("ana", f"Invoice N{n} is paid", thread=str(n)) for n in range(20)]
    first = await call("search_memory", query="invoice", until=f"{datetime.now(UTC):%Y-%m-%d}")
    assert "ask for page 2" in first
    assert len({each.id for each in talk.sources} & {each.id for each in said}) == 15
    second = await call("search_memory", query="invoice", page=2)
    assert "ask for page" not in second
    assert sorted(map(int, re.findall(r" N(\d+)", first + second))) == list(range(20))


async def test_a_conversation_opens_around_a_hit_as_far_as_the_room_may_hear(call, talk, world):
    room = "open:general"
    await world.say("ana", "FIRST", room)
    before = await world.say("ana", f"BEFORE {TOKEN}", room)
    await world.say("ben", "BENS", room)
    hit = await world.say("ana", "The kayak is in the shed. " + "And so on. " * 200 + "END", room)
    await world.reply(hit, "REPLY", was_open=True)
    private = await world.say("ana", "PRIVATE")

    assert f"#{hit.id}," in await call("search_memory", "open:random", query="kayak")
    opened = await call("open_conversation", "open:random", message=hit.id, before=1)
    assert re.findall(r"[A-Z]{3,}", opened) == ["BEFORE", "END"]
    assert TOKEN not in opened
    assert "[…]" not in opened
    assert f"For earlier messages, open #{before.id}" in opened
    assert {before.id, hit.id} <= {each.id for each in talk.sources}

    opened = await call("open_conversation", room, message=hit.id, before=3, after=1)
    assert re.findall(r"[A-Z]{3,}", opened) == ["FIRST", "BEFORE", "BENS", "END", "REPLY"]
    hidden, absent = [await call("open_conversation", room, message=n) for n in (private.id, 9999)]
    assert hidden == absent


async def test_a_paused_memory_is_not_searched(call, world):
    said = await world.say("ana", "My locker is ZEBRA-41")
    async with world.db.connection() as conn:
        await conn.execute("UPDATE accounts SET paused = true")
    assert "ZEBRA" not in await call("search_memory", query="locker")
    assert "ZEBRA" not in await call("open_conversation", message=said.id)


async def test_an_overview_gets_more_room_and_the_prompt_says_what_had_none(talk, model, world):
    for number in range(60):
        text = f"Marathon training, run {number}: " + "my legs held up well on the hills. " * 12
        await world.say("ana", text, thread=str(number), at=march(1 + number // 2))
    await talk.memory.index.catch_up()
    await talk("Did my legs hold up in marathon training?", thread="narrow")
    assert MORE_TO_FIND in model.prompts[-1].text
    await talk("Give me a summary of how my marathon training has gone.", thread="broad")
    assert re.findall(r"run (\d+):", model.prompts[-1].text) == list(map(str, range(60)))
    assert MORE_TO_FIND not in model.prompts[-1].text


@pytest.mark.parametrize("query", ["", "invoice"])
async def test_pages_repeat_and_skip_nothing_among_equal_results(call, world, query):
    # As a file's passages are, or imported messages that have only a day.
    for day in (2, 1, 3):
        for number in range(14):
            await world.say("ana", "Invoice paid", thread=f"{day} {number}", at=march(day))
    asked = {"query": query, "until": "2025-03-31"}
    pages = [await call("search_memory", **asked, page=page) for page in (1, 2, 3)]
    numbers = re.findall(r"#(\d+),", "".join(pages))
    assert len(numbers) == len(set(numbers)) == 42
