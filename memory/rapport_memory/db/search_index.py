"""Writing terms and vectors. `rapport_memory.db.candidates` reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
import orjson
from numpy.typing import NDArray

from rapport_memory.db import vectors
from rapport_memory.db.database import AFTER_ERASURES, Connection, ids_of
from rapport_memory.db.pool import Params


class SearchTable(StrEnum):
    """A table by which texts are searched."""

    MESSAGES = "message_search"
    FACTS = "facts"


@dataclass(frozen=True)
class IndexEntry:
    """A text to index. What is written for it lands only while it stays at this revision."""

    source: SearchTable
    id: int
    revision: int
    from_bot: bool
    text: str = field(repr=False)
    has_terms: bool = field(default=False, compare=False)
    embedder: int = field(default=0, compare=False)


@dataclass(frozen=True)
class TextFeatures:
    terms: bytes  # hashed
    traits: int


@dataclass(frozen=True)
class Embedding:
    embedder: int
    vectors: NDArray[np.float32]
    preference: float


_ENTRY = {
    SearchTable.MESSAGES: "revision, from_bot, (SELECT body FROM messages WHERE id = s.id)",
    SearchTable.FACTS: "0 AS revision, false AS from_bot, body",  # a fact's text never changes
}
_UPDATE = f"""WITH {AFTER_ERASURES}
    UPDATE {{table}} s SET terms = coalesce(decode(new.terms, 'hex'), s.terms),
        embedder = coalesce(new.embedder, s.embedder), vectors = coalesce(new.vectors, s.vectors)
        {{more}}
    FROM erasures_done, json_to_recordset(%(rows)s::json) AS new (id bigint, revision integer,
        terms text, traits smallint, embedder integer, vectors varbit[], preference real)
    WHERE s.id = ANY({ids_of("ids")}) AND (s.id, {{revision}}) = (new.id, new.revision)"""
_STORE = {
    SearchTable.MESSAGES: _UPDATE.format(
        table=SearchTable.MESSAGES,
        more=""", traits = coalesce(new.traits, s.traits),
            preference = coalesce(new.preference, s.preference)""",
        revision="s.revision",
    ),
    SearchTable.FACTS: _UPDATE.format(table=SearchTable.FACTS, more="", revision=0),
}


async def entries(conn: Connection, source: SearchTable, ids: Sequence[int]) -> list[IndexEntry]:
    return await _read(conn, [source], f"id = ANY({ids_of('ids')})", len(ids), {"ids": list(ids)})


async def lacking_terms(conn: Connection, limit: int) -> list[IndexEntry]:
    return await _read(conn, list(SearchTable), "embedder = 0 AND terms IS NULL", limit)


async def lacking_vectors(conn: Connection, embedder: int, limit: int) -> list[IndexEntry]:
    """Read what this embedder has yet to embed, but for what it refused a short while ago."""
    # Two ranges, because no index serves `<>`; and no parameter, or a plan made for any
    # embedder would read the whole table.
    condition = f"""(embedder < {embedder:d} OR embedder > {embedder:d})
        AND (retry_at IS NULL OR retry_at < now())"""
    return await _read(conn, list(SearchTable), condition, limit)


async def count_unembedded(conn: Connection) -> int:
    """Count the messages and facts that have no vectors yet."""
    query = "SELECT count(*) FROM {} WHERE embedder = 0"
    return sum([await conn.value(query.format(source)) for source in SearchTable])


async def store(
    conn: Connection,
    wordings: Mapping[IndexEntry, TextFeatures],
    embeddings: Mapping[IndexEntry, Embedding],
) -> None:
    """Store what is given. It needs no fence: erasing deletes a row or raises its revision."""
    for source in SearchTable:
        own = [entry for entry in {**wordings, **embeddings} if entry.source is source]
        if rows := [_row(entry, wordings.get(entry), embeddings.get(entry)) for entry in own]:
            params = {"rows": orjson.dumps(rows).decode(), "ids": [entry.id for entry in own]}
            await conn.execute(_STORE[source], params)


async def postpone(conn: Connection, refused: IndexEntry) -> None:
    query = f"UPDATE {refused.source} SET retry_at = now() + interval '1 hour' WHERE id = %s"
    if refused.source is SearchTable.MESSAGES:
        query += f" AND revision = {refused.revision:d}"
    await conn.execute(query, [refused.id])


def _row(
    entry: IndexEntry, wording: TextFeatures | None, embedding: Embedding | None
) -> dict[str, object]:
    row: dict[str, object] = {"id": entry.id, "revision": entry.revision}
    if wording:
        row |= {"terms": wording.terms.hex(), "traits": wording.traits}
    if embedding:
        row |= vars(embedding) | {"vectors": vectors.stored(embedding.vectors)}
    return row


async def _read(
    conn: Connection,
    sources: Sequence[SearchTable],
    condition: str,
    limit: int,
    params: Params = None,
) -> list[IndexEntry]:
    parts = [
        f"""SELECT '{source}' AS source, id, terms IS NOT NULL AS has_terms, embedder,
            {_ENTRY[source]}
        FROM {source} s WHERE {condition}"""
        for source in sources
    ]
    rows = await conn.rows(f"{' UNION ALL '.join(parts)} LIMIT {limit:d}", params)
    return [
        IndexEntry(SearchTable(row.pop("source")), text=conn.decrypt(row.pop("body")), **row)
        for row in rows
    ]
