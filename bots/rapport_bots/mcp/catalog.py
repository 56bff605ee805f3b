"""The tools of all servers together, and how many of them a prompt has room for."""

import asyncio
import json
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import zip_longest
from typing import Any

from rapport_bots.mcp.schemas import argument_name, clipped, parameters, tool_name
from rapport_bots.mcp.server import ListedTool, ToolServer
from rapport_memory.models.chat import Schema
from rapport_memory.text import count_tokens

STARTING_SECONDS = 10.0
MOST_TOOLS = 128  # in one request to OpenAI, and to many compatible servers
# The characters kept of a tool's description and of an argument's. The first pair that fits wins.
DESCRIPTION_LENGTHS = ((2_000, 600), (1_000, 300), (400, 120), (200, 60), (120, 0))


@dataclass(frozen=True)
class ServerTool:
    """A server's tool, under the name by which the model and the operator know it."""

    name: str
    server: ToolServer
    listed: ListedTool
    is_trusted: bool

    @property
    def needs_approval(self) -> bool:
        return not (self.listed.is_read_only or self.is_trusted)

    @property
    def status(self) -> str:
        return " ".join(["Using", *self.name.replace("_", " ").split()])

    def schema(self, lengths: tuple[int, int]) -> Schema:
        taken = parameters(self.listed.input_schema, lengths[1])
        taken["properties"] = {argument_name(k): v for k, v in taken["properties"].items()}
        if "required" in taken:
            taken["required"] = list(map(argument_name, taken["required"]))
        about = clipped(self.listed.description, lengths[0])
        function = {"name": self.name, "description": about, "parameters": taken}
        return {"type": "function", "function": function}

    def own_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Give the model's arguments the names that the server has for them."""
        names = parameters(self.listed.input_schema, 0)["properties"]
        own = {argument_name(name): name for name in names}
        return {own.get(name, name): value for name, value in arguments.items()}


@dataclass(frozen=True)
class OfferedTools:
    """The tools that fit, in the same order for as long as the servers list the same ones."""

    offered: list[tuple[ServerTool, Schema]]
    left_out: list[ServerTool]
    is_shortened: bool = False  # descriptions were cut for lack of room


@dataclass(frozen=True)
class Allowance:
    """What Rapport's own tools and the operator's leave of a request."""

    tools: int
    tokens: int


class Catalog:
    """`trusted` has the names, or patterns, of the tools that run without asking."""

    def __init__(
        self,
        servers: Sequence[ToolServer],
        trusted: Collection[str],
        allowance: Callable[[], Allowance],
    ) -> None:
        self.servers, self._trusted, self._allowance = servers, trusted, allowance
        self._patient_until = 0.0
        self._latest: tuple[object, OfferedTools] = None, OfferedTools([], [])

    def start(self) -> None:
        self._patient_until = self._patient_until or time.monotonic() + STARTING_SECONDS
        for server in self.servers:
            server.start()

    async def ready(self) -> None:
        """Wait for the servers that are starting, but only in the first seconds."""
        self.start()
        with suppress(TimeoutError):
            async with asyncio.timeout(self._patient_until - time.monotonic()):
                await asyncio.gather(*(server.started() for server in self.servers))

    def tools_of(self, server: ToolServer) -> list[ServerTool]:
        named = ((tool_name(server.name, listed.name), listed) for listed in server.tools)
        return [
            ServerTool(name, server, listed, any(fnmatchcase(name, t) for t in self._trusted))
            for name, listed in named
        ]

    def select(self) -> OfferedTools:
        """Fit the connected servers' tools into a request."""
        lists = [self.tools_of(server) for server in self.servers if not server.fault]
        allowance = self._allowance()
        if self._latest[0] != (lists, allowance):
            self._latest = (lists, allowance), _fitted(lists, allowance)
        return self._latest[1]


def _fitted(lists: list[list[ServerTool]], allowance: Allowance) -> OfferedTools:
    """Shorten descriptions first. Servers then take turns, so that a large one loses the most."""
    in_turn = [tool for row in zip_longest(*lists) for tool in row if tool]
    for lengths in DESCRIPTION_LENGTHS:
        schemas: dict[str, Schema] = {}
        room = allowance.tokens
        for tool in in_turn:
            schema = tool.schema(lengths)
            tokens = count_tokens(json.dumps(schema)) + 1
            if tokens <= room and len(schemas) < allowance.tools:
                schemas[tool.name] = schema
                room -= tokens
        if len(schemas) >= min(len(in_turn), allowance.tools):
            break
    tools = [tool for each in lists for tool in each]
    return OfferedTools(
        [(tool, schemas[tool.name]) for tool in tools if tool.name in schemas],
        [tool for tool in tools if tool.name not in schemas],
        lengths != DESCRIPTION_LENGTHS[0],
    )
