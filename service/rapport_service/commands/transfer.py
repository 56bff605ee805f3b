"""`rapport import` and `rapport export`."""

import sys
import time
from contextlib import nullcontext
from pathlib import Path

from rapport_bots.platform.errors import PlatformError
from rapport_bots.registry import PLATFORMS
from rapport_bots.workspace_import import WorkspaceImport
from rapport_memory.assembly import Memory
from rapport_memory.db import imports, learning_queue, search_index
from rapport_memory.errors import RapportError
from rapport_memory.local import kind_of
from rapport_memory.refs import AccountRef, Platform
from rapport_memory.transfer import (
    Exporter,
    Importer,
    ImportEstimate,
    ImportResult,
    formats,
    limits,
)
from rapport_memory.transfer.files import explain_file_errors
from rapport_memory.transfer.formats import Contents, Format
from rapport_service import platforms
from rapport_service.commands.user_options import known_account
from rapport_service.models import NO_MODEL, MissingChat
from rapport_service.settings import load_settings
from rapport_service.wiring import Core, build_policy, open_core

REPORT_SECONDS = 2
MOST_FAILURES = 3  # in a row
WORKSPACES = {Format.SLACK: Platform.SLACK, Format.DISCORD: Platform.DISCORD}
NO_TEAM_FACTS = (
    "Team facts wait for a model that may word them: not a small one, nor word for word."
)
NO_VECTORS = (
    "The embedder failed, so they are found by their words alone. Once it works, `rapport serve` "
    "or the next chat, search or import embeds them."
)


class ImportProgress:
    """Progress on standard error, a line every few seconds."""

    def __init__(self) -> None:
        self._reported_at = time.monotonic()
        self._entries = 0

    def __call__(self, line: str, *, always: bool = False) -> None:
        if always or time.monotonic() - self._reported_at > REPORT_SECONDS:
            self._reported_at = time.monotonic()
            print(line, file=sys.stderr, flush=True)

    async def read(self, forecast: ImportEstimate) -> None:
        self._entries = forecast.entries
        self(str(forecast), always=True)

    def reading(self, entries: int) -> None:
        self(f"Read {entries:,}.")

    def stored(self, entries: int) -> None:
        self(f"Stored {entries:,} of {self._entries:,}.")


async def import_file(file: Path, user: str | None, room: str, *, learn: bool) -> None:
    """Store and index a file, then learn from it in this process if asked and able to."""
    settings, person = load_settings(), AccountRef.parse(user) if user is not None else None
    kind_of(room)
    report = ImportProgress()
    async with open_core(settings) as core:
        memory = core.memory
        with formats.opened(file, limits.WORKSPACE_BYTES) as contents:
            is_workspace = contents.format in WORKSPACES
            if is_workspace and (person or room != "dm"):
                raise RapportError(
                    "This export names its own people and channels. Leave out --user and --room."
                )
            if is_workspace:
                imported = await _import_workspace(core, contents, report, learn=learn)
        if not is_workspace:
            importer = Importer(memory.db, memory.jobs, build_policy(settings).team)
            imported = await importer.import_file(
                file,
                user=person,
                room=room,
                learn=learn,
                by_operator=True,
                announce=report.read,
                progress=report.stored,
                reading=report.reading,
            )
        await _index(memory, report)
        print(imported, flush=True)
        async with memory.db.connection() as conn:
            if unembedded := await search_index.count_unembedded(conn):
                report(f"Texts without vectors: {unembedded:,}. {NO_VECTORS}", always=True)
        if not (learn and await (_waiting_talk if is_workspace else _waiting)(memory)):
            return
        if isinstance(core.background_chat, MissingChat):
            report(f"It is searchable. Learning waits for a model. {NO_MODEL}", always=True)
        else:
            await (_learn_talk if is_workspace else _learn)(memory, report)


async def _import_workspace(
    core: Core, contents: Contents, report: ImportProgress, *, learn: bool
) -> ImportResult:
    platform, memory = WORKSPACES[contents.format], core.memory
    configured = platforms.configured(core.settings).get(platform)
    adapter = configured or PLATFORMS[platform].load(core.settings)
    try:
        with explain_file_errors():
            async with adapter.client() if configured else nullcontext() as client:
                export = await adapter.read_export(contents.members, client)
                export.unread += contents.unread
                policy = build_policy(core.settings)
                job = WorkspaceImport(
                    memory.db, memory.jobs, policy, platform, client, export, learn
                )
                await report.read(await job.estimate(report.reading))
                return await job.run(report.stored)
    except PlatformError as error:
        raise RapportError(
            f"{platform.title()} could not be asked about the channels ({error}). `rapport doctor` "
            "checks the token. Then run the import again: it keeps what it has stored."
        ) from None


async def _index(memory: Memory, report: ImportProgress) -> None:
    indexed = 0
    while done := await memory.index.catch_up():
        indexed += done
        report(f"Made {indexed:,} searchable.")


async def _learn_talk(memory: Memory, report: ImportProgress) -> None:
    """Learn team facts here and now, until a batch fails or today's tokens are used up."""
    if not memory.batch_learner.is_on:
        report(f"It is searchable. {NO_TEAM_FACTS}", always=True)
        return
    while await memory.batch_learner.learn_next():
        report(f"Learning team facts. Messages to go: {await _waiting_talk(memory):,}.")
    if waiting := await _waiting_talk(memory):
        report(f"Messages left for `rapport serve` to learn from: {waiting:,}.", always=True)
    else:
        report("Team facts are learned.", always=True)


async def _waiting_talk(memory: Memory) -> int:
    async with memory.db.connection() as conn:
        return await imports.count_waiting_talk(conn)


async def _learn(memory: Memory, report: ImportProgress) -> None:
    """Learn here and now. If this is stopped, a worker or the next import goes on from there."""
    facts = failures = 0
    while learned := await memory.learner.learn_next():
        facts += len(learned.facts)
        failures = failures + 1 if learned.failed else 0
        if failures == MOST_FAILURES:
            raise RapportError(
                f"The import is stored and searchable, but learning has stopped. {learned.failed}"
            )
        report(f"Facts learned: {facts:,}. Messages to go: {await _waiting(memory):,}.")
    report(f"Facts learned: {facts:,}.", always=True)
    if waiting := await _waiting(memory):  # after a failure, over a limit, or with a worker
        report(f"Messages left for `rapport serve` or a later import: {waiting:,}.", always=True)


async def _waiting(memory: Memory) -> int:
    async with memory.db.connection() as conn:
        return await learning_queue.count_waiting(conn)


async def export(user: str) -> None:
    settings, person = load_settings(), AccountRef.parse(user)
    async with open_core(settings) as core:
        account = await known_account(core.memory.db, person)
        async for page in Exporter(core.memory.db).export(account):
            sys.stdout.buffer.write(page)
        sys.stdout.flush()
