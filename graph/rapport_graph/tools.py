"""The tools that the model is offered, and one round of its calls to them."""

import asyncio
import json
import logging
from collections.abc import Sequence

from langchain_core.messages import AIMessage, InvalidToolCall, ToolCall
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import ValidationError

from rapport_graph.file_tool import ReadFile
from rapport_graph.memory_tools import MEMORY_TOOLS
from rapport_graph.operator_tools import run_tool
from rapport_graph.search_tools import SEARCH_TOOLS
from rapport_graph.state import ToolResult, ToolRound, TurnState
from rapport_graph.turn import Turn
from rapport_memory.errors import RapportError
from rapport_memory.recall.lookup import Lookup
from rapport_memory.store import MemoryStore
from rapport_memory.text import clean

log = logging.getLogger(__name__)

MAX_ROUNDS = 12
TOOL_SECONDS = 60.0


class Toolbox:
    def __init__(
        self, lookup: Lookup, operators: Sequence[BaseTool] = (), seconds: float = TOOL_SECONDS
    ) -> None:
        self._operators, self._seconds = {tool.name: tool for tool in operators}, seconds
        self._lookup = lookup
        # An operator's tool keeps its name, and LangChain's own for a disk's files has this one.
        self._file_tool = "read_attached_file" if "read_file" in self._operators else "read_file"
        own = [*map(convert_to_openai_tool, [*(SEARCH_TOOLS | MEMORY_TOOLS).values(), ReadFile])]
        own[-1]["function"]["name"] = self._file_tool
        self.schemas = [*own, *map(convert_to_openai_tool, operators)]
        if len({each["function"]["name"] for each in self.schemas}) < len(self.schemas):
            raise RapportError("Two tools have the same name. Rename one in RAPPORT_TOOLS.")

    async def run(
        self, message: AIMessage, turn: Turn, store: MemoryStore, draft: TurnState
    ) -> ToolRound:
        """Run all of a message's calls side by side. One that fails gets a result that says so."""
        calls = (self._result(call, turn, store, draft) for call in message.tool_calls)
        results = await asyncio.gather(*calls)
        return ToolRound(message, [*results, *map(_unreadable, message.invalid_tool_calls)])

    async def _result(
        self, call: ToolCall, turn: Turn, store: MemoryStore, draft: TurnState
    ) -> ToolResult:
        name = call["name"]
        try:
            async with asyncio.timeout(self._seconds):
                text = await self._call(call, turn, store, draft)
        except TimeoutError:
            log.warning("The tool %s took too long. RAPPORT_TOOL_TIMEOUT sets the limit.", name)
            text = f"The tool did not finish in {self._seconds:g} s. It may still have had effect."
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            text = f"Those arguments do not fit the tool. {'; '.join(faults)}"
        except RapportError as refusal:
            text = str(refusal)
        except Exception:  # an operator's tool can raise anything, and the answer must still come
            log.exception("The tool %s failed.", name)
            text = "The tool failed."
        arguments = clean(json.dumps(call["args"], ensure_ascii=False))
        return ToolResult(call["id"] or "", name, arguments, clean(text), name in self._operators)

    async def _call(self, call: ToolCall, turn: Turn, store: MemoryStore, draft: TurnState) -> str:
        if search := SEARCH_TOOLS.get(call["name"]):
            return await search.model_validate(call["args"]).run(turn, self._lookup, draft)
        if own := MEMORY_TOOLS.get(call["name"]):
            view = store.within(turn.audience, turn.question)
            return await own.model_validate(call["args"]).run(turn, view, draft)
        if call["name"] == self._file_tool:
            return await ReadFile.model_validate(call["args"]).run(draft.files)
        if tool := self._operators.get(call["name"]):
            return await run_tool(tool, call["args"], turn)
        return "There is no such tool."


def _unreadable(call: InvalidToolCall) -> ToolResult:
    text = "The tool was not run: its arguments are not a JSON object."
    return ToolResult(call["id"] or "", call["name"] or "", clean(call["args"] or ""), text)
