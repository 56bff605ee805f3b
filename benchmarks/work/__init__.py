"""Real jobs through the whole product, printed for a reader to judge."""

import io
import json
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from rich.console import Console

from benchmarks.models import settings_for
from benchmarks.work.jobs import JOBS, Job
from rapport_bots.terminal.chat import TerminalChat
from rapport_bots.terminal.client import TerminalClient
from rapport_memory.db import accounts, threads
from rapport_memory.db.database import Database
from rapport_memory.db.messages import NewMessage, append
from rapport_memory.models.errors import ModelError
from rapport_memory.records import FactKind
from rapport_memory.refs import TERMINAL, AccountRef, MessageRef, Platform, RoomKind
from rapport_service.commands.user_options import audience_of
from rapport_service.wiring import Core, build_bots, open_core
from tests.databases import new_database
from tests.fakes.learning import scripted_learning
from tests.fakes.model import NAME, Failure, FakeModel, Request, ToolCall
from tests.postgres import ThrowawayPostgres
from tests.world import World

TOOLS = frozenset(f"benchmarks.work.jobs:{name}" for name in ("get_ticket", "read_status_page"))


async def run(data: Path | None = None, replay: Path | None = None) -> None:
    """Ask the model that the settings name, or else take its answers from the folder `replay`."""
    async with ThrowawayPostgres() as postgres:
        for number, job in enumerate(JOBS, 1):
            async with AsyncExitStack() as stack:
                _, url = stack.enter_context(new_database(postgres.url))
                own = {"tools": TOOLS, "time_zone": ZoneInfo("Europe/Berlin")}
                if replay:
                    model = await stack.enter_async_context(FakeModel())
                    model.answer, model.structured = Replay(replay, number), scripted_learning
                    own |= {"base_url": model.url, "model": NAME, "background_model": None}
                settings = settings_for(url).model_copy(update=own)
                core = await stack.enter_async_context(open_core(settings, may_try_out=True))
                print(f"\n### {number}. {job.name}: {job.wanted}\n\n{await _answer(core, job)}")


class Replay:
    """Writes each request to `JOB-CALL.request.json`, and answers from `JOB-CALL.answer.json`.

    An answer is `{"text": "…", "tool_calls": [{"name": "…", "arguments": {…}}]}`. A job ends at
    the first one that is missing, so run it again until none is.
    """

    def __init__(self, folder: Path, job: int) -> None:
        self._folder, self._job, self._calls = folder, job, 0

    def __call__(self, request: Request) -> object:
        self._calls += 1
        stem = self._folder / f"{self._job:02}-{self._calls}"
        if not (answer := stem.with_suffix(".answer.json")).exists():
            asked = json.dumps(request.body, ensure_ascii=False, indent=1)
            stem.with_suffix(".request.json").write_text(asked, encoding="utf-8")
            return Failure(404)
        given = json.loads(answer.read_text(encoding="utf-8"))
        return [given.get("text", ""), *(ToolCall(**call) for call in given.get("tool_calls", ()))]


async def _answer(core: Core, job: Job) -> str:
    db, screen = core.memory.db, io.StringIO()
    world, long_ago = World(db), datetime.now(UTC) - timedelta(days=30)
    for days, (text, slot) in enumerate(job.facts):
        said = await world.say("ana", text, job.room, "facts", long_ago + timedelta(days))
        await world.fact(said, slot=slot, kind=FactKind.FACT if slot else FactKind.PREFERENCE)
    for days, (speaker, text) in enumerate(job.elsewhere):
        await world.say(speaker, text, job.room, "elsewhere", long_ago + timedelta(days))
    for hours, (room, speaker, text) in enumerate(job.channels, -len(job.channels)):
        await _say_in_channel(db, room, speaker, text, datetime.now(UTC) + timedelta(hours=hours))
    audience = await audience_of(db, AccountRef.parse("ana"), job.room)
    async with db.fenced() as conn:
        thread = await threads.ensure(conn, audience.room, TERMINAL, "job")
        for speaker, text in job.thread:
            author = await accounts.ensure(conn, AccountRef.parse(speaker.replace("bot", "ana")))
            said = NewMessage(thread, author.id, text, datetime.now(UTC), from_bot=speaker == "bot")
            await append(conn, [said])
    await core.memory.index.catch_up()

    client = TerminalClient(Console(file=screen), Path.cwd())
    bots = build_bots(core, {Platform.LOCAL: client})
    conversation = TerminalChat(core.memory, bots, client, core.chat.ready, audience, "job")
    try:
        for line in filter(None, [job.question, job.follow_up]):
            await conversation.handle(line)
    except ModelError as error:
        print(f"(No answer. {error})", file=screen)
    return screen.getvalue().strip()


async def _say_in_channel(db: Database, room: str, speaker: str, text: str, at: datetime) -> None:
    audience = await audience_of(db, AccountRef.parse(speaker), room)
    ref, is_open = MessageRef(TERMINAL, str(at)), audience.kind is RoomKind.OPEN
    async with db.fenced() as conn:
        top = await threads.ensure(conn, audience.room, TERMINAL, "")
        said = NewMessage(top, audience.speaker.id, text, at, ref, was_open=is_open, for_team=True)
        await append(conn, [said])
