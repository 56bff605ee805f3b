"""The first reading of a file: check all of it, and count what learning from it will cost."""

import asyncio

from memory.db import accounts, passports
from memory.db.database import Connection, Database
from memory.refs import AccountRef
from memory.transfer.arrivals import standings, teaches
from memory.transfer.entries import Said, Settings, Stated
from memory.transfer.files import Source
from memory.transfer.reading import batches
from memory.transfer.request import Request
from memory.transfer.results import Forecast


async def forecast(db: Database, source: Source, request: Request) -> Forecast:
    entries = records = model_calls = 0
    paused: dict[AccountRef, bool] = {}
    async for batch in batches(source, request):
        entries += len(batch)
        records += sum(isinstance(entry, Said | Stated) for entry in batch)
        request.check_count(records)
        if not request.learn:
            continue
        said = [entry for entry in batch if isinstance(entry, Said)]
        lessons = await asyncio.to_thread(list, filter(teaches, said))
        async with db.connection() as conn:
            for entry in batch:
                if isinstance(entry, Settings) and await _will_pause(conn, entry):
                    paused[entry.owner] = True
            for owner in {lesson.owner for lesson in lessons} - paused.keys():
                account = await accounts.find(conn, owner)
                paused[owner] = bool(account and account.paused)
            if lessons := [lesson for lesson in lessons if not paused[lesson.owner]]:
                model_calls += (await standings(conn, lessons)).count("new")
    return Forecast(entries, model_calls)


async def _will_pause(conn: Connection, settings: Settings) -> bool:
    return settings.paused and not await passports.find(conn, settings.owner, [settings.uid])
