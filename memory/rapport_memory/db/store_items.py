"""The items that other programs put in the LangGraph store: writing, reading and deleting them.

Namespaces, keys and values are encrypted, and found by keyed hashes. `store_search` has the search.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from psycopg.rows import DictRow

from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, ItemId

Namespace = tuple[str, ...]

DIGEST_BYTES = 16
UNEXPIRED = "(expires_at IS NULL OR expires_at > now())"
# What the store may return. A person's own commands and exports read on during a pause.
READABLE = f"{UNEXPIRED} AND NOT (SELECT paused FROM accounts a WHERE a.id = account_id)"
COLUMNS = "id, revision, namespace, body, created_at, updated_at, ttl, expires_at"


@dataclass(frozen=True, repr=False)
class NewItem:
    """An item that has been checked, with what a search finds it by."""

    namespace: Namespace
    key: str
    value: Any
    paths: list[str]  # of the texts to index
    ttl: timedelta | None
    fields: Collection[str]
    terms: Collection[str]
    has_text: bool  # at those paths
    # Only an imported item has times of its own.
    created_at: datetime | None = None
    updated_at: datetime | None = None
    expires_at: datetime | None = None


@dataclass(frozen=True, repr=False)
class StoredItem:
    id: ItemId
    revision: int
    namespace: Namespace
    key: str
    value: Any
    paths: list[str]
    created_at: datetime
    updated_at: datetime
    ttl: timedelta | None
    expires_at: datetime | None


async def put(
    conn: Connection, owner: AccountId, item: NewItem, *, overwrite: bool = True
) -> StoredItem | None:
    """Store an item, with no vectors yet. Call it behind the fence.

    Without `overwrite`, return None if the key holds an item that has not expired.
    """
    namespace = item.namespace
    body = {"key": item.key, "value": item.value, "paths": item.paths}
    has_expired = "i.expires_at <= now()"
    row = await conn.row(
        f"""INSERT INTO store_items AS i (account_id, digest, prefixes, namespace, body, fields,
            terms, embedder, created_at, updated_at, ttl, expires_at)
        VALUES (%(owner)s, %(digest)s, %(prefixes)s, %(namespace)s, %(body)s,
            %(fields)s::integer[], %(terms)s::integer[], %(embedder)s,
            coalesce(%(created_at)s, now()), coalesce(%(updated_at)s, now()), %(ttl)s::interval,
            coalesce(%(expires_at)s, now() + %(ttl)s::interval))
        ON CONFLICT (digest) DO UPDATE
        SET (body, fields, terms, embedder, updated_at, ttl, expires_at) = (excluded.body,
                excluded.fields, excluded.terms, excluded.embedder, excluded.updated_at,
                excluded.ttl, excluded.expires_at),
            revision = i.revision + 1, stored_at = now(),
            created_at = CASE WHEN {has_expired} THEN excluded.created_at ELSE i.created_at END
        WHERE %(overwrite)s OR {has_expired}
        RETURNING id, revision, created_at, updated_at, ttl, expires_at""",
        vars(item)
        | {
            "owner": owner,
            "digest": digest(conn, namespace, item.key),
            "prefixes": [digest(conn, namespace[: end + 1]) for end in range(len(namespace))],
            "namespace": conn.cipher.encrypt(json.dumps(namespace, ensure_ascii=False)),
            "body": conn.cipher.encrypt(json.dumps(body, ensure_ascii=False)),
            "fields": short_hashes(conn, item.fields),
            "terms": short_hashes(conn, item.terms),
            "embedder": 0 if item.has_text else None,
            "overwrite": overwrite,
        },
    )
    if row and row["revision"]:
        await conn.execute("DELETE FROM store_chunks WHERE item_id = %s", [row["id"]])
    return StoredItem(namespace=namespace, **body, **row) if row else None


async def get(conn: Connection, namespace: Namespace, key: str) -> StoredItem | None:
    found = await select(conn, f"digest = %s AND {READABLE}", [digest(conn, namespace, key)])
    return next(iter(found), None)


async def get_many(
    conn: Connection, ids: Sequence[ItemId], *, lock: bool = False
) -> list[StoredItem]:
    """Read those that are left, in the order given. `lock` keeps them until the commit."""
    condition = f"id = ANY(%s::bigint[]) AND {UNEXPIRED}" + " FOR KEY SHARE" * lock
    found = {item.id: item for item in await select(conn, condition, [list(ids)])} if ids else {}
    return [found[id] for id in ids if id in found]


async def ids_of(conn: Connection, owners: Collection[AccountId]) -> list[ItemId]:
    """List the items of these accounts, the last written first."""
    return await conn.column(
        f"""SELECT id FROM store_items WHERE account_id = ANY(%s::bigint[]) AND {UNEXPIRED}
        ORDER BY updated_at DESC, id DESC""",
        [list(owners)],
    )


async def refresh(conn: Connection, items: Iterable[StoredItem]) -> None:
    """Start these items' time to live again, but for any that is being written or erased."""
    if ids := [item.id for item in items if item.ttl]:
        await conn.execute(
            f"""UPDATE store_items SET expires_at = now() + ttl WHERE id IN (
                SELECT id FROM store_items WHERE id = ANY(%s) AND {UNEXPIRED}
                FOR NO KEY UPDATE SKIP LOCKED)""",
            [ids],
        )


async def delete(conn: Connection, namespace: Namespace, key: str) -> None:
    await conn.execute("DELETE FROM store_items WHERE digest = %s", [digest(conn, namespace, key)])


async def erase(
    conn: Connection, owners: Collection[AccountId], ids: Collection[ItemId] | None = None
) -> int:
    """Delete these accounts' items, or those of them with these ids, and count them."""
    return await conn.execute(
        """DELETE FROM store_items WHERE account_id = ANY(%(owners)s::bigint[])
            AND (%(ids)s::bigint[] IS NULL OR id = ANY(%(ids)s::bigint[]))""",
        {"owners": list(owners), "ids": None if ids is None else list(ids)},
    )


async def sweep(conn: Connection, age: timedelta | None = None) -> int:
    """Delete and count the items whose time to live is over, or that were stored `age` ago."""
    due = "expires_at <= now()" if age is None else "stored_at < now() - %(age)s"
    return await conn.execute(
        f"""DELETE FROM store_items WHERE id IN (
            SELECT id FROM store_items WHERE {due} FOR UPDATE SKIP LOCKED)""",
        {"age": age},
    )


async def select(conn: Connection, condition: str, params: Any) -> list[StoredItem]:
    rows = await conn.rows(f"SELECT {COLUMNS} FROM store_items WHERE {condition}", params)
    return [_from_row(conn, row) for row in rows]


def digest(conn: Connection, namespace: Sequence[str], key: str | None = None) -> bytes:
    return conn.cipher.keyed_hash(json.dumps([namespace, key]), DIGEST_BYTES)


def short_hashes(conn: Connection, texts: Iterable[str]) -> list[int]:
    """Hash texts to PostgreSQL's integers. Sorted, they show nothing of the texts' order."""
    return sorted({int.from_bytes(conn.cipher.keyed_hash(text, 4), signed=True) for text in texts})


def _from_row(conn: Connection, row: DictRow) -> StoredItem:
    namespace, body = (json.loads(conn.decrypt(row.pop(name))) for name in ("namespace", "body"))
    return StoredItem(namespace=tuple(namespace), **body, **row)
