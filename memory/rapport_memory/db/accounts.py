"""Accounts: the memory namespaces."""

from psycopg.rows import DictRow

from rapport_memory.db import exclusions, rooms
from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId
from rapport_memory.records import Account, Audience
from rapport_memory.refs import AccountRef, Platform, RoomRef
from rapport_memory.zones import zone_in

SELECT = """
    SELECT a.*, (SELECT first_id + second_id - a.id FROM links WHERE a.id IN (first_id, second_id))
        AS linked_id,
        (SELECT body FROM facts f WHERE f.account_id = a.id AND slot = 'time_zone' AND NOT EXISTS (
            SELECT FROM facts newer WHERE newer.topic = f.topic
                AND (newer.said_at, newer.id) > (f.said_at, f.id))
        ORDER BY said_at DESC, id DESC LIMIT 1) AS zone_fact
    FROM accounts a WHERE """


async def find(conn: Connection, ref: AccountRef) -> Account | None:
    query = SELECT + "(platform, tenant, key) = (%s, %s, %s)"
    row = await conn.row(query, [ref.platform.value, ref.tenant, ref.user])
    return from_row(conn, row) if row else None


async def get(conn: Connection, account_id: AccountId) -> Account:
    """Read an account. Erasing empties one but keeps its row, so that blocks and quotas stand."""
    [row] = await conn.rows(SELECT + "id = %s", [account_id])
    return from_row(conn, row)


async def ensure(
    conn: Connection, ref: AccountRef, name: str = "", time_zone: str | None = None
) -> Account:
    """Find or create an account, and keep its name and time zone current where they are given."""
    known = await find(conn, ref)
    if known and name in ("", known.name) and time_zone in (None, known.time_zone):
        return known
    account_id = await conn.value(
        """INSERT INTO accounts AS a (platform, tenant, key, name, time_zone)
        VALUES (%s, %s, %s, %s, %s) ON CONFLICT (platform, tenant, key) DO UPDATE
        SET name = coalesce(excluded.name, a.name),
            time_zone = coalesce(excluded.time_zone, a.time_zone)
        RETURNING id""",
        [
            ref.platform.value,
            ref.tenant,
            ref.user,
            conn.cipher.encrypt(name) if name else None,
            time_zone,
        ],
    )
    return await get(conn, account_id)


async def direct_audience(conn: Connection, account: Account) -> Audience:
    """Return the audience of someone's DM, which their commands have wherever they are typed."""
    return Audience(account, await rooms.ensure(conn, RoomRef.direct(account.ref)))


async def set_paused(conn: Connection, account_id: AccountId, paused: bool) -> None:
    async with conn.raw.transaction():
        await conn.execute("UPDATE accounts SET paused = %s WHERE id = %s", [paused, account_id])
        await exclusions.record_pause(conn, account_id, paused)


async def mark_greeted(conn: Connection, account_id: AccountId, *, of_team: bool) -> bool:
    """Record a greeting, which may tell of team memory. Return False if it would tell no news."""
    query = """UPDATE accounts SET greeted = true, told_of_team = told_of_team OR %s
        WHERE id = %s AND (NOT greeted OR %s AND NOT told_of_team)"""
    return bool(await conn.execute(query, [of_team, account_id, of_team]))


def from_row(conn: Connection, row: DictRow) -> Account:
    return Account(
        id=row["id"],
        ref=AccountRef(Platform(row["platform"]), row["tenant"], row["key"]),
        name=conn.decrypt(row["name"]) or row["key"],
        time_zone=row["time_zone"],
        paused=row["paused"],
        greeted=row["greeted"],
        told_of_team=row["told_of_team"],
        linked_id=row["linked_id"],
        chosen_zone=zone_in(conn.decrypt(row["zone_fact"])),
    )
