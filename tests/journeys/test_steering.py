import asyncio
import json
from types import SimpleNamespace

import pytest
from langchain_core.tools import tool

from rapport_bots.steering import ENDED, NOT_RATED, NOT_YOURS
from rapport_bots.turns.reply_sink import ReplySink
from rapport_memory.db import accounts
from rapport_memory.records import Slot
from rapport_memory.refs import RoomRef, ThreadRef
from rapport_memory.transfer import Exporter
from tests.fakes.model import Failure, ToolCall, in_turn
from tests.fakes.slack.surfaces import require
from tests.running import idle, until

STOPPED = "First half,\n\n*Stopped.*"
THUMBS = ["👍", "👎"]
TOOLS = f"{__name__}:check_tickets"
tickets = SimpleNamespace()


@tool
async def check_tickets(query: str) -> str:
    """Search the tickets."""
    try:
        await tickets.done.wait()
    except asyncio.CancelledError:
        tickets.cancelled = True
        raise
    return "None."


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    tickets.done, tickets.cancelled = asyncio.Event(), False
    for name in (
        "slack.renderer.STREAM_PACE",
        "slack.renderer.EDIT_PACE",
        "discord.renderer.DiscordRenderer.pace",
        "turns.turn.WATCH_SECONDS",
    ):
        monkeypatch.setattr(f"rapport_bots.{name}", 0.05)
    monkeypatch.setattr("rapport_bots.turns.stop.EVENT_SECONDS", 0.3)


async def column(place, query):
    async with place.db.connection() as conn:
        return await conn.column(query)


async def stored_replies(place):
    bodies = await column(place, "SELECT body FROM messages WHERE from_bot ORDER BY id")
    return list(map(place.db.cipher.decrypt, bodies))


async def half_answered(place, model, channel, question="Hello"):
    """Ask, and hold the model once its first words are shown. Later questions get "Noted."."""
    model.answer = in_turn(["First half,", more := asyncio.Event(), " second half."], "Noted.")
    said = await place.say(place.ana, channel, question, mention=channel != place.dm(place.ana))
    await until(lambda: column(place, "SELECT turn_id FROM drafts"))
    [answer] = place.replies_to(said)
    return said, answer, more


async def test_a_status_names_the_tool_and_not_its_arguments_and_then_goes(place, model):
    await place.start(tools=TOOLS)
    call = ToolCall("check_tickets", {"query": "LAYOFFS"})
    for channel, before in ((place.general, "Let me look."), (place.dm(place.ana), "")):
        tickets.done.clear()
        model.answer = in_turn([before, call], "All quiet.")
        said = await place.say(place.ana, channel, "Anything open?", mention=bool(before))
        await place.until(
            lambda s=said: place.status_of(s).lower().endswith("using check tickets…")
        )
        assert "LAYOFFS" not in repr(place.bot_messages())
        tickets.done.set()
        await place.answered(said)
        assert place.answers(said) == [f"{before}\n\nAll quiet.".strip()]
        assert (place.status_of(said), place.buttons_under(*place.replies_to(said))) == ("", THUMBS)


async def test_only_the_askers_button_stops_and_the_next_question_is_answered(place, model):
    await place.start()
    dm = place.dm(place.ana)
    said, answer, more = await half_answered(place, model, dm)
    [turn_id] = await column(place, "SELECT id FROM turns")
    press, ana = place.server.bots.inbox.pressed, place.account(place.ana)
    assert await press(place.account(place.ben), None, f"answer:stop:{turn_id}") == NOT_YOURS
    assert await column(place, "SELECT stopped FROM turns") == [None]

    await place.press_under(place.ana, answer, "Stop")
    await idle(place.db)
    more.set()
    assert place.answers(said) == await stored_replies(place) == [STOPPED]
    assert place.buttons_under(answer) == []
    assert await press(ana, None, f"answer:stop:{turn_id}") == ENDED
    [spent] = await column(place, "SELECT output_tokens FROM room_token_use WHERE purpose='answer'")
    assert 0 < spent < 5

    assert place.answers(await place.ask(place.ana, dm, "And now?")) == ["Noted."]
    assert STOPPED in model.prompts[-1].texts


