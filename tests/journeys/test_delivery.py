import asyncio
import time

import pytest

from rapport_bots.slack.renderer import SlackRenderer
from rapport_bots.turns.runner import MAX_ATTEMPTS
from rapport_graph.prompt import build_prompt
from rapport_memory.db import turns
from rapport_memory.db.database import DatabaseDown
from rapport_memory.db.startup import connect
from rapport_memory.models.errors import NOTICE, KeyRefused
from tests.fakes.model import CUT, Failure, ToolCall, in_turn
from tests.running import idle, until

pytestmark = pytest.mark.both_platforms


def echo(request):
    return f"re {request.last_line.rpartition(' ')[2]}"


async def test_a_repeated_event_gets_one_reply_also_after_a_restart(place, model):
    await place.start()
    said = await place.ask(place.ana, place.general, "Hello")
    await place.redeliver(said)
    await place.stop()
    await place.start()
    await place.redeliver(said)
    await place.settle(place.ana, place.general)
    assert place.answers(said) == ["Noted."]
    assert len(model.prompts) == 2


async def test_text_streams_into_one_message(place, model):
    await place.start()
    model.answer = ["First half,", more := asyncio.Event(), " second half."]
    said = await place.say(place.ana, place.general, "Hello", mention=True)
    await place.until(lambda: [post.text for post in place.bot_messages()] == ["First half,"])
    more.set()
    await place.answered(said)
    [post] = place.bot_messages(place.replies_to(said)[0].channel)
    assert (post.text, post.streaming) == ("First half, second half.", False)


async def test_mentions_that_finish_in_reverse_are_each_under_their_own_question(place, model):
    await place.start()
    gates = {f"q{number}": asyncio.Event() for number in range(5)}
    model.answer = lambda request: [gates[echo(request)[3:]], echo(request)]
    said = [await place.say(place.ana, place.general, name, mention=True) for name in gates]
    for message, gate in reversed(list(zip(said, gates.values(), strict=True))):
        gate.set()
        await place.until(lambda message=message: place.replies_to(message))
    await idle(place.db)
    assert [place.answers(message) for message in said] == [[f"re {name}"] for name in gates]


async def test_messages_sent_during_a_slow_answer_are_answered_in_order(place, model):
    await place.start()
    dm, gate = place.dm(place.ana), asyncio.Event()
    model.answer = lambda request: [gate, echo(request)]
    said = [await place.say(place.ana, dm, f"q{number}") for number in range(4)]
    await place.until(lambda: model.prompts)
    gate.set()
    await place.answered(said[-1])
    assert [place.answers(message) for message in said] == [[f"re q{n}"] for n in range(4)]
    assert model.prompts[-1].texts[1:-1] == ["q0", "re q0", "q1", "re q1", "q2", "re q2"]


@pytest.mark.parametrize("operation", ["post", "update"])
@pytest.mark.parametrize("how", ["rate_limit", "error", "lost_response"])
async def test_the_final_text_arrives_once_whatever_the_platform_does(place, model, operation, how):
    await place.start()
    more = asyncio.Event()
    model.answer = ["One,", more, " two."]
    place.fail(operation, how, times=1 if how == "lost_response" else 2)
    said = await place.say(place.ana, place.general, "Hello", mention=True)
    await place.until(lambda: (operation == "post" and model.prompts) or place.bot_messages())
    more.set()
    await place.answered(said)
    assert place.answers(said) == ["One, two."]
    assert not place.api.failures[operation]


async def test_a_long_answer_continues_and_pings_nobody(place, model):
    await place.start()
    model.answer = ["@everyone <!chan", "nel> <@1> ", "字" * 13_000]
    said = await place.ask(place.ana, place.general, "Hello")
    assert len(place.answers(said)) > 1
    assert "".join(place.answers(said)).count("字") == 13_000
    assert not place.pings


async def test_a_shorter_second_try_leaves_no_part_of_the_first(place, model):
    await place.start()
    model.answer = in_turn(["word " * 3000, cut := asyncio.Event(), CUT], "Short.")
    said = await place.say(place.ana, place.general, "Hello", mention=True)
    await place.until(lambda: len(place.bot_messages()) > 1)
    cut.set()
    await place.answered(said)
    assert place.answers(said) == ["Short."]


