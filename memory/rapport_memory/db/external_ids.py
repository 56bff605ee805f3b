"""The UUIDs that identify messages, facts and items in export files, kept in the table `passports`.

An id outlives its row, so that importing a file again does not bring back what was erased.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, FactId, ItemId, MessageId
from rapport_memory.refs import AccountRef

RowKind = Literal["message", "fact", "store_item"]


@dataclass(frozen=True)
class ExternalId:
    """The row behind a UUID. With no id, the row was erased, or the UUID names an export."""

    message_id: MessageId | None = None
    fact_id: FactId | None = None
    item_id: ItemId | None = None


async def find(conn: Connection, owner: AccountRef, uids: Iterable[UUID]) -> dict[UUID, ExternalId]:
    rows = await conn.rows(
        """SELECT p.* FROM passports p JOIN accounts a ON a.id = p.account_id
        WHERE (a.platform, a.tenant, a.key) = (%s, %s, %s) AND p.uid = ANY(%s::uuid[])""",
        [owner.platform.value, owner.tenant, owner.user, list(uids)],
    )
    return {
        row["uid"]: ExternalId(row["message_id"], row["fact_id"], row["store_item_id"])
        for row in rows
    }


async def record(conn: Connection, owner: AccountId, arrived: Mapping[UUID, ExternalId]) -> int:
    """Store UUIDs for an account's rows, and count those that are new."""
    return await conn.execute(
        """INSERT INTO passports (account_id, uid, message_id, fact_id, store_item_id)
        SELECT %s, * FROM unnest(%s::uuid[], %s::bigint[], %s::bigint[], %s::bigint[])
        ON CONFLICT DO NOTHING""",
        [
            owner,
            list(arrived),
            [each.message_id for each in arrived.values()],
            [each.fact_id for each in arrived.values()],
            [each.item_id for each in arrived.values()],
        ],
    )


async def issue(conn: Connection, kind: RowKind, ids: Iterable[int]) -> dict[int, UUID]:
    """Return the UUIDs of these rows, creating any that are missing. Call it behind the fence."""
    wanted = [list(ids)]
    await conn.execute(
        f"""INSERT INTO passports (account_id, {kind}_id)
        SELECT account_id, id FROM {kind}s h
        WHERE id = ANY(%s) AND NOT EXISTS (SELECT FROM passports WHERE {kind}_id = h.id)""",
        wanted,
    )
    query = f"SELECT {kind}_id AS id, uid FROM passports WHERE {kind}_id = ANY(%s) ORDER BY uid"
    return {row["id"]: row["uid"] for row in await conn.rows(query, wanted)}
