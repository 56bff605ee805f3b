"""Tokens spent, by day (UTC), person and purpose."""

from collections.abc import Sequence
from typing import NamedTuple

import orjson

from memory.db.database import Connection
from memory.ids import AccountId


class Call(NamedTuple):
    account_id: AccountId | None
    purpose: str
    tokens: int


async def add(conn: Connection, calls: Sequence[Call]) -> None:
    # In a fixed order, so that two workers cannot deadlock.
    await conn.execute(
        """INSERT INTO token_use AS u
        SELECT (now() AT TIME ZONE 'UTC')::date, account_id, purpose, count(*), sum(tokens)
        FROM json_to_recordset(%s::json) AS call (account_id bigint, purpose text, tokens bigint)
        GROUP BY account_id, purpose ORDER BY account_id, purpose
        ON CONFLICT (day, account_id, purpose)
        DO UPDATE SET calls = u.calls + excluded.calls, tokens = u.tokens + excluded.tokens""",
        [orjson.dumps([call._asdict() for call in calls]).decode()],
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
