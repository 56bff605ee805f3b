"""What happens to messages that are written, edited or deleted while nothing listens."""

import asyncio
import re
from datetime import timedelta

import pytest

from rapport_bots.access.limits import TOO_FAST
from rapport_bots.catch_up import scan, scheduler
from rapport_bots.inbox import Inbox
from rapport_bots.slack.backlog import SlackBacklog
from rapport_memory.db import accounts
from rapport_memory.db.database import DatabaseDown
from tests.fakes.discord import world as w
from tests.running import idle, until

HOUR, DAY = 3600, 86400
LATE = re.compile(r"\*Sorry for the late answer: you asked (.+) ago\.\*\s+")


@pytest.fixture(autouse=True)
def quick(monkeypatch, model):
    monkeypatch.setattr(scheduler, "FIRST_PAUSE", 0.02)
    monkeypatch.setattr(SlackBacklog, "pace", 0)
    monkeypatch.setattr("rapport_bots.discord.gateway.FIRST_DELAY", 0.02)
    model.answer = lambda request: f"re {request.last_line.rpartition(' ')[2]}"


async def sql(db, query, *params):
    async with db.connection() as conn:
        return await conn.column(query, params)


async def go_down(place, db, seconds=0):
    """Stop Rapport, as if that had happened so long ago."""
    await place.stop()
    await place.until(lambda: not getattr(place.fake, "gateway", None) or not place.gateway.links)
    query = """UPDATE listeners SET heard_until = heard_until - %s, first_heard = first_heard - %s
        RETURNING 1"""
    assert await sql(db, query, *[timedelta(seconds=seconds)] * 2)


async def caught_up(place, db, *parts, **settings):
    """Start Rapport, with no event sent again, and wait until it has dealt with the gap."""
    [now] = await sql(db, "SELECT now()")
    place.forget_events()
    await place.start(*parts, **settings)
    query = "SELECT 1 FROM listeners WHERE heard_until > greatest(%s, first_heard)"
    await until(lambda: sql(db, query, now))
    if not parts:
        await idle(db)


def listener_of(place):
    return "slack" if "SLACK_BOT_TOKEN" in place.env else "discord"


async def test_after_an_hour_each_question_is_answered_once_and_says_it_is_late(
    place, db, model, world
):
    ana, ben, general = place.ana, place.ben, place.general
    await caught_up(place, db)
    root = await place.say(ana, general, "q0", mention=True, age=2 * HOUR)
    await place.say(ana, place.dm(ana), "q0", age=2 * HOUR)
    await place.until(lambda: len(place.bot_messages()) == 2)
    await idle(db)
    await go_down(place, db, HOUR)
    chatter = await place.say(ben, general, "Lunch?", age=10 * DAY)
    asked = [
        await place.say(ana, place.dm(ana), "q1", age=HOUR - 30),
        await place.say(ana, place.dm(ana), "q2", age=HOUR - 40),
        await place.say(ana, general, "q3", thread=root, age=HOUR - 30),
        new := await place.say(ben, general, "q4", mention=True, age=HOUR - 30),
        await place.say(ben, general, "q5", thread=new, age=HOUR - 40),
        await place.say(ben, general, "q6", thread=chatter, mention=True, age=HOUR - 30),
        await place.say(ben, general, "q7", thread=chatter, age=HOUR - 40),
        await place.say(ben, place.dm(ben), "q8", age=HOUR - 30),  # his first
    ]
    await place.say(ben, general, "Not for the bot", age=HOUR - 50)
    for _ in range(2):
        await caught_up(place, db)
        shown = [LATE.sub(r"\1: ", text) for each in asked for text in place.answers(each)]
        assert shown == [f"59 minutes: re q{number}" for number in range(1, 9)]
        assert len(place.bot_messages()) == len(model.prompts) == 10
        await go_down(place, db, HOUR)
    stored = await world.dump()
    assert "Sorry" not in stored and "Not for the bot" not in stored


