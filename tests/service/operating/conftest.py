"""The operator's commands, run inside the test's own process, since starting one costs seconds."""

# ruff: noqa: ASYNC240 - two small files, while nothing else runs

import asyncio
import logging
import os
import shutil
import socket
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path
from unittest.mock import patch

import pytest
from psycopg.conninfo import conninfo_to_dict

from rapport_memory.db.startup import connect
from rapport_memory.errors import RapportError
from rapport_service.commands.serve import serve
from rapport_service.logs import OWN
from rapport_service.shutdown import stop
from tests.fakes.discord import FakeDiscord
from tests.fakes.slack import FakeSlack
from tests.running import until

PGBOUNCER = shutil.which("pgbouncer")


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


def as_url(conninfo, **changes):
    parts = conninfo_to_dict(conninfo) | changes
    return "postgres://{user}:{password}@{host}:{port}/{dbname}".format(**{"password": ""} | parts)


@pytest.fixture
async def pooled_url(empty_database_url):
    if not PGBOUNCER:
        pytest.skip("pgbouncer is not on PATH")
    port, server = free_port(), conninfo_to_dict(empty_database_url)
    with tempfile.TemporaryDirectory() as folder:
        users, config = Path(folder, "users"), Path(folder, "pgbouncer.ini")
        users.write_text(f'"{server["user"]}" "{server.get("password", "")}"\n')
        config.write_text(
            f"[databases]\n* = host={server['host']} port={server['port']}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = md5\nauth_file = {users}\npool_mode = transaction\n"
            "default_pool_size = 3\nserver_round_robin = 1\n"
        )
        user = "nobody" if os.geteuid() == 0 else None  # it refuses root
        for path in (folder, users, config) if user else ():
            shutil.chown(path, user)
        pooler = await asyncio.create_subprocess_exec(PGBOUNCER, "--quiet", config, user=user)
        url = as_url(empty_database_url, host="127.0.0.1", port=port)

        async def answers():
            try:
                return await (await connect(url)).close() is None
            except RapportError:
                return False

        try:
            await until(answers)
            yield url
        finally:
            pooler.kill()
            await pooler.wait()
