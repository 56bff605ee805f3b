import pytest

from rapport_bots.platform.client import ReplyTarget
from rapport_bots.platform.errors import PermanentError, TransientError
from rapport_memory.refs import MessageRef, Platform, RoomRef, SpaceRef, ThreadRef
from tests.fakes.slack.workspace import SlackError


def question(slack, message):
    asker, ref = slack.account(message.user), MessageRef(message.channel, message.key)
    if message.channel == slack.dm(message.user):
        return ReplyTarget(ref, ThreadRef(RoomRef.direct(asker), message.channel), asker, "")
    room = RoomRef(SpaceRef(Platform.SLACK, slack.team), message.channel)
    return ReplyTarget(
        ref, ThreadRef(room, message.channel, message.thread or message.key), asker, ""
    )


@pytest.fixture
def place():
    return "thread"


@pytest.fixture
async def asked(slack, ana, general, place):
    return await slack.say(ana, general if place == "thread" else slack.dm(ana), "Why?")


@pytest.fixture
def new_renderer(slack, client, asked):
    return lambda: client.renderer(question(slack, asked))


@pytest.fixture
def renderer(new_renderer):
    return new_renderer()


def shown(slack):
    return [(message.text, message.streaming) for message in slack.bot_messages()]


everywhere = pytest.mark.parametrize("place", ["thread", "dm"])


async def test_a_reply_in_a_thread_is_a_native_stream(slack, renderer, asked):
    post = await renderer.post(0, "Be", final=False)
    await renderer.update(post, "Be", final=False)
    await renderer.update(post, "Because", final=False)
    assert [(m.text, m.streaming) for m in slack.replies_to(asked)] == [("Because", True)]
    await renderer.update(post, "Because.", final=True)
    assert [(m.text, m.streaming) for m in slack.replies_to(asked)] == [("Because.", False)]
    assert "chat.update" not in slack.api.calls


async def test_a_code_block_streams_without_an_edit(slack, renderer):
    answer = "Run:\n\n```python\nprint(1)\nprint(2)\n```\n\nDone."
    post = await renderer.post(0, "Run", final=False)
    for end in range(4, len(answer) + 1):
        await renderer.update(post, renderer.parts(answer[:end])[0], final=end == len(answer))
    assert shown(slack) == [(answer, False)]
    assert "chat.update" not in slack.api.calls


async def test_a_stream_names_the_home_of_an_asker_from_another_organisation(slack, client):
    channel = await slack.add_channel("partners", shared=True)
    asked = await slack.say(slack.add_user("Eve", team_id="T0OTHER"), channel, "Why?")
    await client.renderer(question(slack, asked)).post(0, "Be", final=False)
    assert shown(slack) == [("Be", True)]


@everywhere
async def test_without_streams_a_reply_is_edited_more_slowly(slack, renderer, asked):
    slack.methods.streams_allowed = False
    post = await renderer.post(0, "Be", final=False)
    await renderer.update(post, "Because", final=False)
    assert shown(slack) == [("Because", False)]
    assert 60 / renderer.pace <= 50
    assert [m.thread for m in slack.replies_to(asked)] == [
        question(slack, asked).thread.key or None
    ]


@pytest.mark.parametrize("final", [False, True])
async def test_a_stream_that_slack_ended_is_finished_by_editing(slack, renderer, final):
    post = await renderer.post(0, "Be", final=False)
    slack.bot_messages()[0].streaming = False
    await renderer.update(post, "Because", final=final)
    assert shown(slack) == [("Because", False)]


async def test_text_that_does_not_extend_the_stream_replaces_it(slack, renderer):
    post = await renderer.post(0, "Be", final=False)
    await renderer.update(post, "Since", final=False)
    assert shown(slack) == [("Since", False)]


@everywhere
@pytest.mark.parametrize("final", [False, True])
@pytest.mark.parametrize("how", ["rate_limit", "error", "lost_response"])
async def test_an_update_tried_again_neither_loses_nor_doubles_text(slack, renderer, how, final):
    post = await renderer.post(0, "Be", final=False)
    slack.fail("update", how)
    with pytest.raises(TransientError) as raised:
        await renderer.update(post, "Because", final=final)
    assert raised.value.retry_after == (how == "rate_limit")
    await renderer.update(post, "Because.", final=True)
    assert shown(slack) == [("Because.", False)]


