"""Reading what a search may rank. The audience rule picks the rows, so it bounds statistics too.

A search reads a few numbers of every visible row. They travel as whole columns in PostgreSQL's
binary form, which NumPy reads without making a Python object for each value.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from psycopg.sql import SQL, Composable

from memory.audience import Audience
from memory.db import messages
from memory.db.audience import quotable_facts, visible_facts, visible_messages
from memory.db.database import Connection
from memory.db.search import vector_literal
from memory.ids import AccountId, MessageId, RoomId, ThreadId
from memory.records import Message

TERM_BYTES = 4
_ARRAY_HEADER_BYTES = 20

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Probe:
    """A query's vector, and the embedder whose vectors it may be compared with."""

    embedder: str
    vector: NDArray[np.float32]


@dataclass(frozen=True)
class Candidates:
    """Columns, with one value for each row."""

    id: Integers
    account: Integers
    said_at: Floats  # seconds since 1970
    similarity: Floats  # that of its closest piece; NaN where it has no comparable vector
    preference: Floats
    term_count: Integers
    terms: NDArray[np.uint32]  # every row's, end to end


@dataclass(frozen=True)
class MessageCandidates(Candidates):
    thread: Integers
    position: Integers
    traits: Integers


@dataclass(frozen=True)
class FactCandidates(Candidates):
    topic: Integers
    source: Integers  # its message, or 0 where that is gone or withheld
    lasting: Flags  # pinned, or part of a profile


# Each column's type on the wire, and its value.
_Columns = dict[str, tuple[str, str]]
_SIMILARITY = """CASE WHEN s.embedder IS DISTINCT FROM %(embedder)s::text THEN 'NaN'
    WHEN cardinality(s.vectors) = 1 THEN -(s.vectors[1] <#> (SELECT vector FROM probe))
    ELSE (SELECT -min(piece <#> (SELECT vector FROM probe))
        FROM (SELECT unnest(s.vectors) AS piece) pieces) END"""
_COMMON: _Columns = {
    "id": (">i8", "s.id"),
    "similarity": (">f8", _SIMILARITY),
    "term_count": (">i4", f"length(s.terms) / {TERM_BYTES}"),
}
_MESSAGE: _Columns = _COMMON | {
    "account": (">i8", "s.account_id"),
    "said_at": (">f8", "date_part('epoch', s.said_at - 'epoch')"),
    "preference": (">f4", "s.preference"),
    "thread": (">i8", "s.thread_id"),
    "position": (">i4", "s.position"),
    "traits": (">i2", "s.traits"),
}
_FACT: _Columns = _COMMON | {
    "account": (">i8", "f.account_id"),
    "said_at": (">f8", "date_part('epoch', f.said_at)"),
    "preference": (">i4", "(f.kind = 'preference')::integer"),
    "topic": (">i8", "f.topic"),
    "source": (">i8", "coalesce(CASE WHEN {quotable} THEN f.message_id END, 0)"),
    "lasting": ("?", "f.pinned OR f.slot IS NOT NULL"),
}


async def of_messages(
    conn: Connection, audience: Audience, probe: Probe | None, skip: tuple[ThreadId, int] | None
) -> MessageCandidates:
    """Read an audience's messages, but for one thread's from the position in `skip` on."""
    rows = SQL("message_search s WHERE {}").format(visible_messages(audience, "s"))
    if skip:
        rows += SQL(" AND NOT (s.thread_id = {} AND s.position >= {})").format(*skip)
    return MessageCandidates(**await _read(conn, _MESSAGE, rows, probe))


async def of_facts(conn: Connection, audience: Audience, probe: Probe | None) -> FactCandidates:
    """Read every statement that an audience may have, replaced and repeated ones too."""
    return await _facts(conn, visible_facts(audience), quotable_facts(audience), probe)


async def of_owner(conn: Connection, owner: AccountId, probe: Probe | None) -> FactCandidates:
    """Read an account's statements from every room: never for a prompt that writes a reply."""
    return await _facts(conn, SQL("f.account_id = {}").format(owner), SQL("true"), probe)


async def speaker_names(conn: Connection, room_id: RoomId) -> dict[AccountId, str]:
    """Name those who have spoken in a room, at the cost of one index look-up each."""
    rows = await conn.rows(
        """WITH RECURSIVE speakers AS (
            SELECT 0::bigint AS id UNION ALL
            SELECT (SELECT account_id FROM message_search
                WHERE room_id >= %(room)s AND (room_id, account_id) > (%(room)s, speakers.id)
                    AND room_id <= %(room)s
                ORDER BY room_id, account_id LIMIT 1)
            FROM speakers WHERE id IS NOT NULL)
        SELECT id, name, key FROM accounts WHERE id = ANY(ARRAY(TABLE speakers))""",
        {"room": room_id},
    )
    return {row["id"]: conn.unseal(row["name"]) or row["key"] for row in rows}


async def read_messages(
    conn: Connection, audience: Audience, ids: Sequence[int]
) -> dict[MessageId, Message]:
    """Read those of these messages that the audience may have."""
    if not ids:
        return {}
    condition = SQL("m.id = ANY(%s::bigint[]) AND {}").format(visible_messages(audience))
    return {message.id: message for message in await messages.select(conn, condition, [list(ids)])}


async def closest_pieces(
    conn: Connection, ids: Sequence[MessageId], probe: Probe
) -> dict[MessageId, int]:
    """Say which piece of each message, counted from 0, is closest to a query."""
    rows = await conn.rows(
        """SELECT id, (SELECT place - 1 FROM unnest(vectors) WITH ORDINALITY pieces (piece, place)
            ORDER BY piece <#> %s::halfvec LIMIT 1) AS place
        FROM message_search WHERE id = ANY(%s) AND embedder = %s""",
        [vector_literal(probe.vector), list(ids), probe.embedder],
    )
    return {row["id"]: row["place"] for row in rows}


async def _facts(
    conn: Connection, condition: Composable, quotable: Composable, probe: Probe | None
) -> FactCandidates:
    rows = SQL("facts f JOIN fact_search s USING (id) WHERE {}").format(condition)
    return FactCandidates(**await _read(conn, _FACT, rows, probe, quotable=quotable))


async def _read(
    conn: Connection, columns: _Columns, rows: Composable, probe: Probe | None, **parts: Composable
) -> dict[str, Any]:
    arrays = ", ".join(
        f"array_send(array_agg({value})) AS {name}" for name, (_, value) in columns.items()
    )
    query = SQL(
        f"""WITH probe AS (SELECT %(vector)s::halfvec AS vector)
        SELECT {arrays}, string_agg(s.terms, '') AS terms FROM {{rows}} AND s.terms IS NOT NULL"""
    ).format(rows=rows, **parts)
    vector = probe and vector_literal(probe.vector)
    [row] = await conn.rows(query, {"embedder": probe and probe.embedder, "vector": vector})
    read = {name: _column(row[name], wire) for name, (wire, _) in columns.items()}
    return read | {"terms": np.frombuffer(row["terms"] or b"", np.uint32)}


def _column(array: bytes | None, wire: str) -> NDArray[Any]:
    """Read an array without NULLs: a header, then each value after its length."""
    cells = memoryview(array or b"")[_ARRAY_HEADER_BYTES:]
    values = np.frombuffer(cells, [("length", ">i4"), ("value", wire)])["value"]
    return values.astype({"i": np.int64, "f": np.float64, "b": np.bool_}[values.dtype.kind])
