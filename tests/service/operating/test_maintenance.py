import json
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from rapport_bots.registry import PLATFORMS
from rapport_memory.db import learning_queue, token_use
from rapport_memory.db.startup import open_database
from rapport_memory.encryption import WrongKey
from rapport_memory.errors import RapportError
from rapport_memory.refs import Platform
from rapport_service import key_rotation
from rapport_service.commands.maintenance import back_up, restore_backup
from rapport_service.commands.rotate_key import rotate_key
from rapport_service.commands.stats import stats
from rapport_service.database import database_url as url_of
from rapport_service.database import secret_key
from rapport_service.embedded import postgres
from rapport_service.embedded.home import generated_key
from rapport_service.settings import load_platform_settings, load_settings
from tests.conftest import SECRET_KEY
from tests.postgres import FAST
from tests.world import World

FACT = "I live in Tokyo."
NEW_KEY = "a-new-key-that-is-long-enough"
DUMP = Path("monday.dump")


@asynccontextmanager
async def opened():
    """Open the data as any command would."""
    settings = load_settings()
    key = secret_key(settings)
    async with url_of(settings) as url, open_database(url, key) as db:
        yield World(db)


async def remember(world):
    message = await world.say("ana", FACT)
    await world.fact(message)
    return message


@pytest.fixture
def pipe(tmp_path, monkeypatch):
    """Give the command its standard input."""
    with (tmp_path / "input").open("w+") as file:

        def pipe(text):
            Path(file.name).write_text(text)
            file.seek(0)

        monkeypatch.setattr("sys.stdin", file)
        yield pipe


async def print_manifest(platform, **options):
    await PLATFORMS[platform].manifest(lambda: load_platform_settings(platform), **options)


async def test_the_slack_manifest_can_be_piped(environ, capsys):
    environ["DATABASE_URL"] = "not needed"
    await print_manifest(Platform.SLACK, name="Marvin")
    printed = capsys.readouterr()
    assert json.loads(printed.out)["display_information"]["name"] == "Marvin"
    assert "https://api.slack.com/apps?new_app=1" in printed.err


async def test_the_discord_invitation_needs_only_discord(environ, discord, capsys):
    environ["DATABASE_URL"] = "not needed"
    await print_manifest(Platform.DISCORD)
    assert f"client_id={discord.world.bot}" in capsys.readouterr().out


async def test_stats_count_and_retry(configured, world, capsys):
    message = await remember(world)
    await world.account("someone who only typed a command")
    async with world.db.connection() as conn:
        await token_use.add(
            conn, token_use.Call(message.account_id, message.room_id, "answer", 300, 800, 100)
        )
        await token_use.add(conn, token_use.Call(None, None, "learn", 30, 0, 4))
        await learning_queue.claim(conn, message.id)
        await learning_queue.give_up(conn, message.id)

    await stats(retry=False)
    printed = " ".join(capsys.readouterr().out.split())
    assert "people 1 messages 1 facts 1 notes 0" in printed and "Tokyo" not in printed
    assert "failed 1" in printed and "1,234 answer 1,200, learn 34; 800 of them cached" in printed
    for row in ("300 800 100 0 0 answer", "300 800 100 0 0 all DMs", "30 0 4 0 0 nobody"):
        assert row in printed

    await stats(retry=True)
    printed = " ".join(capsys.readouterr().out.split())
    assert "failed 0" in printed and "waiting to learn 1" in printed


async def test_the_operators_key_is_replaced_from_standard_input(
    configured, world, environ, pipe, capsys
):
    await remember(world)
    for unfit in ("", "short\n", SECRET_KEY):
        pipe(unfit)
        with pytest.raises(RapportError, match="Nothing changed"):
            await rotate_key()
    for _ in range(2):  # whoever missed the first answer can run it again
        pipe(f"{NEW_KEY}\r\n")
        await rotate_key()
    assert NEW_KEY not in capsys.readouterr().out
    assert await world.current("ana") == [FACT]  # a running process goes on
    with pytest.raises(WrongKey):
        async with opened():
            pass
    environ["RAPPORT_SECRET_KEY"] = NEW_KEY
    async with opened() as reopened:
        assert await reopened.current("ana") == [FACT]


@pytest.mark.parametrize("crash", ["before the database changes", "after it"])
async def test_a_generated_key_survives_a_crash_half_way(world, database_url, monkeypatch, crash):
    await remember(world)
    (home := load_settings().home).mkdir()
    (home / "secret.key").write_text(SECRET_KEY)
    rewrap = key_rotation.rewrap

    async def crashing(*arguments):
        if crash == "after it":
            await rewrap(*arguments)
        raise SystemError

    with monkeypatch.context() as patch, pytest.raises(SystemError):
        patch.setattr(key_rotation, "rewrap", crashing)
        await key_rotation.rotate_generated(database_url, home)
    assert "rapport rotate-key" in key_rotation.explain_wrong_key(load_settings())

    retired = await key_rotation.rotate_generated(database_url, home)
    assert retired.read_text().strip() == SECRET_KEY != generated_key(home)
    assert not (home / key_rotation.NEXT_KEY_FILE).exists()
    async with open_database(database_url, generated_key(home)) as db:
        assert await World(db).current("ana") == [FACT]


async def test_a_backup_moves_between_a_server_and_the_embedded_database(
    configured, world, environ, empty_database_url, monkeypatch
):
    monkeypatch.setattr(postgres, "SETTINGS", postgres.SETTINGS | FAST)
    await remember(world)
    await back_up(DUMP)
    home = load_settings().home

    environ.update(DATABASE_URL="", RAPPORT_SECRET_KEY="")
    with pytest.raises(RapportError, match="needs its key"):
        await restore_backup(DUMP)
    with pytest.raises(RapportError, match="no database in"):
        await back_up(Path("nothing.dump"))
    assert not home.exists()

    home.mkdir()
    (home / "secret.key").write_text(SECRET_KEY)
    async with url_of(load_settings()):  # one start serves all these commands
        await restore_backup(DUMP)
        await rotate_key()
        async with opened() as embedded:
            assert await embedded.current("ana") == [FACT]
            await embedded.fact(await embedded.say("ana", "I keep bees.", "open:garden"))
        await back_up(Path("tuesday.dump"))

    environ.update(DATABASE_URL=empty_database_url, RAPPORT_SECRET_KEY=SECRET_KEY)
    with pytest.raises(RapportError, match=r"Restored .* not the key"):
        await restore_backup(Path("tuesday.dump"))
    environ["RAPPORT_SECRET_KEY"] = generated_key(home)
    async with opened() as external:
        assert await external.current("ana") == [FACT, "I keep bees."]
