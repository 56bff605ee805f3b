"""What a server says of itself, before anything is written to it."""

from dataclasses import dataclass

from psycopg import AsyncConnection, errors
from psycopg.rows import DictRow

OLD_PGVECTOR = (
    "This pgvector is too old. Install version 0.7 or newer on the server, and where it is "
    "enabled already, run ALTER EXTENSION vector UPDATE."
)


@dataclass(frozen=True)
class ServerTraits:
    version: int
    is_pooled: bool
    pgvector: str | None  # its version, once it is created in this database
    has_old_pgvector: bool  # the one in this database, or else the one that it would get
    may_create_tables: bool
    is_superuser: bool


async def inspect(raw: AsyncConnection[DictRow]) -> ServerTraits:
    cursor = await raw.execute(
        # A pooler greets its clients with a process id that it makes up.
        """SELECT pg_backend_pid() <> %s::bigint AS is_pooled,
            (SELECT extversion FROM pg_extension WHERE extname = 'vector') AS pgvector,
            EXISTS (SELECT FROM pg_available_extensions WHERE name = 'vector'
                AND coalesce(installed_version, default_version) ~ '^0[.][0-6][.]'
            ) AS has_old_pgvector,
            coalesce(has_schema_privilege(current_schema(), 'CREATE'), false) AS may_create_tables,
            current_setting('is_superuser')::boolean AS is_superuser""",
        [raw.info.backend_pid],
    )
    [row] = await cursor.fetchall()
    return ServerTraits(raw.info.server_version // 10_000, **row)


def is_from_old_pgvector(error: Exception) -> bool:
    """Tell a migration's failure on `halfvec`, which came with pgvector 0.7."""
    return isinstance(error, errors.UndefinedObject) and "halfvec" in str(error)
