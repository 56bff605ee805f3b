"""Followed channels: the notice, what is kept and learned, the back-fill, and `unfollow`."""

import asyncio
from datetime import timedelta
from uuid import uuid4

import pytest

from rapport_bots.following import backfill
from rapport_bots.following import commands as says
from rapport_bots.platform.errors import PermanentError, TransientError
from rapport_bots.slack.backlog import SlackBacklog
from rapport_bots.slack.directory import TtlCache
from rapport_memory.db import batch_queue, follows
from rapport_memory.refs import Platform
from tests.fakes.discord import world as w
from tests.journeys.test_catch_up import DAY, HOUR, caught_up, go_down, sql
from tests.running import idle, invoke, until

FIX = "Hold the reset button for ten seconds, and the plotter wakes up."
QUESTION = "The plotter is frozen, what now?"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(backfill, "pause_between_pages", lambda _: 0)
    monkeypatch.setattr(backfill, "FIRST_WAIT", 0.01)
    monkeypatch.setattr(SlackBacklog, "pace", 0)
    monkeypatch.setattr("rapport_service.worker.SWEEP_SECONDS", 0.1)
    monkeypatch.setattr("rapport_service.worker.IDLE_SWEEP_SECONDS", 0.3)
    monkeypatch.setattr("rapport_bots.discord.gateway.FIRST_DELAY", 0.02)


async def admin(place, line, channel=None):
    if "root" not in vars(place):
        place.root = place.add_user("Root", admin=True)
    shown = await place.command(place.root, channel or place.general, f"/rapport {line}")
    await idle(place.db)
    return shown


async def kept(place, count):
    """Wait until so many followed messages can be recalled, and list them by thread."""

    async def texts():
        async with place.db.connection() as conn:
            rows = await conn.rows(
                """SELECT body, s.embedder <> 0 AND m.was_open IS NOT NULL AS is_ready
                FROM messages m LEFT JOIN message_search s USING (id)
                WHERE is_followed ORDER BY m.thread_id, m.position"""
            )
            is_ready = len(rows) == count and all(row["is_ready"] for row in rows)
            return is_ready and [[conn.decrypt(row["body"]) for row in rows]]

    return (await until(texts))[0]


async def backfilled(place):
    await until(lambda: sql(place.db, "SELECT 1 FROM follows WHERE backfill_after IS NULL"))


async def test_talk_is_kept_after_the_notice_and_recalled_but_never_answered(place, model, world):
    ana, ben, general = place.ana, place.ben, place.general
    cy, di = place.add_user("Cy"), place.add_user("Di")
    product = await place.add_channel("product")
    await place.start(learned_reaction="eyes")
    await place.say(ana, general, "Said before the notice")
    place.fail("post", "lost_response")
    await admin(place, "follow")
    assert "Followed since" in (await admin(place, "follow")).text
    [notice] = place.bot_messages(general)
    assert "in other channels too" in notice.text
    assert "/memory pause" in notice.text

    await admin(place, f"block <@{cy}>")
    await place.command(di, general, "/memory pause")
    await place.say(cy, general, "Blocked words")
    await place.say(di, general, "Paused words")
    await place.alert(general, "An app's words")
    root = await place.say(ana, general, "The plotter hangs again")
    await place.say(ana, general, "Still stuck", thread=root)
    await place.redeliver(await place.say(ben, general, FIX, thread=root))
    assert await kept(place, 3) == ["The plotter hangs again", "Still stuck", FIX]
    assert place.bot_messages() == [notice]
    assert not (model.requests or place.ephemerals(ana) or place.ephemerals(ben))

    for channel in (general, product):
        await place.ask(ana, channel, QUESTION)
        assert FIX in model.prompts[-1].text
    assert "Ben" in model.prompts[-1].text
    dump = await world.dump()
    assert not [word for word in ("before the", "Blocked w", "Paused w", "app's w") if word in dump]

    offer = await admin(place, "unfollow")
    assert "3 messages" in offer.text
    assert "stopped following" in place.bot_messages(general)[-1].text
    await place.say(ben, general, "Said after the end")
    assert "3 messages" in (await place.press(place.root, offer, "Erase")).text
    await place.settle(ana, general)
    dump = await world.dump()
    assert QUESTION in dump
    assert "reset button" not in dump
    assert "after the end" not in dump


