"""A file that is deleted on its platform takes its text with it, and what repeats that."""

import asyncio
from unittest.mock import patch

from rapport_bots.files.intake import FileIntake
from rapport_bots.files.reader import FileReader
from rapport_memory.db import exclusions
from rapport_memory.refs import Platform, SpaceRef
from tests.running import idle, until

SALARIES = ("salaries.txt", "text/plain", b"Quillfeather earns 91,500.")
MENU = ("menu.txt", "text/plain", b"Lunch is ratatouille.")
FALCON = ("falcon plan.txt", "text/plain", b"Buy them.")
AGENDA = ("agenda.txt", "text/plain", b"We meet at noon.")


async def gone(world, word):
    async def is_gone():
        return word not in await world.dump()

    await until(is_gone, 10)


async def test_a_deleted_files_text_goes_with_what_repeats_it_and_nothing_else(place, model, world):
    await place.start()
    dm = place.dm(place.ana)
    said = await place.ask(place.ana, dm, "Read my paperwork", files=[SALARIES, MENU])
    model.answer = lambda request: "Quillfeather earns 91,500."
    await place.ask(place.ana, dm, "Who is paid most?")
    model.answer = lambda request: "Canberra is the capital."
    await place.ask(place.ana, dm, "And Australia?")

    await place.delete_file(said, "salaries.txt")
    await gone(world, "Quillfeather")

    await place.ask(place.ana, dm, "Who is paid most?")
    prompt = model.prompts[-1].text
    assert "91,500" not in prompt
    assert "ratatouille" in prompt and "Read my paperwork" in prompt and "Canberra" in prompt


async def test_a_file_that_is_deleted_while_it_is_being_read_is_never_stored(place, model, world):
    await place.start()
    read, downloaded, go_on = FileIntake.fetch, asyncio.Event(), asyncio.Event()

    async def slowly(*args, **options):
        found = await read(*args, **options)
        downloaded.set()
        await go_on.wait()
        return found

    async def is_noted():
        async with place.db.connection() as conn:
            return await conn.execute("SELECT FROM tombstones")

    with patch.object(FileIntake, "fetch", slowly):
        said = await place.say(place.ana, place.dm(place.ana), "Read", files=[SALARIES, MENU])
        await downloaded.wait()
        await place.delete_file(said, "salaries.txt")
        await until(is_noted, 10)
        go_on.set()
        await place.answered(said)
    assert "Quillfeather" not in model.prompts[-1].text + await world.dump()
    assert "ratatouille" in model.prompts[-1].text


async def test_a_file_that_was_stored_without_its_id_goes_by_its_name(place, world):
    await place.start()
    said = await place.ask(place.ana, place.dm(place.ana), "Read", files=[SALARIES, MENU])
    async with place.db.connection() as conn:
        await conn.execute("UPDATE messages SET file_key = NULL, file_message = NULL")
    await place.delete_file(said, "salaries.txt")
    await gone(world, "Quillfeather")
    assert "ratatouille" in await world.dump()


async def test_slacks_event_for_a_file_reaches_every_message_that_had_it(on_slack, world):
    place = on_slack
    await place.start()
    first = await place.ask(place.ana, place.dm(place.ana), "Read", files=[SALARIES])
    with patch.object(place.methods, "add_file", lambda *_: first.files[0]):
        await place.ask(place.ana, place.general, "Read", files=[SALARIES])
    assert (await world.dump()).count("Quillfeather") >= 2

    place.emit({"type": "file_deleted", "file_id": first.files[0].id})
    await gone(world, "Quillfeather")


async def test_an_edit_leaves_a_messages_files(place, world):
    await place.start()
    said = await place.ask(place.ana, place.dm(place.ana), "Read ZEBRA", files=[SALARIES])
    await place.edit(said, "Read this")
    await gone(world, "ZEBRA")
    await idle(place.db)
    assert "Quillfeather" in await world.dump()


async def test_a_threads_files_that_an_erasure_excludes_are_not_downloaded(on_slack, world):
    place, read, names = on_slack, FileReader.read, []
    await place.start()
    root = await place.say(place.ana, place.general, "Payday", files=[SALARIES])
    await place.say(place.ben, place.general, "See", files=[MENU, FALCON], thread=root)
    await place.say(place.ben, place.general, "And", files=[AGENDA], thread=root)
    await place.settle(place.ana, place.general)
    question = await place.command(place.ana, place.general, "/memory forget all")
    await place.press(place.ana, question, question.buttons[0])
    async with place.db.connection() as conn:
        space = SpaceRef(Platform.SLACK, await conn.value("SELECT tenant FROM accounts LIMIT 1"))
        await exclusions.exclude_words(conn, "falcon", space, None)

    async def noting(reader, client, asked, file):
        names.append(file.name)
        return await read(reader, client, asked, file)

    with patch.object(FileReader, "read", noting):
        await place.ask(place.ben, place.general, "What is in these?", thread=root)
    assert names == ["agenda.txt"]
    assert "falcon" not in await world.dump()


async def test_an_earlier_message_that_is_deleted_while_it_is_being_stored_goes(on_slack, world):
    place, store = on_slack, FileIntake.store
    await place.start()
    root = await place.say(place.ben, place.general, "Payday")
    said = await place.say(place.ben, place.general, "Quillfeather earns most", thread=root)

    async def has_waited_or_ended():
        async with place.db.connection() as conn:
            return await conn.execute(
                """SELECT FROM tombstones UNION ALL SELECT FROM pg_locks l, pg_database d
                WHERE NOT granted AND l.database = d.oid AND datname = current_database()"""
            )

    async def after_a_deletion(*args):
        await place.delete(said)
        await until(has_waited_or_ended, 10)
        await store(*args)

    with patch.object(FileIntake, "store", after_a_deletion):
        await place.ask(place.ana, place.general, "Who?", thread=root)
    await gone(world, "Quillfeather")
