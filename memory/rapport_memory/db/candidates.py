"""Reading what a search ranks.

A search reads a few numbers of thousands of rows. They travel as one string of packed records,
which NumPy reads without making a Python object for each value.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rapport_memory.db import store_reads
from rapport_memory.db.audience_rule import SPEAKER, audience_params, in_team_memory
from rapport_memory.db.database import Connection
from rapport_memory.db.search_index import TERM_BYTES
from rapport_memory.db.search_scope import SearchScope
from rapport_memory.db.vectors import QueryVector, vector_params
from rapport_memory.ids import AccountId, MessageId, RoomId
from rapport_memory.records import Audience, Message

_POSTGRES_EPOCH = 946_684_800  # it counts microseconds from 2000

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class TermCounts:
    """How common a query's terms are in a scope."""

    texts: float
    terms: float  # of all its texts together
    having: Floats  # for each of the query's terms, the texts that have it


@dataclass(frozen=True)
class Candidates:
    """The rows that a search ranks, as parallel arrays. It holds no text."""

    id: Integers
    account: Integers
    said_at: Floats  # seconds since 1970
    similarity: Floats  # that of its closest chunk; NaN where it has no comparable vector
    preference: Floats
    term_count: Integers
    terms: NDArray[np.uint32]  # every row's, end to end
    wanted: Flags  # it passes the query's filter; the others are only context
    counts: TermCounts | None  # those of the whole scope, where these rows are a shortlist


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


# The fields of `message_search.packed`, and of a fact packed likewise.
_Fields = dict[str, str]
_COMMON = {
    "id": ">i8",
    "account": ">i8",
    "said_at": ">i8",
    "term_count": ">i4",
    "preference": ">f4",
}
_MESSAGE = _COMMON | {"thread": ">i8", "position": ">i4", "traits": ">i2"}
_FACT = _COMMON | {"topic": ">i8", "source": ">i8", "lasting": "?"}
_PACKED_FACT = """int8send(f.id) || int8send(f.account_id) || timestamptz_send(f.said_at)
    || int4send(coalesce(length(f.terms), 0)) || float4send((f.kind = 'preference')::integer)
    || int8send(f.topic) || int8send(coalesce(CASE WHEN {quotable} THEN f.message_id END, 0))
    || boolsend(f.pinned OR f.slot IS NOT NULL)"""
_NATIVE = {"i": np.int64, "f": np.float64, "b": np.bool_}


@dataclass(frozen=True)
class Shortlist:
    """The rows to read of a scope that is too large to read whole."""

    ids: list[int]
    counts: TermCounts


async def messages_in(
    conn: Connection,
    scope: SearchScope,
    query: QueryVector | None,
    shortlist: Shortlist | None = None,
    wanted: SearchScope | None = None,
) -> MessageCandidates:
    columns = await _read(conn, scope, query, shortlist, wanted, "f.packed", _MESSAGE)
    return MessageCandidates(**columns)


async def facts_in(
    conn: Connection,
    scope: SearchScope,
    query: QueryVector | None,
    shortlist: Shortlist | None = None,
    wanted: SearchScope | None = None,
) -> FactCandidates:
    packed = _PACKED_FACT.format(quotable=scope.quotable)
    return FactCandidates(**await _read(conn, scope, query, shortlist, wanted, packed, _FACT))


async def speaker_names(conn: Connection, room_id: RoomId) -> dict[AccountId, str]:
    """Name those who have spoken in a room, at the cost of one index look-up each."""
    # A loose index scan: DISTINCT would read every message of the room.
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
    return {row["id"]: conn.decrypt(row["name"]) or row["key"] for row in rows}


async def has_team_memory(conn: Connection, audience: Audience) -> bool:
    """Say whether team memory adds any colleague's message to what an audience may have."""
    query = f"""SELECT EXISTS (
        SELECT FROM message_search m WHERE {in_team_memory("m")} AND account_id <> {SPEAKER})"""
    return audience.hears_team and await conn.value(query, audience_params(audience))


async def read_messages(
    conn: Connection, audience: Audience, ids: Sequence[int]
) -> dict[MessageId, Message]:
    """Read those of these messages that the audience may have."""
    found = await store_reads.visible(conn, audience, map(MessageId, ids)) if ids else []
    return {message.id: message for message in found}


async def closest_chunks(
    conn: Connection, ids: Sequence[MessageId], query: QueryVector
) -> dict[MessageId, int]:
    """Say which chunk of each message, counted from 0, is closest to a query."""
    rows = await conn.rows(
        """SELECT DISTINCT ON (id) id, place FROM message_chunks
        WHERE id = ANY(%(ids)s::bigint[]) AND embedder = %(embedder)s::integer
        ORDER BY id, vector <#> %(vector)s::halfvec""",
        {"ids": list(ids), **vector_params(query)},
    )
    return {row["id"]: row["place"] for row in rows}


async def _read(
    conn: Connection,
    scope: SearchScope,
    query: QueryVector | None,
    shortlist: Shortlist | None,
    wanted: SearchScope | None,
    packed: str,
    fields: _Fields,
) -> dict[str, Any]:
    fields = fields | {"similarity": ">f8", "wanted": "?"}
    similarity = f"""coalesce((SELECT -min(vector <#> %(vector)s::halfvec)
        FROM {scope.table.chunks} WHERE id = f.id AND embedder = %(embedder)s::integer), 'NaN')"""
    record = f"{packed} || float8send({similarity}) || boolsend({(wanted or scope).beyond(scope)})"
    listed = "f.id = ANY(%(ids)s::bigint[])" if shortlist else "true"
    [row] = await conn.rows(
        f"""SELECT string_agg({record}, '') AS records, string_agg(f.terms, '') AS terms
        FROM {scope.table} f WHERE {scope.condition} AND {listed}""",
        {**scope.params, **vector_params(query), "ids": shortlist and shortlist.ids},
    )
    records = np.frombuffer(row["records"] or b"", list(fields.items()))
    columns: dict[str, Any] = {
        name: records[name].astype(_NATIVE[records[name].dtype.kind]) for name in fields
    }
    return columns | {
        "said_at": columns["said_at"] / 1e6 + _POSTGRES_EPOCH,
        "term_count": columns["term_count"] // TERM_BYTES,
        "terms": np.frombuffer(row["terms"] or b"", np.uint32),
        "counts": shortlist and shortlist.counts,
    }