async def test_a_mention_gets_its_thread_in_order_and_a_line_reply_gets_no_flood(place, model):
    ana, ben, general = place.ana, place.ben, place.general
    lobby = await place.add_channel("lobby")
    await place.start(in_line_channels=lobby)
    root = await place.say(ana, general, "alpha")
    await admin(place, "follow")
    await admin(place, "follow", lobby)
    await place.alert(general, "bravo", thread=root)
    await place.say(ben, general, "charlie", thread=root)
    await kept(place, 1)
    await place.ask(ana, general, "delta", thread=root)
    aside = await place.say(ana, general, "echo", thread=root)
    await kept(place, 2)
    await place.ask(ben, general, "foxtrot", thread=root)
    prompt = model.prompts[-1].text
    words = ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot"]
    assert sorted(words, key=prompt.index) == words
    assert not place.answers(aside)

    afterthought = await place.say(ben, general, "What is golf?")
    await kept(place, 3)
    await place.edit(afterthought, "What is golf?", mention=True)
    await place.answered(afterthought)
    assert len(place.answers(afterthought)) == 1

    await place.say(ben, lobby, "hotel")
    await kept(place, 3)
    await place.ask(ana, lobby, "india")
    running = "SELECT last_position FROM threads WHERE channel = %s AND NOT closed"
    assert await sql(place.db, running, lobby) == [2]


async def test_talk_teaches_team_facts_and_obeys_its_authors_controls(
    on_discord, model, world, monkeypatch
):
    place = on_discord
    monkeypatch.setattr(batch_queue, "FULL_BATCH", 20)
    monkeypatch.setattr(batch_queue, "PATIENCE", timedelta())
    ana, ben, general = place.ana, place.ben, place.general
    await place.start(learned_reaction="eyes")
    await admin(place, "follow")
    decided = await place.say(ben, general, "Decision: deploys move to Tuesdays")
    await place.say(ben, general, "I live in Reykjavik")
    typo, gone = (
        await place.say(ben, general, "Use quokka"),
        await place.say(ben, general, "Wombat"),
    )
    for number in range(16):
        await place.say(ana, general, f"Lunch at {number}?")
    assert await until(lambda: sql(place.db, "SELECT kind FROM facts")) == ["team"]
    assert len(model.requests) == 1
    assert not decided.reactions
    assert "20 messages and 1 team fact." in (await admin(place, "following")).text

    assert "deploys move" in (await place.command(ben, general, "/memory show")).text
    await place.command(ben, general, "/memory export")
    [(*_, exported)] = await place.until(lambda: place.files(ben))
    assert b"Reykjavik" in exported
    await place.edit(typo, "Use numbat")
    await place.delete(gone)
    asked = await place.command(ben, general, "/memory forget Reykjavik")
    await place.press(ben, asked, "Forget")
    await place.settle(ana, general)
    dump = await world.dump()
    assert "numbat" in dump
    assert not [word for word in ("quokka", "Wombat", "Reykjavik") if word in dump]

    await place.press(ben, await place.command(ben, general, "/memory forget all"), "Forget")
    assert "Tuesdays" not in await world.dump()
    await place.server.core.memory.forgetter.expire(timedelta())
    assert "Lunch" not in await world.dump()


async def test_a_closed_channel_serves_only_itself_and_is_not_named_elsewhere(on_slack, model):
    place = on_slack
    secret = await place.add_channel("secret", private=True)
    await place.start()
    await admin(place, "follow", secret)
    assert "only to this channel" in place.bot_messages(secret)[0].text
    await place.say(place.ben, secret, FIX)
    await kept(place, 1)
    await place.ask(place.ana, place.general, QUESTION)
    assert FIX not in model.prompts[-1].text
    await place.ask(place.ana, secret, QUESTION)
    assert FIX in model.prompts[-1].text
    assert "secret" not in (await admin(place, "following")).text


