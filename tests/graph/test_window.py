import pytest

from rapport_memory.db import threads
from tests.fakes.model import ToolCall, in_turn

FILLER = " blah" * 150


async def checkpoint_size(db):
    async with db.connection() as conn:
        return await conn.row(
            """SELECT count(*) AS rows, sum(size) AS bytes FROM (
                SELECT length(checkpoint::text) AS size FROM checkpoints
                UNION ALL SELECT length(blob) FROM checkpoint_blobs
                UNION ALL SELECT length(blob) FROM checkpoint_writes) every"""
        )


@pytest.mark.parametrize("turns", [100, pytest.param(500, marks=pytest.mark.slow)])
async def test_many_turns_keep_one_small_checkpoint(talk, db, world, turns):
    for number in range(turns):
        if number % 10 == 9:
            await talk(f"Message {number}", thread="long")
        else:  # a turn of this kind writes no checkpoint, and only leaves its messages
            await world.reply(await world.say("ana", f"Message {number}", "dm", "long"), "Noted.")
    size = await checkpoint_size(db)
    assert size["rows"] <= 4
    assert size["bytes"] < 20_000


async def test_a_checkpoint_is_encrypted_and_holds_nothing_recalled(talk, model, world):
    talk.behave(prompt_tokens=2000)
    await talk.earlier("My locker is ZEBRA-41.")
    model.plain = "SUMMARY"
    for _ in range(5):
        model.answer = in_turn(ToolCall("search_memory", {"query": "locker"}), "Hm.")
        await talk(f"Which locker?{FILLER}")
    assert "ZEBRA-41" in model.prompts[-1].text
    state = str(await talk.state())
    assert "SUMMARY" in state
    assert "ZEBRA" not in state
    dump = await world.dump(decrypted=False)
    assert not any(word in dump for word in ("ZEBRA", "SUMMARY", "locker"))


async def test_a_dropped_checkpoint_is_rebuilt_from_the_messages(talk, model, db):
    await talk("First")
    async with db.erasing() as conn:
        await threads.invalidate(conn, [talk.thread.id])
    await talk("Second")
    assert model.prompts[-1].texts[1:3] == ["First", "Noted."]


async def test_a_turn_that_an_erasure_overtakes_writes_no_checkpoint(talk, model, db):
    async def erase_meanwhile(request):
        async with db.erasing() as conn:
            await threads.invalidate(conn, [talk.thread.id])
        return "Noted."

    model.answer = erase_meanwhile
    await talk("First")
    assert (await checkpoint_size(db))["rows"] == 0
    model.answer = "Noted."
    await talk("Second")
    assert (await checkpoint_size(db))["rows"] > 0


async def test_a_checkpoint_is_written_now_and_then_and_no_prompt_misses_a_message(talk, model):
    saved = set()
    for number in range(70):  # more lines than a checkpoint is caught up by, all in one window
        await talk(str(number))
        said = [*model.prompts[-1].texts[1:-1:2], model.prompts[-1].last_line]
        assert said == [str(each) for each in range(number + 1)]
        saved.add(len((await talk.state())["window"]))
    assert len(saved) == 7


async def test_turns_since_the_checkpoint_outlast_much_talk_among_others(talk, model, world):
    for number in range(10):
        await talk(f"mine{number}", room="closed:team")
    for number in range(98):
        await world.say("ben", f"ok{number}", "closed:team")
    await talk("And now?", room="closed:team")
    kept = str(await talk.state()) + "".join(r.text for r in model.requests if r.kind == "plain")
    assert all(f"mine{number}" in kept for number in range(10))
