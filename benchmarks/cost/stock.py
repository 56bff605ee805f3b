"""The baseline: a bot with memory as LangGraph's parts make one, each with its defaults.

retrieve -> answer -> extract -> summarise, in line, over a history that is never trimmed. It is
spared what it can be: extraction reads one message, with Rapport's own short prompt, a summary is
made only every fifth turn and from the new messages alone, and there is no queue or encryption.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from uuid import uuid4

from langchain_core.messages import HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.postgres.aio import AsyncPostgresStore
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from rapport_graph.instructions import DEFAULT_PERSONA
from rapport_graph.summaries import SUMMARIZE
from rapport_memory.learning.extraction import INSTRUCTIONS, SCHEMA
from rapport_memory.models.embedder import Embedder
from tests.fakes.model import NAME

MEMORIES = 5
SUMMARY_EVERY = 10  # messages
POOL_SIZE = 10  # as Rapport's


class State(MessagesState):
    memories: list[str]
    summary: str


@dataclass
class Context:
    user: str


class Stock:
    def __init__(
        self, url: str, model: ChatOpenAI, saver: AsyncPostgresSaver, store: AsyncPostgresStore
    ) -> None:
        self.url, self._model = url, model
        graph = StateGraph(State, context_schema=Context)
        graph.add_sequence([self.retrieve, self.answer, self.extract, self.summarise])
        graph.add_edge(START, "retrieve")
        self._graph = graph.compile(saver, store=store)

    async def ask(self, thread: int, text: str) -> float:
        began, context = time.perf_counter(), Context(f"user{thread}")
        config = {"configurable": {"thread_id": str(thread)}}
        await self._graph.ainvoke({"messages": [HumanMessage(text)]}, config, context=context)
        return time.perf_counter() - began

    async def settle(self) -> None:
        """Return at once: nothing is left for later."""

    async def retrieve(self, state: State, runtime: Runtime[Context]) -> dict:
        found = await runtime.store.asearch(
            ("memories", runtime.context.user), query=state["messages"][-1].text, limit=MEMORIES
        )
        return {"memories": [item.value["text"] for item in found]}

    async def answer(self, state: State) -> dict:
        system = "\n".join([DEFAULT_PERSONA, state.get("summary", ""), *state["memories"]])
        reply = await self._model.ainvoke([SystemMessage(system), *state["messages"]])
        return {"messages": [reply]}

    async def extract(self, state: State, runtime: Runtime[Context]) -> dict:
        said = json.dumps({"message": state["messages"][-2].text})
        shape = {"type": "json_schema", "json_schema": {"name": "facts", "schema": SCHEMA}}
        reply = await self._model.ainvoke(
            [SystemMessage(INSTRUCTIONS), HumanMessage(said)], extra_body={"response_format": shape}
        )
        await asyncio.gather(  # the store embeds and writes them as one batch
            *(
                runtime.store.aput(("memories", runtime.context.user), str(uuid4()), fact)
                for fact in json.loads(reply.text)["facts"]
            )
        )
        return {}

    async def summarise(self, state: State) -> dict:
        if len(state["messages"]) % SUMMARY_EVERY:
            return {}
        new = [f"{each.type}: {each.text}" for each in state["messages"][-SUMMARY_EVERY:]]
        said = "\n".join([state.get("summary", ""), *new])
        reply = await self._model.ainvoke([SystemMessage(SUMMARIZE), HumanMessage(said)])
        return {"summary": reply.text}


@asynccontextmanager
async def open_stock(url: str, model_url: str, embedder: Embedder) -> AsyncIterator[Stock]:
    async def embed(texts: Sequence[str]) -> list[list[float]]:
        return (await embedder.embed(texts)).tolist()

    index = {"embed": embed, "dims": len((await embed(["a"]))[0]), "fields": ["text"]}
    options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    async with AsyncConnectionPool(url, kwargs=options, max_size=POOL_SIZE, open=False) as pool:
        saver, store = AsyncPostgresSaver(pool), AsyncPostgresStore(pool, index=index)
        await saver.setup()
        await store.setup()
        yield Stock(url, ChatOpenAI(model=NAME, base_url=model_url, api_key="none"), saver, store)
