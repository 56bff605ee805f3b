import json

import pytest

from memory.db import messages
from memory.db.audience import visible_messages
from memory.db.opening import open_database
from memory.transfer import Exporter, Importer
from tests.conftest import new_database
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
        self.woken = 0

    async def digest(self, conn):
        self.woken += 1

    async def load(self, content, user=None, by_operator=True, **options):
        account = user and await self.account(user)
        return await self.importer.import_file(
            content, user=account, by_operator=by_operator, **options
        )

    async def export(self, person):
        pages = Exporter(self.db).export(await self.account(person))
        return b"".join([page async for page in pages])

    async def heard(self, person, room="dm", space=None):
        """The messages that may be recalled for someone in a room, in order."""
        audience = await self.audience(person, room, space)
        async with self.db.connection() as conn:
            found = await messages.select(conn, visible_messages(audience))
        return sorted(found, key=lambda message: (message.thread_id, message.position))

    async def texts(self, person, room="dm", space=None):
        return [message.text for message in await self.heard(person, room, space)]

    async def sql(self, query, *params):
        async with self.db.connection() as conn:
            cursor = await conn.raw.execute(query, params or None)
            return [next(iter(row.values())) async for row in cursor] if cursor.description else []


@pytest.fixture
def site(db):
    return Site(db)


@pytest.fixture
async def elsewhere(postgres_url):
    """A second installation, with keys of its own."""
    with new_database(postgres_url) as (_, url):
        async with open_database(url, "another-secret-key-for-tests") as db:
            yield Site(db)
