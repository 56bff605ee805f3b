"""A period of a channel is read page by page, from a position that can be stored."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from rapport_bots.discord import pages as discord_pages
from rapport_bots.discord.client import DiscordClient
from rapport_bots.discord.config import DiscordConfig
from rapport_bots.platform.errors import PermanentError, TransientError
from rapport_bots.platform.pages import ChannelPeriod, ChannelPosition
from rapport_bots.slack.client import SlackClient
from rapport_memory.refs import Platform, RoomRef, SpaceRef, ThreadRef
from tests.bots.slack.conftest import config_for
from tests.fakes.discord import FakeDiscord
from tests.fakes.discord import world as w
from tests.fakes.slack import FakeSlack

HOUR, DAY = 3600, 86_400


class Site:
    def __init__(self, fake, client, space, bot):
        self.fake, self.client, self.space, self.bot = fake, client, space, bot
        self.ana = fake.add_user("Ana")

    def say(self, channel, text, age, thread=None, **extra):
        return self.fake.said_earlier(self.ana, channel, text, age, thread, **extra)

    async def pages(self, channel):
        """Read from a day ago until an hour ago, as if restarted after each page."""
        now, top = datetime.now(UTC), ThreadRef(RoomRef(self.space, channel), channel)
        period = ChannelPeriod(now - timedelta(days=1), now - timedelta(hours=1))
        stored, found = ChannelPosition().dump(), []
        while not (position := ChannelPosition.load(stored)).is_at_end:
            page, position = await position.read(self.client, top, period)
            stored = position.dump()
            found.append(page)
        return found

    async def read(self, channel):
        pages = await self.pages(channel)
        return sorted((page.thread.key, each.text) for page in pages for each in page.messages)


@pytest.fixture
async def slack():
    async with FakeSlack(minute=0) as fake, SlackClient(config_for(fake)) as client:
        fake.methods.page_size = 3
        yield Site(fake, client, SpaceRef(Platform.SLACK, fake.team), fake.bot)


@pytest.fixture
async def discord(monkeypatch):
    monkeypatch.setattr(discord_pages, "PAGE", 3)
    async with FakeDiscord(0) as fake, DiscordClient(DiscordConfig(*fake.env.values())) as client:
        yield Site(fake, client, SpaceRef(Platform.DISCORD, fake.world.guild), fake.world.bot)


@pytest.mark.parametrize("platform", ["slack", "discord"])
async def test_each_message_of_the_period_comes_once_with_its_thread(platform, slack, discord):
    site = {"slack": slack, "discord": discord}[platform]
    eng = await site.fake.add_channel("eng")
    old, quiet = site.say(eng, "old root", 9 * DAY), site.say(eng, "quiet root", 8 * DAY)
    tops = [site.say(eng, f"top {n}", 9 * HOUR - n) for n in range(7)]
    expected = [("", each.text) for each in tops]
    for root in (old, tops[2]):
        replies = [site.say(eng, f"reply {n}", 5 * HOUR - n, root) for n in range(6)]
        expected += [(root.key, each.text) for each in replies]
    site.say(eng, "too early", 2 * DAY, old)
    site.say(eng, "too early", 2 * DAY + 1, quiet)
    site.say(eng, "too late", 60, tops[2])
    site.say(eng, "too late", 61)
    site.fake.said_earlier(site.bot, eng, "the bot's own", 3 * HOUR)
    assert await site.read(eng) == sorted(expected)
    assert [page.root.text for page in await site.pages(eng) if page.root] == ["old root"]


async def test_slack_reports_limits_and_finds_a_thread_by_a_reply_sent_to_its_channel(slack):
    eng = await slack.fake.add_channel("eng")
    root = slack.say(eng, "ancient", 400 * DAY)
    slack.say(eng, "also sent", 2 * HOUR, root, subtype="thread_broadcast")
    assert await slack.read(eng) == [(root.key, "also sent")]
    slack.fake.fail("conversations.replies", "thread_not_found")
    assert await slack.read(eng) == []
    slack.fake.fail("conversations.replies", "rate_limit")
    with pytest.raises(TransientError) as limit:
        await slack.read(eng)
    assert limit.value.retry_after == 1
    with pytest.raises(PermanentError, match="not_in_channel"):
        await slack.read(await slack.fake.add_channel("other", members={slack.ana}))


async def test_discord_reads_archived_threads_and_forums_and_no_private_thread(discord):
    world, forum = discord.fake.world, await discord.fake.add_channel("help", kind=w.FORUM)
    for n in range(6):
        key, kind = world.new_id(5 * HOUR), w.PRIVATE_THREAD if n == 5 else w.PUBLIC_THREAD
        post = world.add_channel(f"Title {n}", key, type=kind, parent=forum, archived=n < 4)
        post.messages[key], post.last_message = w.Message(key, discord.ana, post, f"post {n}"), key
    read = [each for page in await discord.pages(forum) for each in page.messages]
    assert sorted((each.text, each.quotes[0].text) for each in read) == [
        (f"post {n}", f"Title {n}") for n in range(5)
    ]


async def test_discord_tells_a_withheld_history_from_an_empty_one(discord):
    fake, eng = discord.fake, await discord.fake.add_channel("eng")
    assert await discord.read(eng) == []
    await fake.overwrite(eng, fake.world.bot_role, deny=w.READ_HISTORY)
    with pytest.raises(PermanentError, match="no_history"):
        await discord.read(eng)
    config = replace(DiscordConfig(*fake.env.values()), message_content=False)
    async with DiscordClient(config) as discord.client:
        with pytest.raises(PermanentError, match="no_content_intent"):
            await discord.read(eng)
