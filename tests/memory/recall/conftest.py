import pytest

from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.index import Index
from rapport_memory.recall.recall import Recall
from rapport_memory.recall.results import Episode, Query
from tests.memory.recall.endpoint import FakeEndpoint


class Searcher:
    """An index and a recall over one world. Each question first indexes what waits."""

    def __init__(self, world, embedder, **options):
        self.world = world
        self.index = Index(world.db, Embeddings(embedder))
        self.recall = Recall(world.db, Embeddings(embedder), **options)

    async def query(self, person, text, room="dm", **fields):
        while await self.index.catch_up():
            pass
        return Query(await self.world.audience(person, room), text, **fields)

    async def search(self, *asked, only=None, **fields):
        return await self.recall.search(await self.query(*asked, **fields), only=only)

    async def ranking(self, *asked, **fields):
        return [(hit.fact or hit.message).text for hit in await self.search(*asked, **fields)]

    async def retrieve(self, *asked, **fields):
        return await self.recall.retrieve(await self.query(*asked, **fields))

    async def recalled(self, *asked, **fields):
        found = await self.retrieve(*asked, **fields)
        return texts([*found.facts, *found.preferences, *found.episodes])


def texts(memories):
    return [
        said.text
        for memory in memories
        for said in (memory.messages if isinstance(memory, Episode) else [memory.fact])
    ]


@pytest.fixture
def searcher(world, embedder):
    return Searcher(world, embedder)


@pytest.fixture
async def endpoint():
    async with FakeEndpoint() as fake:
        yield fake
