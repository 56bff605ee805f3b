"""Rapport itself, running: inside the test's event loop, or as the real command."""

import asyncio
import io
import logging
import os
import sys
import tempfile
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from rapport_memory.models.embedder import LocalEmbedder
from rapport_service import cli, models
from rapport_service.logs import OWN
from rapport_service.server import open_server
from rapport_service.settings import Settings
from rapport_service.shutdown import stop
from tests.embedder import default_embedder

ROOT = Path(__file__).parent.parent
PATIENCE = 60


async def until(check, timeout=PATIENCE):
    """Wait for an async function to return something true, and return that."""
    async with asyncio.timeout(timeout):
        while not (found := await check()):  # noqa: ASYNC110 - the database sends no event
            await asyncio.sleep(0.03)
    return found


async def idle(db, timeout=PATIENCE):
    """Wait until every stored message is answered and learned."""

    async def nothing_is_owed():
        async with db.connection() as conn:
            return await conn.value(
                """SELECT NOT EXISTS (SELECT FROM turns)
                AND NOT EXISTS (SELECT FROM leases WHERE expires_at > now())
                AND NOT EXISTS (SELECT FROM messages WHERE learn_after IS NOT NULL)"""
            )

    await until(nothing_is_owed, timeout)


def settings_from(env):
    with patch.dict(os.environ, env):
        return Settings()


@asynccontextmanager
async def serving(env, *parts):
    async with AsyncExitStack() as stack:
        # Not `patch`: two servers that start at once would leave each other's replacement behind.
        models.LocalEmbedder = lambda *_: default_embedder()
        try:
            server = await stack.enter_async_context(open_server(settings_from(env), parts))
        finally:
            models.LocalEmbedder = LocalEmbedder
        running = asyncio.create_task(server.run())
        try:
            yield server
        finally:
            await stop(running)
            assert running.cancelled(), running.exception()


@dataclass
class Finished:
    code: int
    out: str
    err: str


async def start(env, *arguments, cwd, **streams):
    """Start the real command. `cwd` keeps a developer's own `.env` out of it."""
    env = os.environ | {"PYTHONPATH": str(ROOT)} | env
    command = (sys.executable, "-m", "rapport_service", *map(str, arguments))
    return await asyncio.create_subprocess_exec(*command, env=env, cwd=cwd, **streams)


async def rapport(env, *arguments, cwd, input="", timeout=2 * PATIENCE):
    """Run the real command to its end. It takes seconds to start, so prefer `invoke`."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    process = await start(env, *arguments, cwd=cwd, **pipes)
    try:
        async with asyncio.timeout(timeout):
            out, err = await process.communicate(
                input.encode() if isinstance(input, str) else input
            )
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    return Finished(process.returncode, out.decode(), err.decode())


async def invoke(env, *arguments, cwd, input=""):
    """Run a command line as `rapport` does, but in a thread of this process, one at a time."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with ExitStack() as stack:
        typed = stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8"))
        typed.buffer.write(input.encode() if isinstance(input, str) else input)
        typed.seek(0)
        for context in (
            chdir(cwd),
            patch.dict(os.environ, env),
            patch.multiple(sys, stdin=typed, stdout=out, stderr=err),
            patch.object(cli, "until_signalled", lambda command: command),  # main thread only
            patch("rapport_service.models.LocalEmbedder", lambda *_: default_embedder()),
            _own_logging(),
        ):
            stack.enter_context(context)
        code = await asyncio.to_thread(_exit_code, arguments)
    return Finished(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def _exit_code(arguments):
    try:
        cli.app(list(map(str, arguments)), prog_name="rapport")
    except SystemExit as ending:
        if not isinstance(ending.code, str):
            return ending.code or 0
        print(ending.code, file=sys.stderr)
        return 1


@contextmanager
def _own_logging():
    """Let a command set up logging, and put pytest's back afterwards."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ("", *OWN))}
    try:
        with patch.object(logging.root, "handlers", []):
            yield
    finally:
        logging.captureWarnings(False)
        for logger, level in levels.items():
            logger.setLevel(level)
