"""What is known here of messages that were fetched for one turn, and which replies rest on them."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from rapport_memory.db import exclusions, messages
from rapport_memory.db.database import Connection
from rapport_memory.db.deleted_files import ALL_SHOWN
from rapport_memory.ids import AccountId, MessageId, RoomId, ThreadId
from rapport_memory.records import FetchedMessage, Message
from rapport_memory.refs import AccountRef, MessageRef, Platform, RoomRef

_REFS = "unnest(%(channels)s::text[], %(keys)s::text[])"
_AUTHOR = "platform || ':' || tenant || ':' || key"


@dataclass(frozen=True)
class StoredState:
    """What is stored under a message's id. The default is nothing."""

    is_erased: bool = False  # in whole or in part, or it has expired
    shows_less: bool = False  # some of a quote or a file that it shows was erased
    while_paused: bool = False
    is_withheld: bool = False  # it serves its own thread at most, as one with a bare secret does
    thread_id: ThreadId | None = None
    revision: int | None = None


@dataclass(frozen=True)
class SourceFilter:
    """Picks rows of `fetched_sources`. A row must match every field that is not None."""

    refs: Collection[MessageRef] | None = None
    authors: Collection[AccountId] | None = None
    rooms: Collection[RoomId] | None = None
    channel: str | None = None  # or a thread that has an id of its own


class SourceLink(NamedTuple):
    """How a reply cites something."""

    name: str  # who said it, where and when
    url: str | None


def ref_of(message: Message) -> MessageRef:
    """Name a stored message. One that was imported may have no id but its row's."""
    return message.ref or MessageRef("", str(message.id))


async def states(conn: Connection, refs: Sequence[MessageRef]) -> dict[MessageRef, StoredState]:
    rows = await conn.rows(
        f"""SELECT r.channel, r.key, m.thread_id, m.revision,
            EXISTS (SELECT FROM tombstones t WHERE t.channel = r.channel AND t.key IN (r.key, ''))
                AS is_erased,
            EXISTS (SELECT FROM tombstones t
                WHERE (t.channel, t.key) = (r.channel, r.key || '/{ALL_SHOWN}')) AS shows_less,
            m.while_paused IS TRUE AS while_paused,
            (m.declined OR m.thread_only AND NOT m.is_context) IS TRUE AS is_withheld
        FROM {_REFS} r (channel, key)
        LEFT JOIN messages m ON m.id = CASE r.channel WHEN '' THEN r.key::bigint
            ELSE (SELECT id FROM messages WHERE (channel, key) = (r.channel, r.key)) END""",
        _of(refs),
    )
    return {MessageRef(row.pop("channel"), row.pop("key")): StoredState(**row) for row in rows}


async def paused(conn: Connection, people: Collection[AccountRef]) -> set[AccountRef]:
    named = {_name(each): each for each in people}
    query = f"SELECT {_AUTHOR} FROM accounts WHERE paused AND {_AUTHOR} = ANY(%s)"
    return {named[each] for each in await conn.column(query, [list(named)])}


async def are_intact(conn: Connection, fetched: Collection[FetchedMessage]) -> bool:
    """Say whether none of these has been erased, or edited where it is stored, since the fetch."""
    now = await states(conn, [each.ref for each in fetched]) if fetched else {}
    unstored = [(each.thread, each) for each in fetched if each.revision is None]
    return len(await exclusions.allowed(conn, unstored)) == len(unstored) and not any(
        now[each.ref].is_erased
        or (each.shows_more and now[each.ref].shows_less)
        or each.revision not in (None, now[each.ref].revision)
        for each in fetched
    )


async def add_sources(
    conn: Connection,
    reply_id: MessageId,
    sentences: Mapping[FetchedMessage, bytes],
    cited: Mapping[MessageRef, SourceLink],
) -> None:
    """Call it behind the fence, in the transaction that stores the reply."""
    links = {ref: conn.cipher.encrypt(json.dumps(link)) for ref, link in cited.items()}
    await conn.execute(
        """INSERT INTO fetched_sources AS s SELECT %(reply)s, * FROM unnest(
            %(rooms)s::bigint[], %(channels)s::text[], %(keys)s::text[],
            %(authors)s::text[], %(sentences)s::bytea[], %(links)s::bytea[])
        ON CONFLICT (reply_id, channel, key)
        DO UPDATE SET sentences = s.sentences || excluded.sentences""",
        {
            "reply": reply_id,
            "rooms": [each.room_id for each in sentences],
            "authors": [_name(each.author) for each in sentences],
            "sentences": list(sentences.values()),
            "links": [links.get(each.ref) for each in sentences],
            **_of([each.ref for each in sentences]),
        },
    )


