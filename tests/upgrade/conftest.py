"""The release's database, restored from its backup, and today's Rapport running on a copy."""

import asyncio
import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import pytest

from rapport_memory.db import search_index
from tests.conftest import new_database
from tests.fakes.discord import world as discord_world
from tests.fakes.slack import workspace as slack_workspace
from tests.running import idle, invoke, serving, until
from tests.upgrade.platforms import SECRET_KEY, open_platforms

STORED = Path(__file__).parent / "format_1"
SEEN = json.loads((STORED / "seen.json").read_text("utf-8"))
SETTINGS = {
    "RAPPORT_SECRET_KEY": SECRET_KEY,
    "RAPPORT_LINKING": "true",
    # The files grow older, and the results must not change with that.
    "RAPPORT_RETENTION_DAYS": "0",
    "RAPPORT_HALF_LIFE_DAYS": "0",
    "RAPPORT_GRACE_DAYS": "0",
}


@pytest.fixture(scope="package")
def restored_template(postgres_url, tmp_path_factory):
    with new_database(postgres_url) as (name, url), ThreadPoolExecutor(1) as aside:
        env, folder = SETTINGS | {"DATABASE_URL": url}, tmp_path_factory.mktemp("restore")
        restoring = invoke(env, "restore", STORED / "database.backup", cwd=folder)
        finished = aside.submit(asyncio.run, restoring).result()
        assert finished.code == 0, finished.err
        yield name


@pytest.fixture
def database_url(postgres_url, restored_template):
    """A database as the release left it: the first command to open it migrates it."""
    with new_database(postgres_url, restored_template) as (_, url):
        yield url


@pytest.fixture
def env(env, tmp_path, monkeypatch):
    """The settings, also in the environment, in a folder with no `.env`."""
    monkeypatch.chdir(tmp_path)
    # The fakes are given back only a few messages, so the others would be taken for deleted.
    monkeypatch.setattr("rapport_bots.catch_up.scan.MAX_MESSAGES", 0)
    monkeypatch.setattr("rapport_bots.turns.preamble.LATE", timedelta.max)  # the data ages
    with patch.dict(os.environ, env | SETTINGS):
        yield env | SETTINGS


class Upgraded:
    """Both platforms as the release left them, and today's Rapport once it is started."""

    def __init__(self, env, model, slack, discord, stack):
        self.slack, self.discord, self._model, self._stack = slack, discord, model, stack
        self._env = env | slack.env | discord.env
        self.messages = {name: self._put_back(**each) for name, each in SEEN["messages"].items()}

    async def start(self):
        """Start a listener for each platform and a worker, and let the waiting work finish.

        There is no clock, so a periodic job runs only if the release queued it.
        """
        server = serving(self._env, "slack", "discord", "worker")
        self.db = (await self._stack.enter_async_context(server)).core.memory.db
        await self.slack.connected()
        await self.discord.connected()
        await idle(self.db)
        await until(self._is_embedded, 30)

    async def _is_embedded(self):
        async with self.db.connection() as conn:
            return not await search_index.count_unembedded(conn)

    async def prompt(self, user, channel, text, **how):
        """Ask something, and return all that the model could read when it answered."""
        fake = self._platform_of(user)
        said = await fake.say(user, channel, text, mention=channel != fake.dm(user), **how)
        await fake.until(lambda: fake.replies_to(said))
        await idle(self.db)
        return self._model.prompts[-1].text

    async def command(self, user, line):
        fake = self._platform_of(user)
        return (await fake.command(user, fake.dm(user), line)).text

    def dm(self, user):
        return self._platform_of(user).dm(user)

    def _platform_of(self, user):
        return self.discord if user.isdigit() else self.slack

    def _put_back(self, key, channel, user, text, thread):
        if user.isdigit():
            place = self.discord.world.channels[channel]
            place.messages[key] = discord_world.Message(key, user, place, text)
        else:
            self.slack.dm(user)
            place = self.slack.workspace.channels[channel]
            place.messages[key] = slack_workspace.Message(key, channel, user, text, thread)
        return place.messages[key]


@pytest.fixture
async def upgraded(env, model):
    async with open_platforms() as (slack, discord), AsyncExitStack() as stack:
        yield Upgraded(env, model, slack, discord, stack)
