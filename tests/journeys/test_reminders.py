"""Reminders and routines, from asking to erasing."""

import asyncio
import io
import json
from datetime import timedelta

import pytest
from rich.console import Console

from rapport_bots.terminal.chat import TerminalChat
from rapport_bots.terminal.client import TerminalClient
from rapport_bots.turns.stop import Stopped
from rapport_memory.db import accounts, reminders, threads
from rapport_memory.refs import Platform
from rapport_memory.transfer import Exporter, Importer
from rapport_service import worker
from rapport_service.wiring import build_bots
from tests.fakes.model import Failure, ToolCall, in_turn
from tests.running import idle, serving, until


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(worker, "SWEEP_SECONDS", 0.05)
    monkeypatch.setattr(worker, "IDLE_SWEEP_SECONDS", 10_000)


def setting(what, quote=None, **more):
    more = {"at": "2030-01-07T09:00"} | more
    return ToolCall("set_reminder", {"quote": quote or what, "what": what, **more})


async def rows(db):
    async with db.connection() as conn:
        return await conn.rows("SELECT * FROM reminders ORDER BY id")


async def all_due(place, ago=timedelta()):
    """Make every reminder due, have two workers try each, and return the posts that follow."""
    before = place.bot_messages()
    async with place.db.connection() as conn:
        await conn.execute("UPDATE reminders SET due_at = now() - %s WHERE due_at > now()", [ago])
        ids = await conn.column("SELECT id FROM reminders")
    await asyncio.gather(*map(place.server.bots.firing.fire, ids * 2))
    await until(lambda: _has_none_due(place.db))
    await idle(place.db)
    return [each for each in place.bot_messages() if each not in before]


async def _has_none_due(db):
    async with db.connection() as conn:
        return not await conn.execute("SELECT FROM reminders WHERE due_at <= now()")


async def test_the_command_reminds_in_private_and_on_time(place, world):
    await place.start()
    ana, general = place.ana, place.general

    async def run(line):
        return (await place.command(ana, general, f"/memory {line}")).text

    await run("timezone Tokyo")
    assert "couldn't read that time" in await run("remind next friday: x")
    said = await run("remind every monday at 09:00: see the dentist")
    assert "every Monday at 09:00, next on Monday" in said
    assert "Tokyo, UTC+09:00" in said
    assert "in our DM" in said
    await run("remind in 1 second: stretch *now* @everyone")
    [post] = await place.until(place.bot_messages)
    assert post.channel == place.dm(ana)
    assert post.text.startswith(f"<@{ana}> **Reminder ")
    assert place.pings == [f"<@{ana}>"]

    await idle(place.db)
    async with place.db.connection() as conn:
        await conn.execute("UPDATE reminders SET fired_at = fired_at - %s", [reminders.SNOOZABLE])
        await reminders.drop_ended(conn)
    assert "stretch" not in await world.dump()
    assert "dentist" not in await world.dump(decrypted=False)
    assert "1 reminder in /memory reminders" in await run("show")
    [late] = await all_due(place, timedelta(days=20))
    assert "it was due 20 days ago" in late.text

    [row] = await rows(place.db)
    others = await place.command(place.ben, general, f"/memory reminders cancel {row['id']}")
    assert "Cancelled 0 reminders" in others.text
    listed = await place.command(ana, general, "/memory reminders")
    assert "Cancelled 1 reminder." in (await place.press(ana, listed, "Cancel")).text
    await run("remind in 1 day: see the dentist")
    assert "1 message and 1 reminder" in await run("forget dentist")
    await run("confirm")
    assert not await rows(place.db)
    assert "dentist" not in await world.dump()


