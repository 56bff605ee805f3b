"""Tools from MCP servers: the official Git server, and a scripted one that can misbehave."""

import asyncio
import json
import re
import signal
import subprocess
import sys

import pytest

from rapport_bots.mcp.calls import MOST_SHOWN
from rapport_bots.terminal.client import TerminalClient
from rapport_bots.turns.unprompted import queue_question
from rapport_memory.db import accounts, retention, threads, tool_calls
from rapport_memory.transfer import Exporter
from rapport_service.shutdown import until_signalled
from tests.fakes.mcp_server import FakeMcpServer, text, tool
from tests.fakes.model import Failure, ToolCall, in_turn
from tests.models.turns import chatting
from tests.running import idle, invoke, start, until
from tests.world import World

ISSUE = {"text": "Fix *the* <@U1> `login` & more\nat 5"}


def create(words="Quokka"):
    return ToolCall("tracker__create", {"text": words})


@pytest.fixture
async def tracker(env, tmp_path):
    async with FakeMcpServer(tool("find", read_only=True), tool("create"), tool("note")) as fake:
        servers = {"tracker": {"url": fake.url}}
        (file := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        env |= {"RAPPORT_MCP_FILE": str(file), "RAPPORT_MCP_TRUSTED_TOOLS": "tracker__note"}
        yield fake


def has_tools(request):
    return "tracker__find" in json.dumps(request.body.get("tools"))


def approval(shown):
    return re.search(r"/memory approve \d+", shown)[0]


async def card_for(place, user, unlike=None):
    def requests():
        shown = [each for each in place.ephemerals(user) if "May I run" in each.text]
        return [each for each in shown if approval(each.text) != unlike]

    await place.until(requests)
    return requests()[-1]


async def posted(place, words):
    await place.until(lambda: any(words in each.text for each in place.bot_messages()))
    await idle(place.db)


async def test_a_job_of_two_steps_is_approved_by_its_asker_across_a_restart(tracker, place, model):
    async def is_gone(words):
        return words not in await World(place.db).dump()

    ana, ben, general = place.ana, place.ben, place.general
    await place.start(linking=True)  # with every subcommand on, Discord's menu must still fit
    model.answer = in_turn(
        ToolCall("tracker__find", {}),
        ToolCall("tracker__create", ISSUE),
        "That waits for you.",
        "Hi, Ben.",
        create("Second"),
        "One is filed.",
        "Both are filed.",
    )
    asked = await place.ask(ana, general, "File both bugs")
    card = await card_for(place, ana)
    assert json.dumps(ISSUE["text"]) in card.text
    assert [name for name, _ in tracker.calls] == ["find"]
    line = approval(card.text)

    # The thread goes on meanwhile, with what the tool found, and nobody else can approve.
    later = await place.ask(ben, general, "Hello", thread=asked)
    assert "Result 1." in model.prompts[-1].text
    await place.delete(later)  # which cannot have led to the request
    await until(lambda: is_gone("Hello"))
    assert "Nothing like that" in (await place.command(ben, general, line)).text

    await place.stop()
    await place.start()
    assert "Running tracker__create" in (await place.press(ana, card, "Run")).text
    assert "Nothing like that" in (await place.command(ana, general, line)).text
    await posted(place, "One is filed.")
    assert tracker.calls[1:] == [("create", ISSUE)]
    assert "File both bugs" in model.prompts[-1].text and "Result 2." in model.prompts[-1].text

    line = approval((await card_for(place, ana, unlike=line)).text)
    await asyncio.gather(*(place.command(ana, general, line) for _ in range(2)))
    await posted(place, "Both are filed.")
    assert tracker.calls[2:] == [("create", {"text": "Second"})]
    async with place.db.connection() as conn:
        assert not await conn.value("SELECT count(*) FROM tool_calls")

    assert not await is_gone("tracker__")
    await place.delete(asked)
    await until(lambda: is_gone("tracker__"))


async def test_approved_calls_have_a_status_and_can_be_stopped(tracker, place, model, monkeypatch):
    def has_status():
        shown = [place.status_of(asked), *(each.text for each in place.bot_messages())]
        return "using tracker create…" in "".join(shown).lower()

    monkeypatch.setattr("rapport_bots.turns.turn.WATCH_SECONDS", 0.05)
    ana, tracker.gate = place.ana, asyncio.Event()
    await place.start()
    model.answer = in_turn([create(), create("Second")], "That waits for you.")
    asked = await place.ask(ana, place.general, "File both")
    await place.press(ana, await card_for(place, ana), "Run")
    await place.until(lambda: tracker.calls and has_status())
    await place.say(ana, place.general, "stop", thread=asked, mention=True)
    await posted(place, "Stopped.")
    tracker.gate.set()
    assert re.search("(?s)may have taken effect.*was not run", place.ephemerals(ana)[-1].text)
    assert (len(tracker.calls), len(model.prompts), has_status()) == (1, 2, False)


async def test_a_request_outlasts_a_crash_after_its_reply_but_not_a_stop(
    tracker, env, world, model, monkeypatch
):
    send, crashes = TerminalClient.send_ephemeral, [RuntimeError()]

    async def crash_once(*arguments):
        if crashes:
            raise crashes.pop()
        await send(*arguments)

    async def be_stopped(request):
        async with world.db.connection() as conn:
            await conn.execute("UPDATE turns SET stopped = true")
        return ToolCall("tracker__note", {})

    monkeypatch.setattr(TerminalClient, "send_ephemeral", crash_once)
    async with chatting(env, world) as write:
        model.answer = in_turn(create(), "That waits for you.")
        line = approval(await write("File it"))
        assert "Cancelled" in await write(line.replace("approve", "decline"))

        steps = iter([lambda _: create(), be_stopped])
        model.answer = lambda request: next(steps, lambda _: "Done.")(request)
        assert (await write("File it and note it")).endswith("*Stopped.*")
        assert "Nothing like that" in await write("/memory approve") and not tracker.calls


@pytest.mark.slow
async def test_after_kill_9_a_call_is_not_repeated_and_a_stop_holds(
    tracker, on_slack, env, db, model, tmp_path
):
    async def run(query):
        async with db.connection() as conn:
            return await conn.execute(query)

    place, ana, ben = on_slack, on_slack.ana, on_slack.ben
    place.db, tracker.gate = db, asyncio.Event()
    model.answer = in_turn(create(), "That waits.", ["Half,", asyncio.Event()], create(), "Check.")
    process = await start(env | place.env, "serve", cwd=tmp_path)
    try:
        await place.connected()
        await place.ask(ana, place.dm(ana), "File it")
        await place.press(ana, await card_for(place, ana), "Run")
        await until(lambda: asyncio.sleep(0, tracker.calls))
        said = await place.say(ben, place.dm(ben), "Hello")
        await until(lambda: run("SELECT FROM drafts"))
        await place.press_under(ben, *place.replies_to(said), "Stop")
        await until(lambda: run("SELECT FROM turns WHERE stopped"))
    finally:
        process.kill()
        await process.wait()
    tracker.gate.set()
    await run("UPDATE leases SET expires_at = now()")
    await place.start()
    await posted(place, "Check.")
    assert place.answers(said) == ["Half,\n\n*Stopped.*"]
    assert len(tracker.calls) == 1 and "Not run again" in model.prompts[-1].tool_results[0]


async def test_guests_get_no_tools_and_access_is_checked_again(tracker, on_slack, model):
    place, ana = on_slack, on_slack.ana
    await place.start()
    guest = place.add_user("Gus", guest=True)
    await place.ask(guest, place.dm(guest), "Find it")
    assert not has_tools(model.prompts[-1]) and "only its full members" in model.prompts[-1].text

    model.answer = in_turn(create(), "That waits for you.", "I could not.")
    await place.ask(ana, place.dm(ana), "File it")
    card = await card_for(place, ana)
    await place.change_user(ana, is_restricted=True)
    await place.press(ana, card, "Run")
    await posted(place, "I could not.")
    assert not tracker.calls and "Not run." in model.prompts[-1].text

    await place.stop()
    await place.start(mcp_for_everyone=True)
    await place.ask(guest, place.dm(guest), "Find it")
    assert has_tools(model.prompts[-1])


async def test_a_discord_dm_has_tools_only_for_a_listed_servers_member(tracker, on_discord, model):
    place, ana = on_discord, on_discord.ana
    await place.start()
    await place.ask(ana, place.general, "Find it")
    await place.ask(ana, place.dm(ana), "Find it")
    assert list(map(has_tools, model.prompts)) == [True, False]
    [space] = await place.server.bots.inbox.spaces(place.account(ana).platform)
    await place.stop()
    await place.start(allow_spaces=space.key)
    await place.ask(ana, place.dm(ana), "Find it now")
    assert has_tools(model.prompts[-1])


async def test_a_turn_that_starts_again_repeats_no_call(tracker, on_slack, model, monkeypatch):
    monkeypatch.setattr("rapport_service.worker.GRACE_SECONDS", 0)
    monkeypatch.setattr("rapport_service.worker.SWEEP_SECONDS", 0.1)
    place, ana = on_slack, on_slack.ana
    await place.start()
    tracker.gate, note = asyncio.Event(), ToolCall("tracker__note", {"text": "Quokka"})
    model.answer = in_turn(note, note, ToolCall("tracker__note", {"text": "A quokka"}), "Check.")
    asked = await place.say(ana, place.dm(ana), "Note it")
    await until(lambda: asyncio.sleep(0, tracker.calls))
    await place.stop()
    tracker.gate.set()
    await place.start()
    await place.answered(asked)
    assert len(tracker.calls) == 1
    assert "It is not known whether the call took effect" in model.prompts[1].text
    assert "Not run again" in model.prompts[2].tool_results[0]
    card = await card_for(place, ana)  # trusted, but it may be the same call in other words
    assert "Cancelled" in (await place.press(ana, card, "Cancel")).text

    model.answer = in_turn(note, Failure(401), note, "It is noted.")
    await place.ask(ana, place.dm(ana), "Note it now")
    assert "It was run." in place.ephemerals(ana)[-1].text
    await place.ask(ana, place.dm(ana), "Try again")
    assert len(tracker.calls) == 2 and "Result 2." in model.prompts[-1].text


async def test_what_waits_is_exported_and_lapses_or_is_erased(tracker, env, world, model):
    async def ask(*calls):
        model.answer = in_turn(list(calls), "That waits for you.", "Done.")
        return await write("File it")

    async with chatting(env, world) as write:
        ana = (await world.audience("ana")).speaker
        assert "May I run" not in await ask(create("x" * MOST_SHOWN))
        assert "Make it shorter" in model.prompts[-1].tool_results[0]

        first, again = approval(await ask(create())), approval(await ask(create()))
        assert "Nothing like that" in await write(first)  # or both could run
        assert again in await write("/memory approve")
        exported = b"".join([page async for page in Exporter(world.db).export(ana)])
        assert b'"type":"tool_call"' in exported
        async with world.db.connection() as conn:
            assert b"Quokka" not in await conn.value("SELECT arguments FROM tool_calls")
            await conn.execute("UPDATE tool_calls SET expires_at = now()")
            assert "Nothing like that" in await write(again)
            await retention.sweep(conn, tool_calls.LIFETIME)
            assert not await tool_calls.of(conn, ana.id)

        await write("I live in Zanzibar.")
        line = approval(await ask(create("Zanzibar")))
        await write("/memory forget Zanzibar")
        await write("/memory confirm")
        assert "Nothing like that" in await write(line)
        assert "Zanzibar" not in await world.dump() and not tracker.calls

        tracker.result = lambda name, arguments: text(f"Filed {arguments['text']}.")
        line = approval(await ask(create("Wombat"), create("Numbat")))
        assert (await write(line)).endswith("Done.")
        assert [arguments["text"] for _, arguments in tracker.calls] == ["Wombat", "Numbat"]
        await ask(create("Dingo"))
        await write("/memory forget all")
        await write("/memory confirm")
        assert not re.search("Wombat|Dingo|tracker__", await world.dump())


async def test_a_server_that_is_down_costs_its_tools_and_a_routine_asks_nobody(
    tracker, on_slack, model
):
    place, ana = on_slack, on_slack.ana
    tracker.status = 503
    await place.start()
    model.answer = "Without it, then."
    for _ in range(2):
        assert place.answers(await place.ask(ana, place.dm(ana), "Find it")) == [model.answer]
    assert "no connection to tracker" in model.prompts[-1].text
    assert sum("no connection to tracker" in each.text for each in place.ephemerals(ana)) == 1

    tracker.status = None
    await place.server.bots.catalog.servers[0].check()
    model.answer = in_turn(create(), "Ask me for it.")
    async with place.db.fenced() as conn:
        thread = await threads.get(conn, await conn.value("SELECT id FROM threads"))
        account = await accounts.find(conn, place.account(ana))
        await queue_question(conn, place.server.core.memory.jobs, thread, account.id, "File it")
    await posted(place, "Ask me for it.")
    assert "nobody is here" in model.prompts[-1].tool_results[0] and not tracker.calls


async def test_tools_that_swamp_the_real_window_cost_no_answer(tracker, env, world, model):
    tracker.tools += [tool(f"t{n}", description="Word after word. " * 99) for n in range(60)]
    model.window, model.answer = 3_000, "Here."
    async with chatting(env, world) as write:
        assert (await write("Hello")).startswith("Here.")


async def test_the_official_git_server_in_the_terminal(env, world, model, tmp_path):
    def git(*arguments):
        command = ["git", "-c", "user.name=Ana", "-c", "user.email=ana@example.com", *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stdout

    git("init")
    git("commit", "--allow-empty", "-m", "Plant the seed")
    server = {"command": sys.executable, "args": ["-m", "mcp_server_git", "-r", str(tmp_path)]}
    (file := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"git": server}}))
    here = {"repo_path": str(tmp_path)}
    model.answer = in_turn(
        ToolCall("git__git_log", here),
        ToolCall("git__git_create_branch", here | {"branch_name": "sprout"}),
        "That waits for you.",
        "The branch is there.",
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rapport_bots.mcp.catalog.STARTING_SECONDS", 60)  # the machine may be busy
        async with chatting(env | {"RAPPORT_MCP_FILE": str(file)}, world) as write:
            shown = await write("Branch off")
            assert "Plant the seed" in model.prompts[-1].tool_results[0]
            assert b"sprout" not in git("branch")
            assert (await write(approval(shown))).endswith("The branch is there.")
    assert b"sprout" in git("branch")


async def test_ctrl_c_stops_an_answer_and_an_approved_call(tracker, env, world, model):
    async def has_draft():
        async with world.db.connection() as conn:
            return await conn.value("SELECT turn_id FROM drafts")

    async def interrupted(answering, is_under_way):
        shown = asyncio.create_task(answering)
        await until(is_under_way)
        signal.raise_signal(signal.SIGINT)
        return await shown

    async def chat():
        async with chatting(env, world) as write:
            assert await interrupted(write("Hello"), has_draft) == "Half,\n\n*Stopped.*"
            line = approval(await write("File it"))
            shown = await interrupted(write(line), lambda: asyncio.sleep(0, tracker.calls))
            assert "*Stopped.*" in shown and "may have taken effect" in shown

    tracker.gate = asyncio.Event()
    model.answer = in_turn(["Half,", asyncio.Event()], create(), "That waits for you.")
    try:
        assert await until_signalled(chat()) == 0  # neither Ctrl-C ended the program
    finally:
        tracker.gate.set()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().remove_signal_handler(number)


async def test_doctor_lists_servers_and_tools(tracker, env, tmp_path):
    servers = {"tracker": {"url": tracker.url}, "gone": {"command": "no-such-program"}}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    env["RAPPORT_MCP_TRUSTED_TOOLS"] += ",tracker__typo"
    report = (await invoke(env, "doctor", cwd=tmp_path)).out
    for line in (
        "tracker__create: needs approval",
        "tracker__find: read-only",
        "tracker__note: trusted",
        "FAULT .* gone is not available: its command was not found",
        "warning .* names no tool above with tracker__typo",
    ):
        assert re.search(line, report)
    assert not tracker.calls
