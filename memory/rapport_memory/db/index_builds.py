"""The large indexes of search: an inverted one of the terms, and HNSW for the embedder in use.

No migration makes them. They take minutes to build, a small table is quicker without them, and
HNSW needs the embedder's width. Searches and writes go on while they are built.
"""

from rapport_memory.db.database import Connection
from rapport_memory.db.search_index import SearchTable
from rapport_memory.db.search_path import pgvector_schema
from rapport_memory.db.vectors import indexed

_EXISTING = """SELECT relname::text AS name, indisvalid AS is_valid
    FROM pg_index JOIN pg_class ON oid = indexrelid
    WHERE indrelid IN (%(table)s::regclass, %(chunks)s::regclass) AND relname ~ '_(gin|hnsw_.*)$'"""


def terms_index(table: SearchTable) -> str:
    return f"{table}_gin"


def vector_index(table: SearchTable, embedder: int) -> str:
    return f"{table.chunks}_hnsw_{embedder:d}"


async def existing(conn: Connection, table: SearchTable) -> dict[str, bool]:
    """Name a table's large indexes, and say of each whether it is ready."""
    rows = await conn.rows(_EXISTING, {"table": table.value, "chunks": table.chunks})
    return {row["name"]: row["is_valid"] for row in rows}


async def build(
    conn: Connection, table: SearchTable, embedder: int, width: int, from_rows: int
) -> list[str]:
    """Build the indexes that a table of `from_rows` rows or more lacks, and name them.

    Drop those of other embedders, and what an interrupted build left. While another build runs, do
    nothing. Call it outside a transaction.
    """
    # Every search reads the whole list of pending terms, so that is kept short.
    wanted = {
        terms_index(table): f"{table} USING gin (lexemes(terms)) "
        "WITH (gin_pending_list_limit = 256)",
        vector_index(table, embedder): f"{table.chunks} USING hnsw "
        f"({indexed('vector', width)} halfvec_ip_ops) WHERE embedder = {embedder:d}",
    }
    if await conn.execute(
        "SELECT FROM pg_stat_progress_create_index WHERE datname = current_database()"
    ):
        return []
    for name, is_ready in (await existing(conn, table)).items():
        if is_ready and name in wanted:
            del wanted[name]
        else:
            await conn.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")
    if not wanted or await _count(conn, table, "true", from_rows) < from_rows:
        return []
    # Building over all vectors is several times as fast as adding each to an index.
    if await _count(conn, table, f"embedder <> {embedder:d}", from_rows) == from_rows:
        wanted.pop(vector_index(table, embedder), None)
    for name, definition in wanted.items():
        schema = await pgvector_schema(conn.raw)
        for prefix in ("halfvec", "subvector"):  # of pgvector's names
            definition = definition.replace(prefix, f"{schema}.{prefix}")
        await conn.execute(f"CREATE INDEX CONCURRENTLY IF NOT EXISTS {name} ON {definition}")
        if name == vector_index(table, embedder):  # or `ANALYZE` keeps copies of vectors
            await conn.execute(f"ALTER INDEX {name} ALTER 1 SET STATISTICS 0")
    if wanted:
        await conn.execute(f"ANALYZE {table}, {table.chunks}")
    return list(wanted)


async def _count(conn: Connection, table: SearchTable, condition: str, most: int) -> int:
    return await conn.execute(f"SELECT FROM {table} WHERE {condition} LIMIT {most:d}")
