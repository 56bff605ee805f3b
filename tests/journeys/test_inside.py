"""A space's notes reach only rooms that its full members alone can read."""

import pytest

from rapport_bots.access.room_kinds import RoomKinds
from rapport_bots.slack.client import SlackClient
from rapport_memory.db import accounts, notes, rooms
from rapport_memory.local import LOCAL_SPACE
from rapport_memory.records import FactKind
from rapport_memory.refs import RoomKind, RoomRef, SpaceRef
from tests.bots.slack.conftest import config_for
from tests.fakes.model import ToolCall
from tests.running import invoke

NOTE = "The door code is 7391"
QUESTION = "What is the door code?"


async def with_a_note(place):
    await place.start()
    await place.command(
        place.add_user("Root", admin=True), place.general, f"/rapport note add {NOTE}"
    )


async def is_told(place, model, user, channel=None):
    before = len(model.prompts)
    await place.ask(user, channel or place.dm(user), QUESTION)
    return any("7391" in prompt.text for prompt in model.prompts[before:])


@pytest.mark.parametrize(
    "outsider",
    [{"guest": True}, {"is_ultra_restricted": True}, {"team_id": "T0OTHER", "is_stranger": True}],
)
async def test_a_note_reaches_no_outsider_by_prompt_tool_card_or_command(on_slack, model, outsider):
    place = on_slack
    await with_a_note(place)
    gil, searching = (
        place.add_user("Gil", **outsider),
        ToolCall("search_memory", {"query": "door code"}),
    )
    model.answer = lambda request: "Noted." if request.messages[-1]["role"] == "tool" else searching
    assert await is_told(place, model, place.ana)
    assert "7391" in str(model.prompts[-1].messages[-1])

    assert not await is_told(place, model, gil)
    assert not await is_told(place, model, gil, await place.add_channel("partners", shared=True))
    shown = place.ephemerals(gil)
    for line in ("/memory show door code", "/memory forget door", "/rapport note list"):
        shown.append(await place.command(gil, place.dm(gil), line))
    assert "7391" not in "".join(each.text for each in shown)


async def test_a_member_who_becomes_a_guest_loses_the_notes_at_once(on_slack, model):
    place = on_slack
    await with_a_note(place)
    await place.join(place.ana, place.general)
    assert await is_told(place, model, place.ana)
    assert await is_told(place, model, place.ben, place.general)

    await place.change_user(place.ana, is_restricted=True)
    await place.acknowledged()
    assert not await is_told(place, model, place.ana)
    assert not await is_told(place, model, place.ben, place.general)
    assert await is_told(place, model, place.ben)


async def test_a_worker_in_another_process_notices_a_new_guest_at_once(on_slack):
    place = on_slack
    await place.start()
    await place.join(place.ana, place.general)
    account = place.account(place.ana)
    async with place.db.connection() as conn:
        space = SpaceRef(account.platform, account.tenant)
        room = await rooms.ensure(conn, RoomRef(space, place.general))
    async with SlackClient(config_for(place.fake)) as client:
        worker = RoomKinds(place.db, {account.platform: client})
        assert (await worker.for_turn(room, force=True)).kind is RoomKind.OPEN
        await place.change_user(place.ana, is_restricted=True)
        await place.acknowledged()
        assert (await worker.for_turn(room, force=True)).kind is RoomKind.EXTERNAL


async def test_a_failed_lookup_withholds_the_notes_for_that_turn_only(on_slack, model):
    place = on_slack
    await with_a_note(place)
    await place.ask(place.ana, place.dm(place.ana), "Hello")
    place.fail("users.info", "error")
    assert not await is_told(place, model, place.ana)
    assert "could not be looked up" in model.prompts[-1].text
    assert await is_told(place, model, place.ana)
    assert "could not be looked up" not in model.prompts[-1].text
    assert sum("couldn't look up" in each.text for each in place.ephemerals(place.ana)) == 1


async def test_a_discord_dm_is_inside_no_server(on_discord, model):
    place = on_discord
    await with_a_note(place)
    assert await is_told(place, model, place.ana, place.general)
    assert not await is_told(place, model, place.ana)


async def test_search_and_the_store_give_notes_in_the_local_space_alone(on_slack, env, tmp_path):
    place = on_slack
    await with_a_note(place)
    memory, gil = place.server.core.memory, place.account(place.add_user("Gil", guest=True))
    async with place.db.connection() as conn:
        await accounts.ensure(conn, gil)
        author = await notes.author(conn, LOCAL_SPACE)
    await memory.learner.remember(author, "The door code is 5150", kind=FactKind.NOTE)
    await memory.store.aput(("me", "facts"), "city", {"text": "I live in Porto"})

    for user, codes in (("me", ["5150"]), (str(gil), [])):
        printed = await invoke(env, "search", "--user", user, "door code", cwd=tmp_path)
        assert printed.code == 0, printed.err
        for found in (printed.out, str(await memory.store.asearch((user,), query="door code"))):
            assert [code for code in ("7391", "5150") if f"is {code}" in found] == codes