async def test_typing_stop_cancels_the_tool_and_waits_behind_nothing(place, model):
    await place.start(tools=TOOLS)
    model.answer = in_turn(["First half,", ToolCall("check_tickets", {"query": "x"})], "Noted.")
    said = await place.say(place.ana, place.general, "Hello", mention=True)
    await place.until(lambda: "tickets" in place.status_of(said) and place.replies_to(said))
    await place.say(place.ben, place.general, "stop", thread=said)
    queued = await place.say(place.ana, place.general, "And this?", thread=said, mention=True)
    await until(lambda: column(place, "SELECT id FROM turns OFFSET 1"))
    assert await column(place, "SELECT stopped FROM turns") == [None, None]

    stop = await place.say(place.ana, place.general, "Stop!", thread=said, mention=True)
    await place.redeliver(stop)
    await place.answered(queued)
    assert [place.answers(each) for each in (said, queued, stop)] == [[STOPPED], ["Noted."], []]
    assert tickets.cancelled and not place.status_of(said)

    late = await place.ask(place.ana, place.general, "stop", thread=said)
    assert place.answers(late) == ["Noted."]  # with nothing to stop, it is a message


async def test_a_slow_model_gets_a_stop_button_before_its_first_word(place, model, monkeypatch):
    monkeypatch.setattr("rapport_bots.turns.streamer.SIGNAL_SECONDS", 0.05)
    await place.start()
    model.answer = [asyncio.Event()]
    said = await place.say(place.ana, place.dm(place.ana), "Hello")
    await place.until(lambda: model.prompts and place.status_of(said) == "Thinking…")
    await place.press_under(place.ana, *place.replies_to(said), "Stop")
    await idle(place.db)
    assert (place.answers(said), place.status_of(said)) == (["*Stopped.*"], "")


async def test_slacks_own_button_stops_for_the_asker_alone(on_slack, model):
    place = on_slack
    place.api.scopes.add("assistant:write")
    await place.start()
    whole = "First half, second half."
    for user, with_event, ending in (
        (place.ana, True, STOPPED),
        (place.ana, False, STOPPED),
        (place.ben, True, whole),
    ):
        said, answer, more = await half_answered(place, model, place.general)
        session = place.general, said.key
        assert place.methods.sessions[session] == "processing"
        place.stop_stream(user, answer, with_event)
        more.set()  # so the answer ends at the same moment
        await idle(place.db)
        assert place.answers(said) == (await stored_replies(place))[-1:] == [ending]
        assert place.methods.sessions[session] == "active"


async def test_a_stop_wins_until_the_final_text_is_sent(on_discord, model, monkeypatch):
    place = on_discord  # `test_slacks_own_button_stops_for_the_asker_alone` has Slack's race
    await place.start()
    said, answer, more = await half_answered(place, model, place.dm(place.ana))
    record = ReplySink.record

    async def record_and_be_stopped(*arguments):
        reply = await record(*arguments)
        await place.press_under(place.ana, answer, "Stop")
        await until(lambda: column(place, "SELECT id FROM turns WHERE stopped"))
        return reply

    monkeypatch.setattr(ReplySink, "record", record_and_be_stopped)
    more.set()
    await idle(place.db)
    [shown] = place.answers(said)
    assert shown.endswith("*Stopped.*") and await stored_replies(place) == [shown]


