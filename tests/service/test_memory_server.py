import asyncio
import os
import sys
from contextlib import asynccontextmanager
from datetime import UTC

import pytest
from mcp import Client, StdioServerParameters

from rapport_memory.assembly import Memory
from rapport_memory.errors import RapportError
from rapport_memory.records import QUOTING
from rapport_memory.refs import AccountRef
from rapport_service.memory_server.memory import OwnMemory
from rapport_service.memory_server.server import open_server
from tests.memory.transfer.conftest import Site
from tests.running import ROOT


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    return result.content[0].text if result.is_error else result.structured_content


async def test_another_agent_searches_saves_and_forgets(db, metrics, embedder, chat):
    world = Site(db)
    memory = Memory.assemble(db, world, metrics, embedder, chat)
    await world.say("ben", "Ben's bees swarmed", "open:general", for_team=True)
    asked = await world.say("ana", "Any news of bees?")
    await world.reply(asked, "Ben's bees swarmed")
    await memory.store.aput(("ben", "notes"), "k", {"text": "Ben's bees"})
    await memory.store.aput(("memories", "ana"), "k", {"text": "Sells honey"})
    quoted = await world.say("ana", f"{QUOTING} Ben's bees swarmed", parent_id=asked.id)
    await world.sql("UPDATE messages SET channel = NULL, key = NULL WHERE id = %s", quoted.id)
    await memory.index.catch_up()
    may_open, faults = asyncio.Event(), [RapportError("The database is not there.")]

    @asynccontextmanager
    async def opener():
        await may_open.wait()
        if faults:
            raise faults.pop()
        yield OwnMemory(memory, AccountRef.parse("ana"), UTC)

    async with open_server(opener) as server, Client(server) as client:
        hints = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
        assert {name: (h.read_only_hint, h.destructive_hint) for name, h in hints.items()} == {
            "search": (True, False),
            "save": (False, False),
            "forget": (False, True),
        }
        asyncio.get_running_loop().call_later(0.05, may_open.set)
        assert await call(client, "search", query="bees") == "The database is not there."

        saved = (await call(client, "save", text="I keep bees"))["saved"]
        assert await world.current("ana") == ["I keep bees"]
        assert "password or a key" in await call(client, "save", text="Use sk-" + "a1" * 12)
        assert "at most 500" in await call(client, "save", text="x" * 501)
        found = (await call(client, "search", query="Who keeps bees?"))["memories"]
        ids = {each["text"]: each["id"] for each in found}
        assert ids.keys() == {"I keep bees", "Any news of bees?", "text: Sells honey"}
        assert ids["I keep bees"] == saved["id"]

        for wrong in (
            "all",
            "*",
            saved["id"].rpartition("-")[0],
            saved["id"].replace("-", "-9", 1),
        ):
            assert "Nothing was erased" in await call(client, "forget", ids=[saved["id"], wrong])
        assert "at least 1" in await call(client, "forget", ids=[])
        await world.sql("UPDATE accounts SET paused = true")
        assert "paused" in await call(client, "save", text="I play chess")
        assert "paused" in await call(client, "search", query="bees")
        going = [saved["id"], ids["text: Sells honey"]]
        assert "1 saved item" in (await call(client, "forget", ids=going))["erased"]
        assert "gone already" in (await call(client, "forget", ids=going))["erased"]
        left = await world.dump()
        assert "I keep" not in left and "honey" not in left and "Any news" in left
        await call(client, "forget", ids=[ids["Any news of bees?"]])
        assert "Any news" not in await world.dump()


@pytest.mark.slow
async def test_the_real_command_serves_standard_input_and_output(env, world, tmp_path):
    command = StdioServerParameters(
        command=sys.executable,
        args=["-m", "rapport_service", "mcp", "--user", "ana"],
        env=os.environ | env | {"PYTHONPATH": str(ROOT)},
        cwd=tmp_path,
    )
    async with Client(command) as client:
        assert "Nothing is stored" in (await call(client, "search", query="bees"))["note"]
        saved = (await call(client, "save", text="I keep bees"))["saved"]
        assert (await call(client, "search", query="insects"))["memories"] == [saved]
    assert await world.current("ana") == ["I keep bees"]
