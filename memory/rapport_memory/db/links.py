"""Links between two accounts of one person, and the codes that make them."""

from datetime import timedelta

from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId

DIGEST_BYTES = 16


async def store_code(conn: Connection, account_id: AccountId, code: str, life: timedelta) -> None:
    """Store a code's hash, in place of the account's earlier one."""
    await conn.execute(
        """INSERT INTO link_codes VALUES (%s, %s, now() + %s) ON CONFLICT (account_id)
        DO UPDATE SET digest = excluded.digest, expires_at = excluded.expires_at""",
        [account_id, conn.cipher.keyed_hash(code, DIGEST_BYTES), life],
    )


async def count_try(conn: Connection, account_id: AccountId, period: timedelta) -> int:
    """Count an attempt to enter a code, and return the attempts in the current period."""
    tries: int = await conn.value(
        """INSERT INTO link_tries AS t VALUES (%s, 1, now() + %s) ON CONFLICT (account_id) DO UPDATE
        SET tries = CASE WHEN t.expires_at > now() THEN t.tries + 1 ELSE 1 END,
            expires_at = CASE WHEN t.expires_at > now() THEN t.expires_at
                ELSE excluded.expires_at END
        RETURNING tries""",
        [account_id, period],
    )
    return tries


async def redeem(conn: Connection, code: str) -> AccountId | None:
    """Use a code up, and say whose it was."""
    owner: AccountId | None = await conn.value(
        "DELETE FROM link_codes WHERE digest = %s AND expires_at > now() RETURNING account_id",
        [conn.cipher.keyed_hash(code, DIGEST_BYTES)],
    )
    return owner


async def link(conn: Connection, one: AccountId, other: AccountId) -> bool:
    """Link two accounts, unless either has a link. Call it in a transaction."""
    pair = sorted([one, other])
    await conn.execute("LOCK links IN SHARE ROW EXCLUSIVE MODE")  # no index spans both columns
    await conn.execute("DELETE FROM link_codes WHERE account_id = ANY(%s)", [pair])
    return bool(
        await conn.execute(
            """INSERT INTO links SELECT %s, %s WHERE NOT EXISTS (
                SELECT FROM links WHERE ARRAY[first_id, second_id] && %s::bigint[])""",
            [*pair, pair],
        )
    )


async def unlink(conn: Connection, account_id: AccountId) -> bool:
    """End an account's link, with whatever either side shared or was asked to confirm across it."""
    query = "DELETE FROM links WHERE %s IN (first_id, second_id) RETURNING *"
    if not (row := await conn.row(query, [account_id])):
        return False
    pair = [list(row.values())]
    await conn.execute(
        """DELETE FROM shares s USING facts f
        WHERE s.account_id = ANY(%s) AND f.id = s.fact_id AND f.account_id <> s.account_id""",
        pair,
    )
    await conn.execute("DELETE FROM confirmations WHERE account_id = ANY(%s)", pair)
    return True
