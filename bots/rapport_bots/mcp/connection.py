"""The connection to one MCP server, which a task of its own keeps up."""

import asyncio
import logging
import math
import os
import shutil
import time
from contextlib import AsyncExitStack, suppress
from contextvars import Context
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client import Transport
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.types import (
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    Implementation,
    ToolListChangedNotification,
)

from rapport_bots.mcp.config import LocalServer, RemoteServer, ServerConfig
from rapport_bots.mcp.results import error_text, result_text
from rapport_bots.mcp.server import ListedTool, NoResult, ServerDown

log = logging.getLogger(__name__)

LISTING_SECONDS = 60.0  # to start and to list tools. `npx` may have to download the server first.
REFRESH_SECONDS = 30.0
FIRST_DELAY_SECONDS, LONGEST_DELAY_SECONDS = 1.0, 60.0
MOST_PAGES = 100
MOST_EVENT_BYTES = 16 * 2**20
# A killed Rapport can stop nothing, and not every server exits when its input closes. So a shell
# runs the server, and ends its own process group once either of the two is gone.
_WATCHDOG = """
exec 3<&0; "$@" <&3 3<&- & exec <&- >&- 3<&-
while kill -0 $PPID && kill -0 $!; do command -p sleep 0.5; done
kill -TERM -$$
"""