async def test_a_routine_runs_as_its_owners_turn_until_its_message_changes(place, model, world):
    await place.start()
    ana, general = place.ana, place.general
    await place.command(ana, general, "/memory timezone Tokyo")
    await place.command(ana, general, "/memory remind in 1 day: see the dentist")
    await place.say(place.ben, general, "The deploy is frozen.")
    weekly = setting("summarise this chanel", kind="routine", repeat="week", weekdays=["mon"])
    planted = setting("wire the money", "every Monday")
    model.answer = in_turn([weekly, planted, ToolCall("list_reminders", {})], "Will do.")
    asked = await place.ask(ana, general, "every Monday at 9, summarise this chanel")
    await place.edit(asked, "every Monday at 9, summarise this channel", mention=True)
    await until(lambda: _has_words(place.db, "summarise this channel"))
    results = [r for r in model.requests if r.tool_results][-1].tool_results
    assert "must be exact words" in results[1]
    assert "summarise this" in results[2]
    assert "dentist" not in results[2]
    confirmation = place.bot_messages()[-1]
    assert (
        "next on Monday 7 January 2030 at 09:00 (UTC+09:00), in this channel" in confirmation.text
    )
    assert "Tokyo" not in confirmation.text + "".join(results)
    await place.command(ana, general, f"/memory reminders cancel {(await rows(place.db))[0]['id']}")

    seen = []

    def summarise(request):
        seen[:] = request.tool_results
        return "Frozen." if seen else [ToolCall("read_channel", {}), weekly]

    model.answer = summarise
    [post] = await all_due(place)
    assert (post.channel, post.thread) == (general, None)
    assert post.text.startswith(f"<@{ana}> **Routine ")
    assert post.text.endswith("summarise this channel\n\nFrozen.")
    assert "deploy is frozen" in seen[0]
    assert "only when the speaker has just asked" in seen[1]
    assert len(await rows(place.db)) == 1

    await place.server.core.memory.forgetter.expire(timedelta())
    assert len(await rows(place.db)) == 1
    await place.edit(asked, "never mind", mention=True)
    await until(lambda: _was_erased(place.db))
    [told] = await all_due(place) or place.bot_messages()[-1:]
    assert (told.channel, "I cancelled reminder 2," in told.text) == (place.dm(ana), True)
    assert "summarise" not in await world.dump()


async def _has_words(db, words):
    async with db.connection() as conn:
        return (await reminders.get(conn, (await rows(db))[-1]["id"])).task.text == words


async def _was_erased(db):
    return not any(row["body"] for row in await rows(db))


async def test_the_owner_sees_it_once_whatever_becomes_of_the_turn(on_slack, model, monkeypatch):
    place = on_slack
    await place.start()
    dm = place.dm(place.ana)
    await place.ask(place.ana, dm, "Remind me to send the invoice")
    model.answer = in_turn(setting("send the invoice", "on Monday"), Failure(400))
    await place.ask(place.ana, dm, "on Monday")
    assert "is set for Monday 7 January 2030 at 09:00" in place.bot_messages()[-1].text
    [first] = await rows(place.db)

    async def crashes_once(*arguments):
        monkeypatch.undo()
        raise RuntimeError

    monkeypatch.setattr("rapport_bots.turns.reply_sink.ReplySink.record", crashes_once)
    cancel = ToolCall("cancel_reminder", {"quote": "instead", "number": first["id"]})
    zone = ToolCall("set_time_zone", {"quote": "I'm in Lisbon", "zone": "Europe/Lisbon"})
    model.answer = in_turn([zone, cancel, setting("pay rent")], "Ok", setting("rent"), "Ok")
    before = len(place.bot_messages())
    await place.ask(place.ana, dm, "I'm in Lisbon. Remind me to pay rent instead")
    ok, zoned, cancelled, confirmed = (each.text for each in place.bot_messages()[before:])
    assert (ok, "now Europe/Lisbon" in zoned, "is cancelled" in cancelled) == ("Ok", True, True)
    assert "(Europe/Lisbon, UTC), here: “rent”" in confirmed
    assert len(await rows(place.db)) == 1
    again = model.prompts[-2].text  # or "cancel my next one" would take a second
    assert "Reminder 1 is cancelled" in again and "Reminder 2" not in again

    async def is_stopped(*arguments):
        raise Stopped

    monkeypatch.setattr("rapport_bots.turns.reply_sink.ReplySink.record", is_stopped)
    model.answer = in_turn(setting("buy kelp"), "Ok")
    await place.ask(place.ana, dm, "Remind me to buy kelp")
    assert "here: “buy kelp”" in place.bot_messages()[-1].text
    assert "is cancelled" not in model.prompts[-2].text
    assert "2 reminders" in (await place.command(place.ana, dm, "/memory forget thread")).text
    await place.command(place.ana, dm, "/memory confirm")
    assert not await rows(place.db)


