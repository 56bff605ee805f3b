import asyncio
import io
import logging

import aiohttp
import pytest

from rapport_bots.slack import events as reporting
from rapport_bots.slack import socket_mode
from rapport_bots.slack.client import SlackClient
from rapport_bots.slack.listener import SlackListener
from rapport_memory.errors import RapportError
from rapport_memory.refs import Platform, SpaceRef
from tests.bots.slack.conftest import both_transports, config_for, listening
from tests.fakes.slack.delivery import signed

CHALLENGE = b'{"type": "url_verification", "challenge": "abc"}'
over_http = pytest.mark.parametrize("transport", ["http"])


def texts(events):
    return [message.text for message in events.of("received")]


def failing(times):
    failures = iter(range(times))

    async def fail(message):
        if next(failures, None) is not None:
            raise OSError(f"cannot store {message}")

    return fail


@both_transports
async def test_an_event_is_acknowledged_only_once_stored(slack, listener, events, ana, general):
    stored = asyncio.Event()

    async def hold_the_first(message):
        if message.text == "slow":
            await stored.wait()

    events.before = hold_the_first
    await slack.say(ana, general, "slow")
    await slack.say(ana, general, "behind it")
    await slack.say(ana, slack.dm(ana), "elsewhere")
    await slack.until(lambda: len(slack.delivery.pending) == 2)
    assert set(texts(events)) == {"elsewhere"}
    stored.set()
    await slack.acknowledged()
    assert list(dict.fromkeys(texts(events))) == ["elsewhere", "slow", "behind it"]


async def test_one_channels_events_keep_their_order_through_lookups_and_a_failure(
    slack, listener, events, general
):
    events.before = failing(1)
    people = [slack.add_user(f"Person {n}") for n in range(5)]
    for n in range(40):
        await slack.say(people[n // 8], general, str(n))
    await slack.acknowledged()
    assert list(dict.fromkeys(texts(events))) == [str(n) for n in range(40)]


@both_transports
async def test_an_event_that_cannot_be_stored_is_left_for_slack_to_retry(
    slack, listener, events, ana, monkeypatch
):
    monkeypatch.setattr(reporting, "RETRY_PAUSES", ())
    slack.delivery.ack_seconds = 0.1
    events.before = failing(2)
    await slack.say(ana, slack.dm(ana), "hello")
    await slack.until(lambda: "hello" in texts(events))


async def test_a_dropped_socket_is_reopened_and_nothing_is_lost(slack, listener, events, ana):
    await slack.drop_sockets()
    slack.fail("apps.connections.open", "error")
    await slack.say(ana, slack.dm(ana), "hello")
    await slack.acknowledged()
    assert texts(events) == ["hello"]


async def test_slacks_request_to_reconnect_is_followed(slack, listener):
    await slack.connected()
    [socket] = slack.delivery.sockets
    await socket.send_json({"type": "disconnect", "reason": "refresh_requested"})
    await slack.until(lambda: slack.delivery.connections == 2 and listener.connected)


async def test_a_socket_that_answers_no_ping_is_replaced_and_reported(
    slack, events, monkeypatch, caplog
):
    monkeypatch.setattr(socket_mode, "PING_SECONDS", 0.2)
    async with listening(slack, config_for(slack), events) as listener:
        slack.fail("apps.connections.open", "error")
        slack.delivery.deaf.update(slack.delivery.sockets)
        await slack.until(lambda: not listener.connected)
        await slack.until(lambda: listener.connected)
    assert "no_pong" in caplog.text


async def test_a_quiet_socket_is_left_alone(slack, events, monkeypatch):
    monkeypatch.setattr(socket_mode, "PING_SECONDS", 2)
    async with listening(slack, config_for(slack), events) as listener:
        await slack.until(lambda: slack.delivery.heartbeats >= 2)
        assert (listener.connected, slack.delivery.connections) == (True, 1)


async def test_starting_reports_that_the_bot_is_in_its_workspace(slack, events, monkeypatch):
    # These two would otherwise switch Bolt to OAuth.
    monkeypatch.setenv("SLACK_CLIENT_ID", "1.2")
    monkeypatch.setenv("SLACK_CLIENT_SECRET", "secret")
    async with listening(slack, config_for(slack), events):
        slack.emit({"type": "app_uninstalled"})
        await slack.acknowledged()
    space = SpaceRef(Platform.SLACK, slack.team)
    assert events.calls == [("returned", space), ("left", space)]


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"bot_token": "xoxb-wrong"}, "refused SLACK_BOT_TOKEN"),
        ({"app_token": "xapp-wrong"}, "refused SLACK_APP_TOKEN"),
        ({"bot_token": "xapp-wrong", "app_token": "xoxb-wrong"}, "Swap"),
        ({"app_token": None}, "SLACK_SIGNING_SECRET"),
    ],
)
async def test_a_fault_in_the_setup_stops_the_listener_with_its_fix(slack, events, changes, named):
    config = config_for(slack, **changes)
    async with SlackClient(config) as client:
        with pytest.raises(RapportError, match=named) as raised:
            await SlackListener(config, client, events, []).run()
    assert "wrong" not in str(raised.value)
    assert events.of("left") == []


