"""What a server says of itself, before anything is written to it."""

from dataclasses import dataclass

from psycopg import AsyncConnection
from psycopg.rows import DictRow


@dataclass(frozen=True)
class ServerInfo:
    version: int
    is_read_only: bool
    pgvector: str | None  # its version, once it is created in this database
    may_create_tables: bool
    is_superuser: bool
    connection_limit: int  # the lowest of the server's, the database's and the user's


async def is_pooled(raw: AsyncConnection[DictRow]) -> bool:
    """Tell a pooler such as PgBouncer: it greets its clients with a process id that it makes up."""
    query = "SELECT WHERE pg_backend_pid() <> %s::bigint"
    return bool((await raw.execute(query, [raw.info.backend_pid])).rowcount)


async def is_read_only(raw: AsyncConnection[DictRow]) -> bool:
    """Ask the server itself: what a pooler says in its greeting can be out of date."""
    query = "SELECT WHERE current_setting('transaction_read_only')::boolean"
    return bool((await raw.execute(query)).rowcount)


async def inspect(raw: AsyncConnection[DictRow]) -> ServerInfo:
    cursor = await raw.execute(
        """SELECT
            (SELECT extversion FROM pg_extension WHERE extname = 'vector') AS pgvector,
            coalesce(has_schema_privilege(current_schema(), 'CREATE'), false) AS may_create_tables,
            current_setting('is_superuser')::boolean AS is_superuser,
            least(
                current_setting('max_connections')::integer
                    - current_setting('superuser_reserved_connections')::integer,
                (SELECT nullif(datconnlimit, -1) FROM pg_database
                    WHERE datname = current_database()),
                (SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user)
            ) AS connection_limit"""
    )
    [row] = await cursor.fetchall()
    return ServerInfo(raw.info.server_version // 10_000, await is_read_only(raw), **row)
