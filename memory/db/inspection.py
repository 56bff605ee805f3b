"""What a server says of itself, before anything is written to it."""

from dataclasses import dataclass

from psycopg import AsyncConnection
from psycopg.rows import DictRow


@dataclass(frozen=True)
class ServerTraits:
    version: int
    is_pooled: bool
    pgvector: str | None  # its version, once it is created in this database
    may_create_tables: bool
    is_superuser: bool


async def inspect(raw: AsyncConnection[DictRow]) -> ServerTraits:
    cursor = await raw.execute(
        # A pooler greets its clients with a process id that it makes up.
        """SELECT pg_backend_pid() <> %s::bigint AS is_pooled,
            (SELECT extversion FROM pg_extension WHERE extname = 'vector') AS pgvector,
            coalesce(has_schema_privilege(current_schema(), 'CREATE'), false) AS may_create_tables,
            current_setting('is_superuser')::boolean AS is_superuser""",
        [raw.info.backend_pid],
    )
    [row] = await cursor.fetchall()
    return ServerTraits(raw.info.server_version // 10_000, **row)
