import asyncio
import logging

import pytest

from rapport_bots.discord import gateway
from rapport_bots.discord.client import DiscordClient
from rapport_bots.discord.config import DiscordConfig
from rapport_bots.discord.listener import DiscordListener
from rapport_memory.errors import RapportError
from rapport_memory.refs import Platform, SpaceRef
from tests.fakes.discord import world as w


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
    kinds = [kind for kind, _ in events.calls[-5:]]
    assert kinds == ["received", "received", "files_changed", "edited", "deleted"]
    assert events.texts == ["one", "two"]


async def test_an_event_that_always_fails_makes_way(p, listener, hear, events, ana, general):
    events.poison = "hemlock"
    await p.say(ana, general, "hemlock")
    await hear(ana, general, "water")
    assert events.texts == ["water"]


async def test_an_odd_message_costs_no_session(p, listener, hear, events, ana, general):
    unparsable = {"id": "1", "author": p.world.users[p.world.bot], "type": 0, "embeds": 5}
    p.gateway.dispatch("MESSAGE_CREATE", unparsable | {"channel_id": general})
    await hear(ana, general, "half a pair: \udfff")
    await hear(ana, general, "water")
    assert (p.gateway.identifies, p.gateway.resumes) == (1, 0)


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


async def test_a_server_with_channels_hidden_from_the_bot_is_heard(p, listen, hear, ana, general):
    for kind in (w.TEXT, w.VOICE, w.FORUM):
        await p.overwrite(await p.add_channel("secret", kind=kind), p.world.guild, deny=w.VIEW)
    async with listen():
        assert (await hear(ana, general, "hello", mention=True)).may_open_thread
    assert p.gateway.identifies == 1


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
