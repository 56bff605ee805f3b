import asyncio
import contextlib
from dataclasses import replace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from rapport_bots.platform.cards import Button, Card, CommandSpec, Item
from rapport_bots.slack.client import SlackClient
from rapport_bots.slack.config import SlackConfig
from rapport_bots.slack.listener import SlackListener
from tests.bots.no_catch_up import NoCatchUp
from tests.fakes.slack import FakeSlack
from tests.fakes.slack.delivery import SIGNING_SECRET


class Recorder:
    """An `Events` that notes each call, after awaiting `before` if a test sets it."""

    catch_up = NoCatchUp

    def __init__(self):
        self.calls, self.stored_spaces, self.before = [], [], None

    async def spaces(self, platform):
        return self.stored_spaces

    def __getattr__(self, name):
        async def record(*args):
            if self.before:
                await self.before(*args)
            self.calls.append((name, *args))

        return record

    def of(self, name):
        return [call[1] if len(call) == 2 else call[1:] for call in self.calls if call[0] == name]


class Memory:
    name, summary = "memory", "What is remembered"
    usages = (
        CommandSpec("show", "List it", "words"),
        CommandSpec("block", "Block someone", "person"),
    )

    def __init__(self):
        self.calls, self.before = [], None
        forget = Button("Forget", "memory:forget:1", danger=True)
        self.card = Card("You told me", (Item("I live in Oslo", "3 March", buttons=(forget,)),))

    async def run(self, caller, text):
        if self.before:
            await self.before()
        self.calls.append((caller, text))
        return self.card

    async def press(self, caller, action):
        self.calls.append((caller, action))
        return Card("Forgotten")


def config_for(slack, **changes):
    env = slack.env
    config = SlackConfig(env["SLACK_BOT_TOKEN"], env["SLACK_APP_TOKEN"], None, env["SLACK_API_URL"])
    return replace(config, **changes)


@contextlib.asynccontextmanager
async def listening(slack, config, events, *handlers):
    """Run a listener, and point the fake at its routes if it has any."""
    async with SlackClient(config) as client:
        listener = SlackListener(config, client, events, handlers)
        app = web.Application()
        app.add_routes(listener.routes())
        async with TestServer(app) as server:
            if listener.routes():
                slack.delivery.request_url = str(server.make_url("/slack/events"))
            task = asyncio.create_task(listener.run())
            try:
                await slack.until(lambda: listener.connected or task.done())
                yield listener
            finally:
                task.cancel()
                with contextlib.suppress(asyncio.CancelledError):
                    await task


@pytest.fixture
async def slack():
    async with FakeSlack(minute=0) as fake:
        fake.delivery.ack_seconds = 30  # so that a busy machine causes no repeat
        yield fake


@pytest.fixture
async def client(slack):
    async with SlackClient(config_for(slack)) as client:
        yield client


@pytest.fixture
def events():
    return Recorder()


@pytest.fixture
def memory():
    return Memory()


@pytest.fixture
def transport():
    return "socket"


@pytest.fixture
async def listener(slack, events, memory, transport):
    http = {"app_token": None, "signing_secret": SIGNING_SECRET}
    config = config_for(slack, **(http if transport == "http" else {}))
    async with listening(slack, config, events, memory) as listener:
        events.calls.clear()
        yield listener


@pytest.fixture
def ana(slack):
    return slack.add_user("Ana", tz="Europe/Oslo")


@pytest.fixture
async def general(slack):
    return await slack.add_channel("general")


both_transports = pytest.mark.parametrize("transport", ["socket", "http"])
