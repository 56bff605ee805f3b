"""The operator's commands, run inside the test's own process, since starting one costs seconds."""

import asyncio
import logging
import os
import socket
from contextlib import asynccontextmanager
from unittest.mock import patch

import pytest

from rapport_service.commands.serve import serve
from rapport_service.logs import OWN
from rapport_service.shutdown import stop
from tests.fakes.discord import FakeDiscord
from tests.fakes.slack import FakeSlack
from tests.running import until


@pytest.fixture(autouse=True)
def environ(tmp_path, monkeypatch):
    """The environment, to change freely, in a folder with no `.env`."""
    monkeypatch.chdir(tmp_path)
    with patch.dict(os.environ, RAPPORT_HOME=str(tmp_path / "home"), RAPPORT_HOST="127.0.0.1"):
        yield os.environ


@pytest.fixture
async def slack(environ):
    async with FakeSlack(minute=0) as fake:
        environ.update(fake.env)
        yield fake


@pytest.fixture
async def discord(environ):
    async with FakeDiscord(rate_window=0) as fake:
        await fake.add_channel("general")
        environ.update(fake.env)
        yield fake


@pytest.fixture
def configured(environ, env):
    environ.update(env)


@pytest.fixture
def closed_port():
    """A port that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def served(caplog):
    """Run `rapport serve` until it says that it is serving, logging to `caplog`."""

    @asynccontextmanager
    async def served(*parts):
        running = asyncio.create_task(serve(set(parts)))

        async def is_serving():
            return running.result() if running.done() else "Serving:" in caplog.text

        try:
            await until(is_serving)
            yield
        finally:
            await stop(running, patience=3)
        assert running.cancelled(), running.exception()

    for name in OWN:
        caplog.set_level(logging.INFO, name)
    with patch("rapport_service.commands.serve.log_for_service"):
        yield served


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
