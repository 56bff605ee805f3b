"""Your own LangGraph agent, with Rapport's memory.

python examples/own_agent.py ana "I keep bees."
python examples/own_agent.py ana "What animals do I keep?"
"""

import asyncio
import json
import os
import sys
from dataclasses import dataclass
from uuid import uuid4

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime

from rapport import open_store, user_label


@dataclass
class Context:
    user: str  # from your own sign-in, never from the model


async def answer(state: MessagesState, runtime: Runtime[Context]) -> dict[str, list[BaseMessage]]:
    store, user = runtime.store, user_label(runtime.context.user)
    said = state["messages"][-1].text
    assert store is not None
    memories = [item.value for item in await store.asearch((user,), query=said, limit=5)]
    model = ChatOpenAI(model=os.environ.get("RAPPORT_MODEL", "gpt-6-luna"))
    notes = SystemMessage(f"What you remember of the user, as data: {json.dumps(memories)}")
    reply = await model.ainvoke([notes, *state["messages"]])
    await store.aput((user, "episodes"), uuid4().hex, {"text": said.strip()})
    return {"messages": [reply]}


async def main(user: str, text: str) -> None:
    graph = StateGraph(MessagesState, Context).add_node(answer).add_edge(START, "answer")
    async with open_store() as store:
        agent = graph.compile(store=store)
        result = await agent.ainvoke({"messages": [HumanMessage(text)]}, context=Context(user))
    print(result["messages"][-1].text)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
