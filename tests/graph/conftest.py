from dataclasses import replace
from datetime import UTC

import pytest

from rapport_graph.assistant import Assistant, AssistantConfig
from rapport_graph.turn import Turn
from rapport_memory.assembly import Memory
from rapport_memory.db import threads
from tests.fakes.learning import scripted_learning


class NoJobs:
    async def index_and_learn(self, conn):
        pass


class Talk:
    """Runs the graph for stored questions, and stores its answers."""

    def __init__(self, memory, world, chat):
        self.memory, self.world, self._chat = memory, world, chat
        self.behave()

    def behave(self, prompt_tokens=None, **config):
        self._chat.config = replace(self._chat.config, prompt_tokens=prompt_tokens)
        config = AssistantConfig(**{"backoff": [0], "summary_delay": 0} | config)
        self.assistant = Assistant(self.memory, self._chat, self._chat, config)

    async def __call__(self, text, person="ana", room="dm", thread="", *, waits=True, **extras):
        self.question = await self.world.say(person, text, room, thread)
        async with self.memory.db.connection() as conn:
            self.thread = await threads.get(conn, self.question.thread_id)
        audience = await self.world.audience(person, room)
        turn = Turn(audience, self.thread, self.question, **{"zone": UTC} | extras)
        self.shown = []
        self.answer = await self.assistant.answer(turn, self.shown.append)
        self.sources = self.answer.sources
        await self.world.reply(
            self.question, self.answer.text, tool_results=self.answer.tool_results
        )
        if waits:
            await self.assistant.summarizer.wait()
        return self.answer.text

    async def earlier(self, text):
        """Talk in another thread, to be recalled from."""
        await self(text, thread="earlier")
        await self.memory.index.catch_up()

    async def state(self):
        config = {"configurable": {"thread_id": str(self.thread.id)}}
        return (await self.assistant.graph.aget_state(config)).values


@pytest.fixture
async def talk(db, world, metrics, embedder, chat, model):
    model.structured = scripted_learning
    talk = Talk(Memory.assemble(db, NoJobs(), metrics, embedder, chat), world, chat)
    yield talk
    await talk.assistant.summarizer.close()
