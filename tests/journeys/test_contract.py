"""What holds in a DM through every adapter, the terminal too."""

import io

import pytest
from rich.console import Console

from rapport_bots.terminal.chat import TerminalChat
from rapport_bots.terminal.client import TerminalClient
from rapport_memory.refs import Platform
from rapport_service.wiring import build_bots
from tests.fakes.model import CUT, Failure, in_turn
from tests.running import serving


@pytest.fixture
async def in_terminal(env, world, tmp_path):
    async with serving(env, "clock") as server:
        core, screen = server.core, io.StringIO()
        client = TerminalClient(Console(file=screen, force_terminal=False), tmp_path)
        bots, ana = build_bots(core, {Platform.LOCAL: client}), await world.audience("ana")
        conversation = TerminalChat(core.memory, bots, client, core.chat.ready, ana, "")

        async def write(line):
            before = screen.tell()
            await conversation.handle(line)
            return screen.getvalue()[before:].removesuffix("\n")

        yield write


async def _in_dm(place):
    await place.start()
    dm = place.dm(place.ana)

    async def write(line):
        if line.startswith("/"):
            return (await place.command(place.ana, dm, line)).text
        return "\n".join(place.answers(await place.ask(place.ana, dm, line)))

    return write


@pytest.fixture
async def in_slack(on_slack):
    return await _in_dm(on_slack)


@pytest.fixture
async def in_discord(on_discord):
    return await _in_dm(on_discord)


@pytest.fixture(params=["in_slack", "in_discord", "in_terminal"])
def write(request):
    """Send a line, and return all that is shown for it."""
    return request.getfixturevalue(request.param)


async def test_a_streamed_answer_is_shown_once_and_its_reasoning_never(write, model):
    model.answer = ["<thi", "nk>Hm.</think>", "First half,", " second half."]
    assert await write("Hello") == "First half, second half."
    await write("Go on")
    assert model.prompts[-1].texts[1:-1] == ["Hello", "First half, second half."]
    assert model.prompts[-1].last_line == "Go on"


@pytest.mark.parametrize("fault", [Failure(503), ["A start that", CUT]], ids=["error", "cut"])
async def test_only_the_try_that_worked_is_left(write, model, fault):
    model.answer = in_turn(fault, "Here.")
    assert await write("Hello") == "Here."


async def test_a_long_answer_loses_no_word(write, model):
    model.answer = " ".join(f"word{number}" for number in range(1500))
    assert (await write("Go on at length")).split() == model.answer.split()


async def test_it_remembers_shows_and_forgets(write, model, world):
    await write("I live in Tokyo.")
    await write("/memory new")
    await write("Good morning")
    assert "Tokyo" in model.prompts[-1].text
    assert "Tokyo" in await write("/memory show")
    await write("/memory forget all")
    await write("/memory confirm")
    assert "Tokyo" not in await world.dump()
