"""Opening a database: reach it, check the key, bring its schema up to date."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import psycopg
from psycopg import AsyncConnection
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import DictRow, dict_row

from rapport_memory.db import search_path
from rapport_memory.db.database import MIGRATION_LOCK, Database
from rapport_memory.db.pool import READ_ONLY, DatabaseReadOnly, Pool
from rapport_memory.db.schema import migrate
from rapport_memory.db.server_info import is_pooled
from rapport_memory.encryption import Cipher
from rapport_memory.errors import RapportError

CONNECTION_OPTIONS: dict[str, Any] = {
    "prepare_threshold": None,  # a pooler may run each transaction on another connection
    "client_encoding": "utf8",
    "connect_timeout": 10,
    # A connection that a network drops in silence must fail well within a worker's lease.
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
}

# libpq's own words can quote the URL, so they are only matched, never shown.
_CAUSES = {
    "password": "it refused the user or password",
    "pg_hba": "it does not admit this user from here",
    "does not exist": "that database or user does not exist",
    "resolve": "its host name is unknown",
    "translate host": "its host name is unknown",
    "timeout": "it did not answer in time",
    "too many": "it has no connection to spare",
    "SSL": "TLS could not be agreed",
}
_CHANGING_STATE = "the database system is"  # starting up, shutting down or in recovery


class CannotConnect(RapportError):
    """No connection was made. `is_passing` if a server answered, but is not ready for writes."""

    def __init__(self, message: str, *, is_passing: bool = False) -> None:
        super().__init__(message)
        self.is_passing = is_passing


async def connect(url: str) -> AsyncConnection[DictRow]:
    """Open one connection, or say in a line why that failed."""
    options = _options(url)
    try:
        return await AsyncConnection[DictRow].connect(url, **options)
    except psycopg.Error as error:
        if "session is read-only" in str(error):
            raise CannotConnect(READ_ONLY, is_passing=True) from None
        if _CHANGING_STATE in str(error):
            raise CannotConnect(
                "Cannot connect to the database: it is starting or stopping. Try again shortly.",
                is_passing=True,
            ) from None
        causes = (cause for sign, cause in _CAUSES.items() if sign in str(error))
        raise CannotConnect(
            f"Cannot connect to the database: {next(causes, 'nothing answers at that address')}. "
            "Check DATABASE_URL, and that PostgreSQL is running."
        ) from None


def _options(url: str) -> dict[str, Any]:
    try:
        parts = conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        raise RapportError(
            "DATABASE_URL is malformed. Write it as postgresql://USER:PASSWORD@HOST:PORT/NAME."
        ) from None
    options = CONNECTION_OPTIONS | {"autocommit": True, "row_factory": dict_row}
    if "," in str(parts.get("host")) and "target_session_attrs" not in parts:
        options["target_session_attrs"] = "read-write"  # of several hosts, the primary
    return options


@asynccontextmanager
async def open_database(url: str, secret: str, pool_size: int = 10) -> AsyncIterator[Database]:
    """Check the key, apply pending migrations and open the pool. A wrong key changes nothing.

    A read-only database opens if it needs no migration, and else raises `DatabaseReadOnly`.
    """
    async with await connect(url) as raw:
        cipher = await _migrate_and_unlock(raw, secret)
        path = await search_path.with_pgvector(raw)
        has_session = not await is_pooled(raw)

    async def prepare(raw: AsyncConnection[DictRow]) -> None:
        if path and has_session:
            await search_path.set_for_session(raw, path)
        elif path:
            search_path.set_for_each_statement(raw, path)

    async with Pool(
        url,
        prepare,
        kwargs=_options(url),
        min_size=1,
        max_size=pool_size,
        timeout=10,
        reconnect_timeout=5,  # the pool's back-off doubles; giving up starts it afresh
        open=False,
    ) as pool:
        yield Database(pool, cipher)


async def _migrate_and_unlock(raw: AsyncConnection[DictRow], secret: str) -> Cipher:
    try:
        async with raw.transaction():
            await raw.execute("SELECT pg_advisory_xact_lock(%s)", [MIGRATION_LOCK])
            cipher = await stored_cipher(raw, secret)
            await migrate(raw)
            if cipher is None:
                cipher = Cipher.generate()
                wrapped = cipher.wrap(secret)
                await raw.execute("INSERT INTO keyring (wrapped) VALUES (%s)", [wrapped])
    except psycopg.errors.ReadOnlySqlTransaction as error:
        raise DatabaseReadOnly from error
    return cipher


async def stored_cipher(raw: AsyncConnection[DictRow], secret: str) -> Cipher | None:
    """Unwrap a database's keys. A new database has none."""
    if not (await raw.execute("SELECT WHERE to_regclass('keyring') IS NOT NULL")).rowcount:
        return None
    row = await (await raw.execute("SELECT wrapped FROM keyring")).fetchone()
    if row is None:
        raise RapportError("The database has lost its keyring table's row. Restore a backup.")
    return Cipher.unwrap(row["wrapped"], secret)


async def rotate_secret(db: Database, new_secret: str) -> None:
    """Wrap the data key anew. Running processes hold it already, and go on."""
    async with db.connection() as conn:
        await conn.execute("UPDATE keyring SET wrapped = %s", [db.cipher.wrap(new_secret)])
