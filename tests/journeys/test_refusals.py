"""What the asker sees when a platform will not take an answer."""

import asyncio

import pytest

from rapport_bots.turns.streamer import REFUSED
from tests.running import idle

STEPS = "\n\n".join(f"## Step {n}\n\nDo it." for n in range(30))


@pytest.mark.parametrize("in_dm", [False, True])
async def test_an_answer_of_30_headings_stays_whole(on_slack, model, in_dm):
    place = on_slack
    await place.start()
    model.answer = [STEPS[:100], shown := asyncio.Event(), STEPS[100:]]
    channel = place.dm(place.ana) if in_dm else place.general
    said = await place.say(place.ana, channel, "How?", mention=True)
    await place.until(place.bot_messages)
    shown.set()
    await place.answered(said)
    assert len(place.answers(said)) == 2 and "\n\n".join(place.answers(said)) == STEPS


async def test_markdown_that_slack_refuses_in_mid_stream_arrives_as_plain_text(on_slack, model):
    place, table = on_slack, "| a " * 21 + "|\n" + "|-" * 21 + "|"
    await place.start()
    model.answer = ["Hi <!channel>", shown := asyncio.Event(), f"\n\n{table}\n\n{'word ' * 900}end"]
    said = await place.say(place.ana, place.general, "How?", mention=True)
    await place.until(place.bot_messages)
    shown.set()
    await place.answered(said)
    whole = " ".join(place.answers(said))
    assert whole.startswith(f"Hi &lt;!channel&gt;\n\n{table}") and whole.count("word") == 900
    assert not (place.pings or any(post.streaming for post in place.bot_messages()))


async def test_an_answer_that_discord_filters_is_replaced_by_a_notice(on_discord):
    await on_discord.start()
    on_discord.channels.filtered = "Noted"
    said = await on_discord.ask(on_discord.ana, on_discord.general, "Hello")
    assert on_discord.answers(said) == [REFUSED.format(200000)]


async def test_where_nothing_may_be_posted_the_asker_is_told_in_private(on_slack):
    await on_slack.start()
    on_slack.fail("post", "restricted_action", times=100)
    await on_slack.say(on_slack.ana, on_slack.general, "Hello", mention=True)
    await on_slack.until(lambda: on_slack.ephemerals(on_slack.ana))
    await idle(on_slack.db)
    assert on_slack.ephemerals(on_slack.ana)[0].text == REFUSED.format("restricted_action")
    assert on_slack.bot_messages() == []


@pytest.mark.parametrize("code", ["team_added_to_org", "org_login_required"])
async def test_an_answer_waits_while_the_workspace_joins_an_organisation(on_slack, code):
    await on_slack.start()
    on_slack.fail("post", code, times=3)
    said = await on_slack.ask(on_slack.ana, on_slack.general, "Hello")
    assert on_slack.answers(said) == ["Noted."] and not on_slack.api.failures["post"]
