import json

import pytest

from memory.db import messages, shares
from memory.db.audience import visible_messages
from memory.db.opening import connect, open_database
from memory.forgetting import Forgetter
from memory.metrics import Metrics
from memory.sealing import Sealer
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
        self.forgetter = Forgetter(db, self, Metrics())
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

    async def share(self, person, space, fact=None):
        account = await self.account(person)
        async with self.db.connection() as conn:
            await shares.add(conn, account.id, space, [fact and fact.id])

    async def sql(self, query, *params):
        async with self.db.connection() as conn:
            cursor = await conn.raw.execute(query, params or None)
            return [next(iter(row.values())) async for row in cursor] if cursor.description else []


@pytest.fixture
def site(db):
    return Site(db)


@pytest.fixture
async def elsewhere(postgres_url, migrated_template):
    """A second installation, with keys of its own."""
    with new_database(postgres_url, migrated_template) as (_, url):
        async with await connect(url) as raw:
            await raw.execute("UPDATE keyring SET wrapped = %s", [Sealer.generate().wrap("other")])
        async with open_database(url, "other") as db:
            yield Site(db)