async def test_following_is_refused_where_it_cannot_work(place):
    blocked, own = await place.add_channel("blocked"), await place.add_channel("own")
    await place.start(block_channels=blocked, own_words_channels=own, retention_days=30)
    assert "at most 30 days" in (await admin(place, "follow 90")).text
    assert "number of days" in (await admin(place, "follow -1")).text
    assert says.KEPT_OUT in (await admin(place, "follow", blocked)).text
    assert "own words" in (await admin(place, "follow", own)).text
    assert says.NOT_FOLLOWED in (await admin(place, "unfollow")).text
    assert "/rapport is for" in (await place.command(place.ana, own, "/rapport follow")).text
    if "SLACK_BOT_TOKEN" in place.env:
        assert says.IN_A_CHANNEL in (await admin(place, "follow", place.dm(place.root))).text
        without = await place.add_channel("without", members={place.root})
        assert says.NOT_A_MEMBER in (await admin(place, "follow", without)).text
        place.fail("post", "restricted_action", times=2)
    else:
        hidden = await place.add_channel("hidden")
        await place.overwrite(hidden, place.ben, deny=w.READ_HISTORY)
        assert says.HIDDEN_HISTORY in (await admin(place, "follow", hidden)).text
        await place.overwrite(place.general, place.world.bot_role, deny=w.SEND)
    await admin(place, "follow 7")
    assert "could not be posted" in (await admin(place, "following")).text
    assert await sql(place.db, "SELECT since FROM follows") == [None]


async def test_discord_needs_its_content_intent(on_discord):
    await on_discord.start(discord_message_content="false")
    assert says.NO_CONTENT in (await admin(on_discord, "follow")).text


async def test_a_backfill_survives_a_restart_and_changes_in_flight(place, db, world, monkeypatch):
    ana, ben, general = place.ana, place.ben, place.general
    cy = place.add_user("Cy")
    await place.say(ana, general, "too old", age=100 * DAY)
    root = await place.say(ana, general, "root", age=50 * DAY)
    await place.say(ben, general, "reply", thread=root, age=49 * DAY)
    erased = await place.say(cy, general, "Said before forgetting", age=40 * DAY)
    await place.alert(general, "An app's words")
    typo = await place.say(ana, general, "quokka", age=30 * DAY)
    gone = await place.say(ben, general, "wombat", age=20 * DAY)
    place.forget_events()
    read, pages, stuck = backfill.ChannelPosition.read, [], asyncio.Event()

    async def eventful(position, *arguments):
        pages.append(position)
        if len(pages) == 1:
            raise TransientError("ratelimited", 0.01)
        if position.threads and not stuck.is_set():
            stuck.set()
            await asyncio.Event().wait()
        page = await read(position, *arguments)
        if len(pages) == 2:
            await place.edit(typo, "numbat")
            await place.delete(gone)
            await until(lambda: sql(db, "SELECT 1 FROM tombstones WHERE key = %s", gone.key))
        return page

    monkeypatch.setattr(backfill.ChannelPosition, "read", eventful)
    await place.start()
    await world.say(place.account(cy), "Hello")
    await place.press(cy, await place.command(cy, general, "/memory forget all"), "Forget")
    await admin(place, "follow 90")
    assert "last 90 days" in place.bot_messages(general)[0].text
    await asyncio.wait_for(stuck.wait(), 20)
    assert "is running: 2 messages" in (await admin(place, "following")).text

    async with db.connection() as conn:
        assert not await follows.claim_backfills(conn, list(Platform), uuid4(), backfill.LEASE)
    await place.stop()
    await sql(db, "UPDATE follows SET backfill_after = now() + '0.3 s' RETURNING 1")  # as if killed
    resumed_at = len(pages)
    await place.start()
    await backfilled(place)
    assert pages[resumed_at] == pages[resumed_at - 1]
    assert sorted(await kept(place, 3)) == ["numbat", "reply", "root"]
    listed = (await admin(place, "following", await place.add_channel("other"))).text
    assert "general: Followed" in listed
    assert "is done: 3 messages" in listed

    await place.ask(ana, general, "What was that about?", thread=erased)
    assert "before forgetting" not in await world.dump()

    await place.press(place.root, await admin(place, "unfollow"), "Erase")
    await admin(place, "follow 90")
    assert sorted(await kept(place, 3)) == ["numbat", "reply", "root"]


