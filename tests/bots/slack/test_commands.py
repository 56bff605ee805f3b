import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rapport_bots.platform.cards import MAX_ITEMS, Button, Card, Item
from rapport_bots.slack.blocks import card_messages
from rapport_memory.refs import RoomRef, ThreadRef
from tests.bots.slack.conftest import both_transports, config_for, listening
from tests.fakes.slack import FakeSlack
from tests.fakes.slack.surfaces import PING, Shown, check_blocks


@both_transports
async def test_a_command_and_its_button_answer_the_caller_alone(
    slack, listener, memory, ana, general
):
    shown = await slack.command(ana, general, f"/memory show R&D <@{ana}>")
    assert (shown.text, shown.buttons) == ("You told me\nI live in Oslo\n3 March", ["Forget"])
    assert (await slack.press(ana, shown, "Forget")).text == "Forgotten"
    (caller, text), (presser, action) = memory.calls
    assert (text, action) == ("show R&D @Ana", "memory:forget:1")
    assert caller == presser
    assert (caller.account, caller.name) == (slack.account(ana), "Ana")
    assert (caller.thread.room.key, slack.bot_messages()) == (general, [])


@both_transports
async def test_a_slow_command_is_acknowledged_first(slack, listener, memory, ana, general):
    started, finished = asyncio.Event(), asyncio.Event()

    async def work():
        started.set()
        await finished.wait()

    memory.before = work
    command = asyncio.create_task(slack.command(ana, general, "/memory show"))
    await started.wait()
    await slack.acknowledged()
    finished.set()
    assert "Oslo" in (await command).text


async def test_a_button_names_who_pressed_it_and_survives_a_restart(slack, events, memory, ana):
    channel, ben = await slack.add_channel("general"), slack.add_user("Ben")
    async with listening(slack, config_for(slack), events, memory):
        shown = await slack.command(ana, channel, "/memory show")
    async with listening(slack, config_for(slack), events, memory):
        await slack.press(ben, shown, "Forget")
    assert memory.calls[-1][0].account == slack.account(ben)


async def test_only_the_bots_own_dm_is_the_callers_direct_room(slack, listener, memory, ana):
    await slack.command(ana, slack.dm(ana), "/memory show")
    await slack.command(ana, "D0WITHBEN", "/memory show")
    assert [caller.thread.room.is_direct for caller, _ in memory.calls] == [True, False]


async def test_admin_rights_are_read_afresh_and_never_borrowed(slack, listener, memory, general):
    admin = slack.add_user("Ada", admin=True)
    await slack.command(admin, general, "/memory show")
    slack.workspace.users[admin]["is_admin"] = False
    await slack.command(admin, general, "/memory show")
    await slack.command(slack.add_user("Eve", admin=True, team_id="T0OTHER"), general, "/memory")
    assert [caller.is_admin for caller, _ in memory.calls] == [True, False, False]


async def test_a_person_argument_keeps_its_id(slack, listener, memory, ana, general):
    await slack.command(ana, general, f"/memory block <@{ana}>")
    await slack.command(ana, general, f"/memory show <@{ana}>")
    assert [text for _, text in memory.calls] == [f"block <@{ana}>", "show @Ana"]


async def test_a_failure_or_an_unknown_command_gets_a_plain_answer(slack, listener, ana, general):
    slack.fail("users.info", "error")
    assert "try again" in (await slack.command(ana, general, "/memory show")).text
    assert "does not offer" in (await slack.command(ana, general, "/rapport usage")).text


async def test_an_answer_goes_to_no_other_host(slack, listener, ana, general, caplog):
    async with FakeSlack() as elsewhere:
        shown = Shown(ana, general)
        payload = {"command": "/memory", "user_id": ana, "channel_id": general}
        payload |= {"team_id": slack.team, "response_url": elsewhere.answer_to(shown)}
        slack.delivery.send("slash_commands", payload)
        await slack.until(lambda: "foreign_response_url" in caplog.text)
    assert shown.blocks == []


async def test_the_home_tab_shows_the_memory_with_working_buttons(slack, listener, memory, ana):
    home = await slack.open_home(ana)
    after = await slack.press(ana, home, "Forget")
    assert after.text == "Forgotten"
    assert "Oslo" in (await slack.press(ana, after, "Back to my memory")).text
    assert [text for _, text in memory.calls] == ["show", "memory:forget:1", "show"]
    direct = ThreadRef(RoomRef.direct(slack.account(ana)), slack.dm(ana))
    assert {caller.thread for caller, _ in memory.calls} == {direct}


async def test_a_ephemerals_button_knows_its_thread(slack, listener, client, memory, ana, general):
    root = await slack.say(ana, general, "memory show", mention=True)
    thread = ThreadRef(
        RoomRef((await client.directory.identity()).space, general), general, root.key
    )
    await client.send_ephemeral(thread, slack.account(ana), memory.card)
    await slack.press(ana, slack.ephemerals(ana)[0], "Forget")
    assert memory.calls[0][0].thread == thread


async def test_a_long_card_continues_and_pings_nobody(slack, listener, memory, ana, general):
    buttons = (Button("<!here>" * 20, "memory:1"), Button("Pin", "memory:2"))
    item = Item("<!channel> *x* " * 150, "<@U1>", f"{slack.url}/archives/C1?a=1&b=2", buttons)
    memory.card = Card("<!everyone>", (item,) * MAX_ITEMS, "The end")
    shown = await slack.command(ana, general, "/memory show")
    await slack.until(lambda: "The end" in shown.text)
    assert shown.text.replace("\n", "").count("<!channel> *x*") == 150 * MAX_ITEMS
    assert slack.pings == []


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(["<!here>", "&", "&amp;", "語", "\n", "x"]), min_size=1),
    st.integers(1, 999),
)
def test_any_card_text_fits_and_is_drawn_whole(atoms, times):
    text = "".join(atoms) * times + "."
    shown = Shown("U1", "C1")
    for message in card_messages(Card(text)):
        check_blocks(message["blocks"], 50)
        assert not PING.search(str(message))
        shown.blocks += message["blocks"]
    assert shown.text.replace("\n", "") == text.replace("\n", "")


@pytest.mark.parametrize("tab", ["messages", "about"])
async def test_other_tabs_run_no_command(slack, listener, memory, ana, tab):
    slack.emit({"type": "app_home_opened", "user": ana, "channel": slack.dm(ana), "tab": tab})
    await slack.open_home(ana)
    assert len(memory.calls) == 1