async def test_an_answer_that_waited_for_a_worker_says_it_is_late(on_slack, db):
    await on_slack.start("slack")
    said = await on_slack.say(on_slack.ana, on_slack.general, "q1", mention=True, age=3 * HOUR)
    await on_slack.acknowledged()
    await on_slack.start("worker")
    await on_slack.answered(said)
    assert on_slack.answers(said) == [
        "*Sorry for the late answer: you asked 3 hours ago.*\n\nre q1"
    ]


async def test_nothing_is_answered_from_before_the_installation_or_beyond_reach(place, db, caplog):
    early = await place.say(place.ana, place.general, "early", mention=True, age=60)
    await caught_up(place, db)
    assert place.bot_messages() == []
    await go_down(place, db, 5 * DAY)
    await place.delete(early)
    await place.say(place.ana, place.general, "stale", mention=True, age=4 * DAY)
    await place.say(place.ana, place.general, "recent", mention=True, age=2.5 * DAY)
    await caught_up(place, db)
    assert [LATE.sub(r"\1: ", post.text) for post in place.bot_messages()] == ["2 days: re recent"]
    assert "over 3 days ago is not fetched" in caplog.text


async def test_edits_and_deletions_in_the_gap_are_noticed(place, db, model, world):
    ana, dm = place.ana, place.dm(place.ana)
    model.answer = "Noted."
    await place.start()
    root = await place.ask(ana, place.general, "I keep a QUOKKA")
    edited = await place.ask(ana, place.general, "I live in OSLO", thread=root)
    deleted = await place.ask(ana, dm, "My locker is ZEBRA")
    with_file = await place.ask(ana, dm, "I play CELLO", files=[("a.txt", "text/plain", b"WOMBAT")])
    await go_down(place, db)
    await place.edit(edited, "I live in PORTO")
    await place.delete(root)
    await place.delete(deleted)
    await place.delete_file(with_file, "a.txt")
    await place.delete(await place.say(ana, dm, "Never mind"))
    asked = await place.say(ana, dm, "Which is my locker?")
    await caught_up(place, db)
    stored = await world.dump()
    words = ("QUOKKA", "OSLO", "PORTO", "ZEBRA", "CELLO", "WOMBAT", "Never mind")
    assert [word for word in words if word in stored] == ["PORTO", "CELLO"]
    assert place.answers(asked) == ["Noted."] and len(model.prompts) == 5
    assert "ZEBRA" not in model.prompts[-1].text


async def test_what_slacks_retention_removed_is_not_taken_for_deleted(on_slack, db, world):
    place = on_slack
    await place.start()
    await place.ask(place.ana, place.general, "I keep a QUOKKA")
    await place.ask(place.ana, place.dm(place.ana), "I play CELLO")
    await go_down(place, db)
    for channel in place.workspace.channels.values():
        channel.messages.clear()
    await place.say(place.ana, place.dm(place.ana), "q1")
    await caught_up(place, db)
    stored = await world.dump()
    assert "I keep a QUOKKA" in stored and "I play CELLO" in stored


async def test_a_thread_whose_root_slack_hides_is_not_taken_for_deleted(on_slack, db, world):
    place, general = on_slack, on_slack.general
    root = await place.say(place.ben, general, "Pets?", age=100 * DAY)
    await place.say(place.ben, general, "Lunch?", age=50 * DAY)
    await place.start()
    await place.ask(place.ana, general, "I keep a QUOKKA", thread=root)
    await go_down(place, db)
    del place.workspace.channels[general].messages[root.key]
    await caught_up(place, db)
    assert "I keep a QUOKKA" in await world.dump()


async def test_missed_questions_count_towards_the_minute_they_were_asked_in(place, db):
    await caught_up(place, db)
    await go_down(place, db, HOUR)
    ana, general = place.ana, place.general
    aside = await place.say(ana, general, "q2", age=DAY)
    old = [await place.say(ana, general, "q1", mention=True, age=HOUR - 120 * n) for n in range(3)]
    await caught_up(place, db, listener_of(place))
    query = "INSERT INTO allowances (account_id, recent) SELECT id, ARRAY[now()] FROM accounts"
    await sql(db, f"{query} RETURNING 1")  # she has just asked something else
    await place.start("worker", messages_per_minute=1)
    await place.answered(old[-1])
    assert [LATE.sub("", post.text) for post in place.bot_messages()] == ["re q1"] * 3
    await place.edit(aside, "q2", mention=True)  # this asks now, however old the message is
    await place.answered(aside)
    assert place.answers(aside) == [TOO_FAST]


