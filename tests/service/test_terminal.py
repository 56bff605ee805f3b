"""The real command, as a person in a terminal uses it."""

import asyncio
import json
import socket
from functools import partial

import pytest

from rapport_service import wiring
from tests.fakes.model import ToolCall
from tests.running import invoke

HISTORY = [
    {
        "id": "m1",
        "thread": "t",
        "author": "ana",
        "time": "2024-03-01T09:30:00Z",
        "text": "I keep bees.",
    },
    {
        "id": "m2",
        "thread": "u",
        "author": "ana",
        "time": "2024-03-02T09:30:00Z",
        "text": "Explain DNS",
    },
]


@pytest.fixture
def run(env, tmp_path):
    async def run(*arguments, input="", **changes):
        return await invoke(env | changes, *arguments, input=input, cwd=tmp_path)

    return run


@pytest.mark.usefixtures("downloaded_embedder")
async def test_it_knows_in_the_next_chat_until_all_is_forgotten(run, model, world):
    told = await run("chat", input="\ufeffI live in Tokyo.\r\n\r\n")
    assert (told.code, told.out, told.err) == (0, "Noted.\n", "")

    lines = ["What city do I live in?", "/memory show", "/memory forget all", "/memory confirm"]
    asked = await run("chat", input="\n".join([*lines, "What city do I live in?"]))
    assert ["Tokyo" in prompt.text for prompt in model.prompts[1:]] == [True, False]
    assert "1. I live in Tokyo" in asked.out
    assert "Tokyo" not in await world.dump()


async def test_a_named_thread_in_a_shared_room_goes_on_and_obeys_no_escape_code(run, model):
    model.answer = "Hi \x1b]0;title\x07there"
    shared = ("--room", "open:general", "--thread", "plans")
    first = await run("chat", "--user", "ana", *shared, input="Deploy is Friday")
    await run("chat", "--user", "ben", *shared, input="When?")
    assert first.out == "Hi ]0;titlethere\n"
    assert model.prompts[-1].texts[1] == "ana: Deploy is Friday"


async def test_a_model_that_cannot_be_reached_is_one_line_and_nothing_is_kept(
    run, world, monkeypatch
):
    monkeypatch.setattr(wiring, "AssistantConfig", partial(wiring.AssistantConfig, backoff=[0] * 3))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        failed = await run("chat", input="I live in Tokyo.", OPENAI_BASE_URL=url)
    assert (failed.code, failed.out) == (1, "")
    [line] = failed.err.splitlines()
    assert "OPENAI_BASE_URL" in line
    assert "Tokyo" not in await world.dump()


async def test_the_wrong_key_is_one_line_and_changes_nothing(run, world):
    before = await world.dump()
    failed = await run("chat", input="Hello", RAPPORT_SECRET_KEY="another-key-of-some-length")
    [line] = failed.err.splitlines()
    assert (failed.code, "RAPPORT_SECRET_KEY" in line, "another-key" in line) == (1, True, False)
    assert await world.dump() == before


async def test_a_history_is_imported_searched_exported_and_erased(run, tmp_path, world):
    (tmp_path / "history.jsonl").write_text("\n".join(map(json.dumps, HISTORY)))
    imported = await run("import", "history.jsonl")
    assert imported.out == "Imported 2 messages.\n"
    assert await world.current("ana") == ["I keep bees"]

    found = await run("search", "--user", "ana", "--json", input="bees\nname servers\n")
    answers = [json.loads(line) for line in found.out.splitlines()]
    assert [answer["results"][0]["message_id"] for answer in answers] == ["m1", "m2"]
    assert answers[0]["results"][0].keys() == {"message_id", "kind", "text", "score"}

    assert "I keep bees." in (await run("export", "--user", "ana")).out
    assert (await run("erase", "--user", "ana")).code == 1
    assert "bees" in await world.dump()
    assert (await run("erase", "--user", "ana", "--yes")).code == 0
    assert "bees" not in await world.dump()


async def test_a_status_goes_to_standard_error_and_an_answer_can_be_rated(run, model):
    async def slowly(request):
        await asyncio.sleep(0.3)  # longer than the terminal's pace
        return "Nothing."

    steps = iter([lambda _: ToolCall("search_memory", {"query": "BEES"}), slowly])
    model.answer = lambda request: next(steps)(request)
    chat = await run("chat", input="/good\nWhat do I keep?\n/good\n/bad")
    assert chat.err == "Searching my memory…\n"
    assert "no answer here" in chat.out and "\nNothing.\nThanks." in chat.out
    [row] = [line for line in (await run("stats")).out.splitlines() if line.endswith("  me")]
    assert row.split()[3:5] == ["0", "1"]
