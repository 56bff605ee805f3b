import json
from contextlib import asynccontextmanager
from unittest.mock import AsyncMock

import psycopg
import pytest

from rapport_memory.db import messages, shares
from rapport_memory.db.audience_rule import audience_params, visible_messages
from rapport_memory.db.startup import open_database
from rapport_memory.encryption import Cipher
from rapport_memory.forgetting import Forgetter
from rapport_memory.metrics import Metrics
from rapport_memory.refs import AccountRef
from rapport_memory.transfer import Exporter, Importer
from tests.conftest import SECRET_KEY
from tests.databases import new_database
from tests.world import World


def line(id, text, author="ana", thread="t", time="2024-03-01T09:30:00Z", **more):
    return {"id": id, "thread": thread, "author": author, "time": time, "text": text, **more}


def jsonl(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def records(content):
    return [json.loads(each) for each in content.splitlines()]


class Site(World):
    """An installation that imports and exports, and counts how often its workers were woken."""

    def __init__(self, db):
        super().__init__(db)
        self.importer = Importer(db, self)
        self.forgetter = Forgetter(db, self, Metrics())
        self.woken = 0

    async def index_and_learn(self, conn):
        self.woken += 1

    async def load(self, content, user=None, by_operator=True, **options):
        account = user and AccountRef.parse(str(user))
        return await self.importer.import_file(
            content, user=account, by_operator=by_operator, **options
        )

    async def calls_for(self, content, **options):
        """Import a file, and give the model calls that were foretold and those that are queued."""
        announce = AsyncMock()
        result = await self.load(content, announce=announce, **options)
        return announce.call_args.args[0].model_calls, result.model_calls

    async def export(self, person):
        pages = Exporter(self.db).export(await self.account(person))
        return b"".join([page async for page in pages])

    async def heard(self, person, room="dm", space=None):
        """The messages that may be recalled for someone in a room, in order."""
        audience = await self.audience(person, room, space)
        async with self.db.connection() as conn:
            found = await messages.select(
                conn, visible_messages(audience), audience_params(audience)
            )
        return sorted(found, key=lambda message: (message.thread_id, message.position))

    async def texts(self, person, room="dm", space=None):
        return [message.text for message in await self.heard(person, room, space)]

    async def share(self, person, space, fact=None):
        account = await self.account(person)
        async with self.db.connection() as conn:
            await shares.add(conn, account.id, space, [fact and fact.id])

    async def sql(self, query, *params):
        async with self.db.connection() as conn:
            cursor = await conn.raw.execute(query, params or None)
            return [next(iter(row.values())) async for row in cursor] if cursor.description else []


@pytest.fixture(scope="session")
def site_urls(postgres_url, migrated_template):
    """Two databases with different keys. Emptying one is much quicker than making another."""
    with (
        new_database(postgres_url, migrated_template) as (_, first),
        new_database(postgres_url, migrated_template) as (_, second),
    ):
        with psycopg.connect(second) as raw:
            raw.execute("UPDATE keyring SET wrapped = %s", [Cipher.generate().wrap("other")])
        yield {SECRET_KEY: first, "other": second}


@asynccontextmanager
async def empty_site(urls, key):
    async with open_database(urls[key], key) as db:
        site = Site(db)
        tables = await site.sql(
            "SELECT tablename FROM pg_tables"
            " WHERE schemaname = 'public' AND tablename !~ 'keyring|migrations'"
        )
        async with db.transaction() as conn:
            await conn.execute("SET LOCAL session_replication_role = replica")  # in any order
            await conn.raw.execute("".join(f"DELETE FROM {table};" for table in tables))
        yield site


@pytest.fixture
async def site(site_urls):
    async with empty_site(site_urls, SECRET_KEY) as site:
        yield site


@pytest.fixture
async def elsewhere(site_urls):
    """A second installation, with keys of its own."""
    async with empty_site(site_urls, "other") as site:
        yield site