async def test_a_question_deleted_during_its_answer_leaves_nothing(place, model):
    await place.start()
    model.answer = ["Half", asyncio.Event()]
    said = await place.say(place.ana, place.general, "Hello", mention=True)
    await place.until(place.bot_messages)
    await place.delete(said)
    await place.until(lambda: not place.bot_messages())
    await idle(place.db)
    assert place.bot_messages() == []


async def test_an_answer_that_an_erasure_overtakes_is_written_again_without_it(place, model, world):
    await place.start()
    dm = place.dm(place.ana)
    source = await place.ask(place.ana, place.general, "My locker is ZEBRA-41.")
    model.answer = in_turn([erased := asyncio.Event(), "ZEBRA-41"], "I don't know.")
    said = await place.say(place.ana, dm, "Which is my locker?")
    await place.until(lambda: len(model.prompts) == 2)
    await place.delete(source)

    async def is_erased():
        return "ZEBRA" not in await world.dump()

    await until(is_erased)
    erased.set()
    await place.answered(said)
    assert place.answers(said) == ["I don't know."]
    assert await is_erased()


@pytest.mark.parametrize("elsewhere", [False, True])
async def test_a_reply_goes_with_the_message_that_it_recalled(on_slack, model, world, elsewhere):
    await on_slack.start()
    ana, dm = on_slack.ana, on_slack.dm(on_slack.ana)
    said = await on_slack.ask(ana, on_slack.general if elsewhere else dm, "My locker is ZEBRA-41.")
    model.answer = "Some filler. " * 300
    for _ in range(2):  # until it has left the window
        await on_slack.ask(ana, dm, "Go on.")
    model.answer = "It is ZEBRA-41."
    await on_slack.ask(ana, dm, "Which is my locker?")
    assert "ZEBRA-41" in model.prompts[-1].texts[-1]
    await on_slack.delete(said)
    await until(lambda: _is_gone(world, "ZEBRA"))


async def _is_gone(world, word):
    return word not in await world.dump()


async def test_an_answer_erased_while_the_platform_is_down_is_never_posted(on_slack, model, world):
    place = on_slack
    await place.start()
    source = await place.ask(place.ana, place.general, "My locker is ZEBRA-41.")
    model.answer = in_turn("It is ZEBRA-41.", "I don't know.")
    place.fail("post", "error", times=100)
    said = await place.say(place.ana, place.dm(place.ana), "Which is my locker?")

    async def holds(text, wanted):
        return (text in await world.dump()) == wanted

    await until(lambda: holds("It is ZEBRA", True))
    await place.delete(source)
    await until(lambda: holds("ZEBRA", False))
    await until(lambda: holds("I don't know.", True))
    place.api.failures["post"].clear()
    await place.answered(said)
    assert place.answers(said) == ["I don't know."]


async def test_a_written_pause_covers_the_message_queued_behind_it(on_slack, world):
    place, dm = on_slack, on_slack.dm(on_slack.ana)
    await place.start("slack")
    for text in ("memory pause", "My locker is ZEBRA-41."):
        said = await place.say(place.ana, dm, text)
        await place.acknowledged()
    async with place.db.connection() as conn:  # both arrived long after they were written
        await conn.execute("UPDATE turns SET queued_at = now() + interval '1 minute'")
    await place.start("worker")
    await place.answered(said)
    async with place.db.connection() as conn:
        assert await conn.column("SELECT thread_only FROM messages") == [True, True]


async def test_an_answer_that_ends_while_its_first_post_is_in_flight_is_one_message(
    on_slack, model, world, monkeypatch
):
    in_flight, may_land, post = asyncio.Event(), asyncio.Event(), SlackRenderer.post

    async def post_slowly(*arguments, **options):
        in_flight.set()
        await may_land.wait()
        return await post(*arguments, **options)

    async def is_recorded():
        return "One, two." in await world.dump()

    monkeypatch.setattr(SlackRenderer, "post", post_slowly)
    await on_slack.start()
    model.answer = ["One,", in_flight, " two."]
    said = await on_slack.say(on_slack.ana, on_slack.general, "Hello", mention=True)
    await until(is_recorded)
    may_land.set()
    await on_slack.answered(said)
    assert [each.text for each in on_slack.bot_messages()] == ["One, two."]


