import asyncio
import json
import logging
import os
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from mcp.types import CallToolResult

from rapport_bots.mcp.catalog import Allowance, Catalog
from rapport_bots.mcp.config import LocalServer, RemoteServer
from rapport_bots.mcp.connection import _WATCHDOG, ServerConnection
from rapport_bots.mcp.results import MOST_CHARACTERS, result_text
from rapport_bots.mcp.server import NoResult, ServerDown
from tests.fakes import mcp_server
from tests.fakes.mcp_server import FakeMcpServer, text, tool
from tests.running import until


def program(*args, command=sys.executable):
    return LocalServer("own", command, ["-IS", mcp_server.__file__, *args], {"A": "b"}, Path("/"))


@pytest.fixture
async def connect():
    async with AsyncExitStack() as stack:

        def connect(config, seconds=30, **how):
            connection = ServerConnection(config, seconds, **{"first_delay": 0.02} | how)
            stack.push_async_callback(connection.close)
            return connection

        yield connect


async def eventually(check):
    await until(lambda: asyncio.sleep(0, check()))


def is_gone(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    status = Path(f"/proc/{pid}/stat")  # in a container, nobody may reap it
    return status.exists() and ") Z " in status.read_text()


async def test_a_program_gets_no_secret_is_restarted_and_ends(connect, monkeypatch, capfd, caplog):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-secret")
    caplog.set_level(logging.DEBUG, "rapport_bots")
    await (server := connect(program())).started()
    first = json.loads(await server.call("about", {"text": "quokka"}))
    assert (first["env"]["A"], first["cwd"]) == ("b", "/")
    assert "xoxb-secret" not in str(first)

    await server.call("grow", {})
    await eventually(lambda: "new" in [each.name for each in server.tools])
    with pytest.raises(NoResult, match="went away"):
        await server.call("exit", {"text": "quokka"})
    await server.check()
    second = json.loads(await server.call("about", {}))
    assert second["pid"] != first["pid"]
    await server.close()
    assert is_gone(second["pid"])
    assert "quokka" not in caplog.text + capfd.readouterr().err


async def test_a_program_that_ignores_its_input_ends_with_a_killed_rapport():
    start = "import subprocess, sys; subprocess.run(sys.argv[1:], start_new_session=True)"
    server = [sys.executable, *program("lingering").args]
    command = [sys.executable, "-IS", "-c", start, "sh", "-c", _WATCHDOG, "sh", *server]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    rapport = await asyncio.create_subprocess_exec(*command, **pipes)
    rapport.stdin.write(b'{"id": 1, "method": "tools/call"}\n')
    about = json.loads(await rapport.stdout.readline())["result"]["content"][0]["text"]
    rapport.kill()
    await until(lambda: asyncio.sleep(0, is_gone(json.loads(about)["pid"])), timeout=15)
    await rapport.communicate()


async def test_a_server_that_never_starts_holds_nobody_up(connect, monkeypatch):
    monkeypatch.setattr("rapport_bots.mcp.catalog.STARTING_SECONDS", 0.05)
    hung = connect(program("silent"), 0.3, listing_seconds=0.3, first_delay=60)
    missing = connect(program(command="no-such-program"), first_delay=60)
    catalog = Catalog([hung, missing], (), lambda: Allowance(99, 9_999))
    await catalog.ready()
    assert (hung.fault, catalog.select().offered) == ("it is still starting", [])
    await hung.started()
    assert "did not answer within 0.3 s" in hung.fault
    assert "command was not found" in missing.fault


async def test_a_remote_server_is_paged_and_outlasts_restarts_and_outages(connect):
    async with FakeMcpServer(*(tool(f"t{n:02}") for n in reversed(range(60)))) as fake:
        config = RemoteServer("far", fake.url, {"X-Key": "k"}, disabled_tools={"t00"})
        await (server := connect(config, 1)).started()
        assert [each.name for each in server.tools] == [f"t{n:02}" for n in range(1, 60)]
        assert all(headers["X-Key"] == "k" for headers in fake.headers)

        fake.session += 1
        await server.check()
        assert await server.call("t01", {}) == "Result 1."

        fake.status = 401
        with pytest.raises(ServerDown):
            await server.check()
        assert "refused access (401)" in server.fault
        fake.status, fake.tools = None, [tool("other")]
        await eventually(lambda: not server.fault)
        assert [each.name for each in server.tools] == ["other"]

        fake.gate = asyncio.Event()
        with pytest.raises(NoResult, match="within 1 s"):
            await server.call("other", {})
        fake.gate.set()
        assert len(fake.calls) == 2
    with pytest.raises(ServerDown):
        await server.check()
    assert "cannot be reached" in server.fault


async def test_headers_follow_no_redirect_to_another_server(connect):
    async with FakeMcpServer() as first, FakeMcpServer() as other:
        first.status, first.location = 307, other.url
        server = connect(RemoteServer("far", first.url, {"X-Key": "k"}), first_delay=60)
        await server.started()
        assert "redirects" in server.fault
        assert first.headers and not other.headers


IMAGE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
LINK = {"type": "resource_link", "name": "Plan", "uri": "file:///plan"}
PAGE = {"type": "resource", "resource": {"uri": "file:///a", "text": "Words"}}
BLOB = {"type": "resource", "resource": {"uri": "file:///b", "blob": "AAAA"}}


@pytest.mark.parametrize(
    ("result", "read"),
    [
        ({"content": []}, "The tool ran, and returned nothing."),
        (text("No such issue") | {"isError": True}, "The tool reported an error: No such issue"),
        ({"content": [], "structuredContent": {"n": "é"}}, '{"n": "é"}'),
        (text('{"n":1}') | {"structuredContent": {"n": 1}}, '{"n":1}'),
        (text("Done") | {"structuredContent": {"result": "Done"}}, "Done"),
        (text("Found one") | {"structuredContent": {"id": 7}}, 'Found one\n{"id": 7}'),
        ({"content": [IMAGE]}, "[The tool also returned an image file (image/png), not shown.]"),
        (
            {"content": [LINK, PAGE, BLOB]},
            "[A link to Plan: file:///plan]\n[The resource file:///a:]\nWords\n"
            "[The tool also returned the binary resource file:///b, not shown.]",
        ),
    ],
)
def test_results_become_text(result, read):
    assert result_text(CallToolResult.model_validate(result)) == read


def test_a_huge_result_is_cut_with_a_note():
    read = result_text(CallToolResult.model_validate(text("a" * (MOST_CHARACTERS + 5))))
    assert read.endswith("a\n[The last 5 characters are left out.]")
