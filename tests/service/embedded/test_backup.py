import stat
import uuid
from urllib.parse import urlsplit

import psycopg
import pytest

from rapport_memory.errors import RapportError
from rapport_service.embedded.backup import backup, restore

CONTENT = r"""
    CREATE EXTENSION IF NOT EXISTS vector;
    CREATE TABLE notes (id serial PRIMARY KEY, encrypted bytea NOT NULL, embedding vector(2));
    INSERT INTO notes (encrypted, embedding) SELECT '\x00ff0a', '[1,2]'
        FROM generate_series(1, 5000)
"""


def run(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def tables(url):
    return run(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")


@pytest.fixture
def new_database(postgres_url):
    names = []

    def create():
        names.append(f"backup_{uuid.uuid4().hex}")
        run(postgres_url, f"CREATE DATABASE {names[-1]} TEMPLATE template0")
        return urlsplit(postgres_url)._replace(path=names[-1]).geturl()

    yield create
    for name in names:
        run(postgres_url, f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
async def saved(new_database, tmp_path):
    url = new_database()
    run(url, CONTENT)
    await backup(url, tmp_path / "-my backup")
    return tmp_path / "-my backup"


async def test_restore_brings_back_rows_vectors_and_sequences(saved, new_database):
    url = new_database()

    await restore(url, saved)

    assert run(url, "SELECT count(*), encrypted, embedding::text FROM notes GROUP BY 2, 3") == [
        (5000, b"\x00\xff\n", "[1,2]")
    ]
    assert run(url, "INSERT INTO notes (encrypted) VALUES ('') RETURNING id") == [(5001,)]
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600


async def test_database_with_tables_is_not_restored_into(saved, new_database):
    url = new_database()
    run(url, "CREATE TABLE precious ()")

    with pytest.raises(RapportError, match="not empty"):
        await restore(url, saved)
    assert tables(url) == [("precious",)]


async def test_restore_that_fails_late_leaves_nothing(saved, new_database):
    url = new_database()
    run(url, "CREATE SEQUENCE notes_pkey")

    with pytest.raises(RapportError, match='"notes_pkey" already exists'):
        await restore(url, saved)
    assert tables(url) == []


async def test_damaged_backups_restore_nothing(saved, new_database):
    url, whole = new_database(), saved.read_bytes()
    for damaged in [whole[:-2000], b"", b"DROP TABLE notes;"]:
        saved.write_bytes(damaged)

        with pytest.raises(RapportError, match="Cannot unpack"):
            await restore(url, saved)
    assert tables(url) == []


async def test_backup_never_replaces_a_file(postgres_url, tmp_path):
    (tmp_path / "thesis").write_text("years of work")

    with pytest.raises(RapportError, match="already exists"):
        await backup(postgres_url, tmp_path / "thesis")
    assert (tmp_path / "thesis").read_text() == "years of work"


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgres://ada:hunter2@127.0.0.1:{port}/rapport", "pg_dump failed"),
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


async def test_missing_file_and_folder_are_named(postgres_url, tmp_path):
    with pytest.raises(RapportError, match=r"Cannot read .*absent"):
        await restore(postgres_url, tmp_path / "absent")
    with pytest.raises(RapportError, match=r"Cannot write .*absent"):
        await backup(postgres_url, tmp_path / "absent" / "backup")
