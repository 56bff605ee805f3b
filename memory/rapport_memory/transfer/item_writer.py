"""Store an export's items again. Their vectors follow later."""

from dataclasses import replace
from datetime import UTC, datetime

from rapport_memory.db import external_ids, store_items
from rapport_memory.db.database import Connection
from rapport_memory.db.external_ids import ExternalId
from rapport_memory.transfer.entries import ItemEntry
from rapport_memory.transfer.results import ImportResult, Skip
from rapport_memory.transfer.targets import ImportTargets, not_after_now


async def write_item(
    conn: Connection, targets: ImportTargets, entry: ItemEntry, result: ImportResult
) -> None:
    """Store an item, unless it has expired, was here before, or its key now holds another."""
    owner, item = await targets.account(entry.owner), entry.item
    known = (await external_ids.find(conn, entry.owner, [entry.uid])).get(entry.uid)
    if item.updated_at and not known:
        item = replace(item, updated_at=not_after_now(item.updated_at, result))
    if known and known.item_id:
        result.known += 1
    elif item.expires_at and item.expires_at <= datetime.now(UTC):
        result.skip(Skip.EXPIRED_ITEM)
    elif known:
        result.skip(Skip.ERASED)
    elif stored := await store_items.put(conn, owner.id, item, overwrite=False):
        await external_ids.record(conn, owner.id, {entry.uid: ExternalId(item_id=stored.id)})
        result.items += 1
    else:
        result.skip(Skip.KEY_TAKEN)
