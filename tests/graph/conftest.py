from datetime import UTC

import pytest

from graph.assistant import Assistant, Manner
from graph.turn import Turn
from memory.db import threads
from memory.system import Memory
from tests.fakes.learning import scripted_learning


class NoJobs:
    async def digest(self, conn):
        pass


class Talk:
    """Runs the graph for stored questions, and stores its answers."""

    def __init__(self, memory, world, chat):
        self.memory, self._world, self._chat = memory, world, chat
        self.behave()

    def behave(self, **manner):
        self.assistant = Assistant(
            self.memory, self._chat, self._chat, Manner(backoff=[0], **manner)
        )

    async def __call__(self, text, person="ana", room="dm", thread="", **extras):
        self.question = await self._world.say(person, text, room, thread)
        async with self.memory.db.connection() as conn:
            self.thread = await threads.get(conn, self.question.thread_id)
        audience = await self._world.audience(person, room)
        await self.assistant.answer(Turn(audience, self.thread, self.question, UTC, self, **extras))
        return self.answer

    async def earlier(self, text):
        """Talk in another thread, to be recalled from."""
        await self(text, thread="earlier")
        await self.memory.index.catch_up()

    async def state(self):
        config = {"configurable": {"thread_id": str(self.thread.id)}}
        return (await self.assistant.graph.aget_state(config)).values

    def show(self, text):
        pass

    async def deliver(self, text, sources):
        self.answer, self.sources = text, sources
        await self._world.reply(self.question, text)


@pytest.fixture
def talk(db, world, metrics, embedder, chat, model):
    model.structured = scripted_learning
    return Talk(Memory.assemble(db, NoJobs(), metrics, embedder, chat), world, chat)
