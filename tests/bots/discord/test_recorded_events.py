"""Replay events that were recorded from the real Discord (from vercel/chat, MIT)."""

import json
from pathlib import Path

import pytest

RECORDING = Path(__file__).parents[4] / "shared/data/events/discord.json"
pytestmark = pytest.mark.skipif(not RECORDING.exists(), reason="the recording is not here")


@pytest.fixture
def recorded(p):
    recording = json.loads(RECORDING.read_text())
    ids, world = recording["metadata"], p.world
    world.guild, world.bot, world.bot_role = ids["guildId"], ids["botId"], ids["roleId"]
    world.add_role("@everyone", 1 << 10, world.guild)
    world.add_role("Demo", 0, world.bot_role)
    world.roles[world.bot_role]["tags"] = {"bot_id": world.bot}
    world.add_user("Demo", [world.bot_role], world.bot, bot=True)
    world.add_channel("general", ids["channelId"])
    return recording


async def test_recorded_messages_are_translated(p, recorded, listen, events):
    ids = recorded["metadata"]
    names = ["Mention", "ThreadCreate", "BotWelcome", "ReactionAdd", "ThreadUserHey"]
    names += [name[7:] for name in recorded if name.startswith("gateway") and name[7:] not in names]
    async with listen():
        for event in (recorded[f"gateway{name}"] for name in names):
            p.gateway.dispatch(event["type"].removeprefix("GATEWAY_"), event["data"])
        await p.until(lambda: "Nice" in events.texts)
    heard = {each.ref.key: each for each in events.of("received")}.values()
    thread = ids["threadId"]
    assert [(each.text, each.addressed, each.thread.key) for each in heard] == [
        ("Hey", True, ""),
        ("Hey", False, thread),
        ("AI What is love", True, ""),
        ("AI Still there?", True, ""),
        ("DM me", False, thread),
        ("1", False, thread),
        ("Nice", False, thread),
    ]
    assert {(each.author_name, each.thread.room.key) for each in heard} == {
        ("Test User", ids["channelId"])
    }


async def test_recorded_button_presses_are_answered(p, recorded, listen, memory):
    ids = recorded["metadata"]
    place = p.world.channels[ids["channelId"]]
    card = await p.say(p.world.bot, place.id, "a card")
    foreign, ours = recorded["buttonClickMessages"], recorded["buttonClickHello"]
    ours["data"]["custom_id"] = "0|memory:hello"
    async with listen():
        for payload, answer in [(foreign, "no longer exists"), (ours, "pressed memory:hello")]:
            press = p.interactions.deliver(payload, place, card)
            await p.until(lambda press=press: press.answered)
            assert answer in press.shown.text
    (caller,) = memory.callers
    assert (caller.account.user, caller.thread.key) == (ids["userId"], ids["threadId"])
