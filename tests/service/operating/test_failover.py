"""The database turns read-only. `serve` waits, loses nothing, and goes on with the new primary."""

import asyncio

import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from rapport_memory.db.database import DatabaseDown
from rapport_memory.db.startup import connect, open_database
from rapport_service.commands.doctor import examine
from rapport_service.embedded.backup import backup, restore
from rapport_service.queue import open_queue
from tests.conftest import SECRET_KEY
from tests.postgres import ThrowawayPostgres
from tests.running import invoke, until


async def run(url, *statements):
    async with await connect(url) as raw:
        await raw.execute("SET default_transaction_read_only = off")
        for statement in statements:
            await raw.execute(statement)


async def set_read_only(url, value):
    """Change it for the sessions that begin from now on."""
    name = conninfo_to_dict(url)["dbname"]
    await run(url, f"ALTER DATABASE {name} SET default_transaction_read_only = {value}")


def logged(caplog, words):
    async def is_logged():
        return words in caplog.text

    return until(is_logged)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("rapport_service.server.RETRY_SECONDS", 0.05)
    monkeypatch.setattr("rapport_service.worker.SWEEP_SECONDS", 0.2)
    monkeypatch.setattr("rapport_service.worker.IDLE_SWEEP_SECONDS", 0.5)


async def test_what_is_said_in_a_failover_is_answered_from_the_new_primary(
    configured, environ, slack, discord, served, caplog, empty_database_url, tmp_path
):
    new = conninfo_to_dict(empty_database_url)
    await set_read_only(empty_database_url, "on")
    async with ThrowawayPostgres() as server:
        old_url = make_conninfo(server.url, **{key: new[key] for key in ("user", "dbname")})
        await run(server.url, f"CREATE DATABASE {new['dbname']}")
        old = conninfo_to_dict(old_url)
        if new["user"] != conninfo_to_dict(server.url)["user"]:
            await run(server.url, f"CREATE USER {new['user']} SUPERUSER")
        await run(server.url, f"ALTER USER {new['user']} PASSWORD '{new.get('password', 'x')}'")
        old_url = make_conninfo(old_url, password=new.get("password", "x"))
        both = {key: f"{old[key]},{new[key]}" for key in ("host", "port")}
        environ["DATABASE_URL"] = make_conninfo(old_url, **both)
        async with served():
            for fake in (slack, discord):
                await fake.connected()
            await run(
                old_url,
                "ALTER SYSTEM SET default_transaction_read_only = on",
                "SELECT pg_reload_conf()",
            )
            await logged(caplog, "read-only")
            said = []
            for fake in (slack, discord):
                ana = fake.add_user("Ana")
                said.append((fake, await fake.say(ana, fake.dm(ana), "Anyone there?")))
            await backup(old_url, tmp_path / "copy")
            writable = make_conninfo(
                empty_database_url, options="-c default_transaction_read_only=off"
            )
            await restore(writable, tmp_path / "copy")
            assert not slack.bot_messages() + discord.bot_messages()

            await set_read_only(empty_database_url, "off")
            for fake, message in said:
                await fake.until(lambda: fake.replies_to(message))  # noqa: B023
    assert len(slack.bot_messages()) == len(discord.bot_messages()) == 1


@pytest.mark.parametrize("needs_migrating", [False, True])
async def test_serve_starts_on_a_read_only_database_and_waits(
    configured, environ, slack, served, caplog, request, needs_migrating
):
    if needs_migrating:
        environ["DATABASE_URL"] = request.getfixturevalue("empty_database_url")
    await set_read_only(environ["DATABASE_URL"], "on")
    assert [each for each in await examine() if each.fault and "read-only" in each.detail]

    async def promote():
        await logged(caplog, "read-only" if needs_migrating else "Serving:")
        await set_read_only(environ["DATABASE_URL"], "off")

    promoting = asyncio.create_task(promote())
    async with served():
        await promoting
        await slack.connected()
        ana = slack.add_user("Ana")
        said = await slack.say(ana, slack.dm(ana), "Hello")
        await slack.until(lambda: slack.replies_to(said))


async def test_a_refused_job_is_an_outage_and_until_then_a_replica_can_be_read(database_url):
    await set_read_only(database_url, "on")
    async with open_database(database_url, SECRET_KEY) as db, open_queue(db) as queue:
        async with db.connection() as conn:
            assert await conn.value("SELECT count(*) FROM keyring") == 1
        with pytest.raises(DatabaseDown, match="read-only"):
            async with db.connection() as conn:
                await queue.expire(conn)
        await set_read_only(database_url, "off")
        async with db.connection() as conn:
            await queue.expire(conn)


async def test_a_command_names_a_read_only_database(env, empty_database_url, tmp_path):
    await set_read_only(empty_database_url, "on")
    finished = await invoke(env | {"DATABASE_URL": empty_database_url}, "migrate", cwd=tmp_path)
    assert finished.code == 1 and "is read-only" in finished.err
