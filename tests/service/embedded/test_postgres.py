import asyncio
import os
import signal
import socket
import stat
from pathlib import Path

import psycopg
import pytest

from rapport_memory.errors import RapportError
from rapport_service.embedded.home import database_folder
from rapport_service.embedded.locks import is_held
from rapport_service.embedded.postgres import EmbeddedPostgres, embedded_postgres
from tests.postgres import ThrowawayPostgres


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A home that is private, has spaces in its path, and is too long for a socket."""
    folder = tmp_path_factory.mktemp("home") / ("Ada's café " * 12) / "my rapport"
    folder.parent.mkdir(mode=0o700)
    return folder


def ask(url, query):
    with psycopg.connect(url) as connection:
        cursor = connection.execute(query)
        return cursor.fetchone()[0] if cursor.description else None


def answers(url):
    try:
        return ask(url, "SELECT true")
    except psycopg.OperationalError:
        return False


def is_running(home):
    return is_held(home / "postgres" / "server.lock")


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.05)


async def test_commands_that_start_together_share_one_server(tmp_path, start_command):
    half_made = database_folder(tmp_path).with_suffix(".partial")
    half_made.mkdir(parents=True)
    (half_made / "PG_VERSION").write_text("18")

    (_, first), (_, second) = await asyncio.gather(start_command(tmp_path), start_command(tmp_path))

    assert first == second
    assert answers(first)


async def test_data_outlives_the_server_and_pgvector_is_there(home):
    async with embedded_postgres(home) as url:
        ask(url, "CREATE EXTENSION vector; CREATE TABLE kept AS SELECT '[3,4]'::vector AS v")
    assert not is_running(home)

    async with embedded_postgres(home) as url:
        assert ask(url, "SELECT vector_norm(v) FROM kept") == 5


async def test_ctrl_c_in_the_first_terminal_leaves_the_server_to_the_second(home, start_command):
    first, _ = await start_command(home)
    async with embedded_postgres(home) as url:
        with psycopg.connect(url) as connection:
            os.killpg(first.pid, signal.SIGINT)
            await first.wait()
            assert connection.execute("SELECT 1").fetchone() == (1,)
    assert not is_running(home)


async def test_server_stops_when_its_last_user_is_killed(home, start_command):
    command, _ = await start_command(home)
    assert is_running(home)

    command.kill()

    await until(lambda: not is_running(home))


async def test_killed_server_comes_back_at_the_same_url(home):
    async with EmbeddedPostgres(home) as server:
        url, killed = server.url, server.pid
        ask(url, "CREATE TABLE committed AS SELECT 7 AS n")

        os.kill(killed, signal.SIGKILL)

        await until(lambda: server.pid != killed and answers(url))
        assert ask(url, "SELECT n FROM committed") == 7


@pytest.mark.skipif(not Path("/proc").exists(), reason="finds the keeper through /proc")
async def test_server_whose_keeper_was_killed_is_taken_over(home):
    async with EmbeddedPostgres(home) as server:
        os.kill(parent_of(server.pid), signal.SIGKILL)
        await until(lambda: not is_held(server.folder / "keeper.lock"))

        async with embedded_postgres(home) as url:
            assert answers(url)
        assert answers(server.url)
    assert not is_running(home)


async def test_start_after_a_power_cut_ignores_a_reused_process_id_and_port(home):
    async with EmbeddedPostgres(home) as server:
        record = (database_folder(home) / "postmaster.pid").read_text().partition("\n")[2]
    async with ThrowawayPostgres() as stranger:
        stranger_pid = ask(stranger.url, "SELECT pid FROM pg_stat_activity ORDER BY pid")
        (database_folder(home) / "postmaster.pid").write_text(f"{stranger_pid}\n{record}")
        with socket.create_server(("127.0.0.1", server.port)):
            async with embedded_postgres(home) as url:
                assert answers(url)


async def test_server_is_closed_to_other_users(home):
    async with EmbeddedPostgres(home) as server:
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            psycopg.connect(server.url, password="guess")
        assert ask(server.url, "SHOW listen_addresses") == "127.0.0.1"
        assert ask(server.url, "SHOW unix_socket_directories") == ""
        assert stat.S_IMODE(server.folder.stat().st_mode) == 0o700


async def test_failed_statements_stay_out_of_the_log(home):
    async with EmbeddedPostgres(home) as server:
        with pytest.raises(psycopg.DataError):
            ask(server.url, "SELECT 'my diagnosis'::int")

    assert "ready to accept connections" in server.log.read_text()
    assert "diagnosis" not in server.log.read_text()


async def test_failed_start_gives_the_servers_reason_in_one_line(home):
    with pytest.raises(RapportError, match=r"^[^\n]*shared_buffers[^\n]*server\.log\.$"):
        await EmbeddedPostgres(home, {"shared_buffers": "plenty"}).join()

    async with embedded_postgres(home) as url:
        assert answers(url)


async def test_home_that_is_a_file_is_named(tmp_path):
    (tmp_path / "notes").touch()

    with pytest.raises(RapportError, match=r"notes.*Not a directory.*RAPPORT_HOME"):
        await EmbeddedPostgres(tmp_path / "notes").join()


async def test_another_programs_database_is_left_alone(tmp_path):
    database_folder(tmp_path).mkdir(parents=True)
    (database_folder(tmp_path) / "postmaster.pid").touch()

    with pytest.raises(RapportError, match="not a whole Rapport database"):
        await EmbeddedPostgres(tmp_path).join()
    assert (database_folder(tmp_path) / "postmaster.pid").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
async def test_root_does_not_take_over_another_users_home(tmp_path):
    (tmp_path / "postgres").mkdir()
    os.chown(tmp_path / "postgres", 1000, 1000)

    with pytest.raises(RapportError, match="belongs to another user"):
        await EmbeddedPostgres(tmp_path).join()
    assert not list((tmp_path / "postgres").iterdir())


async def test_throwaway_server_crashes_and_returns_at_the_same_url():
    async with ThrowawayPostgres() as server:
        ask(server.url, "CREATE TABLE committed AS SELECT 7 AS n")

        await server.crash()
        assert not answers(server.url)

        await server.start()
        assert ask(server.url, "SELECT n FROM committed") == 7
