"""Reading what a search may rank. The audience rule picks the rows, so it bounds statistics too.

A search reads a few numbers of every visible row. They travel as one string of packed
records, which NumPy reads without making a Python object for each value.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from psycopg.rows import DictRow

from rapport_memory.audience import Audience
from rapport_memory.db import store_reads
from rapport_memory.db.audience import (
    audience_params,
    quotable_facts,
    visible_facts,
    visible_messages,
)
from rapport_memory.db.database import Connection
from rapport_memory.db.learning_queue import COMPARABLE, comparable_params
from rapport_memory.db.vectors import Masks, distance, mask_names
from rapport_memory.ids import AccountId, MessageId, RoomId, ThreadId
from rapport_memory.records import Account, Message

TERM_BYTES = 4
_POSTGRES_EPOCH = 946_684_800  # it counts microseconds from 2000

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class QueryVectors:
    """A vector for each query, and the embedder whose vectors they may be compared with."""

    embedder: int
    vectors: NDArray[np.float32]

    @cached_property
    def masks(self) -> list[Masks]:
        return list(map(Masks.of, self.vectors))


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


_DISTANCE = """float8send(CASE
    WHEN {row}.embedder IS DISTINCT FROM %(embedder)s::integer THEN 'NaN'
    WHEN cardinality({row}.vectors) = 1 THEN {of_only}
    ELSE (SELECT min({of_chunk}) FROM (SELECT unnest({row}.vectors) AS chunk) chunks) END)"""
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


async def of_audience(
    conn: Connection,
    audience: Audience,
    query: QueryVectors | None,
    skip: tuple[ThreadId, int] | None,
) -> tuple[MessageCandidates, FactCandidates]:
    """Read an audience's messages and its statements, replaced and repeated ones too.

    `skip` leaves out one thread's messages from a position on.
    """
    said = f"""message_search s WHERE {visible_messages(audience, "s")} AND s.terms IS NOT NULL
        AND NOT (s.thread_id = %(thread)s::bigint AND s.position >= %(position)s::bigint)"""
    stated = f"{visible_facts(audience)} AND f.terms IS NOT NULL"
    thread, position = skip or (0, 0)
    params = audience_params(audience, thread=thread, position=position, **_query_params(query))
    [of_messages] = await conn.rows(f"SELECT {_packing('s.packed', 's', said)}", params)
    [of_facts] = await conn.rows(f"SELECT {_facts(stated, quotable_facts(audience))}", params)
    return (
        MessageCandidates(**_unpack(of_messages, _MESSAGE, query)[0]),
        FactCandidates(**_unpack(of_facts, _FACT, query)[0]),
    )


async def of_owner(
    conn: Connection, owner: Account, query: QueryVectors | None
) -> list[FactCandidates]:
    """Read a person's facts from every room, scored once for each of the query's vectors.

    This ignores the audience rule, so never use them for a prompt that writes a reply.
    """
    queries = len(query.vectors) if query else 1
    [row] = await conn.rows(
        f"SELECT {_facts(COMPARABLE, 'true', queries)}",
        comparable_params(owner, **_query_params(query)),
    )
    return [FactCandidates(**columns) for columns in _unpack(row, _FACT, query)]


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


async def read_messages(
    conn: Connection, audience: Audience, ids: Sequence[int]
) -> dict[MessageId, Message]:
    """Read those of these messages that the audience may have."""
    found = await store_reads.visible(conn, audience, map(MessageId, ids)) if ids else []
    return {message.id: message for message in found}


async def closest_chunks(
    conn: Connection, ids: Sequence[MessageId], query: QueryVectors
) -> dict[MessageId, int]:
    """Say which chunk of each message, counted from 0, is closest to a query."""
    rows = await conn.rows(
        f"""SELECT id, (
            SELECT place - 1 FROM unnest(vectors) WITH ORDINALITY chunks (chunk, place)
            ORDER BY {distance("chunk", "query0")} LIMIT 1) AS place
        FROM message_search WHERE id = ANY(%(ids)s::bigint[])
            AND embedder = %(embedder)s::integer""",
        {"ids": list(ids), **_query_params(query)},
    )
    return {row["id"]: row["place"] for row in rows}


def _query_params(query: QueryVectors | None) -> dict[str, object]:
    if query is None:
        return dict.fromkeys(["embedder", *mask_names("query0")])
    params: dict[str, object] = {"embedder": query.embedder}
    for place, masks in enumerate(query.masks):
        params |= masks.params(f"query{place}")
    return params


def _facts(condition: str, quotable: str, queries: int = 1) -> str:
    packed = _PACKED_FACT.format(quotable=quotable)
    return _packing(packed, "f", f"facts f WHERE {condition}", queries)


def _packing(packed: str, row: str, rows: str, queries: int = 1) -> str:
    distances = " || ".join(
        _DISTANCE.format(
            row=row, of_only=distance(f"{row}.vectors[1]", name), of_chunk=distance("chunk", name)
        )
        for name in map("query{}".format, range(queries))
    )
    return f"""string_agg({packed}, '') AS records, string_agg({row}.terms, '') AS terms,
        string_agg({distances}, '') AS distances FROM {rows}"""


def _unpack(row: DictRow, fields: _Fields, query: QueryVectors | None) -> list[dict[str, Any]]:
    records = np.frombuffer(row["records"] or b"", list(fields.items()))
    columns: dict[str, Any] = {
        name: records[name].astype(_NATIVE[records[name].dtype.kind]) for name in fields
    }
    columns |= {
        "said_at": columns["said_at"] / 1e6 + _POSTGRES_EPOCH,
        "term_count": columns["term_count"] // TERM_BYTES,
        "terms": np.frombuffer(row["terms"] or b"", np.uint32),
    }
    if query is None:
        return [columns | {"similarity": np.full(len(records), np.nan)}]
    distances = np.frombuffer(row["distances"] or b"", ">f8").reshape(-1, len(query.masks))
    return [
        columns | {"similarity": masks.similarity(own)}
        for masks, own in zip(query.masks, distances.T, strict=True)
    ]
