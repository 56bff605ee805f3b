"""Through the real Discord client, against the fake and its limits."""

import random
from dataclasses import replace

import pytest

from bots.cards import Caller
from bots.commands import transfer
from bots.commands.dispatcher import Dispatcher
from bots.discord import DiscordClient, DiscordConfig
from bots.incoming import Attachment
from memory.refs import MessageRef, Platform, RoomRef, SpaceRef, ThreadRef
from memory.transfer import Exporter
from tests.fakes.discord import FakeDiscord
from tests.memory.transfer.conftest import Site, jsonl, line

HISTORY = jsonl(line("1", "I keep bees", author="whoever"))


@pytest.fixture
def site(db):
    return Site(db)


@pytest.fixture
async def discord():
    async with FakeDiscord() as fake:
        yield fake


@pytest.fixture
def ana(discord):
    return discord.add_user("Ana")


@pytest.fixture
def caller(discord, ana):
    account = discord.account(ana)
    return Caller(account, "Ana", ThreadRef(RoomRef.direct(account), discord.dm(ana)))


@pytest.fixture
async def memory(site, discord):
    async with DiscordClient(DiscordConfig(*discord.env.values())) as client:
        commands = transfer.Transfer(site.importer, Exporter(site.db), {Platform.DISCORD: client})
        yield Dispatcher(site.db, "memory", "", commands.subcommands)


@pytest.fixture
def attach(discord, ana, caller):
    async def attached(content):
        sent = await discord.say(ana, discord.dm(ana), "", files=[("f", "text/plain", content)])
        file = Attachment("f", "text/plain", len(content), sent.files[0].id)
        return replace(caller, attachments=(file,), message=MessageRef(discord.dm(ana), sent.key))

    return attached


async def test_a_file_in_the_dm_becomes_the_callers_history(site, memory, attach, caller):
    card = await memory.run(await attach(HISTORY), "import")
    assert card.text == "Imported 1 message."
    assert "about 1 model call" in card.footer
    assert await site.texts(caller.account) == ["I keep bees"]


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


@pytest.mark.parametrize(
    ("limit", "endings"), [(10**6, [".jsonl"]), (4000, [".zip"]), (2000, [".zip.001", ".zip.002"])]
)
async def test_an_export_fits_the_platform_and_imports_again(
    site, memory, discord, ana, caller, monkeypatch, limit, endings
):
    monkeypatch.setattr(transfer, "MAX_SENT_BYTES", limit)
    text = random.Random(1).randbytes(2000).hex()
    await site.say(caller.account, text)

    await memory.run(caller, "export")

    files = discord.files(ana)
    assert [file.name for file in files] == [f"rapport-memory{ending}" for ending in endings]
    await site.load(b"".join(file.content for file in files), "ben")
    assert await site.texts("ben") == [text]


async def test_a_closed_dm_is_explained(memory, discord, ana, caller):
    discord.world.closed_dms.add(ana)
    assert "Allow direct messages" in (await memory.run(caller, "export")).text
