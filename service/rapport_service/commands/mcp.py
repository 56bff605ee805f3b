"""`rapport mcp`: serve one person's memory on standard input and output."""

import asyncio
import io
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Any, cast

from mcp.server.stdio import stdio_server

from rapport_memory.refs import AccountRef
from rapport_service.commands.input import in_background
from rapport_service.memory_server.server import open_server


async def serve_memory(user: str) -> None:
    """Serve until the client closes standard input. The SDK diverts stray output to stderr."""
    person = AccountRef.parse(user)

    @asynccontextmanager
    async def opener() -> AsyncIterator[Any]:
        # Importing the product takes seconds, which the handshake must not wait for.
        module = await asyncio.to_thread(import_module, "rapport_service.memory_server.memory")
        async with module.open_own_memory(person) as memory:
            yield memory

    async with stdio_server(cast(Any, _lines())) as (read, write), open_server(opener) as server:
        await server.run(read, write, server.create_initialization_options())


async def _lines() -> AsyncIterator[str]:
    """Read standard input. The SDK's own reader would outlast a signal, until the next line."""
    stream = io.TextIOWrapper(io.FileIO(sys.stdin.fileno(), closefd=False), "utf-8", "replace")
    while line := await in_background(stream.readline):
        yield line
