import pytest

from rapport_bots.platform.cards import Card
from rapport_bots.platform.client import ReplyTarget
from rapport_bots.platform.errors import PermanentError, TransientError
from rapport_memory.refs import MessageRef, Platform, RoomRef, SpaceRef, ThreadRef
from tests.fakes.discord import world as w


@pytest.fixture
def renderer_for(p, client):
    def make(message, in_line=False, title="A question"):
        room = RoomRef(SpaceRef(Platform.DISCORD, p.world.guild), message.channel)
        in_line = in_line or message.place.type == w.DM
        thread = ThreadRef(room, message.channel, "" if in_line else message.thread or message.key)
        ref = MessageRef(message.place.id, message.key)
        return client.renderer(ReplyTarget(ref, thread, p.account(message.author), title))

    return make


@pytest.fixture
async def asked(p, ana, general):
    return await p.say(ana, general, "hello", mention=True)


def shown(p):
    return [(each.text, each.thread) for each in p.bot_messages()]


async def test_a_mention_gets_a_thread_with_typing_and_then_text(p, renderer_for, asked):
    renderer = renderer_for(asked, title="🙂" * 300)
    await renderer.signal()
    assert p.channels.typing == [asked.key]
    await renderer.update(await renderer.post(0, "Hel", final=False), "Hello", final=True)
    assert shown(p) == [("Hello", asked.key)]
    assert p.replies_to(asked) == p.bot_messages()


@pytest.mark.parametrize("then", ["nothing", "rate_limit"])
async def test_a_thread_that_exists_is_used(p, renderer_for, asked, then):
    p.fail("open_thread", "lost_response")
    with pytest.raises(TransientError):
        await renderer_for(asked).signal()
    p.fail("open_thread", "rate_limit", times=then == "rate_limit")
    await renderer_for(asked).post(0, "Hello", final=True)
    assert shown(p) == [("Hello", asked.key)]


@pytest.mark.parametrize("why", ["refused", "rate_limit"])
async def test_without_a_thread_the_answer_replies_in_the_channel(p, renderer_for, asked, why):
    if why == "refused":
        await p.overwrite(asked.channel, p.world.bot_role, deny=w.OPEN_THREADS)
    else:
        p.fail("open_thread", "rate_limit")
    await renderer_for(asked).post(0, "Hello", final=True)
    assert [(each.thread, each.reply_to) for each in p.bot_messages()] == [(None, asked)]


async def test_a_worker_that_takes_over_continues_where_the_reply_is(p, renderer_for, asked):
    p.fail("open_thread", "rate_limit")
    first = await renderer_for(asked).post(0, "one", final=True)
    successor = renderer_for(asked)
    assert await successor.find(1, first) is None
    await successor.post(1, "two", final=True)
    assert shown(p) == [("one", None), ("two", None)]


@pytest.mark.parametrize("in_line", [True, False])
async def test_nothing_is_posted_for_a_deleted_question(p, renderer_for, asked, in_line):
    await p.delete(asked)
    with pytest.raises(PermanentError):
        await renderer_for(asked, in_line).post(0, "Hello", final=True)
    assert shown(p) == []


async def test_an_answer_does_not_need_the_history_permission(p, renderer_for, asked):
    await p.overwrite(asked.channel, p.world.bot_role, deny=w.READ_HISTORY)
    await renderer_for(asked, in_line=True).post(0, "Hello", final=True)
    assert shown(p) == [("Hello", None)]


async def test_a_repeated_post_is_one_message_with_the_newer_text(p, renderer_for, asked):
    p.fail("post", "lost_response")
    with pytest.raises(TransientError):
        await renderer_for(asked).post(0, "Hel", final=False)
    await renderer_for(asked).post(0, "Hello", final=True)
    assert shown(p) == [("Hello", asked.key)]


