"""The tools that the model is offered, and one round of its calls to them."""

import asyncio
import json
import logging
from collections.abc import Sequence

from langchain_core.messages import AIMessage, InvalidToolCall, ToolCall
from pydantic import ValidationError

from rapport_graph.state import ToolResult, ToolRound, TurnState
from rapport_graph.tool import Tool
from rapport_graph.turn import Turn
from rapport_memory.errors import RapportError
from rapport_memory.models.chat import Schema
from rapport_memory.text import clean

log = logging.getLogger(__name__)

MAX_ROUNDS = 12
TOOL_SECONDS = 60.0
NO_SUCH_TOOL = "There is no such tool."


class Toolbox:
    def __init__(
        self, own: Sequence[Tool], operators: Sequence[Tool] = (), seconds: float = TOOL_SECONDS
    ) -> None:
        self._own, self._operators, self._seconds = own, operators, seconds
        if len({tool.name for tool in operators}) < len(operators):
            raise RapportError("Two tools have the same name. Rename one in RAPPORT_TOOLS.")

    def schemas(self, turn: Turn) -> list[Schema]:
        return [tool.schema for tool in self._offered(turn).values()]

    def status(self, message: AIMessage, turn: Turn) -> str:
        """Say what a message's calls do. None of the words are the model's, as arguments are."""
        tools = self._offered(turn)
        called = filter(None, (tools.get(call["name"]) for call in message.tool_calls))
        doing = (tool.status or f"Using {tool.name.replace('_', ' ')}" for tool in called)
        first, *others = dict.fromkeys(doing) or ["Working"]
        return ", ".join([first, *(each[0].lower() + each[1:] for each in others[:2])])

    async def run(self, message: AIMessage, turn: Turn, draft: TurnState) -> ToolRound:
        """Run all of a message's calls side by side. One that fails gets a result that says so."""
        tools = self._offered(turn)
        calls = (self._result(tools.get(c["name"]), c, turn, draft) for c in message.tool_calls)
        results = await asyncio.gather(*calls)
        return ToolRound(message, [*results, *map(_unreadable, message.invalid_tool_calls)])

    def _offered(self, turn: Turn) -> dict[str, Tool]:
        """An operator's tool keeps its name, whatever tools a later release brings."""
        taken = {tool.name for tool in self._operators}
        others = (
            tool.renamed(f"rapport_{tool.name}") if tool.name in taken else tool
            for tool in (*self._own, *turn.tools)
        )
        return {tool.name: tool for tool in (*others, *self._operators)}

    async def _result(
        self, tool: Tool | None, call: ToolCall, turn: Turn, draft: TurnState
    ) -> ToolResult:
        name = call["name"]
        try:
            async with asyncio.timeout(self._seconds):
                text = await tool.run(call["args"], turn, draft) if tool else NO_SUCH_TOOL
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
        is_kept = bool(tool and tool.is_kept)
        return ToolResult(call["id"] or "", name, arguments, clean(text), is_kept)


def _unreadable(call: InvalidToolCall) -> ToolResult:
    text = "The tool was not run: its arguments are not a JSON object."
    return ToolResult(call["id"] or "", call["name"] or "", clean(call["args"] or ""), text)
