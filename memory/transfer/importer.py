"""Import a file whole or not at all: read it once to check and count, and again to store it."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from memory.db import importing
from memory.db.database import Connection, Database
from memory.db.long_write import GaveWay, enter_fence, give_way, long_write
from memory.errors import RapportError
from memory.forgetting.cause import Reason
from memory.jobs import Jobs
from memory.records import Account
from memory.transfer.arrivals import standings
from memory.transfer.directory import Directory
from memory.transfer.entries import Recalled, Said, Settings, Stated
from memory.transfer.fact_writer import FactWriter
from memory.transfer.files import Source
from memory.transfer.message_writer import MessageWriter, teaches
from memory.transfer.reading import batches
from memory.transfer.request import Request
from memory.transfer.results import Imported, Progress, Skip

ATTEMPTS = 5
WHOLE_ERASURES = [Reason.FORGET_ALL.value, Reason.OPERATOR.value, Reason.ADMIN.value]

Report = Callable[[Progress], None]


class Importer:
    def __init__(self, db: Database, jobs: Jobs) -> None:
        self._db = db
        self._jobs = jobs
        self._writing = asyncio.Lock()  # so that waiting imports hold no connection

    async def import_file(
        self,
        path: Source,
        *,
        user: Account | None = None,
        room: str = "dm",
        learn: bool = True,
        by_operator: bool = False,
        progress: Report = lambda _: None,
    ) -> Imported:
        """Store a file, given by its path or as bytes, and wake the workers to index and learn it.

        On a `RapportError`, a cancellation or a crash, nothing of it is stored.
        """
        request = Request(user, room, learn, by_operator)
        async with self._db.connection() as conn:
            last_erasure = await importing.last_erasure_id(conn)
        plan = await self._plan(path, request)
        progress(plan)
        async with self._writing:
            for _ in range(ATTEMPTS):
                try:
                    return await self._store(path, request, plan, progress, last_erasure)
                except GaveWay:
                    continue
        raise RapportError("This memory kept changing, so nothing was imported. Try again.")

    async def _plan(self, source: Source, request: Request) -> Progress:
        total = records = model_calls = 0
        learn = request.learn and not (request.user and request.user.paused)
        async for batch in batches(source, request):
            total += len(batch)
            records += sum(isinstance(entry, Said | Stated) for entry in batch)
            request.check_count(records)
            said = [entry for entry in batch if learn and isinstance(entry, Said)]
            if lessons := await asyncio.to_thread(list, filter(teaches, said)):
                async with self._db.connection() as conn:
                    model_calls += (await standings(conn, lessons)).count("new")
        return Progress(0, total, model_calls)

    async def _store(
        self, source: Source, request: Request, plan: Progress, progress: Report, last_erasure: int
    ) -> Imported:
        result, done = Imported(), 0
        async with long_write(self._db) as conn:
            directory, after = Directory(conn), await importing.last_message_id(conn)
            messages = MessageWriter(conn, directory, result, request.learn, after)
            facts = FactWriter(conn, directory, result, after)
            async for batch in batches(source, request):
                result.skipped.update(entry for entry in batch if isinstance(entry, Skip))
                for settings in (entry for entry in batch if isinstance(entry, Settings)):
                    await facts.apply(settings)
                await messages.write([entry for entry in batch if isinstance(entry, Said)])
                if stated := [entry for entry in batch if isinstance(entry, Stated)]:
                    await facts.write(stated)
                if recalled := [entry for entry in batch if isinstance(entry, Recalled)]:
                    await messages.link(recalled)
                await give_way(conn)
                done += len(batch)
                progress(replace(plan, done=done))

            await enter_fence(conn)
            await _refuse_if_erased(
                conn, last_erasure, [request.user, *directory.accounts.values()]
            )
            if await importing.wrote_over_a_tombstone(conn, after):
                raise GaveWay
            if not await facts.rests_on_nothing_erased():
                raise GaveWay
            if result.messages or result.facts:
                await self._jobs.digest(conn)
        return result


async def _refuse_if_erased(conn: Connection, after: int, people: list[Account | None]) -> None:
    erased = await importing.erased_since(conn, after, WHOLE_ERASURES)
    if any(erased.intersection(account.person) for account in people if account):
        raise RapportError(
            "This memory was erased during the import, so nothing was imported. Start it again "
            "if the file is still wanted."
        )