async def test_a_declined_turn_sets_one_and_a_slow_one_confirms_plainly(
    on_slack, model, monkeypatch
):
    place, ana = on_slack, on_slack.ana
    await place.start()
    place.said_earlier(place.ben, place.general, "Tabs are neater.", 300)
    model.answer = in_turn(
        setting("buy kelp"), Failure(400, code="content_filter"), setting("kelp"), "Ok"
    )
    asked = await place.ask(ana, place.general, "Remind me to buy kelp")
    [row] = await rows(place.db)

    monkeypatch.setattr("rapport_bots.turns.preamble.LATE", timedelta.resolution)
    model.answer = in_turn(setting("", "later", number=row["id"], at="2030-01-07T10:00"), "Ok")
    await place.ask(ana, place.general, "An hour later", thread=asked)
    assert place.bot_messages()[-1].text.startswith("Reminder ")  # it was never "due"


async def test_one_is_moved_and_snoozed_by_its_number(place, model):
    await place.start()
    ana, dm = place.ana, place.dm(place.ana)

    async def ask(text, channel=dm, **arguments):
        model.answer = in_turn(ToolCall("set_reminder", {"quote": text, **arguments}), "Ok")
        await place.ask(ana, channel, text)
        return place.bot_messages()[-1].text

    await place.command(ana, dm, "/memory remind me every day to take the pills")
    await ask("move it", place.general, number=1, in_minutes=5)
    assert "no such reminder here" in [r for r in model.requests if r.tool_results][-1].texts[-1]
    moved = await ask("move it to 3pm", number=1, at="2030-01-07T15:00", repeat="day")
    assert moved.startswith("Reminder 1 is set for every day at 15:00")
    await all_due(place)
    snoozed = await ask("snooze that", number=1, in_minutes=60)
    prompt = [r for r in model.requests if r.tool_results][-1].texts
    assert "[The speaker was sent reminder 1 on " in "".join(prompt)
    assert "here: “take the pills”\n\nReminder 1 goes on as before." in snoozed
    await place.command(ana, dm, "/memory reminders cancel 1")  # the two share a typed command
    await place.command(ana, dm, "/memory new")
    [post] = await all_due(place)
    assert (post.channel, "Reminder 2:** take the pills" in post.text) == (dm, True)
    assert "no reminders" in (await place.command(ana, dm, "/memory reminders")).text
    assert "Reminder 2 is set for" in await ask("again in 10", number=2, in_minutes=10)


async def test_a_routine_outlasts_a_guest_and_its_allowance_but_no_erasure(on_slack, model, world):
    place = on_slack
    await place.start(tokens_per_day=10)
    ana, general, memory = place.ana, place.general, place.server.core.memory
    await place.command(ana, general, "/memory pause")  # or learning would wait for tomorrow
    model.answer = in_turn(setting("list raises", kind="routine", repeat="day"), "Ok")
    await place.ask(ana, general, "daily, list raises")
    async with place.db.connection() as conn:  # as if it had had a guest, who has left
        await conn.execute("UPDATE reminders SET room_kind = 'external'")
    [refused] = await all_due(place)
    assert (refused.channel, "allowance" in refused.text) == (general, True), refused.text

    [row] = await rows(place.db)
    async with place.db.connection() as conn:
        owner = await accounts.get(conn, row["account_id"])
        thread = await threads.get(conn, row["thread_id"])
        await memory.forgetter.left(owner.ref)
        assert not await reminders.waits(conn, Platform.SLACK, timedelta(days=9_999))
        await memory.forgetter.returned(owner.ref)
        assert await reminders.waits(conn, Platform.SLACK, timedelta(days=9_999))
    await memory.forgetter.erase_in_space(owner, thread.ref.room.space, await world.account("root"))
    await all_due(place)
    told = place.bot_messages()[-1]
    assert (told.channel, "I cancelled reminder 1," in told.text) == (place.dm(ana), True)
    assert "raises" not in await world.dump()


