"""Ranking the store's items and listing their namespaces, with no value decrypted."""

import json
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rapport_memory.db import store_items
from rapport_memory.db.database import Connection
from rapport_memory.db.store_items import READABLE, Namespace, StoredItem, digest, short_hashes
from rapport_memory.db.vectors import QueryVector, literal, vector_params
from rapport_memory.ids import AccountId, ItemId


@dataclass(frozen=True, repr=False)
class ItemScope:
    """The items under a prefix that have all of some fields. With `owners`, only theirs."""

    prefix: Namespace = ()
    owners: Collection[AccountId] | None = None
    fields: Collection[str] = ()


async def has_any(conn: Connection, scope: ItemScope) -> bool:
    condition, params = _condition(conn, scope)
    return bool(
        await conn.value(f"SELECT EXISTS (SELECT FROM store_items WHERE {condition})", params)
    )


async def ranked(
    conn: Connection,
    scope: ItemScope,
    query: QueryVector | None,
    terms: Collection[str],
    limit: int | None,
) -> dict[ItemId, float | None]:
    """Give ids in order, each with the cosine similarity of its closest text.

    Items without this embedder's vectors follow, by how many terms they hold and then by date.
    """
    condition, params = _condition(conn, scope)
    rows = await conn.rows(
        f"""SELECT id, CASE WHEN embedder = %(embedder)s THEN (
            SELECT -min(vector <#> %(vector)s::halfvec) FROM store_chunks WHERE item_id = i.id)
            END AS score
        FROM store_items i WHERE {condition}
        ORDER BY score DESC NULLS LAST,
            (SELECT count(*) FROM unnest(%(terms)s::integer[]) term WHERE term = ANY(terms)) DESC,
            updated_at DESC, id DESC
        LIMIT %(limit)s""",
        params | vector_params(query) | {"terms": short_hashes(conn, terms), "limit": limit},
    )
    # Half precision can round an equal text's score to just above 1.
    return {row["id"]: row["score"] and min(row["score"], 1.0) for row in rows}


async def namespaces(conn: Connection, scope: ItemScope) -> list[Namespace]:
    condition, params = _condition(conn, scope)
    names = await conn.column(
        f"""SELECT DISTINCT ON (prefixes[cardinality(prefixes)]) namespace
        FROM store_items WHERE {condition}""",
        params,
    )
    return [tuple(json.loads(conn.decrypt(name))) for name in names]


async def lacking_vectors(
    conn: Connection, scope: ItemScope, embedder: int, limit: int
) -> list[StoredItem]:
    condition, params = _condition(conn, scope)
    # Unlike <>, this can use the index.
    lacking = "(embedder < %(embedder)s OR embedder > %(embedder)s)"
    return await store_items.select(
        conn, f"{lacking} AND {condition} LIMIT {limit:d}", params | {"embedder": embedder}
    )


async def store_vectors(
    conn: Connection, item: StoredItem, embedder: int, vectors: Collection[NDArray[np.float32]]
) -> None:
    """Store an item's vectors in a transaction, unless it has changed or gone since it was read."""
    if await conn.execute(
        "UPDATE store_items SET embedder = %s WHERE id = %s AND revision = %s",
        [embedder, item.id, item.revision],
    ):
        await conn.execute(
            """WITH old AS (DELETE FROM store_chunks WHERE item_id = %(id)s)
            INSERT INTO store_chunks SELECT %(id)s, unnest(%(vectors)s::text[])::halfvec""",
            {"id": item.id, "vectors": list(map(literal, vectors))},
        )


def _condition(conn: Connection, scope: ItemScope) -> tuple[str, dict[str, object]]:
    tests = [READABLE]
    if scope.prefix:
        tests.append("prefixes @> ARRAY[%(prefix)s::bytea]")
    if scope.owners is not None:
        tests.append("account_id = ANY(%(owners)s::bigint[])")
    if scope.fields:
        tests.append("fields @> %(fields)s::integer[]")
    return " AND ".join(tests), {
        "prefix": digest(conn, scope.prefix),
        "owners": list(scope.owners or ()),
        "fields": short_hashes(conn, scope.fields),
    }
