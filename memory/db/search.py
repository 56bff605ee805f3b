"""Writing the search tables. `memory.db.candidates` reads them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
import orjson
from numpy.typing import NDArray
from psycopg.sql import Literal

from memory.db.database import Connection, Params, ids_of


class Source(StrEnum):
    """A table by which texts are searched."""

    MESSAGES = "message_search"
    FACTS = "fact_search"


@dataclass(frozen=True)
class Entry:
    """A text to index. What is written for it lands only while it stays at this revision."""

    source: Source
    id: int
    revision: int
    from_bot: bool
    text: str = field(repr=False)
    has_terms: bool = field(default=False, compare=False)
    embedder: str = field(default="", compare=False)


@dataclass(frozen=True)
class Wording:
    terms: bytes  # hashed
    traits: int


@dataclass(frozen=True)
class Embedding:
    embedder: str
    vectors: NDArray[np.float32]
    preference: float


_TEXTS = {Source.MESSAGES: ("messages", "s.from_bot"), Source.FACTS: ("facts", "false")}
_STORE = """UPDATE {} SET
    terms = coalesce(%(terms)b, terms), traits = coalesce(%(traits)s::smallint, traits),
    embedder = coalesce(%(embedder)s, embedder),
    vectors = coalesce(%(vectors)s::embedding[], vectors),
    preference = coalesce(%(preference)s::real, preference)
    WHERE id = %(id)s::bigint AND revision = %(revision)s::integer"""


async def entries(conn: Connection, source: Source, ids: Sequence[int]) -> list[Entry]:
    return await _read(conn, [source], f"id = ANY({ids_of('ids')})", len(ids), {"ids": list(ids)})


async def lacking_terms(conn: Connection, limit: int) -> list[Entry]:
    return await _read(conn, list(Source), "embedder = '' AND terms IS NULL", limit)


async def lacking_vectors(conn: Connection, embedder: str, limit: int) -> list[Entry]:
    """Read what this embedder has yet to embed, but for what it refused a short while ago."""
    # Two ranges, because no index serves `<>`; and no parameter, or a plan made for any
    # embedder would read the whole table.
    name = Literal(embedder).as_string(conn.raw)
    condition = f"""(embedder < {name} OR embedder > {name})
        AND (retry_at IS NULL OR retry_at < now())"""
    return await _read(conn, list(Source), condition, limit)


async def count_unembedded(conn: Connection) -> int:
    """Count the messages and facts that have no vectors yet."""
    query = "SELECT count(*) FROM {} WHERE embedder = ''"
    return sum([await conn.value(query.format(source)) for source in Source])


async def store(
    conn: Connection, entry: Entry, wording: Wording | None, embedding: Embedding | None
) -> None:
    """Store what is given. It needs no fence: erasing deletes the row or raises its revision."""
    pieces = [] if embedding is None else [f'"{vector_literal(v)}"' for v in embedding.vectors]
    await conn.execute(
        _STORE.format(entry.source),
        {
            "id": entry.id,
            "revision": entry.revision,
            "terms": wording and wording.terms,
            "traits": wording and wording.traits,
            "embedder": embedding and embedding.embedder,
            "vectors": embedding and f"{{{','.join(pieces)}}}",
            "preference": embedding and embedding.preference,
        },
    )


async def postpone(conn: Connection, refused: Entry) -> None:
    await conn.execute(
        f"""UPDATE {refused.source} SET retry_at = now() + interval '1 hour'
        WHERE id = %s AND revision = %s""",
        [refused.id, refused.revision],
    )


def vector_literal(vector: NDArray[np.float32]) -> str:
    return orjson.dumps(vector, option=orjson.OPT_SERIALIZE_NUMPY).decode()


async def _read(
    conn: Connection, sources: Sequence[Source], condition: str, limit: int, params: Params = None
) -> list[Entry]:
    parts = [
        f"""SELECT '{source}' AS source, id, s.revision, {_TEXTS[source][1]} AS from_bot,
            terms IS NOT NULL AS has_terms, embedder,
            (SELECT body FROM {_TEXTS[source][0]} WHERE id = s.id)
        FROM {source} s WHERE {condition}"""
        for source in sources
    ]
    rows = await conn.rows(f"{' UNION ALL '.join(parts)} LIMIT {limit:d}", params)
    return [
        Entry(Source(row.pop("source")), text=conn.unseal(row.pop("body")), **row) for row in rows
    ]