async def test_a_deleted_part_can_be_posted_again(p, renderer_for, asked):
    p.api.rate_window = 0
    renderer = renderer_for(asked)
    await renderer.delete(await renderer.post(0, "Hello", final=False))
    again = await renderer.post(0, "Hello", final=True)
    assert shown(p) == [("Hello", asked.key)]
    await renderer.delete(again)
    await renderer.delete(again)
    await renderer_for(asked).post(0, "Sorry", final=True)
    assert [each.text for each in p.replies_to(asked)] == ["Sorry"]


@pytest.mark.parametrize("where", ["new thread", "thread", "line", "dm", "fallback"])
async def test_a_lost_post_is_found_after_its_nonce_lapsed(p, client, renderer_for, asked, where):
    p.channels.nonce_seconds = 0
    ana, earlier = asked.author, None
    if where in ("thread", "dm"):
        place = (asked.channel, "?", asked) if where == "thread" else (p.dm(ana), "?")
        before, asked = await p.say(ana, *place), await p.say(ana, *place)
        earlier = await renderer_for(before).post(0, "to the one before", final=True)
    if where in ("line", "fallback"):
        other = await p.say(ana, asked.channel, "another", mention=True)
        await renderer_for(other, in_line=True).post(0, "to another", final=True)
        for _ in range(120):
            await p.say(ana, asked.channel, "chatter")
        p.fail("open_thread", "rate_limit", times=where == "fallback")
    await client.send_ephemeral(None, p.account(ana), Card("I remember what you tell me."))
    assert await renderer_for(asked, where == "line").find(0, earlier) is None
    p.fail("post", "lost_response")
    with pytest.raises(TransientError):
        await renderer_for(asked, where == "line").post(0, "Hel", final=False)

    successor = renderer_for(asked, where == "line")
    found = await successor.find(0, earlier)
    await successor.update(found, "Hello", final=True)
    assert [each.text for each in p.replies_to(asked)] == ["Hello"]
    assert await successor.find(1, found) is None


async def test_nothing_pings_or_unfurls_even_in_an_edit(p, renderer_for, asked):
    loud = f"@everyone <@{asked.author}> <@&{p.world.manager_role}> https://example.com"
    renderer = renderer_for(asked, in_line=True)
    await renderer.update(await renderer.post(0, loud, final=False), loud + " @here", final=True)
    assert (len(shown(p)), p.pings, p.unfurls) == (1, [], [])


async def test_every_part_of_a_long_answer_is_accepted(p, renderer_for, asked):
    renderer = renderer_for(asked)
    for index, part in enumerate(renderer.parts("```py\n" + "print('語')\n" * 550 + "```")):
        await renderer.post(index, part, final=True)
    assert sum(each.text.count("print") for each in p.replies_to(asked)) == 550


@pytest.mark.parametrize("how", ["rate_limit", "error", "lost_response"])
async def test_a_failed_update_is_reported_and_not_resent(p, renderer_for, asked, how):
    renderer = renderer_for(asked)
    post = await renderer.post(0, "Hel", final=False)
    p.fail("update", how)
    with pytest.raises(TransientError) as raised:
        await renderer.update(post, "Hello", final=True)
    assert p.api.calls.count("update") == 1
    assert raised.value.retry_after <= 0.2


async def test_an_exhausted_limit_is_reported_without_asking_discord(p, renderer_for, asked):
    p.api.rate_window = 600
    renderer = renderer_for(asked)
    for index in range(5):
        await renderer.post(index, "part", final=True)
    with pytest.raises(TransientError) as raised:
        await renderer.post(5, "part", final=True)
    assert raised.value.retry_after > 500 and p.api.rate_limited == 0


async def test_an_archived_thread_is_reopened_for_the_final_text(p, renderer_for, asked):
    renderer = renderer_for(asked)
    post = await renderer.post(0, "Hel", final=False)
    p.world.channels[asked.key].archived = True
    await renderer.update(post, "Hello", final=True)
    assert shown(p) == [("Hello", asked.key)]
