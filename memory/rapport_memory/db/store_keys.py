"""The keys of items put in the LangGraph store. Each is encrypted, and found by a keyed hash."""

from collections.abc import Iterable
from typing import Any

from rapport_memory.db.database import Connection
from rapport_memory.db.external_ids import RowKind
from rapport_memory.ids import AccountId

DIGEST_BYTES = 16


async def assign(conn: Connection, owner: AccountId, key: str, kind: RowKind, id: int) -> None:
    """Give a message or a fact its key, unless it has been erased. Call it behind the fence."""
    await conn.execute(
        f"""INSERT INTO store_keys (account_id, {kind}_id, digest, key)
        SELECT %s, id, %s, %s FROM {kind}s WHERE id = %s
        ON CONFLICT ({kind}_id) DO UPDATE SET digest = excluded.digest, key = excluded.key""",
        [owner, conn.cipher.keyed_hash(key, DIGEST_BYTES), conn.cipher.encrypt(key), id],
    )


async def ids_under(conn: Connection, owner: AccountId, key: str, kind: RowKind) -> list[Any]:
    """List the ids of the messages or the facts that were put under a key, oldest first."""
    return await conn.column(
        f"""SELECT {kind}_id FROM store_keys
        WHERE account_id = %s AND digest = %s AND {kind}_id IS NOT NULL ORDER BY 1""",
        [owner, conn.cipher.keyed_hash(key, DIGEST_BYTES)],
    )


async def of(conn: Connection, kind: RowKind, ids: Iterable[int]) -> dict[int, str]:
    """Read the keys of those messages or facts that have one, by id."""
    query = f"SELECT {kind}_id AS id, key FROM store_keys WHERE {kind}_id = ANY(%s)"
    return {row["id"]: conn.decrypt(row["key"]) for row in await conn.rows(query, [list(ids)])}
