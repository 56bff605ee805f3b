import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest.mock import patch

import httpx2
import pytest

from examples import own_agent
from rapport import RapportError, open_store
from rapport_service.commands.chat import chat
from tests.fakes.model import ToolCall, in_turn
from tests.running import ROOT


@pytest.fixture
def configured(env, embedder, tmp_path, monkeypatch):
    monkeypatch.setattr("rapport_service.models.LocalEmbedder", lambda *_: embedder)
    monkeypatch.chdir(tmp_path)
    with patch.dict(os.environ, env):
        yield


@pytest.fixture
async def shared_http(monkeypatch):
    """The example leaves its model's connections for the end of its process to close."""
    async with httpx2.AsyncClient() as http:
        monkeypatch.setattr(
            own_agent, "ChatOpenAI", partial(own_agent.ChatOpenAI, http_async_client=http)
        )
        yield


async def test_an_agent_of_ones_own_remembers_each_user_apart(
    configured, shared_http, model, capsys
):
    await own_agent.main("ana.b", "I keep bees.")
    await own_agent.main("ana.b", "What animals do I keep?")
    assert "I keep bees." in model.requests[-1].text
    await own_agent.main("ben", "What animals do I keep?")
    assert "bees" not in model.requests[-1].text
    assert capsys.readouterr().out == f"{model.plain}\n" * 3


async def test_the_public_store_is_discreet_and_really_forgets(configured, world, model):
    for name in model.env:  # none of it needs a model
        del os.environ[name]
    async with open_store() as store:
        await store.aput(("ana", "facts"), "locker", {"text": "My locker is ZEBRA-41"})
        assert (await store.aget(("ana", "facts"), "locker")).value["text"].endswith("ZEBRA-41")
        await store.aput(("ana", "facts"), "gym", {"text": "My gym locker is by the door"})
        in_public = await store.in_room("ana", "open:general")
        assert await in_public.asearch(("ana",), query="locker") == []
        with pytest.raises(RapportError):
            await in_public.asearch(("ben",), query="locker")
        await store.adelete(("ana", "facts"), "locker")
        with pytest.raises(RapportError, match="Await aget"):
            store.get(("ana", "facts"), "gym")
        # As when a graph's synchronous nodes take every thread of its loop.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        await asyncio.wait_for(asyncio.to_thread(store.put, ("ana", "notes"), "k", {"n": 1}), 20)
    assert "ZEBRA" not in await world.dump()
    with pytest.raises(RapportError, match="closed"):
        await store.aget(("ana", "notes"), "k")
    with open_store() as store:
        assert store.get(("ana", "notes"), "k").value == {"n": 1}
    os.environ["RAPPORT_POOL_SIZE"] = "many"
    with pytest.raises(RapportError, match="RAPPORT_POOL_SIZE"), open_store():
        pass


async def test_a_tool_is_added_by_a_setting(configured, model, tmp_path, monkeypatch, capsys):
    model.answer = in_turn(ToolCall("roll", {"sides": 1}), "One.")
    monkeypatch.syspath_prepend(ROOT / "examples")
    os.environ["RAPPORT_TOOLS"] = "dice_tool:roll"
    (tmp_path / "typed").write_text("Roll")
    with (tmp_path / "typed").open() as typed, patch("sys.stdin", typed):
        await chat("ana", "dm", None)
    assert (capsys.readouterr().out, model.prompts[-1].tool_results) == ("One.\n", ["ana rolled 1"])
