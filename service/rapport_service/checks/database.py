"""Check the server, pgvector, the migrations and the secret key, without writing anything."""

from collections.abc import AsyncIterator

from psycopg import AsyncConnection, errors
from psycopg.rows import DictRow

from rapport_bots.platform.findings import Finding
from rapport_memory.db import schema
from rapport_memory.db.server_info import ServerInfo, inspect
from rapport_memory.db.startup import connect, stored_cipher
from rapport_memory.encryption import WrongKey
from rapport_memory.errors import RapportError
from rapport_service.database import database_url, secret_key
from rapport_service.embedded.home import database_folder
from rapport_service.key_rotation import explain_wrong_key
from rapport_service.settings import Settings

POOLED = (
    "It is behind a pooler such as PgBouncer. That works in transaction mode, where a lost "
    "notification delays a turn by up to 0.5 s."
)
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
        if server.is_pooled:
            yield Finding("Database", POOLED, warning=True)
        yield await _pgvector(raw, server)
        try:
            yield await _migrations(raw, server)
            if settings.secret_key or not settings.database_url:  # else a setting's fault says so
                yield await _key(raw, settings)
        except errors.InsufficientPrivilege:
            yield Finding("Database", NOT_OWNER, fault=True)


async def _pgvector(raw: AsyncConnection[DictRow], server: ServerInfo) -> Finding:
    try:
        await schema.require_pgvector(raw)
    except RapportError as error:
        return Finding("pgvector", str(error), fault=True)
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
