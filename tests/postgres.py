"""Real PostgreSQL servers to throw away, and the pytest plugin that gives a test run one."""

import asyncio
import os
import shutil
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rapport_service.embedded.postgres import EmbeddedPostgres

FAST = {
    "fsync": "off",
    "full_page_writes": "off",
    "max_connections": "300",
}


def _fast_folder():
    """Prefer memory, where there is plenty: a disk can take seconds to delete a cluster."""
    memory = Path("/dev/shm")
    return memory if memory.is_dir() and shutil.disk_usage(memory).free > 8 * 2**30 else None


class ThrowawayPostgres:
    """A server of one's own, with pgvector, that can stop and start again at the same `url`.

    async with ThrowawayPostgres() as server:
        await server.stop()  # or server.crash()
        await server.start()

    Keyword arguments are PostgreSQL settings.
    """

    def __init__(self, **settings):
        self._home = tempfile.TemporaryDirectory(prefix="rapport-postgres-", dir=_fast_folder())
        self._server = EmbeddedPostgres(Path(self._home.name), {**FAST, **settings})
        self.url = ""

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *exception):
        await self.stop()
        self._home.cleanup()

    @property
    def pid(self):
        return self._server.pid

    async def start(self):
        """Start the server, and return once it accepts connections."""
        await self._server.join()
        assert self.url in ("", self._server.url), "another program took the server's port"
        self.url = self._server.url

    async def stop(self):
        """Cut every connection and shut down cleanly."""
        await self._server.leave()

    async def crash(self):
        """Stop with no checkpoint, so that the next start has to recover."""
        os.kill(self.pid, signal.SIGQUIT)
        await self._server.leave()


@pytest.fixture(scope="session")
def postgres_url():
    """A superuser's URL: RAPPORT_TEST_DATABASE_URL, or else a server for this test process."""
    if url := os.environ.get("RAPPORT_TEST_DATABASE_URL"):
        yield url
        return
    server = ThrowawayPostgres(autovacuum="off")
    with ThreadPoolExecutor(1) as aside:  # leaves the tests' own event loop alone
        aside.submit(asyncio.run, server.__aenter__()).result()
        yield server.url
        aside.submit(asyncio.run, server.__aexit__()).result()