async def test_what_was_erased_is_neither_fetched_nor_answered_again(place, db, model, world):
    dm = place.dm(place.ana)
    await place.start()
    await place.ask(place.ana, dm, "My locker is ZEBRA")
    await go_down(place, db)
    await place.say(place.ana, dm, "Its code is WOMBAT")
    await place.start("clock", wait=False)
    async with db.connection() as conn:
        account = await accounts.find(conn, place.account(place.ana))
    await place.server.core.memory.forgetter.erase_account(account)
    later = await place.say(place.ana, dm, "q1")
    await caught_up(place, db)
    stored = await world.dump()
    assert "ZEBRA" not in stored and "WOMBAT" not in stored
    assert place.answers(later) == ["re q1"] and len(model.prompts) == 2


async def test_a_restored_backup_does_not_answer_again_what_came_after_it(place, db, model):
    ana, dm = place.ana, place.dm(place.ana)
    await place.start()
    await place.ask(ana, dm, "q0")
    [kept] = await sql(db, "SELECT max(id) FROM messages")
    await place.ask(ana, dm, "q1")
    root = await place.ask(ana, place.general, "q2")
    await place.ask(ana, place.general, "q3", thread=root)
    await go_down(place, db)
    await sql(db, "DELETE FROM messages WHERE id > %s RETURNING 1", kept)
    await sql(db, "DELETE FROM threads WHERE key <> '' RETURNING 1")
    await sql(db, "UPDATE leases SET expires_at = now() - interval '1 hour' RETURNING 1")
    missed = await place.say(ana, dm, "q4")
    for _ in range(2):
        await caught_up(place, db)
        assert place.answers(missed) == ["re q4"] and len(model.prompts) == 5
        await go_down(place, db)


async def test_a_live_message_follows_those_that_its_conversation_missed(place, db):
    dm, is_slack = place.dm(place.ana), listener_of(place) == "slack"
    await place.start()
    await place.ask(place.ana, dm, "q0")
    await go_down(place, db)
    for number in (1, 2):
        await place.say(place.ana, dm, f"q{number}")
    place.forget_events()
    place.fail("conversations.history" if is_slack else "history", "rate_limit")
    place.fail("conversations.history" if is_slack else "history", "error", times=2)
    await place.start()
    await place.ask(place.ana, dm, "q3")
    assert [post.text for post in place.bot_messages()] == [f"re q{n}" for n in range(4)]


async def test_a_live_message_is_answered_while_history_cannot_be_read(on_slack, db, monkeypatch):
    monkeypatch.setattr(scheduler, "WAIT_SECONDS", 0.1)
    place, dm = on_slack, on_slack.dm(on_slack.ana)
    await caught_up(place, db)
    await go_down(place, db)
    missed = await place.say(place.ana, dm, "q1")
    place.forget_events()
    place.fail("conversations.history", "error", times=1000)
    await place.start()
    await place.ask(place.ana, dm, "q2")
    place.api.failures.clear()
    await place.answered(missed)
    assert [post.text for post in place.bot_messages()] == ["re q2", "re q1"]


async def test_a_channel_that_cannot_be_read_is_waited_for_only_once(
    on_slack, db, monkeypatch, caplog
):
    monkeypatch.setattr(scheduler, "WAIT_SECONDS", 0.1)
    place = on_slack
    roots = [await place.say(place.ben, place.general, "Lunch?", age=DAY) for _ in range(3)]
    place.forget_events()
    place.fail("conversations.history", "error", times=1000)
    await place.start()
    for root in roots:
        await place.ask(place.ana, place.general, "q1", thread=root)
    assert caplog.text.count("go ahead of any missed") == 1


