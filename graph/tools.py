"""What the model can do besides answer. Who speaks, and where, comes from the turn alone."""

import json
import logging
from collections.abc import Sequence
from typing import Any, Literal
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, Field, ValidationError

from graph.memories import Memories
from graph.prompt import tokens_of
from graph.turn import Turn
from memory.errors import RapportError
from memory.recall.results import Episode
from memory.records import Fact
from memory.store import MemoryStore, user_label
from memory.text import clean, count_tokens, shorten

log = logging.getLogger(__name__)

MAX_CALLS = 3  # of one round
RESULTS = 5


class SaveMemory(BaseModel, title="save_memory"):
    """Remember something that the user just said about themselves."""

    text: str
    quote: str = Field(description="their exact words")
    kind: Literal["fact", "preference"] = "fact"


class SearchMemory(BaseModel, title="search_memory"):
    """Search what the user said before."""

    query: str


class ForgetMemory(BaseModel, title="forget_memory"):
    """Ask the user to confirm erasing what they want forgotten."""

    about: str


class Toolbox:
    def __init__(self, extra: Sequence[BaseTool] = ()) -> None:
        every: list[type[BaseModel] | BaseTool] = [SaveMemory, SearchMemory, ForgetMemory, *extra]
        self._extra = {tool.name: tool for tool in extra}
        self.schemas = [convert_to_openai_tool(tool) for tool in every]
        self.tokens = count_tokens(json.dumps(self.schemas))
        if len({schema["function"]["name"] for schema in self.schemas}) < len(self.schemas):
            raise RapportError("Two tools have the same name. Rename one in RAPPORT_TOOLS.")

    async def run(
        self, calls: Sequence[ToolCall], turn: Turn, store: MemoryStore, tokens: int
    ) -> list[BaseMessage]:
        """Run one round's calls, and write them and their results in so many tokens."""
        calls = calls[:MAX_CALLS]
        share = tokens // len(calls)
        echoes = [_echo(call, share // 3) for call in calls]
        exchange: list[BaseMessage] = [AIMessage("", tool_calls=echoes)]
        for call, echo in zip(calls, echoes, strict=True):
            room = share - 2 * tokens_of(AIMessage("", tool_calls=[echo]))
            result = shorten(clean(await self._result(call, turn, store, room)), room)
            exchange.append(ToolMessage(result, tool_call_id=echo["id"]))
        return exchange

    async def _result(self, call: ToolCall, turn: Turn, store: MemoryStore, tokens: int) -> str:
        user, arguments = user_label(turn.audience.speaker.ref), call["args"]
        try:
            match call["name"]:
                case "save_memory":
                    value = SaveMemory.model_validate(arguments).model_dump()
                    await store.aput((user, "facts"), uuid4().hex, value)
                    return "Saved."
                case "search_memory":
                    query = SearchMemory.model_validate(arguments).query
                    return await _search(store, user, query, turn, tokens)
                case "forget_memory":
                    turn.outlet.propose_forgetting(ForgetMemory.model_validate(arguments).about)
                    return "Nothing is erased yet. They will be asked to confirm."
                case name if name in self._extra:
                    return await _run_extra(self._extra[name], arguments, turn)
        except ValidationError:
            return "Those arguments do not fit the tool."
        except RapportError as refusal:
            return str(refusal)
        return "There is no such tool."


async def _search(store: MemoryStore, user: str, query: str, turn: Turn, tokens: int) -> str:
    before = len(store.seen)
    await store.asearch((user,), query=query, limit=RESULTS)
    found = [
        source if isinstance(source, Fact) else Episode(0, (source,))
        for source in store.seen[before:]
        if source != turn.question
    ]
    return Memories(turn).section("Found:", found, tokens).text or "Nothing was found."


async def _run_extra(tool: BaseTool, arguments: dict[str, Any], turn: Turn) -> str:
    who = {"user": str(turn.audience.speaker.ref), "room_kind": turn.audience.kind.value}
    try:
        return str(await tool.ainvoke(arguments, {"configurable": who}))
    except ValidationError:
        raise
    except Exception:  # an operator's tool can raise anything, and the answer must still come
        log.exception("The tool %s failed.", tool.name)
        return "The tool failed."


def _echo(call: ToolCall, tokens: int) -> ToolCall:
    """Repeat a call for the next prompt, without its arguments if they are too long."""
    written = json.dumps(call["args"], ensure_ascii=False)
    fits = count_tokens(written) <= tokens and written == clean(written)
    return ToolCall(
        name=call["name"][:64], args=call["args"] if fits else {}, id=call["id"] or uuid4().hex[:9]
    )