@pytest.mark.both_platforms
@pytest.mark.parametrize(
    ("place", "meanwhile"),
    [("on_slack", "nothing"), ("on_discord", "stop"), ("on_slack", "stop and erase")],
    indirect=["place"],
)
async def test_the_next_worker_ends_what_a_dead_one_left(place, model, world, meanwhile):
    ana = place.account(place.ana)
    await place.start(ana.platform.value, tools=TOOLS)  # with no worker
    source = await world.say(ana, "I live in ZANZIBAR")
    await world.fact(source, slot=Slot.CITY)
    runner, dm = place.server.bots.runner, place.dm(place.ana)
    model.answer = in_turn(["In ZANZIBAR,", ToolCall("check_tickets", {"query": "x"})], "Anew.")
    said = await place.say(place.ana, dm, "Where do I live?")
    [thread_id] = await until(lambda: column(place, "SELECT thread_id FROM turns"))
    worker = asyncio.create_task(runner.drain(thread_id))
    await place.until(lambda: "tickets" in place.status_of(said))
    await until(lambda: column(place, "SELECT turn_id FROM drafts"))
    worker.cancel()
    await asyncio.gather(worker, return_exceptions=True)

    if "stop" in meanwhile:
        await place.press_under(place.ana, *place.replies_to(said), "Stop")
        await until(lambda: column(place, "SELECT id FROM turns WHERE stopped"))
    if "erase" in meanwhile:
        await place.server.bots.inbox.deleted([source.ref])
        assert "ZANZIBAR" not in await world.dump()
    await runner.drain(thread_id)
    ending = {"nothing": "Anew.", "stop": "In ZANZIBAR,\n\n*Stopped.*"}.get(meanwhile, "*Stopped.*")
    assert place.answers(said) == await stored_replies(place) == [ending]
    assert not (place.status_of(said) or said.reactions)
    assert len(model.prompts) == 1 + (meanwhile == "nothing")
    await place.server.bots.inbox.deleted([source.ref])
    assert "ZANZIBAR" not in await world.dump()


async def test_thumbs_count_once_a_person_and_go_with_their_owner(place, model):
    await place.start()
    model.answer = "\n\n".join(
        f"## Step {number}\n\nDo it slowly and do it well." for number in range(80)
    )
    said = await place.ask(place.ana, place.general, "How?")
    *earlier, last = place.replies_to(said)
    assert earlier and not any(map(place.buttons_under, earlier))
    shown = place.answers(said)
    for user, thumb in ((place.ana, "👍"), (place.ben, "👍"), (place.ben, "👎")):
        await place.press_under(user, last, thumb)
        await place.until(lambda u=user, t=thumb: t in "".join(place.told(u)[-1:]))
    assert (place.answers(said), place.buttons_under(last)) == (shown, THUMBS)
    assert await column(place, "SELECT is_up FROM votes ORDER BY 1") == [False, True]

    [reply_id] = await column(place, "SELECT id FROM messages WHERE from_bot")
    elsewhere = ThreadRef(RoomRef.direct(place.account(place.ben)), place.dm(place.ben))
    forged = place.account(place.ben), elsewhere, f"answer:up:{reply_id}"
    assert await place.server.bots.inbox.pressed(*forged) == NOT_RATED

    async with place.db.connection() as conn:
        ben = await accounts.find(conn, place.account(place.ben))
    lines = b"".join([page async for page in Exporter(place.db).export(ben)]).splitlines()
    assert [r["is_up"] for r in map(json.loads, lines) if r["type"] == "vote"] == [False]
    await place.server.core.memory.forgetter.forget_all(ben)
    assert await column(place, "SELECT is_up FROM votes") == [True]


async def test_notices_have_no_thumbs_nor_has_anything_once_they_are_off(on_slack, model):
    place = on_slack
    await place.start()
    model.answer = in_turn(Failure(401), "Noted.")
    failed = await place.ask(place.ana, place.general, "Hello")
    await place.stop()
    await place.start(feedback="false")
    answered = await place.ask(place.ana, place.general, "Hello")
    assert [place.buttons_under(*place.replies_to(each)) for each in (failed, answered)] == [[], []]


async def test_refused_thumbs_do_not_cost_the_answer_its_formatting(on_slack, model):
    place = on_slack
    await place.start()
    said, answer, more = await half_answered(place, model, place.dm(place.ana))
    update = place.methods.chat_update

    def without_thumbs(args):
        require("feedback_buttons" not in str(args))
        assert args["blocks"][0]["type"] == "markdown"
        return update(args)

    place.methods.chat_update = without_thumbs
    more.set()
    await idle(place.db)
    assert (place.answers(said), place.buttons_under(answer)) == (["First half, second half."], [])