async def test_reading_many_threads_leaves_calls_for_live_work(on_slack, db, monkeypatch):
    place, general = on_slack, on_slack.general
    await caught_up(place, db)
    await go_down(place, db)
    for _ in range(5):
        root = await place.say(place.ben, general, "Lunch?")
        await place.say(place.ben, general, "Anyone?", thread=root)
    pauses = []
    monkeypatch.setattr(scan, "UNPACED", 3)
    monkeypatch.setattr(SlackBacklog, "pace", property(lambda _: pauses.append(1) or 0))
    await caught_up(place, db)
    assert len(pauses) == 3


async def test_two_listeners_finish_what_one_was_stopped_in(place, db, model, monkeypatch):
    async def store_a_few(self, message, received=Inbox.received):
        if len(stored) == 2:
            await asyncio.Event().wait()
        stored.append(await received(self, message))

    stored, dm = [], place.dm(place.ana)
    await place.start()
    await place.ask(place.ana, dm, "q0")
    await go_down(place, db)
    for number in range(1, 5):
        await place.say(place.ana, dm, f"q{number}")
    place.forget_events()
    with monkeypatch.context() as patched:
        patched.setattr(Inbox, "received", store_a_few)
        await place.start(listener_of(place))
        await place.until(lambda: len(stored) == 2)
        await go_down(place, db)
    await asyncio.gather(place.start(listener_of(place)), caught_up(place, db))
    assert [post.text for post in place.bot_messages()] == [f"re q{n}" for n in range(5)]


async def test_a_mention_added_by_editing_is_answered_once(place, db, model):
    ana, ben, general = place.ana, place.ben, place.general
    await place.start()
    root = await place.say(ana, general, "q1", age=HOUR)
    await place.edit(root, "q1", mention=True)
    await place.answered(root)
    aside = await place.say(ben, general, "q2", thread=root)
    await place.ask(ana, general, "q3", thread=root)
    await place.edit(aside, "q4", mention=True)  # it has been stored as context
    await place.answered(aside)
    for message in (root, aside):
        await place.edit(message, "with no typo")
    await place.ask(ana, general, "q5", thread=root)
    await go_down(place, db)
    forgotten = await place.say(ben, general, "q6", age=HOUR)
    await place.edit(forgotten, "q6", mention=True)
    await place.say(ben, general, "Anyone?")
    await caught_up(place, db)
    assert [post.text for post in place.bot_messages()] == [f"re q{n}" for n in (1, 3, 4, 5, 6)]


async def test_a_follow_up_gets_no_answer_if_the_thread_proves_to_have_others(place, db, model):
    await caught_up(place, db)
    await go_down(place, db)
    root = await place.say(place.ben, place.general, "Lunch?")
    await place.say(place.ana, place.general, "Before", thread=root)
    await place.say(place.ana, place.general, "q1", thread=root, mention=True)
    await place.say(place.ana, place.general, "For Ben", thread=root)
    for _ in range(2):
        await caught_up(place, db, listener_of(place))
        await go_down(place, db)
    await caught_up(place, db)
    assert [post.text for post in place.bot_messages()] == ["re q1"]


async def test_slack_switching_events_off_is_noticed(on_slack, db, monkeypatch, caplog):
    monkeypatch.setattr(scheduler, "TICK_SECONDS", 0.05)
    await caught_up(on_slack, db)
    said = await on_slack.say(on_slack.ana, on_slack.general, "q1", mention=True)
    on_slack.forget_events()
    monkeypatch.setattr(scheduler, "SILENCE", timedelta(seconds=0.2))
    await on_slack.answered(said)
    await on_slack.until(lambda: "events switched off" in caplog.text)


