"""Tokens spent, by day (UTC), person and purpose, and again by room, split into their kinds."""

from collections.abc import Collection
from datetime import timedelta
from typing import NamedTuple

from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, RoomId

TODAY = "(now() AT TIME ZONE 'UTC')::date"
_ADD_BY_ROOM = """INSERT INTO room_token_use AS r {}
    ON CONFLICT (day, space, room_id, account_id, purpose) DO UPDATE
    SET input_tokens = r.input_tokens + excluded.input_tokens,
        cached_tokens = r.cached_tokens + excluded.cached_tokens,
        output_tokens = r.output_tokens + excluded.output_tokens"""


class Call(NamedTuple):
    """One call to a model."""

    account_id: AccountId | None
    room_id: RoomId | None
    purpose: str
    input: int  # without the cached part
    cached: int
    output: int


async def add(conn: Connection, call: Call) -> None:
    by_room = f"""VALUES ({TODAY}, (SELECT space FROM rooms WHERE id = %(room_id)s), %(room_id)s,
        %(account_id)s, %(purpose)s, %(input)s, %(cached)s, %(output)s)"""
    await conn.execute(
        f"""WITH by_room AS ({_ADD_BY_ROOM.format(by_room)})
        INSERT INTO token_use AS u
            (day, account_id, purpose, calls, tokens, cached_tokens, split_tokens)
        VALUES ({TODAY}, %(account_id)s, %(purpose)s, 1, %(tokens)s, %(cached)s, %(tokens)s)
        ON CONFLICT (day, account_id, purpose) DO UPDATE
        SET calls = u.calls + 1, tokens = u.tokens + excluded.tokens,
            cached_tokens = u.cached_tokens + excluded.cached_tokens,
            split_tokens = u.split_tokens + excluded.split_tokens""",
        call._asdict() | {"tokens": call.input + call.cached + call.output},
    )


async def anonymise(
    conn: Connection,
    accounts: Collection[AccountId] | None = None,
    rooms: Collection[RoomId] | None = None,
    older_than: timedelta | None = None,
) -> None:
    """Forget who spent a room's tokens, in the rows that meet every filter. The sums stay."""
    merged = """SELECT day, space, room_id, NULL, purpose,
        sum(input_tokens), sum(cached_tokens), sum(output_tokens) FROM gone GROUP BY 1, 2, 3, 5"""
    await conn.execute(
        f"""WITH gone AS (
            DELETE FROM room_token_use WHERE account_id IS NOT NULL
                AND (%(accounts)s::bigint[] IS NULL OR account_id = ANY(%(accounts)s))
                AND (%(rooms)s::bigint[] IS NULL OR room_id = ANY(%(rooms)s))
                AND (%(age)s::interval IS NULL OR day < {TODAY} - %(age)s)
            RETURNING *)
        {_ADD_BY_ROOM.format(merged)}""",
        {
            "accounts": None if accounts is None else list(accounts),
            "rooms": None if rooms is None else list(rooms),
            "age": older_than,
        },
    )


async def today(conn: Connection, account_id: AccountId) -> tuple[int, int]:
    """Count today's tokens: one account's, and everyone's."""
    [row] = await conn.rows(
        f"""SELECT coalesce(sum(tokens) FILTER (WHERE account_id = %s), 0)::bigint AS own,
            coalesce(sum(tokens), 0)::bigint AS total
        FROM token_use WHERE day = {TODAY}""",
        [account_id],
    )
    return row["own"], row["total"]
