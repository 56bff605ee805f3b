"""What real providers sent, replayed through real turns."""

import json
import sys
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace

import pytest
from langchain_core.tools import StructuredTool

from rapport_memory.models import errors
from tests.fakes.model import Recorded, in_turn
from tests.models.turns import chatting

FOLDER = Path(__file__).parents[3] / "shared/data/providers"
pytestmark = pytest.mark.skipif(not FOLDER.exists(), reason="needs ../shared/data/providers")

APIS = {"anthropic": "anthropic", "gemini": "gemini", "openai-responses": "responses"}
PRIVATE = ("signature", "thoughtSignature", "thought_signature", "encrypted_content")
REASONING = ("thinking", "reasoning", "reasoning_content")

# By recording: the tools that run, and a part of the answer or else the error.
OUTCOMES = {
    "anthropic_model_thinking_part_stream": ([], "street"),
    "anthropic_tool_with_thinking": (["get_user_country"], "Mexico City"),
    "deepseek_deferred_capability_with_thinking": (
        ["load_capability", "get_player_name", "roll_dice"],
        "Congratulations, Anne!",
    ),
    "deepseek_model_thinking_stream": ([], "Hello"),
    "compatible_api_with_tool_calls_without_id": (["get_current_time"], "time is Noon."),
    "google_streaming_tool_call_thought_signature": (["get_country"], "is Mexico City."),
    "google_model_stream": ([], "The capital of France is Paris."),
    "tool_use_failed_error": (["get_something_by_name"], "The first call failed"),
    "tool_use_failed_error_streaming": (["get_something_by_name"], "The tool"),
    "tool_regular_error": ([], errors.ModelNotFound),
    "run_stream_sync_streams_real_model": (["get_capital"], "London"),
    "openai_responses_stream": (["get_capital"], "The capital of France is Paris."),
    "openai_responses_streaming_usage": (["final_result"], "The recording is over."),
    "openai_responses_phase_streamed_on_part_start": (["get_capital"], "Potato City"),
    "native_output": (["get_user_country"], '"city":"Mexico City"'),
    "openrouter_errors_raised": ([], errors.ModelUnavailable),
    "openrouter_stream_error": ([], errors.OutputLimitReached),
    "openrouter_streaming_reasoning": ([], "4"),
}


def recordings():
    lines = [
        json.loads(line) | {"api": APIS.get(path.stem, "chat")}
        for path in FOLDER.glob("*.jsonl")
        for line in path.read_text().splitlines()
    ]
    return {name: list(steps) for name, steps in groupby(lines, lambda line: line["recording"])}


def values(data, keys):
    """Yield the texts under these keys, at any depth."""
    if isinstance(data, dict):
        yield from (data[key] for key in keys if isinstance(data.get(key), str) and data[key])
        data = list(data.values())
    for each in data if isinstance(data, list) else ():
        yield from values(each, keys)


def sent_by_provider(step, keys):
    if "event-stream" not in step["content_type"]:
        return list(values(json.loads(step["body"]), keys))
    lines = (line for line in step["body"].splitlines() if line.startswith("data: {"))
    return list(values([json.loads(line.removeprefix("data: ")) for line in lines], keys))


class Replay:
    """Has the fake model send a recording, and supplies its tools as an operator's."""

    def __init__(self, name, model, monkeypatch):
        self.steps, self.ran, self._model = recordings()[name], [], model
        self.calls, self.outcome = OUTCOMES[name]
        first = self.steps[0]
        replies = [Recorded(s["status"], s["content_type"], s["body"]) for s in self.steps]
        model.answer = in_turn(*replies, "The recording is over.")
        model.vendor = "groq" if first["path"].startswith("/openai/") else None
        tools = {each: self._tool(each) for each in self.calls}
        monkeypatch.setitem(sys.modules, "recorded", SimpleNamespace(**tools))
        called = first["request"].get("model") or first["path"].split("/")[-1].split(":")[0]
        self.env = model.serve(first["api"], called)
        self.env["RAPPORT_TOOLS"] = " ".join(f"recorded:{each}" for each in tools)

    def _tool(self, name):
        async def run(**arguments):
            self.ran.append(name)
            return f"Result of {name}"

        schema = {"type": "object", "properties": {}}
        return StructuredTool(name=name, description=name, args_schema=schema, coroutine=run)

    def check(self, shown):
        prompts = self._model.prompts
        assert self.outcome in shown and self.ran == self.calls and not self._model.refused
        assert prompts[-1].tool_results == [f"Result of {name}" for name in self.calls]
        assert len(prompts) == len(self.steps) + (self.outcome == "The recording is over.")
        for step in self.steps:
            thought = "".join(sent_by_provider(step, REASONING))
            assert not thought or thought[:60] not in shown
        for step, following in zip(self.steps, prompts[1:], strict=False):
            if "tool_use_failed" not in step["body"]:
                self._check_it_went_back(step, following.body)

    def _check_it_went_back(self, step, body):
        assert "".join(sent_by_provider(step, REASONING)) in "".join(values(body, REASONING))
        # OpenAI encrypts the same reasoning anew for each event, and any of those will do.
        if signatures := {_standard(each) for each in sent_by_provider(step, PRIVATE)}:
            assert signatures & {_standard(each) for each in values(body, PRIVATE)}


def _standard(signature):
    return signature.replace("-", "+").replace("_", "/")  # Google's SDK writes URL-safe Base64


def test_no_recording_is_left_out():
    assert recordings().keys() == OUTCOMES.keys()


@pytest.mark.parametrize("name", OUTCOMES)
async def test_in_the_terminal(env, world, model, monkeypatch, name):
    replay = Replay(name, model, monkeypatch)
    async with chatting(env | replay.env, world) as write:
        if isinstance(replay.outcome, str):
            replay.check(await write("What is the answer?"))
        else:
            with pytest.raises(replay.outcome):
                await write("What is the answer?")
            assert len(model.prompts) == len(replay.steps)


@pytest.mark.parametrize(
    "name",
    [
        "deepseek_deferred_capability_with_thinking",
        "openai_responses_phase_streamed_on_part_start",
        "anthropic_tool_with_thinking",
        "google_streaming_tool_call_thought_signature",
    ],
)
async def test_on_a_platform(place, model, monkeypatch, name):
    replay = Replay(name, model, monkeypatch)
    own = {k.removeprefix("RAPPORT_"): v for k, v in replay.env.items() if k.startswith("RAPPORT_")}
    for variable, value in replay.env.items():
        monkeypatch.setenv(variable, value)
    await place.start(**own)
    asked = await place.ask(place.ana, place.general, "What is the answer?")
    replay.check("\n".join(place.answers(asked)))