async def test_forgetting_all_during_a_reply_refuses_the_late_write(place, model, world):
    await place.start()
    dm = place.dm(place.ana)
    model.answer = [erased := asyncio.Event(), "ZEBRA-41, noted."]
    await place.say(place.ana, dm, "My locker is ZEBRA-41.")
    await place.until(lambda: model.prompts)
    question = await place.command(place.ana, dm, "/memory forget all")
    await place.press(place.ana, question, question.buttons[0])
    erased.set()
    await idle(place.db)
    assert "ZEBRA" not in await world.dump()


async def test_the_model_is_asked_again_when_it_says_to(on_slack, model):
    await on_slack.start()
    asked_at = []
    replies = in_turn(Failure(429, {"Retry-After": "2"}), "Here.")
    model.answer = lambda request: asked_at.append(time.monotonic()) or replies(request)
    said = await on_slack.ask(on_slack.ana, on_slack.general, "Hello")
    assert on_slack.answers(said) == ["Here."]
    assert asked_at[1] - asked_at[0] >= 2


async def test_a_silent_stream_times_out_and_is_tried_again(on_discord, model):
    await on_discord.start(model_timeout=2)
    model.answer = in_turn(["", asyncio.Event()], "Here.")
    dm = on_discord.dm(on_discord.ana)
    first = await on_discord.say(on_discord.ana, dm, "Hello")
    later = await on_discord.ask(on_discord.ana, dm, "Still there?")
    assert on_discord.answers(first) == on_discord.answers(later) == ["Here."]


@pytest.mark.parametrize(
    ("reply", "calls", "notice"),
    [("<think>x</think>", 2, NOTICE), (Failure(401), 1, KeyRefused.notice)],
)
async def test_a_failing_model_gets_one_notice_and_the_thread_goes_on(
    place, model, reply, calls, notice
):
    await place.start()
    model.answer = reply
    failed = await place.ask(place.ana, place.dm(place.ana), "Hello")
    assert (place.answers(failed), len(model.prompts)) == ([notice], calls)
    model.answer = "Back."
    assert place.answers(await place.ask(place.ana, place.dm(place.ana), "Again")) == ["Back."]


async def test_a_turn_that_keeps_killing_its_worker_gets_one_notice(place, model, db):
    await place.start("slack" if "SLACK_BOT_TOKEN" in place.env else "discord")
    dm = place.dm(place.ana)
    poison = await place.say(place.ana, dm, "Poison")

    async def has_crashed_enough():
        async with db.connection() as conn:
            return await conn.execute("UPDATE turns SET attempts = %s", [MAX_ATTEMPTS])

    await until(has_crashed_enough)
    await place.start("worker")
    after = await place.ask(place.ana, dm, "Next")
    assert (place.answers(poison), place.answers(after)) == ([NOTICE], ["Noted."])


async def test_a_turn_that_fails_at_every_try_gets_one_notice(on_slack, model, monkeypatch):
    def break_on_poison(turn, *others):
        if turn.question.text == "Poison":
            tries.append(turn.question.id)
            raise RuntimeError
        return build_prompt(turn, *others)

    tries, dm = [], on_slack.dm(on_slack.ana)
    monkeypatch.setattr("rapport_graph.model_call.build_prompt", break_on_poison)
    await on_slack.start()
    said = [await on_slack.ask(on_slack.ana, dm, text) for text in ("Poison", "Next")]
    assert list(map(on_slack.answers, said)) == [[NOTICE], ["Noted."]]
    assert len(tries) == MAX_ATTEMPTS


