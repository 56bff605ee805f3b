import pytest

from rapport_memory.db import messages
from rapport_memory.learning import Learner
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.index import Index
from rapport_memory.recall.recall import Recall


@pytest.fixture
def learner(db, chat, embedder, metrics):
    return Learner(
        db, chat, Index(db, Embeddings(embedder)), Recall(db, Embeddings(embedder)), metrics
    )


async def test_a_forgotten_fact_is_not_learned_again_from_its_message(world, forgetter, learner):
    as_read = await world.say("ana", "I'm a nurse and I smoke")
    await world.fact(as_read, "Is a nurse", "I'm a nurse")
    smoking = await learner.propose(as_read, "I smoke", "I smoke")

    await forgetter.forget(await world.account("ana"), [smoking.topic])

    async with world.db.connection() as conn:
        as_it_is = await messages.get(conn, as_read.id)
    for message in (as_read, as_it_is):
        assert await learner.propose(message, "I smoke", "I smoke") is None
    assert await world.current("ana") == ["Is a nurse"]


async def test_learning_that_finishes_after_forget_all_is_refused(world, forgetter, learner):
    said = await world.say("ana", "I keep a quokka")
    await forgetter.forget_all(await world.account("ana"))
    assert await learner.propose(said, said.text, said.text) is None
    assert "quokka" not in await world.dump()
