"""A person's own memory, as their commands see it. Every audience here is their DM."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rapport_memory.db import facts, index_builds, messages, shortlist
from rapport_memory.db.audience_rule import (
    PERSON,
    ROOM,
    SPEAKER,
    audience_params,
    visible_facts,
    visible_messages,
)
from rapport_memory.db.database import Connection
from rapport_memory.db.search_index import TERM_BYTES, SearchTable
from rapport_memory.ids import AccountId, FactId, MessageId, ThreadId
from rapport_memory.records import Audience, Fact, Message
from rapport_memory.refs import ThreadRef

NUMBERING_LOCK = 0x7261_7071


@dataclass(frozen=True)
class AnswerSources:
    """The memories that were in one reply's prompt."""

    message_ids: list[MessageId]
    fact_ids: list[FactId]
    cited: list[MessageId]
    reply_id: MessageId


async def statements(conn: Connection, audience: Audience) -> list[Fact]:
    """Read all their statements, replaced and repeated ones too, oldest first."""
    condition = f"f.account_id = ANY({PERSON}) AND {visible_facts(audience)}"
    return await facts.select(conn, condition, audience_params(audience))


async def own_messages(
    conn: Connection, audience: Audience, ids: Iterable[MessageId]
) -> list[Message]:
    """Read those of these that are their messages or replies in their DM, newest first."""
    return await messages.select(
        conn,
        f"{_own(audience)} AND m.id = ANY(%(ids)s::bigint[]) ORDER BY said_at DESC, m.id DESC",
        audience_params(audience, ids=list(ids)),
    )


async def own_message_ids(conn: Connection, audience: Audience) -> list[MessageId]:
    """List their messages and the replies in their DM, newest first."""
    ids: list[MessageId] = await conn.value(
        f"""SELECT ARRAY(
            SELECT id FROM messages m WHERE {_own(audience)} ORDER BY said_at DESC, id DESC)""",
        audience_params(audience),
    )
    return ids


async def may_hold(conn: Connection, audience: Audience, terms: Iterable[str]) -> set[MessageId]:
    """List those of their messages that the index has under all these terms, or cannot speak for.

    It lacks what is kept for its thread alone, and tools' results. A message that waits to be
    embedded has no terms yet, or those of an earlier version.
    """
    hashes = [conn.cipher.keyed_hash(term, TERM_BYTES) for term in set(terms)]
    indexes = await index_builds.existing(conn, SearchTable.MESSAGES)
    has_all = shortlist.has_all(
        hashes, by_index=indexes.get(index_builds.terms_index(SearchTable.MESSAGES), False)
    )
    own = _own(audience)
    return set(
        await conn.value(
            f"""SELECT ARRAY(SELECT id FROM message_search m WHERE {own} AND {has_all}
                UNION ALL SELECT id FROM message_search m WHERE {own} AND embedder = 0
                UNION ALL SELECT id FROM messages m WHERE {own}
                    AND (thread_only OR position IS NULL OR tool_results IS NOT NULL))""",
            audience_params(audience),
        )
    )


def _own(audience: Audience) -> str:
    # Wider than what may be recalled, by what is only kept: unanswered, or said while paused.
    kept = f"m.account_id = {SPEAKER} AND (NOT m.from_bot OR m.room_id = {ROOM})"
    return f"({visible_messages(audience)} OR {kept})"


async def count_messages(
    conn: Connection, account_ids: Sequence[AccountId], thread_id: ThreadId | None = None
) -> int:
    """Count the messages that these accounts wrote, in one thread or in all. A file is one."""
    count: int = await conn.value(
        f"""SELECT count(*) FROM messages m WHERE {messages.ONE_FOR_A_FILE}
            AND account_id = ANY(%s) AND NOT from_bot AND thread_id = coalesce(%s, thread_id)""",
        [list(account_ids), thread_id],
    )
    return count


async def numbers(conn: Connection, viewer: AccountId, topics: Iterable[int]) -> dict[int, int]:
    """Map topics to the numbers that a viewer sees, first numbering any of these that lack one."""
    query = "SELECT topic, number FROM fact_numbers WHERE account_id = %s"
    known = {row["topic"]: row["number"] for row in await conn.rows(query, [viewer])}
    if not (lacking := [topic for topic in dict.fromkeys(topics) if topic not in known]):
        return known
    async with conn.raw.transaction():
        await conn.execute("SELECT pg_advisory_xact_lock(%s, %s::int)", [NUMBERING_LOCK, viewer])
        await conn.execute(
            """WITH own AS (SELECT * FROM fact_numbers WHERE account_id = %(viewer)s)
            INSERT INTO fact_numbers SELECT %(viewer)s, topic,
                (SELECT coalesce(max(number), 0) FROM own) + row_number() OVER (ORDER BY place)
            FROM unnest(%(topics)s::bigint[]) WITH ORDINALITY new (topic, place)
            WHERE topic NOT IN (SELECT topic FROM own)""",
            {"viewer": viewer, "topics": lacking},
        )
    return await numbers(conn, viewer, ())


async def pin(conn: Connection, fact_id: FactId) -> None:
    await conn.execute("UPDATE facts SET pinned = true WHERE id = %s", [fact_id])


async def unpin(conn: Connection, person: Sequence[AccountId], topic: int) -> None:
    query = "UPDATE facts SET pinned = false WHERE topic = %s AND account_id = ANY(%s)"
    await conn.execute(query, [topic, list(person)])


async def last_answer_sources(
    conn: Connection, account_id: AccountId, near: ThreadRef
) -> AnswerSources | None:
    """Look up the last reply to someone in this thread, or else in this room, or else anywhere."""
    row = await conn.row(
        """SELECT recalled_messages, recalled_facts, cited_messages, m.id
        FROM messages m JOIN threads t ON t.id = m.thread_id JOIN rooms r ON r.id = m.room_id
        WHERE m.account_id = %(account)s AND from_bot
        ORDER BY (r.space, r.key) = (%(space)s, %(room)s) DESC,
            (t.key = %(key)s AND t.key <> '') DESC, m.id DESC LIMIT 1""",
        {
            "account": account_id,
            "space": str(near.room.space),
            "room": near.room.key,
            "key": near.key,
        },
    )
    if row is None:
        return None
    said, stated, cited, reply_id = row.values()
    return AnswerSources(said or [], stated or [], cited or [], reply_id)