async def test_what_cannot_go_to_its_channel_goes_to_its_owner(on_slack, model):
    place = on_slack
    await place.start()
    ana, secret = place.ana, await place.add_channel("secret", private=True)
    await place.join(ana, secret)
    calls = [
        setting("check pay", repeat="day"),
        setting("list raises", kind="routine", repeat="day"),
    ]
    model.answer = in_turn(calls[0], "Ok", calls[1], "Ok")
    await place.ask(ana, secret, "daily, remind me to check pay")

    place.fail("post", "is_archived", times=2)  # as Markdown, and as plain text
    [moved] = await all_due(place)
    assert moved.channel == place.dm(ana)
    assert "(error: is_archived)" in moved.text
    assert "check pay" in moved.text
    place.fail("post", "is_archived", times=4)
    assert not await all_due(place)
    assert "could not deliver" in (await place.command(ana, secret, "/memory reminders")).text

    await place.ask(ana, secret, "daily, list raises")
    place.workspace.channels[secret].type = "channel"
    posts = sorted(await all_due(place), key=lambda post: "Routine" in post.text)
    assert {post.channel for post in posts} == {place.dm(ana)}
    assert all("it has become public" in post.text for post in posts)
    assert "I have cancelled the routine" in posts[1].text

    place.workspace.channels[secret].type = "group"
    place.workspace.channels[secret].members = {place.workspace.bot}
    place.workspace.channels[secret].invited.clear()

    async def routine_is_gone():
        return len(await rows(place.db)) == 1

    await until(routine_is_gone)
    [left] = await all_due(place)
    assert "that you are still in it" in left.text


async def test_the_terminal_with_limits_an_export_and_erasing(
    env, world, db, tmp_path, monkeypatch
):
    async with serving(env, "clock") as server:
        core, screen = server.core, io.StringIO()
        client = TerminalClient(Console(file=screen, force_terminal=False), tmp_path)
        bots, ana = build_bots(core, {Platform.LOCAL: client}), await world.audience("ana")
        chat = TerminalChat(core.memory, bots, client, core.chat.ready, ana, "one")
        monkeypatch.setattr(reminders, "MAX_REMINDERS", 2)
        for line in ("in 1 hour: stretch", "every day: water ferns", "in 2 hours: rest"):
            await chat.handle(f"/memory remind {line}")
        assert "only the default" in screen.getvalue()
        assert "Nothing was set: one person can have 2" in screen.getvalue()
        async with db.connection() as conn:
            await conn.execute("UPDATE reminders SET due_at = now()")
        await chat.show_reminders()
        await chat.show_reminders()
        assert screen.getvalue().count(":** stretch") == 1

        export = b"".join([page async for page in Exporter(db).export(ana.speaker)])
        [record] = (r for r in map(json.loads, export.splitlines()) if r["type"] == "reminder")
        assert (record["text"], record["schedule"]["unit"]) == ("water ferns", "day")
        ben = await world.account("ben")
        for expected in (1, 0):
            result = await Importer(db, core.queue).import_file(export, user=ben.ref)
            assert result.reminders == expected

        async with db.connection() as conn:
            await conn.execute("UPDATE reminders SET due_at = now()")
        await bots.firing.fire_in_terminal(ana.speaker, chat.thread)  # queued, and not yet posted
        for person, count in ((ana.speaker, 2), (ben, 1)):  # a delivered one counts
            async with db.connection() as conn:
                person = await accounts.get(conn, person.id)
            assert (await core.memory.forgetter.forget_all(person)).reminders == count
        assert "ferns" not in await world.dump()
        assert not await rows(db)


async def test_a_deleted_channel_or_command_takes_its_reminder(on_discord, model, world):
    place = on_discord
    await place.start()
    model.answer = in_turn(setting("feed the newts"), "Ok")
    await place.ask(place.ana, place.general, "remind me to feed the newts")
    await place.say(place.ben, place.dm(place.ben), "memory remind at 17:30: feed the newts too")
    typed = await place.say(place.ben, place.dm(place.ben), "memory remind in 1 day: buy kelp")

    async def has_three():
        return len(await rows(place.db)) == 3

    async def has_erased_two():
        return sum(bool(row["body"]) for row in await rows(place.db)) == 1

    await until(has_three)
    await idle(place.db)
    await place.delete(typed)
    await place.delete_channel(place.general)
    await until(has_erased_two)
    await all_due(place)
    told = [each.channel for each in place.bot_messages() if "I cancelled reminder" in each.text]
    assert sorted(told) == sorted([place.dm(place.ana), place.dm(place.ben)])
    assert "kelp" not in await world.dump()
