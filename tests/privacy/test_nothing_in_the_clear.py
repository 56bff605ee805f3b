"""What someone would find in a dump of the database, or in the logs, without the key."""

import asyncio
import subprocess
from contextlib import asynccontextmanager

from rapport_service.embedded.postgres import postgres_programs
from tests.fakes.discord import FakeDiscord
from tests.fakes.learning import scripted_learning
from tests.fakes.model import CUT, Failure, ToolCall, in_turn
from tests.fakes.slack import FakeSlack
from tests.journeys.conftest import Place
from tests.running import idle, start, until

MARKER = "quokka"  # in every text and name, whoever wrote it
FILLER = f"{MARKER * 20} " * 67  # many tokens in a prompt, and few for the embedder

FAILING_TOOL = """
from langchain_core.tools import tool

@tool
def lookup(name: str) -> str:
    "Look a name up."
    raise KeyError(name)
"""


@asynccontextmanager
async def serving_to(log, env):
    with log.open("wb") as file:
        process = await start(env, "serve", cwd=log.parent, stdout=file, stderr=file)
    try:
        yield
    finally:
        process.kill()  # a turn is left waiting, which a gentle stop would wait for
        await process.wait()


async def talk(place, model):
    """Use most of the product, and have each party fail once."""
    ana, general = place.add_user("Ana Quokka"), await place.add_channel("quokka-talk")
    dm, files = place.dm(ana), [("quokka.txt", "text/plain", b"quokka"), ("quokka.pdf", "", b"x")]
    model.answer = in_turn(["A quok", CUT], "A quokka!")
    root = await place.ask(ana, general, "I live in Quokka. " + FILLER, files=files)
    place.fail("post", "rate_limit")
    tools = [ToolCall("search_memory", {"query": MARKER}), ToolCall("lookup", {"name": MARKER})]
    model.answer = in_turn(tools, "Found the quokka.")
    await place.ask(ana, general, "Which quokka? " + FILLER, thread=root)
    model.answer = in_turn(Failure(401), "Quokka again.")
    await place.edit(await place.ask(ana, dm, "I keep a quokka."), "I keep two quokkas.")
    for command in ("remember I like quokkas", "show quokka", "export", "why quokka"):
        await place.command(ana, dm, f"/memory {command}")
    question = await place.command(ana, dm, "/memory forget like quokkas")
    await place.press(ana, question, question.buttons[0])
    await idle(place.db)


async def leave_work_undone(place, model, log):
    """Have learning fail on an answer that quotes the message, and a turn wait for the model."""
    model.structured, model.answer = "A quokka, and no JSON.", "Quokka."
    await place.say(place.ana, place.dm(place.ana), "I feed a quokka.")
    await until(lambda: asyncio.to_thread(lambda: "Learning failed" in log.read_text()))
    asked = asyncio.Event()
    model.answer = lambda request: asked.set() or [asyncio.Event()]
    files = [("quokka.txt", "text/plain", b"quokka")]
    await place.say(place.ana, place.dm(place.ana), "And my quokka?", files=files)
    await asked.wait()


async def test_a_dump_and_the_logs_hold_nobodys_words(env, model, db, world, tmp_path):
    (tmp_path / "failing.py").write_text(FAILING_TOOL)
    model.plain, model.structured = "They spoke of a quokka.", scripted_learning
    log = tmp_path / "log"
    settings = {"RAPPORT_LOG_LEVEL": "debug", "RAPPORT_TOOLS": "failing:lookup"}
    settings["RAPPORT_PROMPT_TOKENS"] = "3000"  # so that it is soon summarised
    async with (
        FakeSlack(minute=0) as slack,
        FakeDiscord(rate_window=0) as discord,
        serving_to(log, env | settings | slack.env | discord.env),
    ):
        for fake in (slack, discord):
            place = Place(fake, env, None)
            place.db = db
            await fake.connected()
            await talk(place, model)
        await leave_work_undone(place, model, log)
        dump = await asyncio.to_thread(
            subprocess.check_output,
            [await postgres_programs() / "pg_dump", f"--dbname={env['DATABASE_URL']}"],
            text=True,
        )

    assert "They spoke of a quokka" in await world.dump()
    for table in ("messages", "facts", "turns", "checkpoint_blobs"):
        assert "\\\\x" in dump.partition(f"COPY public.{table} ")[2].partition("\n\\.\n")[0]
    logged = log.read_text()
    for event in ("Asking the model again", "got no answer", "KeyError"):
        assert event in logged
    for written in (MARKER, MARKER[1:].encode().hex()):  # a dump writes bytes in hexadecimal
        assert written not in dump.lower()
        assert written not in logged.lower()
