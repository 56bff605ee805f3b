"""Posting with no question to answer, on every platform."""

import io
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from rich.console import Console

from rapport_bots.discord.client import DiscordClient
from rapport_bots.discord.config import DiscordConfig
from rapport_bots.platform.client import NoticeTarget, ReplyTarget
from rapport_bots.platform.errors import TransientError
from rapport_bots.slack.client import SlackClient
from rapport_bots.terminal.client import TerminalClient
from rapport_memory.refs import AccountRef, MessageRef, Platform, RoomRef, SpaceRef, ThreadRef
from tests.bots.slack.conftest import config_for
from tests.fakes.discord import FakeDiscord
from tests.fakes.slack import FakeSlack


@pytest.fixture(params=[Platform.SLACK, Platform.DISCORD])
async def opened(request):
    if request.param is Platform.SLACK:
        async with FakeSlack(minute=0) as fake, SlackClient(config_for(fake)) as client:
            yield fake, client, SpaceRef(Platform.SLACK, fake.team)
    else:
        async with (
            FakeDiscord(rate_window=0) as fake,
            DiscordClient(DiscordConfig(*fake.env.values())) as client,
        ):
            yield fake, client, SpaceRef(Platform.DISCORD, fake.world.guild)


@pytest.fixture(params=["thread", "channel", "dm"])
async def scene(request, opened):
    """The fake, its client, a notice's target, and an earlier answer that stands in that place."""
    fake, client, space = opened
    ana, general = fake.add_user("Ana"), await fake.add_channel("general")
    asked = await fake.say(ana, fake.dm(ana) if request.param == "dm" else general, "Why?")
    if request.param == "dm":
        thread = await client.direct_thread(fake.account(ana))
    else:
        root = asked.key if request.param == "thread" else ""
        thread = ThreadRef(RoomRef(space, general), general, root)
    question = ReplyTarget(MessageRef(asked.channel, asked.key), thread, fake.account(ana), "Why")
    answer = await client.renderer(question).post(0, "Because.", final=True)
    return fake, client, NoticeTarget(thread, "reminder:1" * 5, datetime.now(UTC)), answer


def texts(fake):
    return [message.text for message in fake.bot_messages()]


async def test_a_long_notice_arrives_whole_in_its_place_and_pings_nobody(scene):
    fake, client, target, _ = scene
    renderer = client.renderer(target)
    parts = renderer.parts("@everyone <!channel> " + "word " * 2500)
    for index, part in enumerate(parts):
        await renderer.post(index, part, final=True)
    posted = fake.bot_messages()[1:]
    assert len(posted) == len(parts) > 1
    assert sum(each.text.count("word") for each in posted) == 2500
    place = (target.thread.channel, target.thread.key)
    assert {(each.channel, each.thread or "") for each in posted} == {place}
    assert not fake.pings


async def test_a_notice_whose_response_was_lost_is_found_after_a_restart(scene):
    fake, client, target, answer = scene
    assert await client.renderer(target).find(0, answer) is None
    fake.fail("post", "lost_response")
    with pytest.raises(TransientError):
        await client.renderer(target).post(0, "Stand-up", final=True)

    restarted = client.renderer(target)
    post = await restarted.find(0, answer)
    await restarted.update(post, "Stand-up now", final=True)
    assert texts(fake) == ["Because.", "Stand-up now"]
    assert await restarted.find(1, post) is None


async def test_two_notices_with_the_same_words_are_both_posted(scene):
    fake, client, target, _ = scene
    first = await client.renderer(target).post(0, "Stand-up", final=True)
    second = client.renderer(replace(target, key="reminder:2"))
    assert await second.find(0, first) is None
    await second.post(0, "Stand-up", final=True)
    assert texts(fake) == ["Because.", "Stand-up", "Stand-up"]


async def test_the_terminal_prints_a_notice(tmp_path):
    screen = io.StringIO()
    client = TerminalClient(Console(file=screen, force_terminal=False), tmp_path)
    thread = await client.direct_thread(AccountRef.parse("ana"))
    renderer = client.renderer(NoticeTarget(thread, "reminder:1", datetime.now(UTC)))
    await renderer.post(0, *renderer.parts("**Stand-up**\x1b"), final=True)
    assert screen.getvalue() == "**Stand-up**\n"
