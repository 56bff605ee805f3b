import json

import pytest

from rapport_memory.forgetting import Forgetter
from rapport_memory.learning import Learner
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.index import Index
from rapport_memory.recall.recall import Recall
from tests.fakes.learning import scripted_learning
from tests.memory.forgetting.conftest import CountedJobs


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


@pytest.fixture
def forgetter(db, metrics):
    return Forgetter(db, CountedJobs(), metrics)


@pytest.fixture
def script(model, new_learner):
    model.structured = script = Script()
    script.model = model
    return script


class Script:
    """Right answers: the facts of some messages, and the relations between some facts' texts."""

    def __init__(self):
        self.facts, self.relations = {}, {}

    def __call__(self, request):
        asked = json.loads(request.texts[-1])
        if request.schema_name == "facts":
            given = self.facts.get(asked["message"])
            if given is None:
                return scripted_learning(request)
            return {"facts": given(asked) if callable(given) else given}
        return {
            "links": [
                {"new": int(new), "other": int(other), "relation": relation}
                for new, one in asked["new"].items()
                for other, two in asked["known"].items()
                for pair, relation in self.relations.items()
                if set(pair) == {one, two}
            ]
        }

    def asked(self, schema):
        requests = (each for each in self.model.requests if each.schema_name == schema)
        return [json.loads(request.texts[-1]) for request in requests]
