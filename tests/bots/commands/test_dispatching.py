from rapport_bots.access.policy import OPTIONAL_COMMANDS
from rapport_bots.commands.subcommand import Subcommand
from rapport_bots.platform.cards import Card, Choice, CommandSpec
from tests.bots.commands.people import ANA, Person

ODD = ["", "²", "9" * 30, "%s '\"\0\ud800", "yes:" + "9" * 18, "x" * 5000]


async def test_help_lists_every_command_within_discords_limits(commands, ana):
    listing = await ana.reads("")
    assert all(f"/memory {usage.name}" in listing for usage in commands.usages)
    assert all(len(usage.summary) <= 100 for usage in commands.usages)


async def test_a_typo_gets_the_nearest_command_and_runs_nothing(ana):
    assert "Did you mean /memory forget?" in await ana.reads("froget all")
    assert "Nothing is waiting" in await ana.reads("confirm")


async def test_odd_input_gets_a_card_and_loses_nothing(world, commands, ana):
    await world.fact(await world.say(ANA, "I row"))
    for usage in commands.usages:
        for odd in ODD if usage.argument or usage.name == "confirm" else [""]:
            assert (await ana.types(f"{usage.name} {odd}")).text
            assert (await commands.press(ana.caller, f"memory:{usage.name}:{odd}")).text
    assert "I row" in await world.dump()


async def test_commands_can_be_added_and_turned_off(world, make_commands):
    async def echo(request):
        return Card(request.argument)

    extra = [Subcommand(CommandSpec("echo", "Say it back", "text"), echo)]
    ana = Person(make_commands(extra=extra, disabled=["pin"]), ANA)
    await world.fact(await world.say(ANA, "I row"))

    assert (await ana.types("ECHO  a b")).text == "a b"
    assert "turned off" in await ana.reads("pin 1")
    assert "turned off" in await ana.reads("link")
    assert "turned off" not in await ana.reads("unlink")
    assert [button.label for button in (await ana.types("show")).items[0].buttons] == ["Forget"]


def test_all_but_seeing_and_erasing_can_be_turned_off(make_commands):
    extra = {"export", "import", "remind"}
    assert {usage.name for usage in make_commands(linking=True).usages} | extra == (
        OPTIONAL_COMMANDS | {"show", "forget", "confirm", "help"}
    )


async def test_completions_offer_the_callers_own_facts(world, commands, ana, ben):
    await world.fact(await world.say(ANA, "I row"))
    await world.fact(await world.say(ANA, "I ski"))
    assert await commands.complete(ana.caller, "forget", "SK") == [Choice("2. I ski", "2")]
    assert await commands.complete(ana.caller, "unpin", "") == []
    assert [c.value for c in await commands.complete(ben.caller, "forget", "")] == ["thread", "all"]


def test_a_command_is_told_from_a_sentence(commands):
    for text in ("", "show", "Forget my locker", "why 3", "edit 3 I ski", "share 1, 2", "shwo"):
        assert commands.recognises(text), text
    for text in ("leaks in C", "why is it full?", "help me fix a leak", "new to me", "usage"):
        assert not commands.recognises(text), text