async def cited_by(conn: Connection, reply_id: MessageId) -> list[SourceLink]:
    """List a reply's citations of fetched messages, but for those that were erased since."""
    stored = await conn.column(
        """SELECT citation FROM fetched_sources s WHERE reply_id = %s AND citation IS NOT NULL
        AND NOT EXISTS (SELECT FROM tombstones t WHERE (t.channel, t.key) = (s.channel, s.key))
        ORDER BY channel, key""",
        [reply_id],
    )
    return [SourceLink(*json.loads(conn.decrypt(each))) for each in stored]


async def sentences_from(conn: Connection, which: SourceFilter) -> dict[MessageId, bytes]:
    """Give, for each reply that rests on these sources, the hashes of its sentences that do."""
    condition, params = _condition(which)
    rows = await conn.rows(
        f"""SELECT reply_id, string_agg(DISTINCT sentences, '') AS hashes FROM fetched_sources
        WHERE {condition} GROUP BY reply_id""",
        params,
    )
    return {row["reply_id"]: row["hashes"] for row in rows}


async def drop_sources(conn: Connection, which: SourceFilter) -> None:
    condition, params = _condition(which)
    await conn.execute(f"DELETE FROM fetched_sources WHERE {condition}", params)


async def rests_on(conn: Connection, thread_id: ThreadId) -> bool:
    """Say whether a reply in a thread rests on what was fetched from its own room."""
    return bool(
        await conn.execute(
            """SELECT FROM messages m JOIN fetched_sources s ON s.reply_id = m.id
            WHERE m.thread_id = %s AND s.room_id = m.room_id LIMIT 1""",
            [thread_id],
        )
    )


async def has_written_in(conn: Connection, account: AccountRef, room: RoomRef) -> bool:
    return bool(
        await conn.execute(
            """SELECT FROM messages m
            JOIN rooms r ON r.id = m.room_id JOIN accounts a ON a.id = m.account_id
            WHERE (r.space, r.key, a.platform, a.tenant, a.key) = (%s, %s, %s, %s, %s) LIMIT 1""",
            [str(room.space), room.key, account.platform.value, account.tenant, account.user],
        )
    )


async def said_in(
    conn: Connection, room_id: RoomId, since: datetime, until: datetime, skip: int, limit: int
) -> list[tuple[Message, AccountRef]]:
    """Read people's stored messages of a period, the newest first, with their authors."""
    said = await messages.select(
        conn,
        """m.room_id = %s AND m.said_at BETWEEN %s AND %s AND NOT m.from_bot
        AND m.parent_id IS NULL AND m.file_id IS NULL
        ORDER BY m.said_at DESC, m.id DESC OFFSET %s LIMIT %s""",
        [room_id, since, until, skip, limit],
    )
    query = "SELECT id, platform, tenant, key FROM accounts WHERE id = ANY(%s)"
    authors = {
        row["id"]: AccountRef(Platform(row["platform"]), row["tenant"], row["key"])
        for row in await conn.rows(query, [[each.account_id for each in said]])
    }
    return [(each, authors[each.account_id]) for each in said]


def _condition(which: SourceFilter) -> tuple[str, dict[str, object]]:
    tests, params = [], dict[str, object](_of(which.refs or ()))
    if which.refs is not None:
        tests.append(f"(channel, key) IN (SELECT * FROM {_REFS})")
    if which.authors is not None:
        tests.append(f"author IN (SELECT {_AUTHOR} FROM accounts WHERE id = ANY(%(authors)s))")
        params["authors"] = list(which.authors)
    if which.rooms is not None:
        tests.append("room_id = ANY(%(rooms)s)")
        params["rooms"] = list(which.rooms)
    if which.channel is not None:
        tests.append("channel = %(channel)s")
    return " AND ".join(tests), params | {"channel": which.channel}


def _name(account: AccountRef) -> str:
    return f"{account.platform}:{account.tenant}:{account.user}"


def _of(refs: Collection[MessageRef]) -> dict[str, list[str]]:
    return {"channels": [ref.channel for ref in refs], "keys": [ref.key for ref in refs]}
