"""The first reading of a file: check all of it, and count what learning from it will cost."""

import asyncio
from collections.abc import Callable

from rapport_memory.db import accounts, external_ids
from rapport_memory.db.database import Connection, Database
from rapport_memory.refs import AccountRef
from rapport_memory.transfer.duplicates import needs_learning, statuses_of
from rapport_memory.transfer.entries import FactEntry, ItemEntry, MessageEntry, SettingsEntry
from rapport_memory.transfer.files import Source
from rapport_memory.transfer.reader import batches
from rapport_memory.transfer.request import ImportRequest
from rapport_memory.transfer.results import ImportEstimate


async def estimate_import(
    db: Database, source: Source, request: ImportRequest, progress: Callable[[int], None]
) -> ImportEstimate:
    """Validate the whole file without storing it, and count its entries and model calls."""
    entries = records = model_calls = 0
    paused: dict[AccountRef, bool] = {}
    async for batch in batches(source, request):
        entries += len(batch)
        progress(entries)
        records += sum(isinstance(entry, MessageEntry | FactEntry | ItemEntry) for entry in batch)
        request.check_count(records)
        if not request.learn:
            continue
        said = [entry for entry in batch if isinstance(entry, MessageEntry) and not entry.is_talk]
        to_learn = await asyncio.to_thread(list, filter(needs_learning, said))
        async with db.connection() as conn:
            for entry in batch:
                if isinstance(entry, SettingsEntry) and await _will_pause(conn, entry):
                    paused[entry.owner] = True
            for owner in {entry.owner for entry in to_learn} - paused.keys():
                account = await accounts.find(conn, owner)
                paused[owner] = bool(account and account.paused)
            if to_learn := [entry for entry in to_learn if not paused[entry.owner]]:
                model_calls += (await statuses_of(conn, to_learn)).count("new")
    return ImportEstimate(entries, model_calls)


async def _will_pause(conn: Connection, settings: SettingsEntry) -> bool:
    return settings.paused and not await external_ids.find(conn, settings.owner, [settings.uid])
