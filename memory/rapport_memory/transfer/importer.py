"""Import a file whole or not at all: read it once to check and count, and again to store it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable

from rapport_memory.db import accounts, imports
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.long_write import WriteConflict, check_conflicts, enter_fence, long_write
from rapport_memory.db.reminders import MAX_REMINDERS
from rapport_memory.errors import RapportError
from rapport_memory.forgetting.cause import Reason
from rapport_memory.jobs import Jobs
from rapport_memory.records import Account
from rapport_memory.refs import AccountRef
from rapport_memory.team import NO_TEAM_MEMORY, TeamMemory
from rapport_memory.transfer.entries import (
    FactEntry,
    ItemEntry,
    MessageEntry,
    RecallEntry,
    ReminderEntry,
    SettingsEntry,
)
from rapport_memory.transfer.estimate import estimate_import
from rapport_memory.transfer.fact_writer import FactWriter
from rapport_memory.transfer.files import Source
from rapport_memory.transfer.item_writer import write_item
from rapport_memory.transfer.message_writer import MessageWriter
from rapport_memory.transfer.reader import batches
from rapport_memory.transfer.reminder_writer import write_reminder
from rapport_memory.transfer.request import ImportRequest
from rapport_memory.transfer.results import ImportEstimate, ImportResult, Skip, Unread
from rapport_memory.transfer.targets import ImportTargets

ATTEMPTS = 5
WHOLE_ERASURES = [Reason.FORGET_ALL.value, Reason.OPERATOR.value, Reason.ADMIN.value]


class Importer:
    def __init__(self, db: Database, jobs: Jobs, team: TeamMemory = NO_TEAM_MEMORY) -> None:
        self._db = db
        self._jobs = jobs
        self._team = team
        self._writing = asyncio.Lock()  # so that waiting imports hold no connection

    async def import_file(
        self,
        path: Source,
        *,
        user: AccountRef | None = None,
        room: str = "dm",
        learn: bool = True,
        by_operator: bool = False,
        announce: Callable[[ImportEstimate], Awaitable[None]] | None = None,
        progress: Callable[[int], None] = lambda _: None,
        reading: Callable[[int], None] = lambda _: None,
    ) -> ImportResult:
        """Store a file, given by its path or as bytes, and wake the workers to index and learn it.

        `reading` is told how many entries have been checked, `announce` is awaited before any is
        stored, and `progress` is told how many have been since. On a `RapportError`, a cancellation
        or a crash, nothing is stored.
        """
        async with self._db.connection() as conn:
            last_erasure = await imports.last_erasure_id(conn)
            known = await accounts.find(conn, user) if user else None
        name = known.name if known else user.user if user else ""
        request = ImportRequest(user, room, learn, by_operator, name)
        expected = await estimate_import(self._db, path, request, reading)
        if announce is not None:
            await announce(expected)
        async with self._writing:
            for _ in range(ATTEMPTS):
                try:
                    return await self._store(path, request, progress, last_erasure)
                except WriteConflict:
                    continue
        raise RapportError("This memory kept changing, so nothing was imported. Try again.")

    async def _store(
        self,
        source: Source,
        request: ImportRequest,
        progress: Callable[[int], None],
        last_erasure: int,
    ) -> ImportResult:
        result, done = ImportResult(), 0
        to_set: list[ReminderEntry] = []
        async with long_write(self._db) as conn:
            targets, after = ImportTargets(conn), await imports.last_message_id(conn)
            messages = MessageWriter(conn, targets, result, request.learn, after, self._team)
            facts = FactWriter(conn, targets, result, after)
            async for batch in batches(source, request):
                for left_out in (entry for entry in batch if isinstance(entry, Skip | Unread)):
                    result.skip(left_out)
                for settings in (entry for entry in batch if isinstance(entry, SettingsEntry)):
                    await facts.apply(settings)
                await messages.write([entry for entry in batch if isinstance(entry, MessageEntry)])
                if stated := [entry for entry in batch if isinstance(entry, FactEntry)]:
                    await facts.write(stated)
                if recalled := [entry for entry in batch if isinstance(entry, RecallEntry)]:
                    await messages.link(recalled)
                for entry in (entry for entry in batch if isinstance(entry, ReminderEntry)):
                    if len(to_set) < MAX_REMINDERS:
                        to_set.append(entry)
                    else:
                        result.skip(Skip.TOO_MANY_REMINDERS)
                for item in (entry for entry in batch if isinstance(entry, ItemEntry)):
                    await write_item(conn, targets, item, result)
                await check_conflicts(conn)
                done += len(batch)
                progress(done)

            await enter_fence(conn)
            await _refuse_if_erased(conn, last_erasure, targets.accounts.values())
            if await imports.wrote_over_a_tombstone(conn, after):
                raise WriteConflict
            if not await facts.sources_are_intact():
                raise WriteConflict
            for entry in to_set:
                await write_reminder(conn, entry, result)
            if result.messages or result.facts or result.items:
                await self._jobs.index_and_learn(conn)
        return result


async def _refuse_if_erased(conn: Connection, after: int, people: Iterable[Account]) -> None:
    erased = await imports.erased_since(conn, after, WHOLE_ERASURES)
    if any(erased.intersection(account.person) for account in people):
        raise RapportError(
            "This memory was erased during the import, so nothing was imported. Start it again "
            "if the file is still wanted."
        )
