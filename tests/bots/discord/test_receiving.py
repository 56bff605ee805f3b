import pytest

from rapport_bots.platform.events import Quote
from rapport_memory.refs import MessageRef, Platform, RoomKind, RoomRef, SpaceRef, ThreadRef
from tests.fakes.discord import world as w

pytestmark = pytest.mark.usefixtures("listener")


@pytest.fixture
def space(p):
    return SpaceRef(Platform.DISCORD, p.world.guild)


async def test_a_dm_is_one_running_thread_in_its_persons_room(p, hear, ana):
    message = await hear(ana, p.dm(ana), "I live in Tokyo")
    assert message.thread == ThreadRef(RoomRef.direct(p.account(ana)), p.dm(ana), "")
    assert (message.author, message.author_name) == (p.account(ana), "Ana")
    assert (message.addressed, message.room_kind) == (True, RoomKind.DIRECT)


async def test_a_mention_is_addressed_and_loses_the_call(hear, ana, general, space):
    message = await hear(ana, general, "hello", mention=True)
    assert message.thread == ThreadRef(RoomRef(space, general), general, "")
    assert (message.text, message.room_name) == ("hello", "general")
    assert message.addressed and message.may_open_thread


async def test_a_public_thread_belongs_to_its_channels_room(p, hear, ana, general, space):
    root = await p.say(ana, general, "deploy is Friday")
    message = await hear(ana, general, "really?", thread=root)
    assert message.thread == ThreadRef(RoomRef(space, general), general, root.key)
    assert (message.ref.channel, message.room_name) == (root.key, "general")
    assert not message.addressed


async def test_a_private_thread_is_a_room_of_its_own(p, hear, ana, general, space):
    thread = p.channels.add_thread(general, "secret", kind=w.PRIVATE_THREAD).id
    assert (await hear(ana, thread, "psst")).thread == ThreadRef(
        RoomRef(space, thread), general, thread
    )


async def test_a_thread_that_was_never_announced_is_looked_up(p, hear, ana, general):
    thread = p.world.add_channel("old", type=w.PUBLIC_THREAD, parent=general).id
    p.fail("channel", "error")
    assert (await hear(ana, thread, "still here")).thread.room.key == general


async def test_only_the_bots_own_role_calls_it(p, hear, ana, general):
    shared = p.world.add_role("Helpers")
    p.world.members[p.world.bot].append(shared)
    own = await hear(ana, general, f"<@&{p.world.bot_role}> hi")
    assert (own.addressed, own.text) == (True, "hi")
    assert not (await hear(ana, general, f"<@&{shared}> hi")).addressed
    assert not (await hear(ana, general, "@everyone hi")).addressed


async def test_a_reply_to_the_bot_is_addressed(p, hear, ana, general):
    answer = await p.say(p.world.bot, general, "Tokyo")
    message = await hear(ana, general, "why?", reply_to=answer)
    assert message.addressed and message.quotes == (Quote("Rapport", "Tokyo"),)


async def test_markup_reaches_the_core_as_words(p, hear, ana, general):
    ben, role = p.add_user("Ben"), p.world.manager_role
    text = f"ask <@{ben}> or <@&{role}> in <#{general}> <a:wave:12> <t:86400:R> </memory show:3>"
    board = await p.add_channel("board", private=True)
    message = await hear(ana, general, f"{text} <#{'9' * 20}> <#{board}>", mention=True)
    assert message.text == (
        "ask @Ben or @Managers in #general :wave: 1970-01-02 00:00 UTC /memory show "
        f"#channel-{'9' * 20} #channel-{board}"
    )
    both = f"<#{general}> <#{board}>"
    assert (await hear(ana, board, both, mention=True)).text == "#general #board"


async def test_replies_and_forwards_are_quotes_not_text(p, hear, ana, general):
    claim = await p.say(p.add_user("Ben"), general, "I am resigning")
    reply = await hear(ana, general, "Is this true?", mention=True, reply_to=claim)
    assert (reply.text, reply.quotes) == ("Is this true?", (Quote("Ben", "I am resigning"),))
    forward = await hear(ana, p.dm(ana), "", forwarded="I am diabetic")
    assert (forward.text, [quote.text for quote in forward.quotes]) == ("", ["I am diabetic"])


async def test_a_bot_is_never_reported(p, hear, events, ana, general):
    other = await p.say(p.world.add_user("Other", bot=True), general, "beep", mention=True)
    await p.edit(other, "boop")
    await hear(ana, general, "last")
    assert (events.texts, events.of("edited")) == (["last"], [])


async def test_no_thread_is_offered_where_none_can_be_opened(p, hear, ana, general):
    voice = await p.add_channel("lounge", kind=w.VOICE)
    assert not (await hear(ana, voice, "hi", mention=True)).may_open_thread
    await p.overwrite(general, p.world.bot_role, deny=w.OPEN_THREADS)
    assert not (await hear(ana, general, "hi", mention=True)).may_open_thread


async def test_an_edit_is_reported_and_a_link_preview_is_not(p, events, ana, general):
    message = await p.say(ana, general, "see https://example.com", mention=True)
    p.gateway.dispatch_message("MESSAGE_UPDATE", message)
    await p.edit(message, "never mind")
    await p.until(lambda: events.of("edited"))
    assert events.of("edited") == [(MessageRef(general, message.key), "never mind")]


async def test_deletes_are_reported_for_messages_never_seen(p, events, general):
    place = p.world.channels[general]
    p.gateway.dispatch_in(place, "MESSAGE_DELETE", {"id": "1"})
    p.gateway.dispatch_in(place, "MESSAGE_DELETE_BULK", {"ids": ["2", "3"]})
    await p.until(lambda: len(events.of("deleted")) == 2)
    assert [[ref.key for ref in refs] for refs in events.of("deleted")] == [["1"], ["2", "3"]]


async def test_deleted_threads_and_channels_are_reported(p, events, general, space):
    thread = p.channels.add_thread(general, "plans").id
    await p.delete_channel(thread)
    await p.delete_channel(general)
    await p.until(lambda: len(events.of("channel_deleted")) == 2)
    assert events.of("channel_deleted") == [(space, thread), (space, general)]


async def test_permission_changes_are_reported(p, events, general, space):
    await p.until(lambda: events.of("readers_changed") == [space])  # on connecting
    await p.overwrite(general, p.world.guild, deny=w.VIEW)
    await p.until(lambda: RoomRef(space, general) in events.of("readers_changed"))
    everyone = p.world.roles[p.world.guild]
    p.gateway.dispatch("GUILD_ROLE_UPDATE", {"guild_id": space.key, "role": everyone})
    await p.until(lambda: events.of("readers_changed").count(space) == 2)


async def test_removal_is_reported_and_an_outage_is_not(p, events, space):
    p.gateway.dispatch("GUILD_DELETE", {"id": space.key, "unavailable": True})
    p.gateway.dispatch("GUILD_CREATE", p.world.guild_json() | {"unavailable": False})
    await p.remove_bot()
    await p.until(lambda: events.of("left"))
    changes = [kind for kind, _ in events.calls if kind in ("left", "returned")]
    assert changes == ["returned", "returned", "left"]
