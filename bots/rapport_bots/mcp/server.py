"""What the rest of the package knows of a server, without the SDK."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from rapport_memory.errors import RapportError


@dataclass(frozen=True)
class ListedTool:
    """A tool, as its server describes it."""

    name: str
    description: str
    input_schema: dict[str, Any]
    is_read_only: bool


class ServerDown(RapportError):
    """The call was not sent."""


class NoResult(RapportError):
    """The call was sent and no answer came, so it may or may not have had effect."""


class ToolServer(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def tools(self) -> Sequence[ListedTool]:
        """The tools that it last listed."""

    @property
    def fault(self) -> str:
        """Why it is not connected, as a clause with no secret, or nothing if it is."""

    def start(self) -> None:
        """Begin to keep it connected, unless that has begun."""

    async def started(self) -> None:
        """Start, and wait until the first attempt to connect has ended either way."""

    async def check(self) -> None:
        """Make sure that it answers, connecting again if need be. Raise `ServerDown` if not."""

    async def call(self, tool: str, arguments: dict[str, Any]) -> str:
        """Send a call once, and return its result or its error. Raise `NoResult` for neither."""
