"""The periods of a person's past that are not read in from a platform's history or an export.

A tombstone keeps out a message that was stored once. These keep out the ones that never were.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol, TypeVar

from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, ThreadId
from rapport_memory.refs import AccountRef, SpaceRef, ThreadRef


class Authored(Protocol):
    @property
    def author(self) -> AccountRef: ...

    @property
    def said_at(self) -> datetime: ...


Said = TypeVar("Said", bound=Authored)


async def allowed(
    conn: Connection, said: Sequence[tuple[ThreadRef, Said]], *, heeds_pauses: bool = False
) -> list[Said]:
    """Leave out what was said before its author's words there were erased, or during a pause.

    Ask before storing anything of a message, even its author's name, and behind the fence.
    """
    if not said:
        return []
    rows = [
        (str(at.room.space), at.room.key, at.channel, at.key, each.said_at, *_key(each.author))
        for at, each in said
    ]
    excluded = await conn.column(
        """SELECT DISTINCT place FROM unnest(%s::text[], %s::text[], %s::text[], %s::text[],
            %s::timestamptz[], %s::text[], %s::text[], %s::text[]) WITH ORDINALITY
            s (space, room, channel, thread, said_at, platform, tenant, key, place)
        JOIN accounts a USING (platform, tenant, key)
        JOIN excluded_periods e ON e.account_id = a.id LEFT JOIN threads t ON t.id = e.thread_id
        WHERE CASE WHEN is_pause THEN %s AND (period @> said_at OR paused)
                ELSE period @> said_at END
            AND (e.space IS NULL OR e.space = s.space AND room !~ '^@')
            AND (t.id IS NULL OR (t.channel, t.key) = (s.channel, s.thread))""",
        [*map(list, zip(*rows, strict=True)), heeds_pauses],
    )
    left_out = set(excluded)
    return [each for place, (_, each) in enumerate(said, 1) if place not in left_out]


async def exclude_past(
    conn: Connection,
    account_ids: Sequence[AccountId],
    space: SpaceRef | None = None,
    thread_id: ThreadId | None = None,
) -> None:
    """Exclude all that accounts have said so far: anywhere, in a space's channels or a thread."""
    await conn.execute(
        """INSERT INTO excluded_periods
        SELECT id, tstzrange(NULL, now()), false, %(space)s::text, %(thread)s::bigint
        FROM accounts WHERE id = ANY(%(ids)s)
            AND (%(thread)s IS NULL OR EXISTS (SELECT FROM threads WHERE id = %(thread)s))""",
        {"space": space and str(space), "thread": thread_id, "ids": list(account_ids)},
    )


async def record_pause(conn: Connection, account_id: AccountId, paused: bool) -> None:
    """Begin or end the period of a pause."""
    running = "account_id = %(id)s AND is_pause AND upper_inf(period)"
    begin = f"""INSERT INTO excluded_periods SELECT %(id)s, tstzrange(now(), NULL), true
        WHERE NOT EXISTS (SELECT FROM excluded_periods WHERE {running})"""
    end = f"""UPDATE excluded_periods SET period = period * tstzrange(NULL, now())
        WHERE {running}"""
    await conn.execute(begin if paused else end, {"id": account_id})


def _key(author: AccountRef) -> tuple[str, str, str]:
    return author.platform.value, author.tenant, author.user
