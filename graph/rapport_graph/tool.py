"""What a tool is to the graph, whoever provides it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self, TypeVar

from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel

from rapport_graph.state import TurnState
from rapport_graph.turn import Turn
from rapport_memory.models.chat import Schema

Arguments = TypeVar("Arguments", bound=BaseModel)


@dataclass(frozen=True)
class Tool:
    """The model reads the schema, and gets what `run` returns, or a `RapportError`'s message."""

    schema: Schema
    run: Callable[[dict[str, Any], Turn, TurnState], Awaitable[str]]
    is_kept: bool = False  # its results are stored with the reply, for the thread's next turns
    status: str = ""  # what everyone in the room is told while it runs, such as "Reading a file"
    note: str = ""  # for this turn's prompt: what changes too often to be in the schema

    @classmethod
    def of(
        cls,
        model: type[Arguments],
        run: Callable[[Arguments, Turn, TurnState], Awaitable[str]],
        status: str = "",
    ) -> Self:
        """Describe a tool by a model's title, docstring and fields, which check its arguments."""
        return cls(
            _schema_of(model),
            lambda arguments, turn, draft: run(model.model_validate(arguments), turn, draft),
            status=status,
        )

    @property
    def name(self) -> str:
        return str(self.schema["function"]["name"])

    def renamed(self, name: str) -> Self:
        function = {**self.schema["function"], "name": name}
        return replace(self, schema={**self.schema, "function": function})


@cache
def _schema_of(model: type[BaseModel]) -> Schema:
    return convert_to_openai_tool(model)
