"""The one graph: recall -> respond <-> tools, then deliver -> summarize."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, cast

from langchain_core.tools import BaseTool
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command

from graph.answering import BACKOFF_SECONDS, ask
from graph.budget import MAX_TOOL_ROUNDS, Budget
from graph.checkpoints import FencedSaver, config_for
from graph.instructions import DEFAULT_PERSONA
from graph.observing import Observer
from graph.prompt import build_prompt
from graph.state import Draft, State
from graph.tools import Toolbox
from graph.turn import Turn
from graph.working_memory import caught_up, is_full, saving, summarized
from memory.errors import RapportError
from memory.models.chat import ChatModel
from memory.recall.results import Query, Window
from memory.store import MemoryStore
from memory.system import Memory
from memory.text import count_tokens


@dataclass(frozen=True)
class Manner:
    """What an operator can change about how the assistant answers."""

    persona: str = DEFAULT_PERSONA
    budget: Budget = field(default_factory=Budget)
    tools: Sequence[BaseTool] = ()
    backoff: Sequence[float] = BACKOFF_SECONDS


class Assistant:
    def __init__(
        self, memory: Memory, chat: ChatModel, summarizer: ChatModel, manner: Manner
    ) -> None:
        self._db, self._recall, self._metrics = memory.db, memory.recall, memory.metrics
        self._chat, self._summarizer = chat, summarizer
        self._manner, self._budget = manner, manner.budget
        self._toolbox, self._observer = Toolbox(manner.tools), Observer(memory.metrics)
        if count_tokens(manner.persona) + self._toolbox.tokens > self._budget.total * 0.4:
            raise RapportError(
                "The persona and tools take over two fifths of the prompt. Shorten them, or raise "
                "RAPPORT_PROMPT_TOKENS."
            )

        graph = StateGraph(State, context_schema=Turn)
        graph.add_node("recall", self._recollect)
        graph.add_node("respond", self._respond)
        graph.add_node("tools", self._use_tools)
        graph.add_node("deliver", self._deliver)
        graph.add_node("summarize", self._summarize)
        graph.add_edge(START, "recall")
        graph.add_edge("recall", "respond")
        graph.add_edge("tools", "respond")
        self.graph = graph.compile(FencedSaver(memory.db), store=memory.store)

    async def answer(self, turn: Turn) -> None:
        """Answer through the turn's outlet, or raise `ModelError` or `Erased`."""
        await self.graph.ainvoke({}, config_for(turn.thread), context=turn, durability="exit")

    async def _recollect(self, state: State, runtime: Runtime[Turn]) -> State:
        turn, draft = runtime.context, Draft()
        remembers = not turn.audience.speaker.paused
        async with self._db.connection() as conn:
            update = await caught_up(conn, turn, state, self._budget)
        if remembers and update["window"]:
            window = Window(turn.thread.id, _first_in_prompt(update, self._budget))
            said, follows = turn.question, _said_before(update)
            with self._metrics.recall_seconds.time():
                query = Query(turn.audience, said.text, said.said_at, turn.zone, window, follows)
                draft.recollection = await self._recall.recollect(query)
        return {**update, "draft": draft}

    async def _respond(
        self, state: State, runtime: Runtime[Turn]
    ) -> Command[Literal["tools", "deliver"]]:
        turn, draft, manner = runtime.context, state["draft"], self._manner
        prompt = build_prompt(turn, state, manner.persona, self._budget, self._toolbox.tokens)
        draft.sources += prompt.sources
        reply = await ask(
            self._chat,
            turn,
            prompt.messages,
            self._toolbox.schemas,
            must_answer=draft.rounds == MAX_TOOL_ROUNDS,
            backoff=manner.backoff,
        )
        draft.reply = reply
        return Command(update={"draft": draft}, goto="tools" if reply.tool_calls else "deliver")

    async def _use_tools(self, state: State, runtime: Runtime[Turn]) -> State:
        turn, draft = runtime.context, state["draft"]
        store = cast(MemoryStore, runtime.store).within(turn.audience, turn.question)
        calls = draft.reply.tool_calls
        draft.exchange += await self._toolbox.run(calls, turn, store, self._budget.tool_round)
        draft.sources += store.seen
        draft.rounds += 1
        return {"draft": draft}

    async def _deliver(self, state: State, runtime: Runtime[Turn]) -> Command[Literal["summarize"]]:
        draft = state["draft"]
        await runtime.context.outlet.deliver(draft.reply.text, draft.sources)
        self._observer.observe(draft, runtime.context.question.text)
        if is_full(state, self._budget):
            return Command(goto="summarize")
        return Command(update=saving(state, {}))

    async def _summarize(self, state: State, runtime: Runtime[Turn]) -> State:
        update = await summarized(self._summarizer, runtime.context, state, self._budget)
        return {**update, **saving(state, update)}


def _said_before(state: State) -> str:
    """Find what a person last said before the question."""
    return next((line["text"] for line in state["window"][-2::-1] if line["speaker"]), "")


def _first_in_prompt(state: State, budget: Budget) -> int:
    """Find where the part of the window begins that is sure of a place in the prompt."""
    *earlier, question = state["window"]
    first, room = question["position"], budget.full_window
    for line in reversed(earlier):
        if (room := room - line["tokens"]) < 0:
            break
        first = line["position"]
    return first
