import asyncio
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

import pytest

from rapport_bots.discord import gateway, keyed_queue
from rapport_bots.discord.client import DiscordClient
from rapport_bots.discord.config import DiscordConfig
from rapport_bots.discord.listener import DiscordListener
from tests.bots.discord.stand_ins import Echo, Recorder
from tests.fakes.discord import FakeDiscord


@pytest.fixture(autouse=True)
def short_delays(monkeypatch):
    monkeypatch.setattr(gateway, "FIRST_DELAY", 0.02)
    monkeypatch.setattr(keyed_queue, "FIRST_DELAY", 0.005)
    monkeypatch.setattr(keyed_queue, "LONGEST_DELAY", 0.01)


@pytest.fixture
async def p():
    async with FakeDiscord() as platform:
        platform.interactions.ack_seconds = 30  # a loaded machine is not the adapter's fault
        yield platform
        assert (platform.pings, platform.unfurls) == ([], [])


@pytest.fixture
def config(p):
    return DiscordConfig(*p.env.values())


@pytest.fixture
async def client(config):
    async with DiscordClient(config) as opened:
        yield opened


@pytest.fixture
def events():
    return Recorder()


@pytest.fixture
def memory():
    return Echo("memory")


@pytest.fixture
def ana(p):
    return p.add_user("Ana")


@pytest.fixture
async def general(p):
    return await p.add_channel("general")


@pytest.fixture
def listen(p, config, client, events, memory):
    @asynccontextmanager
    async def listening(**settings):
        handlers = [memory, Echo("rapport")]
        listener = DiscordListener(replace(config, **settings), client, events, handlers)
        task = asyncio.create_task(listener.run())
        try:
            await p.until(lambda: listener.connected or task.done())
            yield listener
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

    return listening


@pytest.fixture
async def listener(listen, general):
    async with listen() as running:
        yield running


@pytest.fixture
def hear(p, events):
    async def heard(*args, **details):
        message = await p.say(*args, **details)
        found = await p.until(
            lambda: [m for m in events.of("received") if m.ref.key == message.key]
        )
        return found[0]

    return heard