async def test_an_event_that_slack_gave_up_on_in_a_database_outage_is_fetched(
    on_slack, db, monkeypatch
):
    async def fail(*arguments):
        failures.append(1)
        raise DatabaseDown

    failures = []
    monkeypatch.setattr(scheduler, "TICK_SECONDS", 0.05)
    monkeypatch.setattr("rapport_bots.slack.events.RETRY_PAUSES", ())
    on_slack.delivery.ack_seconds = 60
    await caught_up(on_slack, db)
    with monkeypatch.context() as patched:
        patched.setattr(Inbox, "received", fail)
        said = await on_slack.say(on_slack.ana, on_slack.dm(on_slack.ana), "q1")
        await on_slack.until(lambda: len(failures) > 2)
    await on_slack.answered(said)


async def test_the_record_moves_with_events_and_rests_without(on_discord, db, monkeypatch):
    monkeypatch.setattr(scheduler, "TICK_SECONDS", 0.02)
    await caught_up(on_discord, db)
    [before] = await sql(db, "SELECT heard_until FROM listeners")
    await on_discord.say(on_discord.ana, on_discord.general, "Lunch?")
    query = "SELECT xmin::text FROM listeners WHERE heard_until > %s"
    version = await until(lambda: sql(db, query, before))
    await asyncio.sleep(0.2)
    assert await sql(db, query, before) == version


async def test_a_strangers_first_discord_dm_is_found_by_resuming_or_when_they_write_again(
    on_discord, db
):
    place = on_discord
    await caught_up(place, db)
    await place.drop_sockets()  # so that the replay holds an earlier RESUMED
    await place.until(lambda: place.gateway.resumes)
    await go_down(place, db)
    soon = await place.say(place.ana, place.dm(place.ana), "q1")
    await place.start()
    await place.answered(soon)
    await go_down(place, db)
    await place.say(place.ben, place.dm(place.ben), "q2")
    await caught_up(place, db)
    assert len(place.bot_messages()) == 1  # the session has ended, and nothing lists that DM
    await place.ask(place.ben, place.dm(place.ben), "q3")
    assert [post.text for post in place.bot_messages()] == ["re q1", "re q2", "re q3"]


async def test_discords_other_places_are_read_with_roles_and_in_pages(on_discord, db):
    place, role = on_discord, on_discord.world.add_role("Members")
    place.world.members[place.ana].append(role)
    forum = await place.add_channel("help", kind=w.FORUM)
    await place.overwrite(await place.add_channel("hidden"), place.world.guild, deny=w.VIEW)
    await caught_up(place, db)
    await go_down(place, db, 2 * HOUR)
    threads = [
        place.channels.add_thread(forum, "A post"),
        place.channels.add_thread(place.general, "Quiet"),
        place.channels.add_thread(place.general, "Private", kind=w.PRIVATE_THREAD),
    ]
    keys = [place.general, *(thread.id for thread in threads)]
    asked = [await place.say(place.ana, key, "q1", mention=True) for key in keys]
    await place.say(place.ben, place.general, "q2", mention=True)
    for _ in range(250):
        await place.say(place.ben, place.general, "Chatter")
    for thread in threads[1:]:
        thread.archived = True
    await caught_up(place, db, allow_roles=role)
    assert list(map(place.answers, asked)) == [["re q1"]] * 4 and len(place.bot_messages()) == 4


async def test_a_deleted_discord_channel_is_erased_and_an_unreadable_one_is_not(
    on_discord, db, world
):
    place, doomed = on_discord, await on_discord.add_channel("doomed")
    await place.start()
    await place.ask(place.ana, place.general, "I play CELLO")
    await place.ask(place.ana, doomed, "I keep a QUOKKA")
    await go_down(place, db)
    await place.overwrite(place.general, place.world.guild, deny=w.READ_HISTORY)
    await place.delete_channel(doomed)
    await caught_up(place, db)
    stored = await world.dump()
    assert "I play CELLO" in stored and "QUOKKA" not in stored


async def test_a_lost_discord_session_is_followed_by_a_catch_up(on_discord, db):
    await caught_up(on_discord, db)
    on_discord.gateway.sessions.clear()
    await on_discord.drop_sockets()
    said = await on_discord.ask(on_discord.ana, on_discord.general, "q1")
    assert (on_discord.answers(said), on_discord.gateway.identifies) == (["re q1"], 2)
