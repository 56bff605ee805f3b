"""The ids under which messages and facts travel between installations."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, FactId, MessageId
from rapport_memory.refs import AccountRef

Holder = Literal["message", "fact"]


@dataclass(frozen=True)
class ExternalId:
    """With neither id, its holder has been erased, or is an export itself."""

    message_id: MessageId | None = None
    fact_id: FactId | None = None


async def find(conn: Connection, owner: AccountRef, uids: Iterable[UUID]) -> dict[UUID, ExternalId]:
    rows = await conn.rows(
        """SELECT p.* FROM passports p JOIN accounts a ON a.id = p.account_id
        WHERE (a.platform, a.tenant, a.key) = (%s, %s, %s) AND p.uid = ANY(%s::uuid[])""",
        [owner.platform.value, owner.tenant, owner.user, list(uids)],
    )
    return {row["uid"]: ExternalId(row["message_id"], row["fact_id"]) for row in rows}


async def record(conn: Connection, owner: AccountId, arrived: Mapping[UUID, ExternalId]) -> int:
    """Keep the ids that things arrived under, and count the new ones."""
    return await conn.execute(
        """INSERT INTO passports (account_id, uid, message_id, fact_id)
        SELECT %s, * FROM unnest(%s::uuid[], %s::bigint[], %s::bigint[]) ON CONFLICT DO NOTHING""",
        [
            owner,
            list(arrived),
            [passport.message_id for passport in arrived.values()],
            [passport.fact_id for passport in arrived.values()],
        ],
    )


async def issue(conn: Connection, holder: Holder, ids: Iterable[int]) -> dict[int, UUID]:
    """Read the ids that things leave under, making those they lack. Call it behind the fence."""
    wanted = [list(ids)]
    await conn.execute(
        f"""INSERT INTO passports (account_id, {holder}_id)
        SELECT account_id, id FROM {holder}s h
        WHERE id = ANY(%s) AND NOT EXISTS (SELECT FROM passports WHERE {holder}_id = h.id)""",
        wanted,
    )
    query = f"SELECT {holder}_id AS id, uid FROM passports WHERE {holder}_id = ANY(%s) ORDER BY uid"
    return {row["id"]: row["uid"] for row in await conn.rows(query, wanted)}
