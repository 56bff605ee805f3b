import zlib
from contextlib import AsyncExitStack

import pytest

from tests.fakes.discord import FakeDiscord
from tests.fakes.slack import FakeSlack
from tests.running import idle, serving, until

PLATFORMS = ["on_slack", "on_discord"]


def pytest_itemcollected(item):
    """Run a journey on one platform in `make test`, by its name, and on the other as `slow`."""
    if "place" not in item.fixturenames or item.get_closest_marker("both_platforms"):
        return
    quick = PLATFORMS[zlib.crc32(item.originalname.encode()) % len(PLATFORMS)]
    if item.callspec.params["place"] != quick:
        item.add_marker(pytest.mark.slow)


class Place:
    """A fake platform with Rapport in it, two people and a public channel."""

    def __init__(self, fake, env, stack):
        self.fake, self._env, self._stack = fake, env | fake.env, stack
        self.ana, self.ben = fake.add_user("Ana"), fake.add_user("Ben")

    def __getattr__(self, name):
        return getattr(self.fake, name)

    async def start(self, *parts, wait=True, **settings):
        """Start Rapport, and wait for its listener. Any other keyword is a RAPPORT_ setting."""
        settings = {"pool_size": 3} | settings  # a new connection plans its first queries slowly
        env = self._env | {
            f"RAPPORT_{name.upper()}": str(value) for name, value in settings.items()
        }
        self.server = await self._stack.enter_async_context(serving(env, *parts))
        self.db = self.server.core.memory.db
        if wait:
            await self.fake.connected()

    async def start_and_catch_up(self, **settings):
        """Start on a new database, and wait until catching up makes no more calls."""
        await self.start(**settings)

        async def has_scanned():
            async with self.db.connection() as conn:
                return await conn.value("SELECT bool_or(heard_until > first_heard) FROM listeners")

        await until(has_scanned)

    async def stop(self):
        await self._stack.aclose()

    async def ask(self, user, channel, text, **how):
        """Say something to the bot, and wait until it is answered and learned."""
        said = await self.say(user, channel, text, **{"mention": channel != self.dm(user)} | how)
        await self.answered(said)
        return said

    async def answered(self, message):
        await self.until(lambda: self.replies_to(message))
        await idle(self.db)

    async def settle(self, user, channel):
        """Wait until all that was said in a channel has been dealt with, by asking there last."""
        await self.ask(user, channel, "ok?")

    def answers(self, message):
        return [reply.text for reply in self.replies_to(message)]


async def _place(fake, env):
    async with fake, AsyncExitStack() as stack:
        place = Place(fake, env, stack)
        place.general = await fake.add_channel("general")
        yield place


@pytest.fixture
async def on_slack(env):
    async for place in _place(FakeSlack(minute=0), env):
        yield place


@pytest.fixture
async def on_discord(env):
    async for place in _place(FakeDiscord(rate_window=0), env):
        yield place


@pytest.fixture(params=PLATFORMS)
def place(request):
    return request.getfixturevalue(request.param)
