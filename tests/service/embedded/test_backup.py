import os
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from rapport_memory.db import index_builds, schema
from rapport_memory.db.objects import OwnObjects
from rapport_memory.db.search_index import SearchTable
from rapport_memory.db.startup import open_database
from rapport_memory.errors import RapportError
from rapport_service.embedded.backup import backup, restore
from rapport_service.embedded.postgres import postgres_programs
from tests import databases
from tests.conftest import SECRET_KEY
from tests.upgrade.conftest import STORED
from tests.upgrade.platforms import SECRET_KEY as RELEASED_KEY
from tests.world import World

FACT = "I live in Tokyo."
# As on Supabase. The names are like Rapport's, or awkward.
NEIGHBOURS = """
    CREATE SCHEMA auth;
    CREATE TABLE auth.messages (id serial PRIMARY KEY, note text);
    INSERT INTO auth.messages (note) VALUES ('THEIRS');
    CREATE TYPE mood AS ENUM ('glad');
    CREATE TABLE "Orders.*""x" (id serial, owner integer REFERENCES auth.messages, m mood, t text);
    INSERT INTO "Orders.*""x" (t) VALUES ('THEIRS');
    CREATE TABLE fact_search AS SELECT 'THEIRS' AS note;
    CREATE VIEW latest AS SELECT 'THEIRS' AS note;
    CREATE FUNCTION count_users() RETURNS bigint RETURN (SELECT count(*) FROM auth.messages);
    SELECT lo_from_bytea(0, 'THEIRS')"""
PGVECTOR_APART = "CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions"
DEFINITIONS = """
    WITH home AS (SELECT relnamespace AS id FROM pg_class WHERE oid = 'keyring'::regclass),
    objects AS (
        SELECT oid, relname::text AS name FROM pg_class WHERE relnamespace = (TABLE home)
        UNION ALL SELECT oid, proname FROM pg_proc WHERE pronamespace = (TABLE home)
        UNION ALL SELECT oid, typname FROM pg_type WHERE typnamespace = (TABLE home)
        UNION ALL SELECT oid, conname FROM pg_constraint WHERE connamespace = (TABLE home)
        UNION ALL SELECT oid, tgname FROM pg_trigger WHERE NOT tgisinternal
        UNION ALL SELECT oid, adrelid::regclass || ' default' FROM pg_attrdef
        UNION ALL SELECT oid, extname FROM pg_extension)
    SELECT name FROM objects ORDER BY 1"""


