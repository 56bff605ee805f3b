import asyncio
import json
import re
import shlex
from contextlib import suppress

import pytest

from rapport_service.shutdown import stop
from tests.journeys.conftest import Place
from tests.running import PATIENCE, ROOT, start
from tests.service.operating.conftest import as_url, free_port


async def remembers_and_forgets(place, model):
    ana, dm = place.ana, place.dm(place.ana)
    general, random = await place.add_channel("talk"), await place.add_channel("random")
    said = []

    async def known(user, channel, text="Where do I live, and what is my cat called?"):
        said.append(await place.ask(user, channel, text))
        return {word for word in ("Tokyo", "Miso") if word in model.prompts[-1].text}

    async def confirm(line):
        question = await place.command(ana, general, line)
        await place.press(ana, question, question.buttons[0])

    await known(ana, general, "I live in Tokyo.")
    await known(ana, dm, "My cat is called Miso.")
    await place.command(ana, dm, "/memory new")
    assert await known(ana, dm) == {"Tokyo", "Miso"}
    assert await known(ana, random) == {"Tokyo"}
    assert await known(place.ben, place.dm(place.ben)) <= {"Tokyo"}  # said in the open

    shown = await place.command(ana, general, "/memory show")
    assert "Miso" in shown.text
    await confirm("/memory forget " + re.search(r"(\d+)\. I live in Tokyo", shown.text)[1])
    assert await known(ana, dm) == {"Miso"}
    await confirm("/memory forget all")
    assert await known(ana, dm) == set()
    return said


@pytest.mark.slow
async def test_the_procfiles_web_process_remembers_forgets_and_stops_cleanly(
    env, slack, discord, model, db, tmp_path
):
    lines = dict(line.split(": ") for line in (ROOT / "Procfile").read_text().splitlines())
    command = shlex.split(lines["web"])
    assert command[:3] == ["python", "-m", "service"]
    env |= {"DATABASE_URL": as_url(env["DATABASE_URL"]), "PORT": str(free_port())}
    web = await start(env, *command[3:], cwd=tmp_path, stderr=asyncio.subprocess.PIPE)
    asked = []
    try:
        for fake in (slack, discord):
            place = Place(fake, env, None)
            place.db = db
            await fake.connected(3 * PATIENCE)
            asked += [(place, said) for said in await remembers_and_forgets(place, model)]
    finally:
        web.terminate()
        _, logged = await web.communicate()
    assert web.returncode == 0 and b"Tokyo" not in logged
    assert len(slack.bot_messages() + discord.bot_messages()) == len(asked)
    entries = [json.loads(line) for line in logged.splitlines()]
    for place, said in asked:
        assert place.answers(said) == ["Noted."]
        [turn] = [each["turn"] for each in entries if f"message {said.key} " in each["message"]]
        first, *_, last = (each["message"] for each in entries if each.get("turn") == turn)
        assert first.startswith("Turn began") and last == "Turn ended."


async def test_stopping_ends_a_task_that_lost_its_cancellation():
    started = asyncio.Event()

    async def deaf_once():
        with suppress(asyncio.CancelledError):
            started.set()
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    async def service():
        async with asyncio.TaskGroup() as group:
            group.create_task(deaf_once())

    running = asyncio.create_task(service())
    await started.wait()
    await stop(running, patience=0.01)
    assert running.cancelled()