async def test_a_stopped_worker_hands_back_and_the_same_message_is_completed(
    place, model, monkeypatch
):
    monkeypatch.setattr("rapport_service.worker.GRACE_SECONDS", 0)
    await place.start()
    model.answer = in_turn(
        ToolCall("search_memory", {"query": "x"}), ["Half", asyncio.Event()], "The whole answer."
    )
    said = await place.say(place.ana, place.general, "Hello", mention=True)
    await place.until(lambda: place.answers(said) == ["Half"])
    [begun] = place.bot_messages()
    await place.stop()
    await place.start()
    await place.answered(said)
    assert [(post.key, post.text) for post in place.replies_to(said)] == [
        (begun.key, "The whole answer.")
    ]


async def test_a_busy_thread_makes_way_for_another(on_slack, model, monkeypatch):
    monkeypatch.setattr("rapport_service.worker.THREAD_SECONDS", 0)
    await on_slack.start("slack")
    for user, text in [(on_slack.ana, "a1"), (on_slack.ana, "a2"), (on_slack.ben, "b1")]:
        await on_slack.say(user, on_slack.dm(user), text)
        await on_slack.acknowledged()
    async with on_slack.db.connection() as conn:  # a2's own job found the thread taken
        await conn.execute(
            """DELETE FROM procrastinate_jobs WHERE id =
            (SELECT id FROM procrastinate_jobs WHERE task_name = 'answer'
                ORDER BY id OFFSET 1 LIMIT 1)"""
        )
    await on_slack.start("worker", concurrency=1)
    await idle(on_slack.db)
    assert [prompt.last_line for prompt in model.prompts] == ["a1", "b1", "a2"]


async def test_a_dead_workers_turn_goes_before_the_backlog(on_slack, model):
    await on_slack.start("slack")
    for name in ("first", "second", "begun"):
        user = on_slack.add_user(name)
        await on_slack.say(user, on_slack.dm(user), name)
        await on_slack.acknowledged()
    async with on_slack.db.connection() as conn:
        await conn.execute(
            """UPDATE turns SET attempts = 1, queued_at = now() - interval '1 minute'
            WHERE id = (SELECT max(id) FROM turns)"""
        )
    model.answer = [swept := asyncio.Event(), "Noted."]
    await on_slack.start("worker", concurrency=1)

    async def is_swept():
        async with on_slack.db.connection() as conn:
            return await conn.execute("SELECT FROM procrastinate_jobs WHERE priority > 0")

    await until(is_swept)
    swept.set()
    await idle(on_slack.db)
    assert model.prompts[-1].last_line == "second"


async def test_the_next_turn_works_after_the_server_closes_idle_connections(on_slack, database_url):
    await on_slack.start()
    await on_slack.settle(on_slack.ana, on_slack.general)
    async with await connect(database_url) as raw:
        await raw.execute(
            """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE datname = current_database() AND pid <> pg_backend_pid()"""
        )
    said = await on_slack.ask(on_slack.ana, on_slack.general, "Hello")
    assert on_slack.answers(said) == ["Noted."]


async def test_messages_that_arrive_in_an_outage_keep_their_order(on_slack, model, monkeypatch):
    await on_slack.start()
    failures, add = [DatabaseDown] * 5, turns.add_question

    async def add_after_an_outage(*arguments, **options):
        if failures:
            raise failures.pop()
        return await add(*arguments, **options)

    monkeypatch.setattr(turns, "add_question", add_after_an_outage)
    on_slack.delivery.ack_seconds, model.answer = 60, echo  # so no retry by Slack helps
    dm = on_slack.dm(on_slack.ana)
    said = [await on_slack.say(on_slack.ana, dm, f"q{number}") for number in range(3)]
    await on_slack.answered(said[-1])
    assert [post.text for post in on_slack.bot_messages()] == ["re q0", "re q1", "re q2"]


async def test_nul_and_lone_surrogates_are_stored_and_answered(place, model):
    await place.start()
    model.answer = "a\0b\ud800c"
    dm = place.dm(place.ana)
    said = await place.ask(place.ana, dm, "I like x\0y\udfffz")
    await place.ask(place.ana, dm, "Again")
    assert place.answers(said) == ["a\ufffdb\ufffdc"]
    assert "x\ufffdy\ufffdz" in model.prompts[-1].text