async def test_an_uninstall_while_down_is_noticed_at_the_next_start(slack, client, events):
    slack.api.installed = False
    events.stored_spaces = [SpaceRef(Platform.SLACK, slack.team)]
    with pytest.raises(RapportError, match="Install the app"):
        await SlackListener(config_for(slack), client, events, []).run()
    assert events.of("left") == events.stored_spaces


@over_http
@pytest.mark.parametrize(
    ("body", "sign", "status"),
    [
        (CHALLENGE, signed, 200),
        (CHALLENGE, lambda body: {}, 401),
        (CHALLENGE, lambda body: signed(body, secret="another"), 401),
        (CHALLENGE, lambda body: signed(body, age=400), 401),
        (CHALLENGE, lambda body: signed(body + b" "), 401),
        (b"\xff{", lambda body: {}, 401),
        (b"{not json", signed, 400),
        (b"[]", signed, 400),
        (CHALLENGE + b" " * 2**20, signed, 413),
    ],
    ids=[
        "good",
        "unsigned",
        "forged",
        "old",
        "altered",
        "binary",
        "malformed",
        "list",
        "oversized",
    ],
)
async def test_only_fresh_signed_requests_of_a_sane_size_are_read(
    slack, listener, body, sign, status
):
    url, headers = slack.delivery.request_url, sign(body) | {"Content-Type": "application/json"}
    async with aiohttp.request("POST", url, data=io.BytesIO(body), headers=headers) as response:
        assert response.status == status
        assert ("abc" in await response.text()) == (status == 200)


async def test_socket_mode_serves_no_route(slack, client, events):
    assert SlackListener(config_for(slack, signing_secret="s"), client, events, []).routes() == []


@both_transports
async def test_logs_hold_no_text_or_token_at_any_level(
    caplog, slack, listener, events, memory, ana, monkeypatch
):
    async def fail():
        raise ValueError("ZEBRA")

    monkeypatch.setattr(reporting, "RETRY_PAUSES", ())
    caplog.set_level(logging.DEBUG)
    events.before, memory.before = failing(1), fail
    await slack.say(ana, slack.dm(ana), "ZEBRA")
    await slack.say(ana, slack.dm(ana), "ZEBRA again")
    slack.delivery.send("interactive", {"type": "shortcut", "callback_id": "ZEBRA"})
    await slack.command(ana, slack.dm(ana), "/memory remember ZEBRA")
    await slack.until(lambda: events.calls and "OSError" in caplog.text)
    assert "ValueError" in caplog.text
    assert not [word for word in ("ZEBRA", "xoxb", "xapp") if word in caplog.text]
    assert "xox" not in repr(config_for(slack))
