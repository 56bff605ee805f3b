"""Migrations: Rapport's SQL files, and the schemas of the queue and the checkpointer.

One ledger and one transaction cover all three, so an upgrade happens whole or not at all.
"""

from collections.abc import Collection
from importlib.resources import files
from pathlib import Path

from langgraph.checkpoint.postgres.base import MIGRATIONS as CHECKPOINT_MIGRATIONS
from procrastinate.schema import SchemaManager
from psycopg import AsyncConnection, errors
from psycopg.rows import DictRow

from rapport_memory.db import search_path
from rapport_memory.errors import RapportError

OLDEST_POSTGRES = 15
OLDEST_PGVECTOR = (0, 7)  # the first with `halfvec`


def migrations() -> dict[str, str]:
    """List every step by its name in the ledger, in order."""
    queue = sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql"))
    own = sorted((files("rapport_memory.db") / "migrations").iterdir(), key=lambda file: file.name)
    return {
        **{f"queue/{file.name}": file.read_text("utf-8") for file in queue},
        **{
            f"checkpoints/{number}": step.replace(" CONCURRENTLY", "")
            for number, step in enumerate(CHECKPOINT_MIGRATIONS)
        },
        **{f"rapport/{file.name}": file.read_text("utf-8") for file in own},
    }


async def pending(raw: AsyncConnection[DictRow]) -> dict[str, str]:
    """List the steps that a database lacks. Refuse one that this release cannot use."""
    if raw.info.server_version < OLDEST_POSTGRES * 10_000:
        raise RapportError(f"This PostgreSQL is too old. Use version {OLDEST_POSTGRES} or newer.")
    done = await applied(raw)
    refuse_newer(done)
    return {name: step for name, step in migrations().items() if name not in done}


async def applied(raw: AsyncConnection[DictRow]) -> set[str]:
    """Read the ledger. A new database has none."""
    if (await raw.execute("SELECT WHERE to_regclass('rapport_migrations') IS NULL")).rowcount:
        return set()
    return {row["name"] async for row in await raw.execute("TABLE rapport_migrations")}


def refuse_newer(done: Collection[str]) -> None:
    if any(name.startswith("rapport/") for name in set(done) - migrations().keys()):
        raise RapportError("A newer Rapport has migrated this database. Upgrade this one too.")


async def require_pgvector(raw: AsyncConnection[DictRow]) -> None:
    cursor = await raw.execute(
        """SELECT coalesce(installed_version, default_version) AS version
        FROM pg_available_extensions WHERE name = 'vector'"""
    )
    if not (row := await cursor.fetchone()):
        raise RapportError(
            "This PostgreSQL has no pgvector. Install the extension on the server, or use an "
            "image that has it, such as pgvector/pgvector."
        )
    if tuple(map(int, row["version"].split(".")[:2])) < OLDEST_PGVECTOR:
        raise RapportError(
            f"pgvector {row['version']} is too old. Install {'.'.join(map(str, OLDEST_PGVECTOR))} "
            "or newer on the server, and run ALTER EXTENSION vector UPDATE in this database."
        )


async def migrate(raw: AsyncConnection[DictRow]) -> None:
    """Apply what is pending, inside the caller's transaction."""
    if not (steps := await pending(raw)):
        return
    await require_pgvector(raw)
    if path := await search_path.with_pgvector(raw):
        await search_path.set_for_transaction(raw, path)
    names = list(steps)
    if names[0] == next(iter(migrations())):
        # The queue's early steps cannot share a transaction, so a new database gets their sum.
        steps = {"queue": SchemaManager.get_schema()} | {
            name: step for name, step in steps.items() if not name.startswith("queue/")
        }
    try:
        await raw.execute("CREATE TABLE IF NOT EXISTS rapport_migrations (name text PRIMARY KEY)")
        for step in steps.values():
            await raw.execute(step.encode())
    except errors.InsufficientPrivilege:
        raise RapportError(
            "The database user may not create Rapport's tables or the vector extension. Make it "
            "the database's owner, and run CREATE EXTENSION vector there as a superuser."
        ) from None
    except (errors.DuplicateTable, errors.DuplicateObject):
        raise RapportError(
            "Another program's tables are in this database. Point DATABASE_URL at one of its own."
        ) from None
    await raw.execute("INSERT INTO rapport_migrations SELECT unnest(%s::text[])", [names])
