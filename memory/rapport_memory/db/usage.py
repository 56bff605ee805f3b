"""Reports of what was spent, and of how answers were rated, over the last days (UTC)."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Any, Self

from rapport_memory.db import rooms
from rapport_memory.db.database import Connection
from rapport_memory.db.token_use import TODAY
from rapport_memory.records import Room
from rapport_memory.refs import AccountRef, Platform, SpaceRef

# A vote counts on its own day, for the room of its reply and the person who was answered.
_USED = f"""WITH used AS (
    SELECT * FROM (
        SELECT day, space, room_id, account_id, purpose, input_tokens, cached_tokens,
            output_tokens, NULL::boolean AS is_up
        FROM room_token_use
        UNION ALL
        SELECT (voted_at AT TIME ZONE 'UTC')::date, r.space, r.id, m.account_id, 'answer', 0, 0, 0,
            is_up
        FROM votes JOIN messages m ON m.id = reply_id JOIN rooms r ON r.id = m.room_id) everything
    WHERE day > {TODAY} - %(days)s::integer AND (%(space)s::text IS NULL OR space = %(space)s))"""
_SUMS = """ARRAY[sum(input_tokens), sum(cached_tokens), sum(output_tokens),
    count(*) FILTER (WHERE is_up), count(*) FILTER (WHERE NOT is_up)]::bigint[] AS sums"""


@dataclass(frozen=True)
class Use:
    input: int = 0  # without the cached part
    cached: int = 0
    output: int = 0
    up: int = 0
    down: int = 0

    @classmethod
    def total(cls, uses: Iterable[Self]) -> Self:
        return cls(*map(sum, zip(*map(astuple, uses), strict=True)))

    @property
    def tokens(self) -> int:
        return self.input + self.cached + self.output


@dataclass(frozen=True)
class UsagePeriod:
    """The last days, today being the first, in one space or in all."""

    days: int
    space: SpaceRef | None = None


async def by_purpose(conn: Connection, period: UsagePeriod) -> list[tuple[str, Use]]:
    """Like the other reports, this lists the costliest first."""
    return await _sums(conn, period, "purpose")


async def by_room(conn: Connection, period: UsagePeriod) -> list[tuple[Room | None, Use]]:
    """None stands for a deleted room, or for calls that belong to none."""
    sums = await _sums(conn, period, "room_id")
    known = await rooms.get_many(conn, [room_id for room_id, _ in sums if room_id])
    return [(known.get(room_id), use) for room_id, use in sums]


async def by_person(
    conn: Connection, period: UsagePeriod, *, with_dms: bool
) -> list[tuple[tuple[AccountRef, str] | None, Use]]:
    """Give each account with its name. None stands for erased people, and for nobody's calls."""
    no_dms = "NOT EXISTS (SELECT FROM rooms WHERE id = room_id AND starts_with(key, '@'))"
    sums = await _sums(conn, period, "account_id", "true" if with_dms else no_dms)
    query = "SELECT * FROM accounts WHERE id = ANY(%s) AND NOT starts_with(key, '#')"
    known = {
        row["id"]: (
            AccountRef(Platform(row["platform"]), row["tenant"], row["key"]),
            conn.decrypt(row["name"]),
        )
        for row in await conn.rows(query, [[account_id for account_id, _ in sums if account_id]])
    }
    return [(known.get(account_id), use) for account_id, use in sums]


async def unsplit(conn: Connection, period: UsagePeriod) -> int:
    """Count the tokens that an earlier version recorded, with no room and no kind.

    A space has those of the accounts that exist only in it.
    """
    tokens: int = await conn.value(
        f"""SELECT coalesce(sum(tokens - split_tokens), 0)::bigint
        FROM token_use LEFT JOIN accounts a ON a.id = account_id
        WHERE day > {TODAY} - %(days)s::integer
            AND (%(space)s::text IS NULL OR platform || ':' || tenant = %(space)s)""",
        _values(period),
    )
    return tokens


async def _sums(
    conn: Connection, period: UsagePeriod, column: str, condition: str = "true"
) -> list[tuple[Any, Use]]:
    rows = await conn.rows(
        f"""{_USED} SELECT {column} AS key, {_SUMS} FROM used WHERE {condition}
        GROUP BY 1 ORDER BY sum(input_tokens + cached_tokens + output_tokens) DESC, 1""",
        _values(period),
    )
    return [(row["key"], Use(*row["sums"])) for row in rows]


def _values(period: UsagePeriod) -> dict[str, object]:
    return {"days": period.days, "space": period.space and str(period.space)}