class ServerConnection:
    """A `ToolServer`. A call may take `seconds`, of which `check` may take half."""

    def __init__(
        self,
        config: ServerConfig,
        seconds: float,
        listing_seconds: float = LISTING_SECONDS,
        first_delay: float = FIRST_DELAY_SECONDS,
    ) -> None:
        self._config, self._seconds, self._first_delay = config, seconds, first_delay
        # A server that does one thing at a time lists nothing while a call runs.
        self._listing_seconds = max(listing_seconds, seconds)
        self.name = config.name
        self.tools: list[ListedTool] = []
        self.fault = "it is still starting"
        self._client: Client | None = None
        self._status = 0  # of the latest HTTP response, which the SDK's errors leave out
        self._task: asyncio.Task[None] | None = None
        self._session = anyio.CancelScope()
        self._is_closed = False
        self._due, self._attempted, self._started = (asyncio.Event() for _ in range(3))

    def start(self) -> None:
        if self._task is None:  # in an empty context, or its log lines would name one turn
            self._task = asyncio.create_task(self._keep_connected(), context=Context())

    async def started(self) -> None:
        self.start()
        await self._started.wait()

    async def close(self) -> None:
        """Disconnect, and end a local server. Cancelling the task could cut that short."""
        self._is_closed = True
        self._drop()
        if self._task:
            await asyncio.shield(self._task)

    async def check(self) -> None:
        self.start()
        with suppress(TimeoutError):
            async with asyncio.timeout(self._seconds / 2):
                if client := self._client:
                    with suppress(Exception):
                        await client.list_tools()
                        return
                    if self._client is client:
                        self._drop()
                if self._client is None:
                    self._due.set()
                    await self._attempted.wait()
                if self._client:
                    return
        self._due.set()
        raise ServerDown(f"Not run: the server {self.name} is not answering.")

    async def call(self, tool: str, arguments: dict[str, Any]) -> str:
        try:
            async with asyncio.timeout(self._seconds):
                if self._client is None:
                    raise ConnectionError
                return result_text(await self._client.call_tool(tool, arguments))
        except TimeoutError:
            why = f"did not answer within {self._seconds:g} s"
        except ConnectionClosedError:
            why = "went away during the call"
        except MCPError as error:
            if error.code in (INVALID_PARAMS, METHOD_NOT_FOUND):
                return error_text(error.message)
            # It may be a gateway's, which gave up on a server that is still at work.
            self._due.set()
            raise NoResult(f"The call ended in an error: {error.message}") from None
        except Exception:
            why = "gave no answer that could be read"
        log.warning("The MCP server %s %s.", self.name, why)
        self._due.set()
        raise NoResult(f"The server {self.name} {why}.")

    def _drop(self) -> None:
        self._client = None
        self._session.cancel()
        self._due.set()

    async def _keep_connected(self) -> None:
        delay = self._first_delay
        while not self._is_closed:
            began, self._status = time.monotonic(), 0
            self._due.clear()
            try:
                with anyio.CancelScope() as self._session:
                    await self._hold_session()
            except Exception as error:
                if self._session.cancel_called:
                    continue
                was_connected = not self.fault
                if (fault := self._cause(error)) != self.fault:
                    log.warning("The MCP server %s is not available: %s.", self.name, fault)
                self.fault = fault
                if time.monotonic() - began > LONGEST_DELAY_SECONDS and was_connected:
                    delay = self._first_delay
                self._end_attempt()
                await self._wait(delay)
                delay = min(2 * delay, LONGEST_DELAY_SECONDS)

    async def _hold_session(self) -> None:
        """Connect, and keep the list of tools current. Listing also shows that the server lives."""
        with anyio.fail_after(self._listing_seconds) as limit:
            async with AsyncExitStack() as stack:
                client = Client(
                    await self._transport(stack),
                    client_info=Implementation(name="rapport", version="1"),
                    message_handler=self._on_message,
                    cache=None,
                    validate_tool_results=False,  # a result is worth having in any shape
                )
                await stack.enter_async_context(client)
                try:
                    while True:
                        self._due.clear()
                        self.tools = await self._list_tools(client)
                        limit.deadline = math.inf
                        if self.fault:
                            log.info("The MCP server %s has %d tools.", self.name, len(self.tools))
                        self._client, self.fault = client, ""
                        self._end_attempt()
                        await self._wait(REFRESH_SECONDS)
                        limit.deadline = anyio.current_time() + self._listing_seconds
                finally:
                    self._client = None

    async def _list_tools(self, client: Client) -> list[ListedTool]:
        found: dict[str, ListedTool] = {}
        cursor = None
        for _ in range(MOST_PAGES):
            try:
                page = await client.list_tools(cursor=cursor)
            except MCPError as error:
                if error.code == METHOD_NOT_FOUND and not client.server_capabilities.tools:
                    return []  # it has only resources or prompts
                raise
            for tool in page.tools:
                is_read_only = bool(tool.annotations and tool.annotations.read_only_hint)
                about = tool.description or tool.title or tool.name
                found[tool.name] = ListedTool(tool.name, about, tool.input_schema, is_read_only)
            if not (cursor := page.next_cursor):
                return [found[name] for name in sorted(found.keys() - self._config.disabled_tools)]
        raise ServerDown("its list of tools does not end")

    async def _on_message(self, message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            self._due.set()

    async def _wait(self, seconds: float) -> None:
        with anyio.move_on_after(seconds):
            await self._due.wait()

    def _end_attempt(self) -> None:
        self._started.set()
        self._attempted.set()
        self._attempted = asyncio.Event()

    async def _transport(self, stack: AsyncExitStack) -> Transport:
        """The SDK follows no redirect to another host, and passes on only variables like PATH."""
        match config := self._config:
            case LocalServer():
                # What a server writes to standard error often quotes its arguments.
                return stdio_client(_parameters(config), stack.enter_context(_discarding()))
            case RemoteServer(uses_sse=True):
                return sse_client(
                    config.url,
                    httpx_client_factory=lambda *_, **__: self._http_client(config),
                    max_sse_event_size=MOST_EVENT_BYTES,
                )
            case RemoteServer():
                return streamable_http_client(
                    config.url,
                    http_client=await stack.enter_async_context(self._http_client(config)),
                    max_sse_event_size=MOST_EVENT_BYTES,
                    keep_open_on_network_error=True,  # one failed request ends no other
                )

    def _http_client(self, config: RemoteServer) -> httpx2.AsyncClient:
        async def note(response: httpx2.Response) -> None:
            if response.request.method == "POST" or config.uses_sse:
                self._status = response.status_code

        timeout = httpx2.Timeout(self._listing_seconds, read=None)  # each request has its own
        return httpx2.AsyncClient(
            headers=config.headers, timeout=timeout, event_hooks={"response": [note]}
        )

    def _cause(self, error: BaseException) -> str:
        """Name the cause and the fix, in none of the server's own words."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ServerDown):
            return str(error)
        if isinstance(error, TimeoutError):
            return f"it did not answer within {self._listing_seconds:g} s"
        if isinstance(self._config, LocalServer):
            did = "exited" if isinstance(error, ConnectionClosedError) else "answered wrongly"
            return f"it {did}; run its command by hand, with its env, to see why"
        if self._status in (401, 403):
            return f"it refused access ({self._status}); put a valid token in its headers"
        if 300 <= self._status < 400:
            return "it redirects elsewhere; write the final address as its url"
        if self._status >= 400:
            return f"it answered with status {self._status}; check its url and type"
        if isinstance(error.__cause__ or error, httpx2.TransportError | OSError):
            return "it cannot be reached; check its url"
        return "it does not speak MCP there; check its url and type"


def _parameters(config: LocalServer) -> StdioServerParameters:
    if not config.cwd.is_dir():
        raise ServerDown("its cwd is no folder")
    command = config.command
    if "/" in command:
        command = str(config.cwd / Path(command).expanduser())
    if not (program := shutil.which(command, path=config.env.get("PATH"))):
        raise ServerDown('its command was not found; install it, and put its options in "args"')
    arguments = ["-c", _WATCHDOG, "sh", program, *config.args]
    return StdioServerParameters(command="/bin/sh", args=arguments, env=config.env, cwd=config.cwd)


def _discarding() -> TextIO:
    return Path(os.devnull).open("w")