def run(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def tables(url):
    return run(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")


async def program(name, *arguments):
    command = [await postgres_programs() / name, *arguments]
    return subprocess.check_output(command, text=True)  # noqa: ASYNC221 - nothing else runs


async def remember(url):
    async with open_database(url, SECRET_KEY) as db:
        await World(db).fact(await World(db).say("ana", FACT))
        async with db.connection() as conn:  # indexes that no migration makes
            await conn.execute("UPDATE facts SET embedder = 7")
            assert len(await index_builds.build(conn, SearchTable.FACTS, 7, 2, from_rows=1)) == 2


async def assert_works(url):
    async with open_database(url, SECRET_KEY) as db:
        world = World(db)
        await world.fact(await world.say("ana", "I keep bees.", "open:garden"))
        assert await world.current("ana") == [FACT, "I keep bees."]
        async with db.connection() as conn:
            assert await conn.value("SELECT '[0,3]'::halfvec <-> '[4,0]'") == 5


@pytest.fixture
def new_database(postgres_url):
    with ExitStack() as stack:

        def create(*statements):
            _, url = stack.enter_context(databases.new_database(postgres_url))
            for statement in statements:
                run(url, statement)
            return url

        yield create


@pytest.fixture
async def saved(database_url, tmp_path):
    await remember(database_url)
    await backup(database_url, tmp_path / "-my backup")
    return tmp_path / "-my backup"


async def test_restore_brings_back_all_that_the_migrations_make(saved, database_url, new_database):
    """If a new migration fails this, teach `rapport_memory.db.objects` its kind of statement."""
    url = new_database()

    await restore(url, saved)

    assert run(url, DEFINITIONS) == run(database_url, DEFINITIONS)
    await assert_works(url)
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600


async def test_other_applications_stay_out_of_a_backup_and_a_restore_leaves_them(
    database_url, new_database, tmp_path
):
    await remember(database_url)
    run(database_url, NEIGHBOURS)
    run(database_url, "CREATE TABLE fans (account bigint REFERENCES accounts)")
    run(database_url, "INSERT INTO clock_slots VALUES ('public.as it was', now())")
    await backup(database_url, tmp_path / "backup")
    script = await program("pg_restore", "--file=-", tmp_path / "backup")
    assert not [word for word in ("THEIRS", "Orders", "fans", "lo_open") if word in script]
    assert "TABLE auth." not in script

    url = new_database(NEIGHBOURS, PGVECTOR_APART)
    await restore(url, tmp_path / "backup")

    await assert_works(url)
    assert run(url, "SELECT note, count_users() FROM fact_search") == [("THEIRS", 1)]
    assert run(url, "SELECT chore FROM clock_slots") == [("public.as it was",)]


async def test_the_releases_backup_of_a_shared_database_restores_beside_the_others(
    new_database, tmp_path
):
    shared = new_database(PGVECTOR_APART, NEIGHBOURS)
    await restore(shared, STORED / "database.backup")
    await program("pg_dump", "--format=custom", f"--file={tmp_path / 'whole'}", shared)

    url = new_database(NEIGHBOURS)
    await restore(url, tmp_path / "whole")

    counts = "SELECT (SELECT count(*) FROM messages), (SELECT count(*) FROM auth.messages)"
    async with open_database(url, RELEASED_KEY):
        [(own, theirs)] = run(url, counts)
    assert own > 1 and [(own, theirs)] == run(shared, counts)


async def test_a_backup_moves_between_schemas_and_users_who_own_only_theirs(
    saved, new_database, postgres_url, tmp_path
):
    role = f"tenant_{os.getpid()}"
    run(postgres_url, f"DROP ROLE IF EXISTS {role}; CREATE ROLE {role}")
    shared = new_database(
        PGVECTOR_APART,
        NEIGHBOURS,
        f'CREATE SCHEMA "Chat" AUTHORIZATION {role}; GRANT USAGE ON SCHEMA extensions TO {role}',
    )
    tenant = make_conninfo(shared, options=f'-c role={role} -c search_path="Chat"')
    await restore(tenant, saved)
    await backup(tenant, tmp_path / "second")

    for url in (new_database(), make_conninfo(new_database(), options='-c search_path="Chat"')):
        await restore(url, tmp_path / "second")
        await assert_works(url)


async def test_partitions_of_rapports_tables_are_kept(database_url, new_database, tmp_path):
    run(
        database_url,
        """DROP TABLE clock_slots;
        CREATE TABLE clock_slots (chore text PRIMARY KEY, slot timestamptz)
            PARTITION BY HASH (chore);
        CREATE TABLE part PARTITION OF clock_slots FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        INSERT INTO clock_slots VALUES ('kept', now())""",
    )
    await backup(database_url, tmp_path / "backup")
    await restore(url := new_database(), tmp_path / "backup")
    assert run(url, "SELECT chore FROM clock_slots") == [("kept",)]
    assert run(url, DEFINITIONS) == run(database_url, DEFINITIONS)


def test_a_name_is_rapports_only_once_its_migration_is_applied(monkeypatch):
    steps = {
        "rapport/1": "CREATE TABLE a (); -- not to CREATE TABLE b\ncreate table if not exists c ()",
        "rapport/2": "ALTER TABLE a RENAME TO d; DROP TABLE c; ALTER TABLE d RENAME x TO y",
    }
    monkeypatch.setattr(schema, "migrations", lambda: steps)
    assert OwnObjects.after(["rapport/1"]).names == {"rapport_migrations", "a", "c"}
    assert OwnObjects.after(steps).names == {"rapport_migrations", "d"}
    with pytest.raises(RapportError, match="newer Rapport"):
        OwnObjects.after(["rapport/3"])


async def test_rapports_tables_and_namesakes_are_not_restored_over(
    saved, database_url, new_database
):
    with pytest.raises(RapportError, match="not empty"):
        await restore(database_url, saved)
    url = new_database("CREATE TABLE messages ()")
    with pytest.raises(RapportError, match=r"needs \(messages\)"):
        await restore(url, saved)
    assert tables(url) == [("messages",)]


async def test_restore_that_fails_late_leaves_nothing(saved, new_database):
    url = new_database("CREATE SEQUENCE facts_pkey")

    with pytest.raises(RapportError, match='"facts_pkey" already exists'):
        await restore(url, saved)
    assert tables(url) == []


async def test_a_backup_can_be_piped_in(saved, new_database, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as aside:
        aside.submit(pipe.write_bytes, saved.read_bytes())
        await restore(url := new_database(), pipe)
    await assert_works(url)


async def test_damaged_backups_restore_nothing(saved, new_database):
    url, whole = new_database(), saved.read_bytes()
    for damaged in [whole[:-200], b"", b"DROP TABLE notes;"]:
        saved.write_bytes(damaged)

        with pytest.raises(RapportError, match="Cannot unpack"):
            await restore(url, saved)
    assert tables(url) == []


async def test_what_holds_none_of_rapports_data_is_refused(new_database, tmp_path):
    url = new_database(NEIGHBOURS)
    with pytest.raises(RapportError, match="no data of Rapport's"):
        await backup(url, tmp_path / "theirs")
    await program("pg_dump", "--format=custom", f"--file={tmp_path / 'theirs'}", url)
    with pytest.raises(RapportError, match="no data of Rapport's"):
        await restore(url, tmp_path / "theirs")


async def test_backup_never_replaces_a_file(postgres_url, tmp_path):
    (tmp_path / "thesis").write_text("years of work")

    with pytest.raises(RapportError, match="already exists"):
        await backup(postgres_url, tmp_path / "thesis")
    assert (tmp_path / "thesis").read_text() == "years of work"


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgres://ada:hunter2@127.0.0.1:{port}/rapport", "Cannot connect"),
        ("postgres://ada:hunter2%@127.0.0.1:{port}/rapport", "malformed"),
    ],
)
async def test_failed_backup_leaves_no_file_and_shows_no_password(
    url, cause, tmp_path, unused_tcp_port
):
    with pytest.raises(RapportError, match=cause) as failure:
        await backup(url.format(port=unused_tcp_port), tmp_path / "backup")

    assert "hunter2" not in str(failure.value)
    assert "\n" not in str(failure.value)
    assert not list(tmp_path.iterdir())


async def test_missing_file_and_folder_are_named(postgres_url, database_url, tmp_path):
    with pytest.raises(RapportError, match=r"Cannot read .*absent"):
        await restore(postgres_url, tmp_path / "absent")
    with pytest.raises(RapportError, match=r"Cannot write .*absent"):
        await backup(database_url, tmp_path / "absent" / "backup")
