"""Blocks set by a space's admins, and what is left of each person's allowance."""

from collections.abc import Collection
from datetime import datetime

from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId
from rapport_memory.refs import AccountRef, Platform, SpaceRef


async def set_blocked(conn: Connection, space: SpaceRef, account: AccountId, blocked: bool) -> None:
    await conn.execute(
        "INSERT INTO blocks VALUES (%s, %s) ON CONFLICT DO NOTHING"
        if blocked
        else "DELETE FROM blocks WHERE space = %s AND account_id = %s",
        [str(space), account],
    )


async def is_blocked(conn: Connection, space: SpaceRef, ref: AccountRef) -> bool:
    return bool(
        await conn.execute(
            """SELECT FROM blocks JOIN accounts a ON a.id = account_id
            WHERE (space, platform, tenant, key) = (%s, %s, %s, %s)""",
            [str(space), ref.platform.value, ref.tenant, ref.user],
        )
    )


async def spaces_of(conn: Connection, platform: Platform, channels: Collection[str]) -> list[str]:
    """Name the spaces that these channels are known to be in."""
    query = "SELECT DISTINCT space FROM rooms WHERE starts_with(space, %s) AND key = ANY(%s)"
    found = await conn.column(query, [f"{platform}:", list(channels)])
    return [SpaceRef.parse(space).key for space in found]


async def lock_allowance(conn: Connection, account: AccountId) -> tuple[list[datetime], bool]:
    [row] = await conn.rows(
        """INSERT INTO allowances (account_id) VALUES (%s)
        ON CONFLICT (account_id) DO UPDATE SET account_id = excluded.account_id RETURNING *""",
        [account],
    )
    return row["recent"], row["noticed"]


async def set_allowance(
    conn: Connection, account: AccountId, recent: list[datetime], noticed: bool
) -> None:
    query = "UPDATE allowances SET recent = %s, noticed = %s WHERE account_id = %s"
    await conn.execute(query, [recent, noticed, account])
