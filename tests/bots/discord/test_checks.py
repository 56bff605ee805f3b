from dataclasses import replace

import pytest
from yarl import URL

from rapport_bots.discord.checks import check
from rapport_bots.discord.invite import setup_instructions
from tests.fakes.discord import world as w


async def troubles(config, has_allow_list=False):
    findings = await check(config, has_allow_list=has_allow_list)
    return [(each.fault, each.detail) for each in findings if each.fault or each.warning]


async def test_the_link_asks_for_just_what_the_bot_uses(p, config):
    link = URL((await setup_instructions(config)).split()[-1])
    assert link.query["client_id"] == p.world.bot
    assert link.query["scope"] == "bot applications.commands"
    assert int(link.query["permissions"]) == w.USUAL


async def test_the_invitation_is_useful_without_a_token(p, config):
    text = await setup_instructions(replace(config, token=None, message_content=False))
    assert "Replace APPLICATION_ID" in text and "Message Content Intent: off" in text
    assert not p.api.calls


async def test_a_good_setup_has_no_troubles(config, general):
    assert await troubles(config) == []


@pytest.mark.parametrize(
    ("token", "cause"),
    [("wrong", "Reset Token"), ("two\nlines", "Reset Token"), ("xoxb-1", "Slack token")],
)
async def test_a_bad_token_is_named_and_not_shown(config, token, cause):
    ((fault, detail),) = await troubles(replace(config, token=token))
    assert fault and cause in detail and token not in detail


async def test_all_troubles_are_reported_at_once(p, config):
    await p.add_channel("members", private=True)
    p.world.content_intent, p.world.public = False, True
    p.world.interactions_url = "https://example.com"
    causes = ["Message Content", "Interactions Endpoint", "Public Bot", "OPEN_ROLE"]
    found = await troubles(config)
    assert [fault for fault, _ in found] == [True, True, False, False]
    assert all(cause in detail for cause, (_, detail) in zip(causes, found, strict=True))

    p.world.interactions_url = None
    mended = replace(config, message_content=False, open_role=p.world.bot_role)
    assert await troubles(mended, has_allow_list=True) == []


async def test_an_unknown_open_role_is_named(config, general):
    ((_, detail),) = await troubles(replace(config, open_role="Membres"))
    assert "no role" in detail


async def test_a_bot_in_no_server_is_pointed_to_the_link(p, config):
    await p.remove_bot()
    ((_, detail),) = await troubles(config)
    assert "rapport manifest discord" in detail


async def test_an_unreachable_api_is_named(p, config):
    p.fail("application", "lost_response", times=2)
    ((fault, detail),) = await troubles(config)
    assert fault and "DISCORD_API_URL" in detail
