"""Check the server, pgvector, the migrations and the secret key, without writing anything."""

from collections.abc import AsyncIterator

from psycopg import AsyncConnection, errors
from psycopg.rows import DictRow

from rapport_bots.platform.findings import Finding
from rapport_memory.db import schema, search_path
from rapport_memory.db.notifications import is_transaction_pooled
from rapport_memory.db.pool import READ_ONLY
from rapport_memory.db.server_info import ServerInfo, inspect, is_pooled
from rapport_memory.db.startup import connect, stored_cipher
from rapport_memory.encryption import WrongKey
from rapport_memory.errors import RapportError
from rapport_service.database import database_url, secret_key
from rapport_service.embedded.home import database_folder
from rapport_service.key_rotation import explain_wrong_key
from rapport_service.settings import Settings

POOLED = (
    "It is behind a pooler such as PgBouncer, in transaction mode. That works, but workers get no "
    "notifications: each polls twice a second, which delays a turn by up to 0.5 s."
)
SPARE_CONNECTIONS = 2  # for a migration or a backup
NOT_OWNER = "This user may not use Rapport's tables, or create them. Make it the database's owner."
NOT_SUPERUSER = (
    "It is on the server, but this user may be unable to enable it. If `rapport migrate` says so, "
    "run CREATE EXTENSION vector in this database as a superuser."
)


async def check_database(settings: Settings) -> AsyncIterator[Finding]:
    if not (settings.database_url or database_folder(settings.home).exists()):
        yield Finding("Database", f"The embedded one will be made in {settings.home} on first use.")
        return
    async with database_url(settings) as url, await connect(url) as raw:
        server = await inspect(raw)
        where = "at DATABASE_URL" if settings.database_url else f"embedded in {settings.home}"
        yield Finding("Database", f"PostgreSQL {server.version}, {where}.")
        if server.is_read_only:
            yield Finding("Database", READ_ONLY, fault=True, transient=True)
        if await is_transaction_pooled(raw, url):
            yield Finding("Database", POOLED, warning=True)
        else:
            yield _connections(server, settings)
        yield await _pgvector(raw, server)
        try:
            yield await _migrations(raw, server)
            if settings.secret_key or not settings.database_url:  # else a setting's fault says so
                yield await _key(raw, settings)
        except errors.InsufficientPrivilege:
            yield Finding("Database", NOT_OWNER, fault=True)


def _connections(server: ServerInfo, settings: Settings) -> Finding:
    each = settings.pool_size + 1  # one to listen
    processes = (server.connection_limit - SPARE_CONNECTIONS) // each
    detail = f"The database allows {server.connection_limit}, and a process opens up to {each}"
    if processes < 1:
        return Finding("Connections", f"{detail}. Lower RAPPORT_POOL_SIZE.", warning=True)
    return Finding("Connections", f"{detail}: there is room for {processes}, and a migration.")


async def _pgvector(raw: AsyncConnection[DictRow], server: ServerInfo) -> Finding:
    try:
        await schema.require_pgvector(raw)
        path = await search_path.with_pgvector(raw)
    except RapportError as error:
        return Finding("pgvector", str(error), fault=True)
    if path and await is_pooled(raw):
        detail = (
            "It is outside the search_path, so behind this pooler Rapport adds it for every "
            "statement. To save those round trips, run ALTER ROLE CURRENT_USER SET search_path = "
            f"{path}, and restart the pooler."
        )
        return Finding("pgvector", detail, warning=True)
    if path:
        detail = f"Version {server.pgvector}, outside the search_path. Rapport uses {path}."
        return Finding("pgvector", detail)
    if server.pgvector:
        return Finding("pgvector", f"Version {server.pgvector}.")
    if server.is_superuser:
        return Finding("pgvector", "It is on the server, and migrating enables it.")
    return Finding("pgvector", NOT_SUPERUSER, warning=True)


async def _migrations(raw: AsyncConnection[DictRow], server: ServerInfo) -> Finding:
    try:
        steps = await schema.pending(raw)
    except RapportError as error:
        return Finding("Migrations", str(error), fault=True)
    if not steps:
        return Finding("Migrations", "All are applied.")
    if not server.may_create_tables:
        return Finding("Migrations", NOT_OWNER, fault=True)
    advice = f"{len(steps)} to apply. `rapport migrate` does that, and so does `rapport serve`."
    return Finding("Migrations", advice, warning=True)


async def _key(raw: AsyncConnection[DictRow], settings: Settings) -> Finding:
    try:
        cipher = await stored_cipher(raw, secret_key(settings))
    except WrongKey:
        return Finding("Secret key", explain_wrong_key(settings), fault=True)
    except RapportError as error:
        return Finding("Secret key", str(error), fault=True)
    return Finding("Secret key", "It opens the data." if cipher else "Nothing is encrypted yet.")
