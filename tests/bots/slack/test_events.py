import pytest

from rapport_bots.platform.events import Attachment, Quote
from rapport_memory.refs import MessageRef, Platform, RoomKind, RoomRef, SpaceRef, ThreadRef
from tests.bots.slack.conftest import both_transports

pytestmark = pytest.mark.usefixtures("listener")
SPACE = SpaceRef(Platform.SLACK, "T0ACME")


@both_transports
async def test_a_direct_message_is_addressed_and_in_the_running_thread(slack, events, ana):
    said = await slack.say(ana, slack.dm(ana), "I live in Oslo")
    await slack.acknowledged()
    [message] = events.of("received")
    assert message.ref == MessageRef(said.channel, said.key)
    assert message.thread == ThreadRef(RoomRef.direct(slack.account(ana)), said.channel, "")
    assert (message.author, message.author_name) == (slack.account(ana), "Ana")
    assert (message.text, message.addressed) == ("I live in Oslo", True)
    assert (message.time_zone, message.room_kind) == ("Europe/Oslo", RoomKind.DIRECT)
    assert message.said_at.timestamp() == pytest.approx(float(said.key), abs=0.001)


async def test_both_events_of_a_mention_name_the_same_message(slack, events, ana, general):
    root = await slack.say(ana, general, "hello", mention=True)
    await slack.say(ana, general, "and more", thread=root)
    await slack.acknowledged()
    first, again, follow_up = events.of("received")
    assert (first.ref, first.thread, first.text) == (again.ref, again.thread, "hello")
    assert (first.addressed, again.addressed, follow_up.addressed) == (True, True, False)
    assert (first.thread.key, first.room_name) == ("", "general")
    assert follow_up.thread == ThreadRef(RoomRef(SPACE, general), general, root.key)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("<@U0RAPPORT>: ask <@{ana}> in <#{general}>", "ask @Ana in #general"),
        ("thanks <@U0RAPPORT|rapport>, really", "thanks, really"),
        ("<@U0RAPPORT> is <@U0RAPPORT> you?", "is @Rapport you?"),
        ("a &lt; b &amp;&amp; &amp;lt; &quot; &lt;@{ana}&gt;", "a < b && &lt; &quot; <@{ana}>"),
        ("<!here> <!subteam^S1|@ops> <!date^1^{{date}}|1 May>", "@here @ops 1 May"),
        ("<https://a.example/?x=1&amp;y=2>", "https://a.example/?x=1&y=2"),
        (
            "<https://a.example|docs> <http://a.example|a.example>",
            "docs (https://a.example) a.example",
        ),
        ("<mailto:a@b.example|a@b.example>", "a@b.example"),
        ("<@U404> <#C404|old> <#{secret}|>", "@U404 #old #private-channel-{secret}"),
    ],
)
async def test_markup_is_read_as_plain_text(slack, events, ana, general, written, read):
    ids = {"ana": ana, "general": general, "secret": await slack.add_channel("layoffs", True)}
    event = {"type": "message", "channel": general, "user": ana, "ts": "1.000001"}
    slack.emit(event | {"text": written.format(**ids)})
    await slack.acknowledged()
    assert [message.text for message in events.of("received")] == [read.format(**ids)]


async def test_bots_notices_and_unknown_events_are_acknowledged_only(slack, events, ana, general):
    other = slack.add_user("Other", is_bot=True)
    await slack.say(ana, general, "hi", mention=True, bot_id="B1", username="Deploys")
    await slack.say(other, general, "hi", mention=True)
    await slack.say(other, general, "hi", mention=True, bot_id="B2")
    await slack.say(slack.bot, general, "hi", mention=True)
    await slack.say(slack.add_user("Slack", id="USLACK"), general, "Notice", mention=True)
    await slack.say(slack.add_user("Slackbot", id="USLACKBOT"), general, "Reminder")
    await slack.say(ana, general, "set the topic", subtype="channel_topic")
    slack.emit({"type": "emoji_changed"})
    slack.emit({"type": "channel_rename", "channel": {"id": general}})
    await slack.acknowledged()
    assert (events.calls, slack.delivery.abandoned) == ([], [])


async def test_a_person_who_posts_through_an_app_is_heard_and_no_bot_is_taken_for_one(
    slack, events, ana
):
    other = slack.add_user("Other", is_bot=True)
    for user in (other, ana):
        slack.fail("users.info", "rate_limit")
        said = await slack.say(user, slack.dm(user), "Olso", bot_id="B1", app_id="A1")
        await slack.edit(said, "Oslo")
        await slack.acknowledged()
    assert [(m.author_name, m.addressed) for m in events.of("received")] == [("Ana", True)]
    assert events.of("edited") == [(MessageRef(said.channel, said.key), "Oslo")]


async def test_a_mention_in_a_dm_is_in_that_dm_by_either_event(slack, events, ana):
    await slack.say(ana, slack.dm(ana), "hello", mention=True)
    await slack.acknowledged()
    assert [message.thread.room.is_direct for message in events.of("received")] == [True, True]


