import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rapport_bots.discord.cards import draw
from rapport_bots.platform.cards import Button, Card, CommandSpec, Item
from rapport_memory.refs import RoomRef
from tests.fakes.discord.limits import check_message


async def test_a_command_is_deferred_then_answered_to_the_caller(p, listener, memory, ana, general):
    memory.before = lambda: p.until(lambda: "callback" in p.api.calls)
    shown = await p.command(ana, general, "/memory forget my *old* address")
    assert (shown.text, shown.buttons) == ("ran forget my *old* address", ["Yes"])
    assert shown.private and not p.bot_messages()
    (caller,) = memory.callers
    assert (caller.account, caller.name, caller.is_admin) == (p.account(ana), "Ana", False)


async def test_the_caller_is_placed_where_they_typed(p, listener, memory, general):
    boss = p.add_user("Bo", admin=True)
    thread = p.channels.add_thread(general, "plans").id
    await p.command(boss, thread, "/memory show")
    await p.command(boss, p.dm(boss), "/memory show")
    there, direct = memory.callers
    assert (there.thread.room.key, there.thread.key, there.is_admin) == (general, thread, True)
    assert (direct.thread.room, direct.is_admin) == (RoomRef.direct(p.account(boss)), False)


async def test_a_button_survives_a_restart(p, listen, ana, general):
    async with listen():
        shown = await p.command(ana, general, "/rapport show")
    async with listen():
        after = await p.press(ana, shown, "Yes")
    assert (after.text, after.buttons, after.private) == ("pressed rapport:yes:7", [], True)


async def test_commands_are_registered_only_when_they_change(p, listen, memory):
    for start, expected in enumerate([1, 1, 2], start=1):
        if expected == 2:
            memory.usages += (CommandSpec("pause", "Stop learning"),)
        async with listen():
            await p.until(lambda start=start: p.api.calls.count("commands") == start)
        assert p.interactions.syncs == expected
    needs = {each["name"]: each["default_member_permissions"] for each in p.interactions.commands}
    assert needs == {"memory": None, "rapport": "32"}


async def test_completions_are_cut_to_discords_limits(p, listener, ana, general):
    choices = await p.complete(ana, general, "/memory forget ol")
    assert len(choices) == 25 and choices[0]["name"].startswith("forget ol x")


async def test_a_commands_file_can_be_downloaded(p, listener, client, memory, ana):
    await p.command(ana, p.dm(ana), "/memory import", files=[("a.json", "text/plain", b"[]")])
    (file,) = memory.callers[0].attachments
    assert await client.download(None, file, 10) == b"[]"


async def test_a_failing_command_gets_a_plain_notice(p, listener, memory, ana, general, caplog):
    async def fail():
        raise ValueError("ZEBRA")

    memory.before = fail
    shown = await p.command(ana, general, "/memory show")
    assert "went wrong" in shown.text and "ZEBRA" not in shown.text + caplog.text


@pytest.mark.parametrize("operation", ["callback", "answer"])
@pytest.mark.parametrize("how", ["rate_limit", "error", "lost_response"])
async def test_a_command_runs_once_whatever_fails(
    p, listener, memory, ana, general, operation, how
):
    p.fail(operation, how)
    assert (await p.command(ana, general, "/memory show")).text == "ran show"
    assert len(memory.callers) == 1


async def test_the_fullest_card_is_one_message(p, listener, memory, ana, general):
    buttons = (Button("Forget", "memory:same", danger=True), Button("Pin", "memory:same"))
    item = Item(f"<@{ana}> @everyone", "3 March", "https://discord.com/channels/1/2/3", buttons)
    memory.card = Card("Yours", (item,) * 8, "Page 1", buttons[:1] * 5)
    shown = await p.command(ana, general, "/memory show")
    assert (len(shown.messages), len(shown.buttons)) == (1, 21)
    assert "3 March · [source]" in shown.text and "Page 1" in shown.text


async def test_a_long_card_continues_in_private(p, listener, memory, ana, general):
    memory.card = Card("*word* " * 2000, footer="The end")
    shown = await p.command(ana, general, "/memory show")
    await p.until(lambda: "The end" in shown.text)
    assert shown.text.count("*word*") == 2000 and shown.private


texts = st.builds(str.__mul__, st.text("語*_ \n`<@🙂", max_size=12), st.sampled_from([1, 30, 700]))


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(texts, texts, st.lists(texts, max_size=3))
def test_any_card_fits_and_keeps_its_text(text, detail, items):
    button = (Button("x" * 90, "memory:" + "a" * 73),)
    card = Card(text, tuple(Item(each, detail[:400], None, button) for each in items), detail)
    pages = draw(card)
    for page in pages:
        check_message("", page["components"], page["flags"])
    assert str(pages).count("語") == repr(card).count("語")
