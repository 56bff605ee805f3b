"""A question's attached files, and its copy that "Answer me privately" asks in the DM."""

from datetime import timedelta

import pytest

from rapport_memory.db import files
from rapport_memory.files import Image
from rapport_memory.forgetting import ErasedCounts
from tests.memory.forgetting.stored import age, queue_turn, rows, texts


@pytest.fixture
async def asked(world):
    said = await world.say("ana", "I keep a quokka", "open:general")
    beside = {"parent_id": said.id, "thread_only": True}
    await world.say("ana", "Invoice for a wombat", "open:general", file_id=1, **beside)
    await world.reply(await world.say("ana", said.text, **beside), "Feed it leaves.")
    await world.reply(await world.say("ben", "What was it?", "open:general"), "A wombat.")
    return said


@pytest.mark.parametrize("way", ["deleted", "message", "its only fact", "thread"])
async def test_they_go_with_their_question(world, forgetter, asked, way):
    ana, fact = await world.account("ana"), await world.fact(asked)
    match way:
        case "deleted":
            await forgetter.deleted([asked.ref])
        case "message":
            await forgetter.forget(ana, message_ids=[asked.id])
        case "its only fact":
            await forgetter.forget(ana, [fact.topic])
        case "thread":
            await forgetter.forget_thread(ana, asked.thread_id)
    assert await texts(world) == ["What was it?"]


async def test_they_expire_with_their_question(world, forgetter, asked):
    await age(world, asked)
    await forgetter.expire(timedelta(days=365))
    assert await texts(world) == ["Feed it leaves.", "What was it?", "A wombat."]


async def test_an_edit_takes_the_copy_and_keeps_the_files(world, forgetter, asked):
    await queue_turn(world, asked, "files still to be read")
    await forgetter.edited(asked.ref, "I keep a cat")
    assert await texts(world) == [
        "I keep a cat",
        "Invoice for a wombat",
        "What was it?",
        "A wombat.",
    ]
    assert await rows(world, "SELECT extras IS NOT NULL FROM turns") == [(True,)]


async def test_cutting_a_fact_takes_the_copy_and_keeps_the_files(world, forgetter, asked):
    fact = await world.fact(asked, "Has a quokka", "quokka")
    await forgetter.forget(await world.account("ana"), [fact.topic])
    assert (await texts(world))[:3] == ["I keep a […]", "Invoice for a wombat", "What was it?"]


async def ask_with_file(world, passage, image=None):
    """Store a question as a turn does: its file comes later, and stands before it."""
    asked = await world.say("ana", "Well?")
    stored = await world.say("ana", passage, parent_id=asked.id, file_id=1, file_key="F1")
    async with world.db.connection() as conn:
        await conn.execute("UPDATE messages SET position = 0 WHERE id = %s", [stored.id])
        await files.add_images(conn, {stored.id: image} if image else {})
    return asked


@pytest.mark.parametrize("whole_message", [False, True])
async def test_an_image_takes_the_answer_that_read_it_and_what_repeats_that(
    world, forgetter, whole_message
):
    asked = await ask_with_file(world, "[Attached file a.png]\n", Image("image/png", 1, 1, b"x"))
    await world.reply(asked, "A passport, with the number X4471902.")
    await world.reply(await world.say("ana", "Again?"), "It was X4471902. Anything else?")
    await (forgetter.deleted([asked.ref]) if whole_message else forgetter.file_deleted("F1"))
    assert await texts(world) == ["Well?"] * (not whole_message) + ["Again?", "[…] Anything else?"]


async def test_a_file_counts_as_a_file_and_its_heading_takes_only_its_name(world, forgetter):
    asked = await ask_with_file(world, "[Attached file layoffs.txt]\nQuillfeather goes.")
    await world.reply(asked, "I have read layoffs.txt now. You can attach another file.")
    assert await forgetter.file_deleted("F1") == ErasedCounts(files=1, redacted_replies=1)
    assert await texts(world) == ["Well?", "[…] You can attach another file."]