async def test_a_backfill_leaves_out_deactivated_accounts(on_slack, monkeypatch):
    monkeypatch.setattr(backfill, "FIRST_WAIT", 0.01)
    place, cy = on_slack, on_slack.add_user("Cy")
    await place.say(cy, place.general, "From someone who left", age=2 * DAY)
    await place.say(place.ana, place.general, "From someone who stayed", age=DAY)
    await place.change_user(cy, deleted=True)
    place.forget_events()
    await place.start()
    read = backfill.ChannelPosition.read

    async def with_failed_lookups(position, client, *arguments):
        monkeypatch.setattr(backfill.ChannelPosition, "read", read)
        client.directory.people = TtlCache()
        place.fail("users.info", "error", times=3)
        return await read(position, client, *arguments)

    monkeypatch.setattr(backfill.ChannelPosition, "read", with_failed_lookups)
    await admin(place, "follow 7")
    await backfilled(place)
    assert await kept(place, 1) == ["From someone who stayed"]


async def test_a_backfill_stops_at_unfollow_and_names_its_failure(on_slack, monkeypatch):
    place, read = on_slack, backfill.ChannelPosition.read
    await place.say(place.ana, place.general, "old", age=DAY)
    place.forget_events()
    outcomes, stopped = [], asyncio.Event()
    store = backfill.BackfillRun.run

    async def eventful(position, *arguments):
        if stopped.is_set():
            raise PermanentError("not_in_channel")
        await admin(place, "unfollow")
        return await read(position, *arguments)

    async def run(self):
        outcomes.append(await store(self))
        stopped.set()

    monkeypatch.setattr(backfill.ChannelPosition, "read", eventful)
    monkeypatch.setattr(backfill.BackfillRun, "run", run)
    await place.start()
    await admin(place, "follow 7")
    await asyncio.wait_for(stopped.wait(), 20)
    assert await sql(place.db, "SELECT count(*) FROM messages") == [0]
    await admin(place, "follow 7")
    await backfilled(place)
    assert "failed (error: not_in_channel)" in (await admin(place, "following")).text


async def test_catching_up_fetches_missed_talk_edits_and_deletions(place, db):
    ana, ben, general = place.ana, place.ben, place.general
    await caught_up(place, db)
    await admin(place, "follow")
    await sql(db, "UPDATE follows SET since = since - interval '1 day' RETURNING 1")
    root = await place.say(ana, general, "root", age=3 * HOUR)
    typo = await place.say(ben, general, "quokka", thread=root, age=3 * HOUR - 5)
    gone = await place.say(ben, general, "wombat", age=2 * HOUR)
    await kept(place, 3)
    await go_down(place, db, HOUR)
    await place.edit(typo, "numbat")
    await place.delete(gone)
    await place.say(ana, general, "missed reply", thread=root, age=HOUR - 30)
    await place.say(ben, general, "missed", age=HOUR - 60)
    await caught_up(place, db)
    assert sorted(await kept(place, 4)) == ["missed", "missed reply", "numbat", "root"]
    assert len(place.bot_messages()) == 1


async def test_the_terminal_says_things_to_a_followed_room(env, model, tmp_path):
    async def chat(user, room, *lines):
        options = ("--user", user, "--room", room)
        done = await invoke(env, "chat", *options, cwd=tmp_path, input="\n".join(lines))
        assert not done.code, done.err
        return done.out

    shown = await chat("ben", "open:eng", "/say Too early", "/rapport follow", f"/say {FIX}")
    assert shown.count("I did not keep that") == 1
    assert "asked me to follow" in shown
    assert not model.requests
    await chat("ana", "open:product", QUESTION)
    assert FIX in model.prompts[-1].text
    shown = await chat("ben", "open:eng", "/rapport unfollow", "/rapport unfollow erase")
    assert "stopped following" in shown
    assert "Erased 1 message" in shown
