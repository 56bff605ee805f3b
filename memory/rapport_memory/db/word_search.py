"""Find where some words may be stored in a space, whoever said them. It is for erasing alone."""

from collections.abc import Collection

from rapport_memory.db import facts, index_builds, rooms, shortlist
from rapport_memory.db.audience_rule import NOTES_KEY
from rapport_memory.db.database import Connection
from rapport_memory.db.search_index import TERM_BYTES, SearchTable
from rapport_memory.ids import FactId, MessageId, RoomId
from rapport_memory.records import Fact, FactKind, Room
from rapport_memory.refs import SpaceRef


async def rooms_to_search(conn: Connection, space: SpaceRef, here: RoomId | None) -> list[Room]:
    """List a space's notes, one channel, and the others that are open or await a lookup."""
    rows = await conn.rows(
        """SELECT * FROM rooms WHERE space = %s AND key !~ '^@' AND (
            key = %s OR id = %s OR key !~ '^#' AND coalesce(kind, 'open') = 'open')""",
        [str(space), NOTES_KEY, here],
    )
    return [rooms.from_row(conn, row) for row in rows]


async def candidates(
    conn: Connection, room_ids: Collection[RoomId], terms: Collection[str]
) -> tuple[list[MessageId], list[FactId]]:
    """List the rows that the index has under all these terms, or cannot speak for, newest first.

    It lacks masked secrets, tools' results, facts' quotes, and what is kept for its thread alone.
    A text that waits to be embedded has no terms yet, or those of an earlier version.
    """
    hashes = [conn.cipher.keyed_hash(term, TERM_BYTES) for term in terms]
    here, indexed = "room_id = ANY(%(rooms)s::bigint[])", {}
    for table in SearchTable:
        is_built = (await index_builds.existing(conn, table)).get(index_builds.terms_index(table))
        has_all = shortlist.has_all(hashes, by_index=bool(is_built))
        indexed[table] = f"""SELECT id FROM {table} WHERE {here} AND {has_all}
            UNION SELECT id FROM {table} WHERE {here} AND embedder = 0"""
    [row] = await conn.rows(
        f"""SELECT ARRAY({indexed[SearchTable.MESSAGES]}
            UNION SELECT id FROM messages WHERE {here} AND (thread_only OR position IS NULL
                OR tool_results IS NOT NULL OR may_hold_secret OR revision > 0)
            ORDER BY id DESC) AS said,
        ARRAY({indexed[SearchTable.FACTS]}
            UNION SELECT id FROM facts WHERE {here} AND message_id IS NULL
            ORDER BY id DESC) AS stated""",
        {"rooms": list(room_ids)},
    )
    return row["said"], row["stated"]


async def repeats_of(
    conn: Connection, room_ids: Collection[RoomId], stated: Collection[Fact]
) -> list[Fact]:
    """Read these facts' repeats in some rooms, and the versions that these notes replaced."""
    notes = [fact.id for fact in stated if fact.kind is FactKind.NOTE]
    return await facts.select(
        conn,
        """f.room_id = ANY(%s::bigint[]) AND f.topic = ANY(%s::bigint[]) AND (
            f.claim = ANY(%s::bigint[]) OR EXISTS (SELECT FROM facts note
                WHERE note.id = ANY(%s::bigint[]) AND note.topic = f.topic AND note.id > f.id))""",
        [list(room_ids), [fact.topic for fact in stated], [fact.claim for fact in stated], notes],
    )
