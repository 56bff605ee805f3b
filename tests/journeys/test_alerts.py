"""What a message shows beside plain text reaches the model: alerts, tables, titles, forwards."""

import pytest

from tests.fakes.discord import world as w

BODY = "Disk 97% on db-3"


def mrkdwn(text):
    return {"type": "mrkdwn", "text": text}


def rich(*spans):
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": spans}]}


SECTION = {"type": "section", "text": mrkdwn(BODY)}
SLACK_ALERTS = [
    {"text": BODY},
    {"text": "An alert", "blocks": [SECTION]},
    {"blocks": [{"type": "section", "fields": [mrkdwn("*Host*"), mrkdwn(BODY)]}]},
    {"blocks": [{"type": "context", "elements": [mrkdwn(BODY)]}]},
    {"blocks": [rich({"type": "text", "text": BODY})]},
    {"attachments": [{"text": BODY}]},
    {"attachments": [{"fallback": "An alert", "fields": [{"title": "Cause", "value": BODY}]}]},
    {"attachments": [{"fallback": "[no preview available]", "blocks": [SECTION]}]},
]
FIELDS = {"type": "rich", "title": "Firing", "fields": [{"name": "Cause", "value": BODY}]}
TEXT = {"type": 10, "content": BODY}
DISCORD_ALERTS = [
    {"text": BODY},
    {"embeds": [{"type": "rich", "description": BODY}]},
    {"embeds": [FIELDS]},
    {"embeds": [{"footer": {"text": BODY}}]},
    {"components": [TEXT], "flags": w.COMPONENTS_V2},
    {"components": [{"type": 17, "components": [{"type": 9, "components": [TEXT]}]}]},
]
CELLS = [["Region", "Sales"], ["North", "1,200"]]
TABLE = {"type": "table", "rows": [[{"type": "raw_text", "text": c} for c in r] for r in CELLS]}
PASTED = {"attachments": [{"fallback": "[no preview available]", "blocks": [TABLE]}]}
AS_MARKDOWN = "| Region | Sales |\n| --- | --- |\n| North | 1,200 |"


def alerts_of(place):
    return DISCORD_ALERTS if hasattr(place.fake, "gateway") else SLACK_ALERTS


async def test_why_did_this_fire_under_an_alert_of_any_shape(place, model):
    await place.start()
    for shape in alerts_of(place):
        alert = await place.alert(place.general, **shape)
        await place.ask(place.ana, place.general, "Why did this fire?", thread=alert)
        assert model.prompts[-1].text.count(BODY) == 1, shape
        assert "(Pager)" in model.prompts[-1].text


async def test_an_alert_that_is_replied_to_stays_for_the_follow_up(on_discord, model):
    place = on_discord
    await place.start()
    for shape in DISCORD_ALERTS:
        channel = await place.add_channel("alerts")  # a mention also sees the alerts before it
        alert = await place.alert(channel, **shape)
        asked = await place.ask(place.ana, channel, "Why did this fire?", reply_to=alert)
        assert model.prompts[-1].text.count(BODY) == 1, shape
    await place.ask(place.ana, channel, "On which host?", thread=asked)
    assert model.prompts[-1].text.count(BODY) == 1


def forward_of(place, text):
    if hasattr(place.fake, "gateway"):
        return {"forwarded": {"embeds": [{"fields": [{"name": "Note", "value": text}]}]}}
    shared = [{"message": {"blocks": [{"type": "section", "text": mrkdwn(text)}]}}]
    return {"attachments": [{"is_share": True, "author_name": "Pager", "message_blocks": shared}]}


async def test_a_forward_lasts_teaches_nothing_and_goes_with_its_message(place, model, world):
    await place.start()
    dm = place.dm(place.ana)
    forward = await place.ask(place.ana, dm, "Look", **forward_of(place, "I live in Oslo."))
    await place.edit(forward, "Look here")
    await place.ask(place.ana, dm, "Is that true?")
    assert model.prompts[-1].text.count("I live in Oslo.") == 1
    assert "Oslo" not in (await place.command(place.ana, dm, "/memory show")).text
    await place.ask(place.ana, place.general, "Where do I live?")
    assert "Oslo" not in model.prompts[-1].text
    await place.delete(forward)
    await place.settle(place.ana, dm)
    assert "Oslo" not in await world.dump()


async def test_a_colleagues_forward_and_file_names_are_read_whenever_they_came(place, model):
    await place.start()
    root = await place.say(place.ben, place.general, "FYI", **forward_of(place, BODY))
    await place.ask(place.ana, place.general, "What is it?", thread=root)
    assert BODY in model.prompts[-1].text
    files = [("dump.zip", "application/zip", b"PK")]
    await place.say(place.ben, place.general, "", root, files=files, **forward_of(place, "Fixed"))
    for _ in range(2):
        await place.ask(place.ana, place.general, "And now?", thread=root)
        assert model.prompts[-1].text.count("Fixed") == 1
        assert "dump.zip" in model.prompts[-1].text


async def test_a_pasted_table_is_read_in_a_question_and_in_a_thread(on_slack, model):
    place = on_slack
    await place.start()
    await place.ask(place.ana, place.general, "Which sold most?", **PASTED)
    assert f"Which sold most?\n\n{AS_MARKDOWN}" in model.prompts[-1].text
    root = await place.say(place.ben, place.general, "", **PASTED)
    await place.ask(place.ana, place.general, "Sum it up", thread=root)
    assert AS_MARKDOWN in model.prompts[-1].text


@pytest.mark.parametrize("is_asked_in_the_post", [True, False])
async def test_a_forum_posts_title_is_read(on_discord, model, is_asked_in_the_post):
    place = on_discord
    await place.start()
    forum = await place.add_channel("help", kind=w.FORUM)
    post = place.channels.add_thread(forum, "Crash on ARM64")
    text = f"<@{place.world.bot}> " * is_asked_in_the_post + "It just exits."
    first = place.channels.add(w.Message(post.id, place.ana, post, text))
    if is_asked_in_the_post:
        await place.answered(first)
        assert "Crash on ARM64" in model.prompts[-1].text
    await place.ask(place.ben, post.id, "Any idea?")
    assert model.prompts[-1].text.count("Crash on ARM64") == 1
    assert "It just exits." in model.prompts[-1].text