@everywhere
@pytest.mark.parametrize("final", [False, True])
async def test_a_post_whose_response_was_lost_is_found_not_resent(slack, new_renderer, final):
    slack.fail("post", "lost_response")
    with pytest.raises(TransientError):
        await new_renderer().post(0, "Be", final=final)
    successor = new_renderer()
    await successor.update(await successor.find(0, None), "Since", final=True)
    assert shown(slack) == [("Since", False)]


@everywhere
async def test_another_worker_completes_a_recorded_post(slack, new_renderer, asked):
    post = await new_renderer().post(0, "Be", final=False)
    await new_renderer().update(post, "Because.", final=True)
    assert [(m.text, m.streaming) for m in slack.replies_to(asked)] == [("Because.", False)]


@everywhere
async def test_find_takes_no_other_post_for_the_one_it_seeks(slack, client, renderer, asked, place):
    thread = asked if place == "thread" else None
    later = await slack.say(asked.user, asked.channel, "And?", thread=thread)
    await slack.say(asked.user, asked.channel, "Beep", thread=thread, bot_id="B0OTHER")
    await client.send_file(slack.account(asked.user), "export.json", b"{}")
    first = await renderer.post(0, "Be", final=False)
    await renderer.update(first, "Because", final=True)
    second = await renderer.post(1, "More", final=True)
    slack.methods.page_size = 1
    assert await client.renderer(question(slack, later)).find(0, None) is None
    assert await renderer.find(0, None) == first
    assert await renderer.find(1, first) == second
    assert await renderer.find(2, first) is None


@pytest.mark.parametrize("final", [False, True])
async def test_nothing_stays_in_the_channel_when_the_question_is_gone(
    slack, renderer, asked, final
):
    await slack.delete(asked)
    await renderer.signal()
    with pytest.raises(PermanentError):
        await renderer.post(0, "Because", final=final)
    assert (shown(slack), await renderer.find(0, None)) == ([], None)


async def test_a_status_shows_in_a_thread_until_closed(slack, renderer, asked):
    await renderer.signal()
    await renderer.signal()
    assert slack.methods.statuses == {(asked.channel, asked.key): "is thinking…"}
    assert slack.api.calls.count("assistant.threads.setStatus") == 1
    await renderer.close()
    assert not any(slack.methods.statuses.values())


@pytest.mark.parametrize("place", ["dm"])
async def test_a_reaction_stands_in_for_the_status_in_a_dm(new_renderer, renderer, asked):
    await new_renderer().signal()
    await renderer.signal()
    assert asked.reactions == {"eyes"}
    await renderer.close()
    assert asked.reactions == set()


async def test_a_reaction_stands_in_for_a_status_that_slack_refuses(slack, renderer, asked):
    def withdrawn(args):
        raise SlackError("method_deprecated")

    slack.methods.assistant_threads_setStatus = withdrawn
    await renderer.signal()
    assert asked.reactions == {"eyes"}
    await renderer.close()
    assert asked.reactions == set()


async def test_a_burst_of_streams_is_told_how_long_to_wait(slack, renderer):
    slack.api.minute = 600
    for index in range(20):
        await renderer.post(index, "Be", final=False)
    with pytest.raises(TransientError) as raised:
        await renderer.post(20, "Be", final=False)
    assert 1 < raised.value.retry_after <= 600
    await renderer.post(20, "Because.", final=True)
    assert shown(slack)[20:] == [("Because.", False)]


async def test_deleting_twice_is_harmless(slack, renderer):
    post = await renderer.post(0, "Be", final=False)
    await renderer.delete(post)
    await renderer.delete(post)
    assert shown(slack) == []


@everywhere
async def test_no_prefix_of_an_answer_pings_or_unfurls(slack, renderer, ana):
    answer = f"Hi <!channel> `<!here>` <@{ana}> https://a.example/"
    post = await renderer.post(0, "Hi", final=False)
    for end in range(3, len(answer) + 1):
        await renderer.update(post, renderer.parts(answer[:end])[0], final=end == len(answer))
    await renderer.post(1, renderer.parts(answer)[0], final=True)
    assert (slack.pings, slack.unfurls) == ([], [])


@everywhere
async def test_a_long_answer_arrives_whole(slack, renderer):
    for index, part in enumerate(renderer.parts("語" * 13_000)):
        await renderer.update(await renderer.post(index, part[:9], final=False), part, final=True)
    assert "".join(message.text for message in slack.bot_messages()).count("語") == 13_000
