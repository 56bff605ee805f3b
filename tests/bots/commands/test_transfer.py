"""Through the real Discord client, against the fake and its limits."""

import random
from dataclasses import replace

import pytest
from rich.console import Console

from rapport_bots.access.control import AccessControl
from rapport_bots.access.limits import RateLimits
from rapport_bots.access.policy import Policy
from rapport_bots.commands import import_export
from rapport_bots.commands.dispatcher import Dispatcher
from rapport_bots.discord.client import DiscordClient
from rapport_bots.discord.config import DiscordConfig
from rapport_bots.platform.cards import Caller
from rapport_bots.platform.events import Attachment
from rapport_bots.terminal.client import TerminalClient
from rapport_memory.refs import TERMINAL, MessageRef, Platform, RoomRef, SpaceRef, ThreadRef
from rapport_memory.transfer import Exporter
from tests.fakes.discord import FakeDiscord
from tests.memory.transfer.conftest import Site, jsonl, line

HISTORY = jsonl(line("1", "I keep bees", author="whoever"))


@pytest.fixture
def site(db):
    return Site(db)


@pytest.fixture
async def discord():
    async with FakeDiscord(rate_window=0) as fake:
        yield fake


@pytest.fixture
def ana(discord):
    return discord.add_user("Ana")


@pytest.fixture
def caller(discord, ana):
    account = discord.account(ana)
    return Caller(account, "Ana", ThreadRef(RoomRef.direct(account), discord.dm(ana)))


@pytest.fixture
async def memory(site, discord, tmp_path):
    async with DiscordClient(DiscordConfig(*discord.env.values())) as client:
        db, terminal = site.db, TerminalClient(Console(), tmp_path)
        clients = {Platform.DISCORD: client, Platform.LOCAL: terminal}
        rules = AccessControl(db, Policy(), clients), RateLimits(db, Policy())
        commands = import_export.ImportExportCommands(site.importer, Exporter(db), clients, *rules)
        yield Dispatcher(site.db, "memory", "", commands.subcommands)


@pytest.fixture
def attach(discord, ana, caller):
    async def attached(content):
        sent = await discord.say(ana, discord.dm(ana), "", files=[("f", "text/plain", content)])
        file = Attachment("f", "text/plain", len(content), sent.files[0].id)
        return replace(caller, attachments=(file,), message=MessageRef(discord.dm(ana), sent.key))

    return attached


async def test_a_file_becomes_the_callers_history_even_if_its_notice_is_lost(
    site, memory, attach, caller, discord, ana
):
    asking = await attach(HISTORY)
    discord.world.closed_dms.add(ana)
    assert (await memory.run(asking, "import")).text == "Imported 1 message."
    assert await site.texts(caller.account) == ["I keep bees"]
    assert "Allow direct messages" in (await memory.run(caller, "export")).text


async def test_the_terminal_speaks_for_itself_when_it_acts_as_a_platforms_user(
    memory, caller, tmp_path
):
    operator = replace(caller, thread=ThreadRef(caller.thread.room, TERMINAL))
    assert "rapport import FILE" in (await memory.run(operator, "import")).footer
    assert "saved" in (await memory.run(operator, "export")).text
    assert (tmp_path / "rapport-memory.jsonl").exists()


async def test_what_cannot_be_imported_gets_the_reason(site, memory, attach, caller):
    good = await attach(HISTORY)
    channel = ThreadRef(RoomRef(SpaceRef(Platform.DISCORD, "1"), "2"), "2")
    [file] = good.attachments
    for cause, asking in {
        "I need one file": caller,
        "only in our DM": replace(good, thread=channel),
        "larger than 50 MiB": replace(good, attachments=(replace(file, size=2**30),)),
        "could not be fetched": replace(good, attachments=(replace(file, key="9"),)),
        "Line 2": await attach(HISTORY + b"{"),
    }.items():
        assert cause in (await memory.run(asking, "import")).text
    await site.sql("UPDATE accounts SET paused = true")
    assert "paused" in (await memory.run(good, "import")).text
    assert await site.texts(caller.account) == []


async def test_an_export_fits_the_platform_and_imports_again(
    site, memory, discord, ana, caller, monkeypatch
):
    text = random.Random(1).randbytes(2000).hex()
    await site.say(caller.account, text)

    forms = {10**6: [".jsonl"], 4000: [".zip"], 2000: [".zip.001", ".zip.002"]}
    for limit, endings in forms.items():
        monkeypatch.setattr(import_export, "MAX_SENT_BYTES", limit)
        earlier = len(discord.files(ana))
        await memory.run(caller, "export")

        files = discord.files(ana)[earlier:]
        assert [file.name for file in files] == [f"rapport-memory{ending}" for ending in endings]
        await site.load(b"".join(file.content for file in files), f"ben{limit}")
        assert await site.texts(f"ben{limit}") == [text]