async def test_another_workspaces_events_are_not_stored(slack, events, ana, general):
    event = {"type": "message", "channel": general, "user": ana, "ts": "1.000001", "text": "hi"}
    slack.emit(event, team_id="T0OTHER", authorizations=[{"team_id": "T0OTHER"}])
    slack.emit({"type": "app_uninstalled"}, team_id="T0OTHER", authorizations=[])
    await slack.acknowledged()
    assert events.calls == []


async def test_a_shared_channel_or_a_guest_suggests_an_external_room(slack, events, ana, general):
    await slack.say(ana, await slack.add_channel("partners", shared=True), "hi")
    await slack.say(slack.add_user("Gus", guest=True), general, "hi")
    await slack.acknowledged()
    assert [message.room_kind for message in events.of("received")] == [RoomKind.EXTERNAL] * 2


async def test_a_message_arrives_when_its_authors_name_cannot(slack, events, ana):
    slack.fail("users.info", "rate_limit")
    await slack.say(ana, slack.dm(ana), "one")
    await slack.say(ana, slack.dm(ana), "two")
    await slack.acknowledged()
    assert [message.author_name for message in events.of("received")] == [ana, "Ana"]


async def test_a_forwarded_message_and_a_preview_are_quotes(slack, events, ana):
    share = {"is_share": True, "author_name": "Dana", "text": f"I quit &amp; told <@{ana}>"}
    preview = {"from_url": "https://a.example", "text": "A web page"}
    await slack.say(ana, slack.dm(ana), "True?", attachments=[share, preview])
    await slack.acknowledged()
    [message] = events.of("received")
    assert message.text == "True?"
    assert message.quotes == (
        Quote("Dana", "I quit & told @Ana", is_kept=True),
        Quote("a link's preview", "A web page", is_kept=True),
    )


async def test_files_are_described_even_when_slack_sends_a_bare_id(slack, events, ana, general):
    said = await slack.say(ana, general, "", files=[("a.txt", "text/plain", b"abc")])
    bare = [{"id": id, "file_access": "check_file_info"} for id in (said.files[0].id, "F404")]
    slack.emit(said.events[0]["event"] | {"files": bare})
    await slack.acknowledged()
    full, looked_up = (message.attachments for message in events.of("received"))
    assert full == looked_up[:1] == (Attachment("a.txt", "text/plain", 3, said.files[0].id),)
    assert looked_up[1].key == "F404"


async def test_an_edit_is_reported_and_a_link_preview_is_not(slack, events, ana, general):
    said = await slack.say(ana, general, "Olso", mention=True)
    await slack.unfurl(said)
    await slack.edit(said, "Oslo & Porto")
    await slack.acknowledged()
    assert events.of("edited") == [(MessageRef(general, said.key), "Oslo & Porto")]


async def test_deleted_replies_and_tombstoned_roots_are_reported(slack, events, ana, general):
    root = await slack.say(ana, general, "root")
    reply = await slack.say(ana, general, "reply", thread=root)
    await slack.delete(root)
    await slack.delete(reply)
    await slack.acknowledged()
    assert events.of("deleted") == [[MessageRef(general, m.key)] for m in (root, reply)]
    assert events.of("edited") == []


CHANGED = ("readers_changed", RoomRef(SPACE, "C1"))


@pytest.mark.parametrize(
    ("event", "calls"),
    [
        ({"type": "channel_deleted"}, [("channel_deleted", SPACE, "C1")]),
        ({"type": "group_deleted"}, [("channel_deleted", SPACE, "C1")]),
        ({"type": "channel_shared"}, [CHANGED]),
        ({"type": "channel_unshared"}, [CHANGED]),
        ({"type": "member_joined_channel", "user": "U1"}, [CHANGED]),
        ({"type": "member_left_channel", "user": "U1"}, [CHANGED]),
        ({"type": "message", "subtype": "channel_convert_to_private"}, [CHANGED]),
        ({"type": "message", "subtype": "channel_convert_to_public"}, [CHANGED]),
        (
            {"type": "channel_id_changed", "old_channel_id": "G1", "new_channel_id": "C1"},
            [("channel_moved", SPACE, "G1", "C1"), CHANGED],
        ),
        ({"type": "app_uninstalled"}, [("left", SPACE)]),
        ({"type": "tokens_revoked", "tokens": {"bot": ["U0RAPPORT"]}}, [("left", SPACE)]),
        ({"type": "tokens_revoked", "tokens": {"oauth": ["U1"]}}, []),
    ],
)
async def test_changes_to_the_workspace_are_reported_without_the_token(slack, events, event, calls):
    slack.api.installed = False
    slack.emit(event | {"channel": "C1"})
    await slack.acknowledged()
    assert events.calls == calls


async def test_deactivation_return_and_becoming_a_guest_are_reported(slack, events, ana):
    await slack.add_channel("others", members={slack.workspace.bot})
    hers = RoomRef(SPACE, await slack.add_channel("hers", members={ana}))
    await slack.change_user(ana, deleted=True)
    await slack.change_user(ana, deleted=False)
    await slack.change_user(ana, is_restricted=True)
    await slack.change_user(ana, is_restricted=False)
    await slack.acknowledged()
    account = slack.account(ana)
    assert events.calls == [
        ("left", account),
        ("returned", account),
        ("returned", account),
        ("membership_changed", SPACE, account, [hers]),
        ("returned", account),
        ("membership_changed", SPACE, account, None),
    ]
