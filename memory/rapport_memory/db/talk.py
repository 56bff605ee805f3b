"""Talk: what people say to each other in a channel, kept although no answer is owed.

It can be recalled like any message, and teaches only team facts, in batches. A thread's talk is in
that thread. Top-level talk has a thread for each day, which no turn ever reads.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime

from rapport_memory.db import accounts, exclusions, history, messages, threads
from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, MessageId, ThreadId
from rapport_memory.records import Room, Thread
from rapport_memory.refs import AccountRef, MessageRef, ThreadRef
from rapport_memory.text import clean


@dataclass(frozen=True)
class Talk:
    """One person's message, as its platform has it."""

    ref: MessageRef
    thread: ThreadRef  # where it was written: the key is "" at the top level, also for a root
    author: AccountRef
    author_name: str = field(repr=False)
    text: str = field(repr=False)
    said_at: datetime


async def add(
    conn: Connection,
    room: Room,
    batch: Sequence[Talk],
    *,
    was_open: bool | None,
    for_team: bool,
    is_followed: bool = False,
    learn: bool = True,
) -> int:
    """Store a room's talk, in any order, and count what is new. Call it behind the fence.

    Left out is what is stored already, was erased, has no words, or is in `exclusions`. But what
    was only its thread's context becomes talk. Afterwards call `Jobs.index_and_learn`.
    """
    known = await history.known(conn, [each.ref for each in batch])
    context = await history.only_context(conn, room.ref, list(known)) if known else {}
    known -= context.keys()
    unknown = [(each.thread, each) for each in batch if each.ref not in known and each.text.strip()]
    authors: dict[AccountRef, AccountId] = {}
    homes: dict[tuple[ThreadRef, date | None], Thread] = {}
    rows: list[messages.NewMessage] = []
    promoted: list[MessageId] = []
    for each in await exclusions.allowed(conn, unknown, heeds_pauses=True):
        if each.ref in context:
            promoted.append(context[each.ref])
            continue
        if each.author not in authors:
            name = clean(each.author_name)
            authors[each.author] = (await accounts.ensure(conn, each.author, name)).id
        home = await _home_of(conn, each)
        if home not in homes:
            homes[home] = await _ensure_thread(conn, room, *home)
        rows.append(
            messages.NewMessage(
                homes[home],
                authors[each.author],
                each.text,
                each.said_at,
                each.ref,
                was_open=was_open,
                for_team=for_team,
                learn=learn,
                is_talk=True,
                is_followed=is_followed,
            )
        )
    added = sum(map(bool, await messages.add_many(conn, rows)))
    for thread in homes.values():
        await adopt_root(conn, thread)
    changed = [thread.id for thread in homes.values()] if added else []
    if promoted:
        their_threads = await conn.column(
            """UPDATE messages SET is_talk = true, thread_only = false, was_open = %s,
                for_team = %s, is_followed = %s, learn_after = CASE WHEN %s THEN now() END
            WHERE id = ANY(%s) AND thread_only AND is_context RETURNING thread_id""",
            [was_open, for_team, is_followed, learn, promoted],
        )
        added, changed = added + len(their_threads), changed + their_threads
    if changed:
        await place(conn, changed)
    return added


async def adopt_root(conn: Connection, thread: Thread) -> None:
    """Move the top-level talk that a thread hangs from into it, to be read with its replies."""
    if thread.ref.key:
        await conn.execute(
            """UPDATE messages SET thread_id = %(id)s, position = NULL
            WHERE (channel, key) = (%(channel)s, %(key)s) AND is_talk AND thread_id <> %(id)s
                AND room_id = %(room)s AND NOT EXISTS (
                    SELECT FROM messages WHERE thread_id = %(id)s AND NOT is_context)""",
            {
                "id": thread.id,
                "room": thread.room_id,
                "channel": thread.ref.channel,
                "key": thread.ref.key,
            },
        )


async def place(conn: Connection, among: Collection[ThreadId] | None = None) -> None:
    """Give talk its position, without which it cannot be recalled. Call it behind the fence.

    Talk waits while its thread is owed an answer, since the question has to be the last line.
    """
    waiting = await conn.column(
        """SELECT id FROM threads WHERE id IN (
            SELECT thread_id FROM messages WHERE is_talk AND position IS NULL)
        AND (%(ids)s::bigint[] IS NULL OR id = ANY(%(ids)s)) ORDER BY id FOR NO KEY UPDATE""",
        {"ids": None if among is None else list(among)},
    )
    if waiting:
        await messages.enter_talk(conn, waiting)


async def has_unplaced(conn: Connection) -> bool:
    query = "SELECT FROM messages WHERE is_talk AND position IS NULL LIMIT 1"
    return bool(await conn.execute(query))


async def _home_of(conn: Connection, said: Talk) -> tuple[ThreadRef, date | None]:
    """Choose a message's thread, with its day if it is the top level."""
    if said.thread.key:
        return said.thread, None
    below = ThreadRef(said.thread.room, said.thread.channel, said.ref.key)
    if await threads.find(conn, below):  # its replies came first
        return below, None
    return said.thread, said.said_at.astimezone(UTC).date()


async def _ensure_thread(conn: Connection, room: Room, ref: ThreadRef, day: date | None) -> Thread:
    if day is None:
        return await threads.ensure(conn, room, ref.channel, ref.key)
    address = [room.id, ref.channel, day]
    query = threads.SELECT + "(t.room_id, t.channel, t.day) = (%s, %s, %s)"
    while (row := await conn.row(query, address)) is None:
        await conn.execute(
            """INSERT INTO threads (room_id, channel, day, key, closed)
            VALUES (%s, %s, %s, '', true) ON CONFLICT DO NOTHING""",
            address,
        )
    return threads.from_row(row)
