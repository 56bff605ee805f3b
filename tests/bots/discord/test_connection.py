import asyncio
import logging

import pytest

from rapport_bots.discord import catch_up, gateway
from rapport_bots.discord.client import DiscordClient
from rapport_bots.discord.config import DiscordConfig
from rapport_bots.discord.listener import DiscordListener
from rapport_memory.errors import RapportError
from rapport_memory.refs import MessageRef, Platform, SpaceRef


async def test_events_wait_in_order_for_the_database(p, listener, events, ana, general):
    await p.until(lambda: events.of("readers_changed"))
    events.down = True
    root = await p.say(ana, general, "one")
    await p.say(ana, general, "two", thread=root)
    await p.edit(root, "uno")
    await p.delete(root)
    await p.until(lambda: events.failures > 100)  # more than a faulty event is given
    events.down = False
    await p.until(lambda: events.of("deleted"))
    assert [kind for kind, _ in events.calls[-4:]] == ["received", "received", "edited", "deleted"]
    assert events.texts == ["one", "two"]


async def test_an_event_that_always_fails_makes_way(p, listener, hear, events, ana, general):
    events.poison = "hemlock"
    await p.say(ana, general, "hemlock")
    await hear(ana, general, "water")
    assert events.texts == ["water"]


async def test_a_dropped_socket_resumes_and_misses_nothing(p, listener, hear, ana, general):
    await p.drop_sockets()
    await hear(ana, general, "in the gap", mention=True)
    await p.until(lambda: listener.connected)
    assert (p.gateway.identifies, p.gateway.resumes) == (1, 1)


async def test_a_silent_socket_is_replaced(p, listen, hear, ana, general, monkeypatch):
    monkeypatch.setattr(gateway, "SILENCE_SECONDS", 0.5)
    p.gateway.heartbeat_ms = 100
    async with listen():
        for link in p.gateway.links:
            link.silent = True
        await hear(ana, general, "anyone there?")
        assert p.gateway.resumes


async def test_dms_sent_while_down_come_before_live_ones(p, listen, events, ana):
    seen = await p.say(ana, p.dm(ana), "seen", age=3 * 86400)
    events.last_seen = [
        MessageRef("gone", "x"),
        MessageRef("1", "2"),
        MessageRef(p.dm(ana), seen.key),
    ]
    await p.say(ana, p.dm(ana), "stale", age=2 * 86400)
    await p.say(ana, p.dm(ana), "missed 1")
    await p.say(p.world.bot, p.dm(ana), "an answer")
    await p.say(ana, p.dm(ana), "missed 2")
    events.down = True
    p.fail("history", "error", times=2)
    async with listen():
        await p.say(ana, p.dm(ana), "live")
        await p.until(lambda: events.failures > 20)
        events.down = False
        await p.until(lambda: "live" in events.texts)
    assert list(dict.fromkeys(events.texts)) == ["missed 1", "missed 2", "live"]


async def test_catching_up_is_bounded(p, listen, events, ana):
    sent = [await p.say(ana, p.dm(ana), str(n)) for n in range(130)]
    events.last_seen = [MessageRef(p.dm(ana), sent[0].key)]
    async with listen():
        await p.until(lambda: "129" in events.texts)
    assert events.texts == [each.text for each in sent[-catch_up.MAX_MESSAGES :]]


async def test_a_lost_session_is_followed_by_a_catch_up(p, listener, hear, events, ana):
    events.last_seen = [(await hear(ana, p.dm(ana), "before")).ref]
    p.gateway.sessions.clear()
    await p.drop_sockets()
    await hear(ana, p.dm(ana), "between sessions")
    assert p.gateway.identifies == 2


async def test_a_removal_while_down_is_noticed(p, listen, events):
    here, gone = SpaceRef(Platform.DISCORD, p.world.guild), SpaceRef(Platform.DISCORD, "42")
    events.known_spaces = [SpaceRef(Platform.DISCORD), here, gone]
    async with listen():
        await p.until(lambda: events.of("returned"))
    assert (events.of("left"), events.of("returned")) == ([gone], [here])


async def test_without_the_content_intent_dms_and_mentions_work(
    p, listen, hear, events, ana, general
):
    p.world.content_intent = False
    async with listen(message_content=False):
        root = await p.say(ana, general, "first", mention=True)
        await p.say(ana, general, "blanked", thread=root)
        await hear(ana, general, "second", thread=root, mention=True)
        await hear(ana, p.dm(ana), "third")
    assert events.texts == ["first", "second", "third"]


async def test_the_intent_being_off_is_named(p, config, client, events):
    p.world.content_intent = False
    with pytest.raises(RapportError, match="Message Content Intent"):
        await DiscordListener(config, client, events, []).run()
    assert p.gateway.identifies == 1


async def test_a_wrong_token_is_named_and_not_shown(config, events):
    wrong = DiscordConfig("not.the.token", config.api_url, config.gateway_url)
    async with DiscordClient(wrong) as client:
        with pytest.raises(RapportError, match="DISCORD_TOKEN") as raised:
            await DiscordListener(wrong, client, events, []).run()
    assert "not.the.token" not in f"{raised.value} {wrong!r}"


async def test_an_outage_at_start_is_waited_out(p, listen):
    p.fail("gateway", "error", times=2)
    async with listen(gateway_url=None) as listener:
        assert listener.connected


async def test_the_last_identifies_of_the_day_are_not_spent(p, config, client, events, caplog):
    p.gateway.starts_left = 10
    task = asyncio.create_task(DiscordListener(config, client, events, []).run())
    await p.until(lambda: "waiting 8640 s" in caplog.text)
    task.cancel()
    await asyncio.wait([task])
    assert p.gateway.identifies == 0


async def test_logs_hold_no_text_and_no_token(p, listen, hear, events, ana, caplog):
    caplog.set_level(logging.DEBUG)
    events.poison = "ZEBRA-41"
    async with listen():
        await p.say(ana, p.dm(ana), "ZEBRA-41")
        await hear(ana, p.dm(ana), "ZEBRA-42")
        await p.command(ana, p.dm(ana), "/memory show ZEBRA-43")
    assert "Dropped a Discord event" in caplog.text
    assert "ZEBRA" not in caplog.text and p.world.token not in caplog.text
