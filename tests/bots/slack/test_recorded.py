"""Replay payloads recorded from Slack by vercel/chat (MIT)."""

import contextlib
import json
from pathlib import Path

import pytest

from tests.bots.slack.conftest import config_for, listening
from tests.fakes.slack import FakeSlack
from tests.fakes.slack.surfaces import Shown

RECORDINGS = Path(__file__).parents[3].parent / "shared" / "data" / "events"
pytestmark = pytest.mark.skipif(not RECORDINGS.is_dir(), reason="no recorded events")


@contextlib.asynccontextmanager
async def replaying(name, team, events, *handlers):
    recording = json.loads((RECORDINGS / f"slack-{name}.json").read_text())
    async with FakeSlack(team, recording["botUserId"]) as slack:
        for user in ("U00FAKEUSER1", "U00FAKEUSER2", "U0ADXQT6CRW"):
            slack.add_user("Ana", id=user)
        await slack.add_channel("random", id="C00FAKECHAN2")
        async with listening(slack, config_for(slack), events, *handlers):
            yield slack, recording


@pytest.mark.parametrize(
    ("name", "team", "expected"),
    [
        ("mention", "T00FAKE00AA", [("Hey", True, ""), ("Hi", False, "1767224888.280449")]),
        ("dm", "T0ADGE2G4EM", [("hello hello", True, ""), ("cool!!", True, "")]),
        ("channel", "T00FAKE00AA", [("Can you see the name of this channel: #random?", True, "")]),
        ("button", "T00FAKE00AA", [("Test", True, "")]),
        ("table", "T00FAKE00AA", [("Hey", True, "")]),
    ],
)
async def test_recorded_events_are_translated(events, name, team, expected):
    async with replaying(name, team, events) as (slack, recording):
        for payload in recording.values():
            if isinstance(payload, dict) and "event" in payload:
                slack.delivery.send("events_api", payload)
        await slack.acknowledged()
    received = events.of("received")
    assert [(m.text, m.addressed, m.thread.key) for m in received] == expected
    assert {(m.author.tenant, m.thread.room.is_direct) for m in received} == {(team, name == "dm")}


async def answer(slack, type, payload):
    shown = Shown("", "")
    slack.delivery.send(type, payload | {"response_url": slack.answer_to(shown)})
    return await slack.until(lambda: shown.text)


async def test_recorded_commands_reach_their_handler(events, memory):
    memory.name = "test-feedback"
    async with replaying("command", "T00FAKE00BB", events, memory) as (slack, recording):
        for name in ("slashCommand", "slashCommandWithArgs"):
            assert "Oslo" in await answer(slack, "slash_commands", recording[name])
    assert [text for _, text in memory.calls] == ["", "some arguments here"]


@pytest.mark.parametrize("name", ["action", "staticSelectAction", "radioButtonsAction"])
async def test_recorded_controls_that_no_handler_owns_get_a_plain_answer(events, memory, name):
    async with replaying("button", "T00FAKE00AA", events, memory) as (slack, recording):
        assert "does not offer" in await answer(slack, "interactive", recording[name])
