import pytest

from rapport_bots.commands import MemoryCommands
from rapport_memory.forgetting import Forgetter
from rapport_memory.learning import Learner
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.index import Index
from rapport_memory.recall.recall import Recall
from rapport_memory.refs import Platform
from tests.bots.commands.people import ANA, BEN, Person
from tests.memory.forgetting.conftest import CountedJobs


class Links:
    def link(self, thread, message):
        return f"https://chat.invalid/{message.key}"


@pytest.fixture
def index(db, embedder):
    return Index(db, Embeddings(embedder))


@pytest.fixture
def make_commands(db, chat, embedder, index, metrics):
    async def no_tokens(account_id):
        return False

    recall = Recall(db, Embeddings(embedder))
    learner = Learner(db, chat, index, recall, metrics, may_spend=no_tokens)
    forgetter = Forgetter(db, CountedJobs(), metrics, embeddings=Embeddings(embedder))
    clients = {Platform.SLACK: Links()}
    return lambda **options: MemoryCommands(db, forgetter, learner, recall, clients, **options)


@pytest.fixture
def commands(make_commands):
    return make_commands(linking=True)


@pytest.fixture
def ana(commands):
    return Person(commands, ANA)


@pytest.fixture
def ben(commands):
    return Person(commands, BEN)
