# ruff: noqa: ASYNC240 - two small files, while nothing else runs

import asyncio
import json
import os
import shlex
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict

from memory.db.opening import connect
from memory.errors import RapportError
from service.commands.doctor import examine
from service.stopping import stop
from tests.running import PATIENCE, ROOT, idle, start, until
from tests.service.operating.conftest import free_port

PGBOUNCER = shutil.which("pgbouncer")


def as_url(conninfo, **changes):
    parts = conninfo_to_dict(conninfo) | changes
    return "postgres://{user}:{password}@{host}:{port}/{dbname}".format(**{"password": ""} | parts)


@pytest.fixture
async def pooled_url(empty_database_url):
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


@pytest.mark.skipif(not PGBOUNCER, reason="pgbouncer is not on PATH")
async def test_it_migrates_and_remembers_through_pgbouncer(
    configured, environ, pooled_url, slack, model, served
):
    environ["DATABASE_URL"] = pooled_url
    ana = slack.add_user("Ana")
    async with served():
        for text in ("I live in Tokyo.", "Where do I live?"):
            said = await slack.say(ana, await slack.add_channel("trips"), text, mention=True)
            await slack.until(lambda: slack.replies_to(said))  # noqa: B023
    assert "Tokyo" in model.prompts[-1].text
    [trouble] = [each for each in await examine() if each.fault or each.warning]
    assert trouble.warning and "PgBouncer" in trouble.detail


async def test_the_procfiles_web_process_answers_and_stops_cleanly(env, slack, db, tmp_path):
    lines = dict(line.split(": ") for line in (ROOT / "Procfile").read_text().splitlines())
    command = shlex.split(lines["web"])
    assert command[:3] == ["python", "-m", "service"]
    env |= {"DATABASE_URL": as_url(env["DATABASE_URL"]), "PORT": str(free_port())}
    web = await start(env, *command[3:], cwd=tmp_path, stderr=asyncio.subprocess.PIPE)
    try:
        await slack.connected(3 * PATIENCE)
        ana = slack.add_user("Ana")
        said = await slack.say(ana, slack.dm(ana), "I live in Tokyo.")
        await slack.until(lambda: slack.replies_to(said))
        await idle(db)
    finally:
        web.terminate()
        _, logged = await web.communicate()
    entries = [json.loads(line) for line in logged.splitlines()]
    assert web.returncode == 0 and b"Tokyo" not in logged
    assert len({entry["turn"] for entry in entries if "turn" in entry}) == 1


async def test_stopping_ends_a_task_that_lost_its_cancellation():
    started = asyncio.Event()

    async def deaf_once():
        with suppress(asyncio.CancelledError):
            started.set()
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    async def service():
        async with asyncio.TaskGroup() as group:
            group.create_task(deaf_once())

    running = asyncio.create_task(service())
    await started.wait()
    await stop(running, patience=0.01)
    assert running.cancelled()
