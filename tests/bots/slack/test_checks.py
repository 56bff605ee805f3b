import json
import re
from pathlib import Path

import pytest
from yarl import URL

import rapport_bots.slack
from rapport_bots.slack.checks import check
from rapport_bots.slack.manifest import create_app_link, manifest
from rapport_memory.errors import RapportError
from tests.bots.slack.conftest import config_for
from tests.fakes.slack import FakeSlack
from tests.fakes.slack.web_api import APP_TOKEN, BOT_TOKEN, EVENT_SCOPES, scopes_of

PACKAGE = Path(rapport_bots.slack.__file__).parent
SOURCE = "".join(p.read_text() for p in PACKAGE.glob("*.py") if p.name != "manifest.py")


def test_the_manifest_subscribes_to_exactly_the_events_that_are_handled():
    patterns = re.findall(r'\{"type": ("\w+"(?: \| "\w+")*)', (PACKAGE / "events.py").read_text())
    handled = set(re.findall(r"\w+", " ".join(patterns + re.findall(r'\.event\("(\w+)', SOURCE))))
    subscribed = manifest(agent=True)["settings"]["event_subscriptions"]["bot_events"]
    assert {event.partition(".")[0] for event in subscribed} == handled


def test_the_manifest_asks_for_exactly_the_scopes_that_are_used():
    called = {name.replace("_", ".") for name in re.findall(r"api\.([a-z]+_\w+)", SOURCE)}
    called = called - {"files.upload.v2"} | {"files.getUploadURLExternal"}
    events = manifest()["settings"]["event_subscriptions"]["bot_events"]
    needed = {"commands", *map(EVENT_SCOPES.__getitem__, events)}.union(*map(scopes_of, called))
    assert set(manifest()["oauth_config"]["scopes"]["bot"]) == needed - {None}


def test_the_link_carries_the_manifest():
    assert json.loads(URL(create_app_link(manifest("R&D"))).query["manifest_json"]) == manifest(
        "R&D"
    )


@pytest.mark.parametrize("tail", ["", "/", "/slack/events"])
def test_a_public_url_turns_socket_mode_into_http(tail):
    app, url = manifest(public_url=f"https://a.example{tail}"), "https://a.example/slack/events"
    settings = app["settings"]
    assert (manifest()["settings"]["socket_mode_enabled"], settings["socket_mode_enabled"]) == (
        True,
        False,
    )
    assert settings["event_subscriptions"]["request_url"] == url
    assert settings["interactivity"]["request_url"] == url
    assert {command["url"] for command in app["features"]["slash_commands"]} == {url}


@pytest.mark.parametrize(
    "arguments",
    [
        {"name": "x" * 36},
        {"name": " "},
        {"public_url": "a.example"},
        {"public_url": "http://a.example"},
    ],
)
def test_a_manifest_that_slack_would_reject_is_refused(arguments):
    with pytest.raises(RapportError):
        manifest(**arguments)


async def faults(config):
    findings = await check(config)
    assert not re.search(r"fake|wrong", repr(findings))
    return [finding.detail for finding in findings if finding.fault]


@pytest.mark.parametrize("changes", [{}, {"app_token": None, "signing_secret": "wrong"}])
async def test_a_good_setup_has_no_fault(slack, changes):
    assert await faults(config_for(slack, **changes)) == []


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"bot_token": APP_TOKEN, "app_token": BOT_TOKEN}, ["Swap", "Swap"]),
        ({"bot_token": "xoxb-wrong", "app_token": "xapp-wrong"}, ["BOT_TOKEN", "APP_TOKEN"]),
        ({"bot_token": "xoxp-wrong"}, ["not that kind"]),
        ({"bot_token": "xoxb-wrong\nline"}, ["not that kind"]),
        ({"bot_token": None}, ["not set"]),
        ({"app_token": None}, ["SLACK_SIGNING_SECRET"]),
        ({"app_token": "xapp-1-A0ANOTHER-1-wrong"}, ["different apps", "APP_TOKEN"]),
        ({"api_url": "127.0.0.1/api"}, ["SLACK_API_URL"]),
    ],
)
async def test_each_mistake_is_named_without_its_secret(slack, changes, named):
    found = await faults(config_for(slack, **changes))
    assert all(words in detail for words, detail in zip(named, found, strict=True))


async def test_missing_scopes_are_listed(slack):
    slack.api.scopes -= {"users:read", "im:history"}
    [fault] = await faults(config_for(slack))
    assert "im:history, users:read" in fault


async def test_an_unreachable_api_is_named():
    async with FakeSlack() as gone:
        config = config_for(gone)
    assert ["SLACK_API_URL" in fault for fault in await faults(config)] == [True, True]


async def test_a_rate_limit_is_only_a_warning(slack):
    slack.fail("apps.connections.open", "rate_limit")
    *_, socket = await check(config_for(slack))
    assert (socket.warning, socket.fault) == (True, False)
