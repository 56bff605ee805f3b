"""Writing terms and vectors. `memory.db.candidates` reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
import orjson
from numpy.typing import NDArray

from memory.db import vectors
from memory.db.database import AFTER_ERASURES, Connection, ids_of
from memory.db.driver import Params


class Source(StrEnum):
    """A table by which texts are searched."""

    MESSAGES = "message_search"
    FACTS = "facts"


@dataclass(frozen=True)
class Entry:
    """A text to index. What is written for it lands only while it stays at this revision."""

    source: Source
    id: int
    revision: int
    from_bot: bool
    text: str = field(repr=False)
    has_terms: bool = field(default=False, compare=False)
    embedder: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Wording:
    terms: bytes  # hashed
    traits: int


@dataclass(frozen=True)
class Embedding:
    embedder: int
    vectors: NDArray[np.float32]
    preference: float


_ENTRY = {
    Source.MESSAGES: "revision, from_bot, (SELECT body FROM messages WHERE id = s.id)",
    Source.FACTS: "0 AS revision, false AS from_bot, body",  # a fact's text never changes
}
_UPDATE = f"""WITH {AFTER_ERASURES}
    UPDATE {{table}} s SET terms = coalesce(decode(new.terms, 'hex'), s.terms),
        embedder = coalesce(new.embedder, s.embedder), vectors = coalesce(new.vectors, s.vectors)
        {{more}}
    FROM erasures_done, json_to_recordset(%(rows)s::json) AS new (id bigint, revision integer,
        terms text, traits smallint, embedder integer, vectors varbit[], preference real)
    WHERE s.id = ANY({ids_of("ids")}) AND (s.id, {{revision}}) = (new.id, new.revision)"""
_STORE = {
    Source.MESSAGES: _UPDATE.format(
        table=Source.MESSAGES,
        more=""", traits = coalesce(new.traits, s.traits),
            preference = coalesce(new.preference, s.preference)""",
        revision="s.revision",
    ),
    Source.FACTS: _UPDATE.format(table=Source.FACTS, more="", revision=0),
}


async def entries(conn: Connection, source: Source, ids: Sequence[int]) -> list[Entry]:
    return await _read(conn, [source], f"id = ANY({ids_of('ids')})", len(ids), {"ids": list(ids)})


async def lacking_terms(conn: Connection, limit: int) -> list[Entry]:
    return await _read(conn, list(Source), "embedder = 0 AND terms IS NULL", limit)


async def lacking_vectors(conn: Connection, embedder: int, limit: int) -> list[Entry]:
    """Read what this embedder has yet to embed, but for what it refused a short while ago."""
    # Two ranges, because no index serves `<>`; and no parameter, or a plan made for any
    # embedder would read the whole table.
    condition = f"""(embedder < {embedder:d} OR embedder > {embedder:d})
        AND (retry_at IS NULL OR retry_at < now())"""
    return await _read(conn, list(Source), condition, limit)


async def count_unembedded(conn: Connection) -> int:
    """Count the messages and facts that have no vectors yet."""
    query = "SELECT count(*) FROM {} WHERE embedder = 0"
    return sum([await conn.value(query.format(source)) for source in Source])


async def store(
    conn: Connection, wordings: Mapping[Entry, Wording], embeddings: Mapping[Entry, Embedding]
) -> None:
    """Store what is given. It needs no fence: erasing deletes a row or raises its revision."""
    for source in Source:
        own = [entry for entry in {**wordings, **embeddings} if entry.source is source]
        if rows := [_row(entry, wordings.get(entry), embeddings.get(entry)) for entry in own]:
            params = {"rows": orjson.dumps(rows).decode(), "ids": [entry.id for entry in own]}
            await conn.execute(_STORE[source], params)


async def postpone(conn: Connection, refused: Entry) -> None:
    query = f"UPDATE {refused.source} SET retry_at = now() + interval '1 hour' WHERE id = %s"
    if refused.source is Source.MESSAGES:
        query += f" AND revision = {refused.revision:d}"
    await conn.execute(query, [refused.id])


def _row(entry: Entry, wording: Wording | None, embedding: Embedding | None) -> dict[str, object]:
    row: dict[str, object] = {"id": entry.id, "revision": entry.revision}
    if wording:
        row |= {"terms": wording.terms.hex(), "traits": wording.traits}
    if embedding:
        row |= vars(embedding) | {"vectors": vectors.stored(embedding.vectors)}
    return row


async def _read(
    conn: Connection, sources: Sequence[Source], condition: str, limit: int, params: Params = None
) -> list[Entry]:
    parts = [
        f"""SELECT '{source}' AS source, id, terms IS NOT NULL AS has_terms, embedder,
            {_ENTRY[source]}
        FROM {source} s WHERE {condition}"""
        for source in sources
    ]
    rows = await conn.rows(f"{' UNION ALL '.join(parts)} LIMIT {limit:d}", params)
    return [
        Entry(Source(row.pop("source")), text=conn.unseal(row.pop("body")), **row) for row in rows
    ]
