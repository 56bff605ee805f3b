import pytest

from rapport_memory.learning import Learner
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.index import Index
from rapport_memory.recall.recall import Recall
from tests.fakes.learning import scripted_learning


@pytest.fixture
def recall(db, embedder):
    return Recall(db, Embeddings(embedder))


@pytest.fixture
def new_learner(db, chat, model, embedder, recall, metrics):
    model.structured = scripted_learning
    index = Index(db, Embeddings(embedder))
    return lambda **options: Learner(db, chat, index, recall, metrics, **options)


@pytest.fixture
def learner(new_learner):
    return new_learner()


@pytest.fixture
def tell(world, learner):
    """Have someone say something, and return what is learned from it."""

    async def tell(text, person="ana", **fields):
        return await learner.learn((await world.say(person, text, learn=True, **fields)).id)

    return tell
