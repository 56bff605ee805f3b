"""What hosts do to a database: few connections, pgvector in a schema apart, a pooler."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path
from uuid import uuid4

import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from rapport_memory.db import index_builds
from rapport_memory.db.search_index import SearchTable
from rapport_memory.db.startup import connect, open_database
from rapport_memory.errors import RapportError
from rapport_service.checks.database import SPARE_CONNECTIONS, check_database
from rapport_service.commands.maintenance import back_up
from rapport_service.settings import load_settings
from tests.conftest import SECRET_KEY
from tests.running import serving, until
from tests.world import World

HEROKU_CONNECTIONS = 20
DISTANCE = "SELECT '[0,3]'::halfvec <-> '[4,0]'"


async def run(url, statement):
    async with await connect(url) as raw:
        await raw.execute(statement)


async def findings(subject):
    return [each async for each in check_database(load_settings()) if each.subject == subject]


@pytest.fixture
async def pgvector_apart(empty_database_url):
    await run(
        empty_database_url, "CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions"
    )


async def test_web_and_worker_at_full_stretch_leave_room_for_release(
    configured, environ, env, slack, database_url
):
    name = conninfo_to_dict(database_url)["dbname"]
    async with AsyncExitStack() as stack:
        raw = await stack.enter_async_context(await connect(database_url))

        async def count(condition="true"):
            query = f"""SELECT FROM pg_stat_activity WHERE application_name = 'dyno'
                AND datname = current_database() AND {condition}"""
            return (await raw.execute(query)).rowcount

        async def both_listen():
            return await count("query LIKE 'LISTEN%'") >= 2

        dyno = env | slack.env
        dyno["DATABASE_URL"] = make_conninfo(database_url, application_name="dyno")
        servers = [await stack.enter_async_context(serving(dyno, *on)) for on in ((), ["worker"])]
        await until(both_listen)
        for db in (server.core.memory.db for server in servers):
            for _ in range(db.pool.max_size):
                await stack.enter_async_context(db.connection())
        assert await count() <= HEROKU_CONNECTIONS - SPARE_CONNECTIONS

    await run(database_url, f"ALTER DATABASE {name} CONNECTION LIMIT {HEROKU_CONNECTIONS}")
    [finding] = await findings("Connections")
    assert "room for 2," in finding.detail and not finding.warning
    environ["RAPPORT_POOL_SIZE"] = "20"
    [finding] = await findings("Connections")
    assert "Lower RAPPORT_POOL_SIZE" in finding.detail and finding.warning


@pytest.mark.parametrize("way", ["direct", "as if pooled"])
async def test_pgvector_outside_the_search_path_is_reached(
    pgvector_apart, empty_database_url, monkeypatch, way
):
    async def is_pooled(raw):
        return way != "direct"

    monkeypatch.setattr("rapport_memory.db.startup.is_pooled", is_pooled)
    async with open_database(empty_database_url, SECRET_KEY, pool_size=1) as db:
        for lend in (db.connection, db.transaction):
            async with lend() as conn:
                assert await conn.value(DISTANCE) == 5
        async with db.connection() as conn:
            assert not await conn.execute("SELECT FROM pg_tables WHERE schemaname = 'extensions'")
        world = World(db)
        await world.fact(await world.say("ana", "I keep bees."))
        async with db.connection() as conn:
            await conn.execute("UPDATE facts SET embedder = 7")
            built = await index_builds.build(conn, SearchTable.FACTS, 7, 5000, from_rows=1)
    assert index_builds.vector_index(SearchTable.FACTS, 7) in built


async def test_it_migrates_and_remembers_behind_pgbouncer_with_pgvector_apart(
    configured, environ, pgvector_apart, pooled_url, slack, model, served
):
    environ["DATABASE_URL"] = pooled_url
    ana = slack.add_user("Ana")
    async with served():
        for text in ("I live in Tokyo.", "Where do I live?"):
            said = await slack.say(ana, await slack.add_channel("trips"), text, mention=True)
            await slack.until(lambda: slack.replies_to(said))  # noqa: B023
    assert "Tokyo" in model.prompts[-1].text
    async with open_database(pooled_url, SECRET_KEY) as db:

        async def distance():
            async with db.connection() as conn:
                return await conn.value(DISTANCE)

        assert await asyncio.gather(*(distance() for _ in range(9))) == [5] * 9
    async with await connect(pooled_url) as raw:  # the pooler's other clients are as they were
        for _ in range(6):
            assert "extensions" not in str(await (await raw.execute("SHOW search_path")).fetchone())
    [finding] = await findings("pgvector")
    assert finding.warning and "SET search_path = public, extensions" in finding.detail
    [trouble] = [each for each in await findings("Database") if each.fault or each.warning]
    assert trouble.warning and "PgBouncer" in trouble.detail
    with pytest.raises(RapportError, match="pooler in transaction mode"):
        await back_up(Path("backup"))


async def test_doctor_names_pgvectors_schema_and_the_right_that_is_missing(
    configured, environ, pgvector_apart, empty_database_url
):
    environ["DATABASE_URL"] = empty_database_url
    [finding] = await findings("pgvector")
    assert "public, extensions" in finding.detail and not (finding.fault or finding.warning)

    role = f"role_{uuid4().hex}"
    await run(empty_database_url, f"CREATE ROLE {role}; GRANT ALL ON SCHEMA public TO {role}")
    environ["DATABASE_URL"] = make_conninfo(empty_database_url, options=f"-c role={role}")
    advice = f"GRANT USAGE ON SCHEMA extensions TO {role}"
    [finding] = await findings("pgvector")
    assert finding.fault and advice in finding.detail
    with pytest.raises(RapportError, match=advice):
        async with open_database(environ["DATABASE_URL"], SECRET_KEY):
            pass
    await run(empty_database_url, advice)
    async with open_database(environ["DATABASE_URL"], SECRET_KEY) as db, db.connection() as conn:
        assert await conn.value(DISTANCE) == 5
    await run(empty_database_url, f"DROP OWNED BY {role}; DROP ROLE {role}")
