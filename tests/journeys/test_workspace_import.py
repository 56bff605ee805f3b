"""The operator imports a workspace's export, and then the bot meets those messages live."""

from unittest.mock import AsyncMock

from rapport_memory.db import messages, talk
from rapport_memory.errors import RapportError
from tests.exports import discord_export, slack_export
from tests.fakes.slack import FakeSlack
from tests.journeys.test_transfer import send
from tests.memory.transfer.test_claude import claude_export, said
from tests.memory.transfer.test_files import zipped
from tests.running import invoke, until


def export_of(place):
    if isinstance(place.fake, FakeSlack):
        return zipped(slack_export(place.workspace))
    return zipped(discord_export(place.world))


async def run_import(env, content, folder, *options, code=0):
    (folder / "export.zip").write_bytes(content)
    finished = await invoke(env, "import", "export.zip", *options, cwd=folder)
    assert finished.code == code, finished.err
    return finished.out + finished.err


async def stored(db):
    async with db.connection() as conn:
        return await messages.select(conn, "NOT from_bot ORDER BY thread_id, position")


async def test_history_is_recalled_and_then_lives_like_any_other(place, env, model, db, tmp_path):
    ana, ben, cy = place.ana, place.ben, place.add_user("Cy")
    eng, board = await place.add_channel("eng"), await place.add_channel("board", private=True)
    root = await place.say(ana, eng, "Decision: deploys move to Tuesdays.")
    reply = await place.say(ben, eng, "The freeze starts at noon", thread=root)
    wrong = await place.say(ben, eng, "I keep the staging key in Lisbon")
    await place.say(ana, board, "Deploys of the merger are secret")
    await place.say(ana, place.dm(ana), "Deploys scare me")
    await place.say(cy, eng, "Deploys are run by my cat")
    for number in range(20):
        await place.say(ana, eng, f"Lunch order {number}")
    content = export_of(place)
    place.forget_events()
    await place.start()
    await place.command(cy, place.general, "/memory pause")

    printed = await run_import(env | place.env, content, tmp_path)
    assert "Imported 24 messages. Skipped 1: 1 by people who paused or erased" in printed
    assert "DMs and group DMs, which are never imported: 1." in printed

    async def facts():
        async with db.connection() as conn:
            return await conn.column("SELECT kind FROM facts")

    assert await until(facts) == ["team"]
    await place.ask(ben, place.general, "When do deploys happen?")
    assert "Tuesdays" in model.prompts[-1].text
    assert not any(word in model.prompts[-1].text for word in ("merger", "scare", "my cat"))

    await place.edit(reply, "The freeze starts at four")
    await place.delete(wrong)
    unanswered = await place.say(ana, eng, "Fine by me", thread=root)
    await place.ask(ben, eng, "When is the freeze?", thread=root)
    prompt = model.prompts[-1].text
    assert prompt.count("starts at four") == 1
    assert prompt.rindex("move to Tuesdays") < prompt.index("at four") < prompt.index("Fine by me")
    assert not place.replies_to(unanswered)

    before = [each.text for each in await stored(db)]
    printed = await run_import(env | place.env, content, tmp_path, "--no-learn")
    assert "Imported 0 messages. Already here: 23." in printed
    assert "1 erased here before" in printed
    assert [each.text for each in await stored(db)] == before
    assert not any("Lisbon" in text or "at noon" in text for text in before)

    assert "Only the operator" in await send(place, ana, content)
    own = claude_export(said("1", "human", "I keep bees"))
    assert "Imported 1 message." in await send(place, ana, own)


async def test_older_talk_goes_before_an_answer_and_the_forgotten_stay_out(
    on_slack, env, model, db, tmp_path
):
    place = on_slack
    root = await place.say(place.ana, place.general, "The kiln is at the depot")
    await place.say(place.ben, place.general, "My glaze is cobalt")
    place.forget_events()
    await place.start()
    await place.ask(place.ben, place.dm(place.ben), "I throw pots")
    card = await place.command(place.ben, place.general, "/memory forget all")
    await place.press(place.ben, card, card.buttons[0])
    await place.ask(place.ana, place.general, "Where is it?", thread=root)
    missed = place.said_unheard(place.ana, root, "It was moved on Monday")
    asked = await place.ask(place.ana, place.general, "And now?", thread=root)
    async with db.connection() as conn:  # as if no fetch had been able to bring it
        await conn.execute("DELETE FROM messages WHERE key = %s", [missed.key])

    await run_import(env | place.env, export_of(place), tmp_path, "--no-learn")
    await place.ask(place.ana, place.general, "Thanks?", thread=asked)
    prompt = model.prompts[-1].text
    assert prompt.index("Where is it?") < prompt.index("on Monday") < prompt.index("And now?")
    assert not any("cobalt" in each.text for each in await stored(db))
    await place.ask(place.ben, place.general, "Where is the kiln?")
    assert "at the depot" in model.prompts[-1].text  # until the import it served only its thread


async def test_discord_is_closed_until_an_import_asks_it(on_discord, env, db, tmp_path):
    place = on_discord
    await place.say(place.ana, place.general, "In the open")
    await place.say(place.ana, await place.add_channel("board", private=True), "Behind a door")
    content = export_of(place)
    no_token = env | place.env | {"DISCORD_TOKEN": ""}

    assert "Rooms: 2 closed." in await run_import(no_token, content, tmp_path, "--no-learn")
    assert [each.was_open for each in await stored(db)] == [False, False]
    printed = await run_import(env | place.env, content, tmp_path, "--no-learn")
    assert "now count as open: 1." in printed
    was_open = {each.text: each.was_open for each in await stored(db)}
    assert was_open == {"In the open": True, "Behind a door": False}
    async with db.connection() as conn:
        assert sorted(await conn.column("SELECT kind FROM rooms WHERE key !~ '^@'")) == [
            *("closed", "open")
        ]


async def test_slack_decides_over_its_export_and_a_stopped_import_goes_on(
    on_slack, env, db, tmp_path, monkeypatch
):
    place, talk_add = on_slack, talk.add
    names = ("kept", "joined", "hidden", "published")
    channels = {name: await place.add_channel(name, private=name == "published") for name in names}
    for name, channel in channels.items():
        await place.say(place.ana, channel, name)
        await place.say(place.ben, channel, "Ben is blocked")
    content = export_of(place)
    await place.join(place.add_user("Gus", guest=True), channels["joined"])
    del place.workspace.channels[channels["hidden"]]
    place.workspace.channels[channels["published"]].type = "channel"
    env = env | place.env | {"RAPPORT_BLOCK_PEOPLE": place.ben}
    assert "Leave out --user" in await run_import(env, content, tmp_path, "--user", "x", code=1)

    async def add_once(*arguments, **options):
        monkeypatch.setattr(talk, "add", AsyncMock(side_effect=RapportError("Stopped")))
        return await talk_add(*arguments, **options)

    monkeypatch.setattr(talk, "add", add_once)
    assert "Stopped" in await run_import(env, content, tmp_path, "--no-learn", code=1)
    monkeypatch.setattr(talk, "add", talk_add)
    printed = await run_import(env, content, tmp_path, "--no-learn")
    assert "Imported 3 messages. Already here: 1. Skipped 4: 4 blocked or not allowed." in printed
    assert "Rooms: 2 closed, 1 open, 1 external." in printed

    await run_import(env | {"SLACK_BOT_TOKEN": "", "SLACK_APP_TOKEN": ""}, content, tmp_path)
    was_open = {each.text: each.was_open for each in await stored(db)}
    assert was_open == {name: name == "kept" for name in names}
