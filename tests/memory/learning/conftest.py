import pytest

from memory.learning import Learner
from memory.recall.index import Index
from memory.recall.recall import Recall
from tests.fakes.learning import scripted_learning
from tests.memory.recall.conftest import Remembering


@pytest.fixture(scope="session")
def quick_embedder(embedder):
    return Remembering(embedder)


@pytest.fixture
def recall(db, quick_embedder):
    return Recall(db, quick_embedder)


@pytest.fixture
def new_learner(db, chat, model, quick_embedder, recall, metrics):
    model.structured = scripted_learning
    index = Index(db, quick_embedder)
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
