"""What is not read in from a platform's history or an export: people's periods, and some words.

A tombstone keeps out a message that was stored once. These keep out the ones that never were.
"""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Protocol, TypeVar

from rapport_memory.db import rooms
from rapport_memory.db.audience_rule import NOTES_KEY
from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, RoomId, ThreadId
from rapport_memory.recall.keywords import keywords_held, keywords_in
from rapport_memory.refs import AccountRef, RoomKind, RoomRef, SpaceRef, ThreadRef


class Dated(Protocol):
    @property
    def said_at(self) -> datetime: ...

    @property
    def text(self) -> str: ...


class Authored(Dated, Protocol):
    @property
    def author(self) -> AccountRef: ...


Said = TypeVar("Said", bound=Authored)


async def allowed(
    conn: Connection,
    said: Sequence[tuple[ThreadRef, Said]],
    *,
    heeds_pauses: bool = False,
    as_open: bool = False,
) -> list[Said]:
    """Leave out what was said before it, or all its author's there, was erased, or during a pause.

    Ask before storing anything of a message, even its author's name, and behind the fence. With
    `as_open`, the words that are excluded from open channels are so whatever the room's kind.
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
    for room in {at.room for at, _ in said if not at.room.is_direct}:
        here = {place: each for place, (at, each) in enumerate(said, 1) if at.room == room}
        left_out |= await with_excluded_words(conn, room, here, as_open=as_open)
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


async def exclude_words(conn: Connection, words: str, space: SpaceRef, here: RoomId | None) -> None:
    """Exclude the messages so far that hold all these words, in the open channels and one more."""
    notes = await rooms.ensure(conn, RoomRef(space, NOTES_KEY), kind=RoomKind.CLOSED)
    await conn.execute(
        "INSERT INTO excluded_words SELECT id, %s::bigint[] FROM rooms WHERE id IN (%s, %s)",
        [list(_hashes(conn, keywords_in(words))), notes.id, here],
    )


async def count_excluded_words(conn: Connection) -> int:
    count: int = await conn.value("SELECT count(*) FROM excluded_words")
    return count


async def was_erased_within(conn: Connection, account_id: AccountId, period: timedelta) -> bool:
    """Say whether an erasure of all that an account holds has begun so recently."""
    return bool(
        await conn.value(
            """SELECT EXISTS (SELECT FROM excluded_periods
                WHERE account_id = %s AND NOT is_pause AND space IS NULL AND thread_id IS NULL
                    AND upper(period) > clock_timestamp() - %s)""",
            [account_id, period],
        )
    )


async def record_pause(conn: Connection, account_id: AccountId, paused: bool) -> None:
    """Begin or end the period of a pause."""
    running = "account_id = %(id)s AND is_pause AND upper_inf(period)"
    begin = f"""INSERT INTO excluded_periods SELECT %(id)s, tstzrange(now(), NULL), true
        WHERE NOT EXISTS (SELECT FROM excluded_periods WHERE {running})"""
    end = f"""UPDATE excluded_periods SET period = period * tstzrange(NULL, now())
        WHERE {running}"""
    await conn.execute(begin if paused else end, {"id": account_id})


async def with_excluded_words(
    conn: Connection, room: RoomRef, said: Mapping[int, Dated], *, as_open: bool
) -> set[int]:
    """Pick the keys of those of a room's messages that hold words which are excluded there."""
    rows = await conn.rows(
        """SELECT hashes, until FROM excluded_words JOIN rooms r ON r.id = room_id
        WHERE space = %(space)s AND until > %(oldest)s AND (key = %(room)s OR key = %(notes)s
            AND (%(as_open)s OR NOT EXISTS (
                SELECT FROM rooms WHERE space = r.space AND key = %(room)s AND kind <> 'open')))""",
        {
            "space": str(room.space),
            "room": room.key,
            "notes": NOTES_KEY,
            "as_open": as_open,
            "oldest": min(each.said_at for each in said.values()),
        },
    )

    def has_any(message: Dated) -> bool:
        held = _hashes(conn, keywords_held(message.text))
        return any(message.said_at < e["until"] and held.issuperset(e["hashes"]) for e in rows)

    if not rows:
        return set()
    return await asyncio.to_thread(lambda: {key for key, each in said.items() if has_any(each)})


def _hashes(conn: Connection, keywords: Iterable[str]) -> set[int]:
    """Hash words so that they match no search term, which would show where they are used."""
    hashed = (conn.cipher.keyed_hash(f"excluded {each}") for each in keywords)
    return {int.from_bytes(each, signed=True) for each in hashed}


def _key(author: AccountRef) -> tuple[str, str, str]:
    return author.platform.value, author.tenant, author.user
