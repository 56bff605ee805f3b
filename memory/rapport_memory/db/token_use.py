"""Tokens spent, by day (UTC), person and purpose."""

from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId


async def add(
    conn: Connection, account_id: AccountId | None, purpose: str, tokens: int, cached: int
) -> None:
    """Count one call. `cached` is the part of its tokens that the provider read from its cache."""
    await conn.execute(
        """INSERT INTO token_use AS u (day, account_id, purpose, calls, tokens, cached_tokens)
        VALUES ((now() AT TIME ZONE 'UTC')::date, %s, %s, 1, %s, %s)
        ON CONFLICT (day, account_id, purpose) DO UPDATE
        SET calls = u.calls + 1, tokens = u.tokens + excluded.tokens,
            cached_tokens = u.cached_tokens + excluded.cached_tokens""",
        [account_id, purpose, tokens, cached],
    )


async def today(conn: Connection, account_id: AccountId) -> tuple[int, int]:
    """Count today's tokens: one account's, and everyone's."""
    [row] = await conn.rows(
        """SELECT coalesce(sum(tokens) FILTER (WHERE account_id = %s), 0)::bigint AS own,
            coalesce(sum(tokens), 0)::bigint AS total
        FROM token_use WHERE day = (now() AT TIME ZONE 'UTC')::date""",
        [account_id],
    )
    return row["own"], row["total"]
