"""Reach pgvector in a schema that is not in the `search_path`, such as Supabase's `extensions`.

That schema goes last, so it hides none of Rapport's names and gets none of its tables.
"""

from contextlib import nullcontext
from typing import Any, Self

from psycopg import AsyncConnection, AsyncCursor, pq, sql
from psycopg.rows import DictRow

from rapport_memory.errors import RapportError


async def with_pgvector(raw: AsyncConnection[DictRow]) -> str | None:
    """Return the `search_path` with pgvector's schema added, or None if it needs no adding.

    Raise if this user may not use that schema.
    """
    cursor = await raw.execute(
        """SELECT quote_ident(nspname) AS schema, quote_ident(current_user) AS role,
            has_schema_privilege(n.oid, 'USAGE') AS may_use,
            ARRAY(SELECT quote_ident(name) FROM unnest(current_schemas(false)) name) AS path
        FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace
        WHERE extname = 'vector' AND nspname <> ALL (current_schemas(true))"""
    )
    if (row := await cursor.fetchone()) is None:
        return None
    if not row["may_use"]:
        raise RapportError(
            f"pgvector is in the schema {row['schema']}, which this user may not use. As that "
            f"schema's owner, run GRANT USAGE ON SCHEMA {row['schema']} TO {row['role']}."
        )
    # An empty path stays without a schema to create in: the catalogue refuses every table.
    return ", ".join([*(row["path"] or ["pg_catalog"]), row["schema"]])


async def pgvector_schema(raw: AsyncConnection[DictRow]) -> str:
    """Name pgvector's schema, quoted for SQL."""
    query = "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'"
    [row] = await (await raw.execute(query)).fetchall()
    return str(row["extnamespace"])


async def set_for_session(raw: AsyncConnection[DictRow], path: str) -> None:
    await raw.execute(sql.SQL("SET search_path = {}").format(sql.SQL(path)))


async def set_for_transaction(raw: AsyncConnection[DictRow], path: str) -> None:
    await AsyncCursor(raw).execute(sql.SQL("SET LOCAL search_path = {}").format(sql.SQL(path)))


def set_for_each_statement(raw: AsyncConnection[DictRow], path: str) -> None:
    """Do without a session, as a pooler's clients must. It costs up to three more round trips.

    No transaction can hold a concurrent index build, so that must name `pgvector_schema` itself.
    """

    class SearchPathCursor(AsyncCursor[DictRow]):
        async def execute(self, query: Any, *arguments: Any, **options: Any) -> Self:
            if " INDEX CONCURRENTLY " in str(query):
                return await super().execute(query, *arguments, **options)
            is_alone = self.connection.info.transaction_status is pq.TransactionStatus.IDLE
            async with self.connection.transaction() if is_alone else nullcontext():
                await set_for_transaction(self.connection, path)
                return await super().execute(query, *arguments, **options)

    raw.cursor_factory = SearchPathCursor
