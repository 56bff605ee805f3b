"""The one graph: recall -> respond <-> tools -> finish. Start reading here."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, cast

from langchain_core.messages import HumanMessage
from langchain_core.tools import BaseTool
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command

from rapport_graph.budget import Budget
from rapport_graph.channel_digest import ChannelDigester
from rapport_graph.checkpoints import FencedSaver, config_for
from rapport_graph.file_tool import FILE_TOOL
from rapport_graph.instructions import DEFAULT_PERSONA
from rapport_graph.long_threads import LongThreads
from rapport_graph.memory_tools import memory_tools
from rapport_graph.model_call import BACKOFF_SECONDS, ask
from rapport_graph.operator_tools import operator_tool
from rapport_graph.prompt import PromptOptions, described, system_message
from rapport_graph.recall_metrics import RecallMetrics
from rapport_graph.search_tools import search_tools
from rapport_graph.state import State, TurnState, WindowMessage
from rapport_graph.summaries import FIRST_DELAY_SECONDS, Summarizer
from rapport_graph.thread_files import ThreadFiles
from rapport_graph.tools import MAX_ROUNDS, TOOL_SECONDS, Toolbox
from rapport_graph.turn import Answer, Sources, Status, Turn
from rapport_graph.window import caught_up, needs_saving, with_file_sizes, without_history
from rapport_memory.assembly import Memory
from rapport_memory.models.chat import ChatModel
from rapport_memory.models.errors import DeadlinePassed, ModelError
from rapport_memory.recall.lookup import Lookup
from rapport_memory.recall.results import Query, Window
from rapport_memory.records import Thread
from rapport_memory.text import close_fence, shorten

TURN_SECONDS = 600.0


@dataclass(frozen=True)
class AssistantConfig:
    """What an operator can change about how the assistant answers."""

    persona: str = DEFAULT_PERSONA
    tools: Sequence[BaseTool] = ()
    tool_seconds: float = TOOL_SECONDS
    turn_seconds: float = TURN_SECONDS
    backoff: Sequence[float] = BACKOFF_SECONDS
    summary_delay: float = FIRST_DELAY_SECONDS  # after a summary's first failure


class Assistant:
    """The compiled graph, shared by all threads, with what its nodes use."""

    def __init__(
        self, memory: Memory, chat: ChatModel, background: ChatModel, config: AssistantConfig
    ) -> None:
        self._db, self._recall, self._metrics = memory.db, memory.recall, memory.metrics
        self._chat, self._config = chat, config
        lookup = Lookup(memory.db, memory.recall)
        own = [*search_tools(lookup), *memory_tools(memory.store), FILE_TOOL]
        self._toolbox = Toolbox(own, [*map(operator_tool, config.tools)], config.tool_seconds)
        self._observer = RecallMetrics(memory.metrics)
        self.summarizer = Summarizer(memory.db, background, self._save, config.summary_delay)
        self.turn_seconds, self.tool_seconds = config.turn_seconds, config.tool_seconds
        self.digester = ChannelDigester(chat, background, memory.may_spend)
        self._long_threads = LongThreads(
            memory.may_spend, self.summarizer, config.turn_seconds / 2, config.backoff
        )

        graph = StateGraph(State, context_schema=Turn)
        graph.add_node("recall", self._recall_memories)
        graph.add_node("respond", self._respond)
        graph.add_node("tools", self._use_tools)
        graph.add_node("finish", self._finish)
        graph.add_edge(START, "recall")
        graph.add_edge("recall", "respond")
        graph.add_edge("tools", "respond")
        self.graph = graph.compile(FencedSaver(memory.db), store=memory.store)

    async def answer(
        self,
        turn: Turn,
        show: Callable[[str], None],
        on_status: Callable[[str], None] = lambda _: None,
        on_sources: Callable[[Sources], None] = lambda _: None,
    ) -> Answer:
        """Run the graph, handing `show` the text so far. Raise `ModelError` if no answer comes."""
        await self._chat.ready()
        turn.citations.is_on = not self._chat.config.is_small
        state = State()
        try:
            async with asyncio.timeout(self._config.turn_seconds):
                async for mode, output in self.graph.astream(
                    {},
                    config_for(turn.thread),
                    context=turn,
                    stream_mode=["custom", "values"],
                    durability="exit",
                ):
                    if isinstance(output, Status):
                        on_status(output.text)
                    elif isinstance(output, Sources):
                        on_sources(output)
                    elif mode == "custom":
                        show(cast(str, output))
                    else:
                        state = cast(State, output)
        except TimeoutError:
            raise DeadlinePassed(
                f"The answer took over {self._config.turn_seconds:g} s. Raise "
                "RAPPORT_TURN_TIMEOUT, or lower the reasoning effort in RAPPORT_MODEL_OPTIONS."
            ) from None
        draft = state["draft"]
        budget = self._options(turn, draft.options).budget
        if turn.audience.reads_history:
            self.summarizer.start_if_due(turn, state, budget)
        kept = [result for result in (*turn.results, *draft.results) if result.is_kept]
        results = described(kept, budget.total // 2, budget.tool_result)
        return Answer(
            draft.text,
            draft.sources,
            results,
            [*draft.files.omissions(), *draft.omissions],
            draft.to_forget,
            draft.had_tools,
            [*(line["position"] for line in state["window"]), *draft.files.positions],
            state["summary"]["text"],
            draft.files.unread(),
            readings=[*filter(None, [turn.preceding]), *draft.readings],
        )

    async def accepts(self, turn: Turn) -> bool:
        """Say whether the provider takes a turn's question by itself, without its thread."""
        texts = [*(text for _, text in turn.quotes), turn.question.text]
        prompt = [HumanMessage(shorten("\n".join(texts), self._options(turn).budget.thread) or "…")]
        try:
            await self._chat.complete(prompt, "answer", turn.audience.speaker.id)
        except ModelError:
            return False
        return True

    @property
    def prompt_tokens(self) -> int:
        return self._chat.prompt_tokens

    def _options(self, turn: Turn, known: PromptOptions | None = None) -> PromptOptions:
        """Work out a turn's options. Those `known` stand until the endpoint refuses something."""
        chat = self._chat
        limits = chat.prompt_tokens, chat.takes_tools
        if known and (known.budget.total, bool(known.tools)) == limits:
            return known
        options = PromptOptions(
            self._config.persona,
            Budget(chat.prompt_tokens),
            self._toolbox.schemas(turn) if chat.takes_tools else (),
            is_brief=chat.config.is_small,
        )
        *_, overhead = system_message(turn, options)
        return replace(options, budget=Budget(chat.prompt_tokens, overhead))

    async def _recall_memories(self, state: State, runtime: Runtime[Turn]) -> State:
        """Bring the window up to date, and find the memories that the question calls for."""
        turn = runtime.context
        options = self._options(turn)
        budget = options.budget
        draft = TurnState(ThreadFiles(self._db, turn, self._chat.config.name, budget), options)
        async with self._db.connection() as conn:
            update = await caught_up(conn, turn, state, budget)
        if not turn.audience.reads_history:
            update = without_history(update, turn.question)
        update["window"] = await self._load_files(draft.files, update)
        update = await self._long_threads.fitted(turn, update, budget)
        if update["window"] and not turn.audience.speaker.paused:
            window = Window(turn.thread.id, _first_in_prompt(update, budget))
            said, follows = turn.question, _said_before(update)
            with self._metrics.recall_seconds.time():
                query = Query(turn.audience, said.text, said.said_at, turn.zone, window, follows)
                draft.recalled = await self._recall.retrieve(query)
        return {**update, "draft": draft}

    async def _load_files(self, files: ThreadFiles, state: State) -> list[WindowMessage]:
        """Read the files of the window and the question, and give the window their sizes."""
        window, summary = state["window"], state["summary"]
        has_earlier = bool(summary["through"] or summary.get("has_gap"))
        await files.load([line["file"] for line in window if "file" in line], has_earlier)
        return with_file_sizes(window, files.documents, files.budget)

    async def _respond(
        self, state: State, runtime: Runtime[Turn]
    ) -> Command[Literal["tools", "finish"]]:
        """Call the model once, streaming its text, and go on to its tool calls if it made any."""
        chat, draft = self._chat, state["draft"]
        is_last_round = len(draft.rounds) == MAX_ROUNDS
        options = replace(
            self._options(runtime.context, draft.options), is_last_round=is_last_round
        )
        response = await ask(
            chat, runtime.context, state, options, runtime.stream_writer, self._config.backoff
        )
        reply = response.reply
        draft.text = reply.text
        draft.sources += [each for each in response.prompt.sources if each not in draft.sources]
        draft.omissions = response.prompt.omissions
        draft.files.seen |= response.prompt.passages
        draft.had_tools |= response.had_tools
        if reply.calls_tools and response.had_tools and not options.is_last_round:
            draft.calls = reply.message
            return Command(update={"draft": draft}, goto="tools")
        if reply.cut_short:
            draft.text = f"{close_fence(draft.text)}\n\n*Cut short: {reply.cut_short}.*"
        return Command(update={"draft": draft}, goto="finish")

    async def _use_tools(self, state: State, runtime: Runtime[Turn]) -> State:
        draft = state["draft"]
        assert draft.calls
        runtime.stream_writer(Status(self._toolbox.status(draft.calls, runtime.context)))
        draft.rounds.append(await self._toolbox.run(draft.calls, runtime.context, draft))
        return {"draft": draft}

    async def _finish(self, state: State, runtime: Runtime[Turn]) -> State:
        """Have a checkpoint written, if enough has been said since the last."""
        self._observer.observe(state["draft"], runtime.context.question.text)
        is_due = runtime.context.audience.reads_history and needs_saving(state)
        return {"saved_through": state["window"][-1]["position"]} if is_due else {}

    async def _save(self, thread: Thread, update: State) -> None:
        await self.graph.aupdate_state(config_for(thread), update, as_node="finish")


def _said_before(state: State) -> str:
    """Find what a person last said before the question."""
    said = (line for line in state["window"][-2::-1] if line["speaker"] and "file" not in line)
    return next((line["text"] for line in said), "")


def _first_in_prompt(state: State, budget: Budget) -> int:
    """Find where the part of the window begins that is sure of a place in the prompt."""
    *earlier, question = state["window"]
    first, room = question["position"], budget.thread - question["tokens"]
    for line in reversed(earlier):
        # Before the summary's end, the window has only the long messages that are still in use.
        if (room := room - line["tokens"]) < 0 or line["position"] <= state["summary"]["through"]:
            break
        first = line["position"]
    return first
