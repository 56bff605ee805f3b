"""Writing terms and vectors. `rapport_memory.db.candidates` reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from rapport_memory.db.database import Connection, Params
from rapport_memory.db.pool import RawConnection
from rapport_memory.db.vectors import literal

TERM_BYTES = 4


class SearchTable(StrEnum):
    """A table that holds search terms. Facts are fewer and tell more, so they are indexed first."""

    FACTS = "facts"
    MESSAGES = "message_search"

    @property
    def chunks(self) -> str:
        """Name the table of its vectors."""
        return "fact_chunks" if self is SearchTable.FACTS else "message_chunks"


@dataclass(frozen=True)
class IndexEntry:
    """A text to index. What is written for it lands only while it stays at this revision."""

    source: SearchTable
    id: int
    revision: int
    from_bot: bool
    text: str = field(repr=False)
    english: str = field(default="", repr=False)  # a fact's translation, which finds it too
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
    SearchTable.MESSAGES: """revision, from_bot, (SELECT body FROM messages WHERE id = s.id),
        NULL::bytea AS english""",
    SearchTable.FACTS: "0 AS revision, false AS from_bot, body, english",  # these never change
}


async def entries(conn: Connection, source: SearchTable, ids: Sequence[int]) -> list[IndexEntry]:
    return await _read(conn, [source], "id = ANY(%(ids)s::bigint[])", len(ids), {"ids": list(ids)})


async def lacking_terms(conn: Connection, limit: int) -> list[IndexEntry]:
    return await _read(conn, list(SearchTable), "embedder = 0 AND terms IS NULL", limit)


async def lacking_vectors(conn: Connection, embedder: int, limit: int) -> list[IndexEntry]:
    """Read what this embedder has yet to embed, but for what it refused a short while ago."""
    # Two ranges, because no index serves `<>`.
    condition = """(embedder < %(embedder)s OR embedder > %(embedder)s)
        AND (retry_at IS NULL OR retry_at < now())"""
    return await _read(conn, list(SearchTable), condition, limit, {"embedder": embedder})


async def count_unembedded(conn: Connection) -> int:
    """Count the messages and facts that have no vectors yet."""
    query = "SELECT count(*) FROM {} WHERE embedder = 0"
    return sum([await conn.value(query.format(source)) for source in SearchTable])


async def latest_vectors(raw: RawConnection, limit: int) -> tuple[int, NDArray[np.float32]]:
    """Read a vector of each of people's latest messages, and name the embedder that made them."""
    cursor = await raw.execute(
        """SELECT c.embedder, vector::real[] FROM message_search JOIN message_chunks c USING (id)
        WHERE NOT from_bot AND place = 0 ORDER BY id DESC LIMIT %s""",
        [limit],
    )
    rows = await cursor.fetchall()
    embedder = rows[0]["embedder"] if rows else 0
    vectors = [row["vector"] for row in rows if row["embedder"] == embedder]
    return embedder, np.array(vectors, np.float32)


async def store_features(conn: Connection, entry: IndexEntry, features: TextFeatures) -> None:
    """Store a text's terms, unless it has been edited or erased since it was read."""
    columns = "terms = %(terms)s"
    if entry.source is SearchTable.MESSAGES:
        columns += ", traits = %(traits)s"
    await _update(conn, entry, columns, vars(features), "terms IS DISTINCT FROM %(terms)s")


async def store_embedding(conn: Connection, entry: IndexEntry, embedding: Embedding) -> None:
    """Store a text's vectors, unless it has been edited or erased since it was read."""
    columns = "embedder = %(embedder)s"
    if entry.source is SearchTable.MESSAGES:
        columns += ", preference = %(preference)s"
    params = vars(embedding) | {"id": entry.id, "vectors": list(map(literal, embedding.vectors))}
    if await _update(conn, entry, columns, params, "embedder <> %(embedder)s"):
        await conn.execute(f"DELETE FROM {entry.source.chunks} WHERE id = %(id)s", params)
        await conn.execute(
            f"""INSERT INTO {entry.source.chunks}
            SELECT %(id)s, place - 1, %(embedder)s, vector::halfvec
            FROM unnest(%(vectors)s::text[]) WITH ORDINALITY chunks (vector, place)""",
            params,
        )


async def postpone(conn: Connection, refused: IndexEntry) -> None:
    """Keep a text that the embedder refused out of `lacking_vectors` for an hour."""
    await _update(conn, refused, "retry_at = now() + interval '1 hour'", {})


async def _update(
    conn: Connection,
    entry: IndexEntry,
    columns: str,
    params: Mapping[str, object],
    is_needed: str = "true",
) -> int:
    query = f"UPDATE {entry.source} SET {columns} WHERE id = %(id)s AND {is_needed}"
    if entry.source is SearchTable.MESSAGES:
        query += " AND revision = %(revision)s"
    return await conn.execute(query, {**params, "id": entry.id, "revision": entry.revision})


async def _read(
    conn: Connection,
    sources: Sequence[SearchTable],
    condition: str,
    limit: int,
    params: Params = None,
) -> list[IndexEntry]:
    parts = [
        f"""SELECT '{source}' AS source, id, embedder, {_ENTRY[source]}
        FROM {source} s WHERE {condition}"""
        for source in sources
    ]
    rows = await conn.rows(f"{' UNION ALL '.join(parts)} LIMIT {limit:d}", params)
    return [
        IndexEntry(
            SearchTable(row.pop("source")),
            text=conn.decrypt(row.pop("body")),
            english=conn.decrypt(row.pop("english")),
            **row,
        )
        for row in rows
    ]
