"""Writing the search tables. `memory.db.candidates` reads them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum

import numpy as np
from numpy.typing import NDArray
from psycopg.sql import SQL, Composed, Identifier

from memory.db.database import Connection
from memory.ids import MessageId


class Source(Enum):
    """A table of texts, and the table by which they are searched."""

    MESSAGES = ("messages", "message_search")
    FACTS = ("facts", "fact_search")

    def query(self, template: str) -> Composed:
        texts, search = map(Identifier, self.value)
        from_bot = SQL("s.from_bot" if self is Source.MESSAGES else "false")
        return SQL(template).format(texts=texts, search=search, from_bot=from_bot)


@dataclass(frozen=True)
class Entry:
    """A text to index. What is written for it lands only while it stays at this revision."""

    id: int
    revision: int
    from_bot: bool
    has_terms: bool
    embedder: str
    text: str = field(repr=False)


async def entries(conn: Connection, source: Source, ids: Sequence[int]) -> list[Entry]:
    query = source.query(
        """SELECT id, s.revision, {from_bot} AS from_bot, terms IS NOT NULL AS has_terms,
            embedder, body
        FROM {search} s JOIN {texts} USING (id) WHERE id = ANY(%s) ORDER BY id"""
    )
    rows = await conn.rows(query, [list(ids)])
    return [Entry(text=conn.unseal(row.pop("body")), **row) for row in rows]


async def lacking_terms(conn: Connection, source: Source, limit: int) -> list[int]:
    query = "SELECT id FROM {search} WHERE embedder = '' AND terms IS NULL LIMIT %s"
    return await conn.column(source.query(query), [limit])


async def lacking_vectors(conn: Connection, source: Source, embedder: str, limit: int) -> list[int]:
    """List what this embedder has yet to embed, but for what it refused a short while ago."""
    query = source.query(  # two ranges, because no index serves `<>`
        """SELECT id FROM {search} WHERE (embedder < %(embedder)s OR embedder > %(embedder)s)
        AND (retry_at IS NULL OR retry_at < now()) LIMIT %(limit)s"""
    )
    return await conn.column(query, {"embedder": embedder, "limit": limit})


async def count_unembedded(conn: Connection) -> int:
    """Count the messages and facts that have no vectors yet."""
    query = "SELECT count(*) FROM {search} WHERE embedder = ''"
    return sum([await conn.value(source.query(query)) for source in Source])


async def set_terms(
    conn: Connection, source: Source, rows: Iterable[tuple[Entry, bytes, int]]
) -> None:
    """Store each entry's hashed terms and traits. Call it behind the fence."""
    values = [(terms, traits, entry.id, entry.revision) for entry, terms, traits in rows]
    await _update(conn, source, "terms = %b, traits = %s", values)


async def set_vectors(
    conn: Connection,
    source: Source,
    embedder: str,
    rows: Iterable[tuple[Entry, NDArray[np.float32], float]],
) -> None:
    """Store each entry's vectors and likeness to a preference. Call it behind the fence."""
    values = [
        (embedder, list(map(vector_literal, vectors)), preference, entry.id, entry.revision)
        for entry, vectors, preference in rows
    ]
    change = "embedder = %s, vectors = %s::embedding[], preference = %s, retry_at = NULL"
    await _update(conn, source, change, values)


async def postpone(conn: Connection, source: Source, refused: Iterable[Entry]) -> None:
    values = [(entry.id, entry.revision) for entry in refused]
    await _update(conn, source, "retry_at = now() + interval '1 hour'", values)


async def drop_messages(conn: Connection, ids: Iterable[MessageId]) -> None:
    """Drop the terms and vectors of messages whose text has changed. They are indexed anew."""
    await conn.execute(
        """UPDATE message_search SET terms = NULL, vectors = NULL, embedder = '', traits = 0,
            preference = 0, retry_at = NULL
        WHERE id = ANY(%s)""",
        [list(ids)],
    )


def vector_literal(vector: NDArray[np.float32]) -> str:
    """Write a vector with as many digits as half precision keeps."""
    return f"[{','.join(['%.5g'] * len(vector))}]" % tuple(vector.tolist())


async def _update(
    conn: Connection, source: Source, change: str, values: Sequence[Sequence[object]]
) -> None:
    if values:
        query = source.query(f"UPDATE {{search}} SET {change} WHERE id = %s AND revision = %s")
        async with conn.raw.cursor() as cursor:
            await cursor.executemany(query, values)
