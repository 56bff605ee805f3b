"""`rapport import` and `rapport export`."""

import sys
import time
from pathlib import Path

from memory.db import accounts, learning
from memory.errors import RapportError
from memory.local import kind_of
from memory.refs import AccountRef
from memory.system import Memory
from memory.transfer import Exporter, Importer, Progress
from service.commands.input import known_account
from service.models import NO_MODEL, MissingChat
from service.settings import load_settings
from service.wiring import open_core

REPORT_SECONDS = 2
MOST_FAILURES = 3  # in a row


class Reporter:
    """Progress on standard error, a line every few seconds."""

    def __init__(self) -> None:
        self._reported_at = time.monotonic()

    def __call__(self, line: str, *, always: bool = False) -> None:
        if always or time.monotonic() - self._reported_at > REPORT_SECONDS:
            self._reported_at = time.monotonic()
            print(line, file=sys.stderr, flush=True)

    def storing(self, progress: Progress) -> None:
        if progress.done:
            return self(f"Stored {progress.done:,} of {progress.total:,}.")
        calls = f"Learning will take about {progress.model_calls:,} model calls."
        return self(f"Read {progress.total:,} entries. {calls}", always=True)


async def import_file(file: Path, user: str | None, room: str, *, learn: bool) -> None:
    settings, person = load_settings(), AccountRef.parse(user) if user is not None else None
    kind_of(room)
    report = Reporter()
    async with open_core(settings) as core:
        memory = core.memory
        async with memory.db.connection() as conn:
            owner = await accounts.ensure(conn, person) if person else None
        imported = await Importer(memory.db, memory.jobs).import_file(
            file, user=owner, room=room, learn=learn, by_operator=True, progress=report.storing
        )
        indexed = 0
        while done := await memory.index.catch_up():
            indexed += done
            report(f"Made {indexed:,} searchable.")
        print(imported, flush=True)
        if learn and isinstance(core.background_chat, MissingChat):
            report(f"It is searchable. Learning waits for a model. {NO_MODEL}", always=True)
        elif learn:
            await _learn(memory, report)


async def _learn(memory: Memory, report: Reporter) -> None:
    """Learn here and now. If this is stopped, a worker or the next import goes on from there."""
    facts = failures = 0
    while learned := await memory.learner.learn_next():
        facts += len(learned.facts)
        async with memory.db.connection() as conn:
            waiting = await learning.count_waiting(conn)
        failures = failures + 1 if learned.failed else 0
        if failures == MOST_FAILURES:
            raise RapportError(
                f"The import is stored and searchable, but learning has stopped. {learned.failed}"
            )
        report(f"Facts learned: {facts:,}. Messages to go: {waiting:,}.")
    report(f"Facts learned: {facts:,}.", always=True)


async def export(user: str) -> None:
    settings, person = load_settings(), AccountRef.parse(user)
    async with open_core(settings) as core:
        account = await known_account(core.memory.db, person)
        async for page in Exporter(core.memory.db).export(account):
            sys.stdout.buffer.write(page)
        sys.stdout.flush()
