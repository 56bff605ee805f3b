"""Opening a database: reach it, check the key, bring its schema up to date."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import psycopg
from psycopg import AsyncConnection
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import DictRow, dict_row

from rapport_memory.db.database import MIGRATION_LOCK, Database
from rapport_memory.db.pool import Pool
from rapport_memory.db.schema import migrate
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


async def connect(url: str) -> AsyncConnection[DictRow]:
    """Open one connection, or say in a line why that failed."""
    try:
        conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        raise RapportError(
            "DATABASE_URL is malformed. Write it as postgresql://USER:PASSWORD@HOST:PORT/NAME."
        ) from None
    try:
        return await AsyncConnection[DictRow].connect(
            url, autocommit=True, row_factory=dict_row, **CONNECTION_OPTIONS
        )
    except psycopg.Error as error:
        causes = (cause for sign, cause in _CAUSES.items() if sign in str(error))
        raise RapportError(
            f"Cannot connect to the database: {next(causes, 'nothing answers at that address')}. "
            "Check DATABASE_URL, and that PostgreSQL is running."
        ) from None


@asynccontextmanager
async def open_database(url: str, secret: str, pool_size: int = 10) -> AsyncIterator[Database]:
    """Check the key, apply pending migrations and open the pool. A wrong key changes nothing."""
    async with await connect(url) as raw, raw.transaction():
        await raw.execute("SELECT pg_advisory_xact_lock(%s)", [MIGRATION_LOCK])
        cipher = await stored_cipher(raw, secret)
        await migrate(raw)
        if cipher is None:
            cipher = Cipher.generate()
            await raw.execute("INSERT INTO keyring (wrapped) VALUES (%s)", [cipher.wrap(secret)])
    async with Pool(
        url,
        kwargs={**CONNECTION_OPTIONS, "row_factory": dict_row},
        configure=_configure,
        min_size=1,
        max_size=pool_size,
        timeout=10,
        reconnect_timeout=5,  # the pool's back-off doubles; giving up starts it afresh
        open=False,
    ) as pool:
        yield Database(pool, cipher)


async def _configure(raw: AsyncConnection[DictRow]) -> None:
    await raw.set_autocommit(True)  # not an option, because the queue passes that one itself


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
