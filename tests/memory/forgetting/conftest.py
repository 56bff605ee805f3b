import pytest

from rapport_memory.forgetting import Forgetter
from rapport_memory.recall.embeddings import Embeddings


class CountedJobs:
    wakes = 0

    async def index_and_learn(self, conn):
        self.wakes += 1


@pytest.fixture
def jobs():
    return CountedJobs()


@pytest.fixture
def forgetter(db, jobs, metrics, embedder):
    return Forgetter(db, jobs, metrics, embeddings=Embeddings(embedder))


@pytest.fixture
def in_twos(db, jobs, metrics):
    """A forgetter whose batches hold two messages."""
    return Forgetter(db, jobs, metrics, batch=2)
