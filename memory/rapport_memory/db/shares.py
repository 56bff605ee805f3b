"""The private facts that people let a space use for them."""

from collections.abc import Iterable

from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, FactId
from rapport_memory.refs import SpaceRef


async def add(
    conn: Connection, account_id: AccountId, space: SpaceRef, fact_ids: Iterable[FactId | None]
) -> None:
    """Share these statements. None stands for the account's DM facts, now and later."""
    ids = list(fact_ids)
    await conn.execute(
        "INSERT INTO shares SELECT %s, %s, unnest(%s::bigint[]) ON CONFLICT DO NOTHING",
        [account_id, str(space), ids],
    )
    query = "UPDATE facts SET share_lapsed = false WHERE id = ANY(%s::bigint[]) AND share_lapsed"
    await conn.execute(query, [ids])


async def among(conn: Connection, fact_ids: Iterable[FactId]) -> set[FactId]:
    """Pick the statements that are shared by name."""
    query = "SELECT fact_id FROM shares WHERE fact_id = ANY(%s::bigint[])"
    return set(await conn.column(query, [list(fact_ids)]))


async def of(conn: Connection, account_id: AccountId) -> list[tuple[SpaceRef, FactId | None]]:
    """List an account's shares. A fact id of None stands for all of its DM's facts."""
    rows = await conn.rows("SELECT * FROM shares WHERE account_id = %s", [account_id])
    return [(SpaceRef.parse(row["space"]), row["fact_id"]) for row in rows]


async def drop(
    conn: Connection,
    account_id: AccountId | None = None,
    space: SpaceRef | None = None,
    topics: list[int] | None = None,
) -> int:
    """Withdraw the shares that meet all that is given, and count them."""
    return await conn.execute(
        """DELETE FROM shares WHERE account_id = coalesce(%(account)s, account_id)
        AND space = coalesce(%(space)s, space) AND (%(topics)s::bigint[] IS NULL
            OR fact_id IN (SELECT id FROM facts WHERE topic = ANY(%(topics)s)))""",
        {"account": account_id, "space": space and str(space), "topics": topics},
    )
