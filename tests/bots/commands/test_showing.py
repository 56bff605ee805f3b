from datetime import UTC, datetime

from rapport_memory.records import FactKind, Slot
from tests.bots.commands.people import ANA, BEN, Person, lines_on, words_on
from tests.memory.forgetting.stored import rows

MAY = datetime(2025, 5, 4, 12, tzinfo=UTC)


async def test_nobody_sees_anothers_memory(world, ana, ben):
    salary = await world.fact(await world.say(ANA, "My salary is 91000"))
    await world.fact(await world.say(ANA, "My salary is fair", "open:general"))
    [item, _] = (await ana.types("show")).items
    ben = ben.at("open:general")

    seen = [await ben.reads(text) for text in ("show", "show salary", "why 1", "forget salary")]
    seen += [words_on(await ben.presses(item, label)) for label in ("Forget", "Pin")]
    pressed = await ben.commands.press(ben.caller, ben.commands.share_action([salary.id]))

    assert "salary" not in "".join([*seen, words_on(pressed)])
    assert "pinned" not in await ana.reads("show")


async def test_show_gives_number_date_place_and_reach(world, ana):
    await world.fact(await world.say(ANA, "I row", "open:general", at=MAY))
    await world.fact(await world.say(ANA, "I ski", "closed:team", at=MAY))
    await world.fact(await world.say(ANA, "I live in Oslo", at=MAY, learn=True), slot=Slot.CITY)

    card = await ana.types("show")

    assert [(item.text, item.detail.split(" · ")) for item in card.items] == [
        ("3. I live in Oslo", ["4 May 2025, in your DM", "used only in your DMs", "profile: city"]),
        ("2. I ski", ["4 May 2025, in #closed:team", "used in your DMs and in #closed:team"]),
        (
            "1. I row",
            ["4 May 2025, in #open:general", "used in your DMs and across this workspace"],
        ),
    ]
    assert card.footer == "3 messages kept · 1 still being learned"


async def test_a_number_follows_its_fact_and_is_never_given_again(world, ana):
    oslo = await world.fact(await world.say(ANA, "I live in Oslo"))
    await world.fact(await world.say(ANA, "I row"))
    await ana.presses(await ana.types("forget 2"), "Forget")
    await world.fact(await world.say(ANA, "I moved to Porto"), replaces=oslo)
    await world.fact(await world.say(ANA, "I ski"))
    assert lines_on(await ana.types("show")) == ["3. I ski", "1. I moved to Porto"]


async def test_pages_turn_by_button_or_by_typing(world, commands, ana):
    for person in (ANA, "local"):
        for number in range(9):
            await world.fact(await world.say(person, f"Fact {number}"))
    assert lines_on(await ana.presses(await ana.types("show"), "Next")) == ["1. Fact 0"]

    local = Person(commands, "local")
    first = await local.types("show")
    assert "/memory show 2" in first.footer
    assert not first.buttons + first.items[0].buttons
    assert lines_on(await local.types("show 2")) == ["1. Fact 0"]


async def test_words_find_facts_and_messages_with_secrets_masked(world, ana):
    await world.fact(await world.say(ANA, "I row", thread="1"), "Enjoys rowing")
    await world.say(ANA, "The rowing club's password is hunter2hunter2")
    await world.say(ANA, "Rain again")
    assert lines_on(await ana.types("show rows")) == [
        "1. Enjoys rowing",
        "You said: The rowing club's password is [secret]",
        "You said: I row",
    ]


async def test_why_gives_a_facts_quotes_links_and_earlier_versions(world, ana):
    oslo = await world.fact(await world.say(ANA, "I live in Oslo"), "Lives in Oslo")
    moved = await world.say(ANA, "I moved to Porto")
    await world.fact(moved, "Lives in Porto", replaces=oslo)

    card = await ana.types("why 1")

    assert lines_on(card) == ["You said: I moved to Porto", "You said: I live in Oslo"]
    assert card.items[0].link.endswith(moved.ref.key)
    assert "earlier version: Lives in Oslo" in card.items[1].detail


async def test_why_lists_the_memories_that_the_caller_may_have_here(world, ana):
    assert "no answer" in await ana.reads("why")
    fact = await world.fact(await world.say(ANA, "I row", "closed:team"))
    own, bens = [await world.say(each, f"From {each}", "closed:team") for each in (ANA, BEN)]
    asked = await world.say(ANA, "Sport?", "closed:team")
    await world.reply(asked, "Row.", recalled_facts=[fact.id], recalled_messages=[own.id, bens.id])
    await world.reply(await world.say(ANA, "2 + 2?"), "Four.")

    card = await ana.at("closed:team").types("why")

    assert lines_on(card) == ["1. I row", f"You said: From {ANA}", f"ben said: From {BEN}"]
    await rows(world, "UPDATE rooms SET kind = 'no_history' WHERE key = 'closed:team' RETURNING 1")
    card = await ana.at("closed:team").types("why")
    assert "ben" not in words_on(card) and "Not shown: 1 memory" in card.footer
    assert "no memories" in await ana.reads("why")


async def test_why_lists_a_team_fact_that_its_author_has_changed_since(world, ana):
    old = await world.fact(await world.say(ANA, "We use Go"), kind=FactKind.TEAM)
    await world.reply(await world.say(ANA, "Language?"), "Go.", recalled_facts=[old.id])
    await world.fact(await world.say(ANA, "We use Zig"), replaces=old, kind=FactKind.TEAM)
    assert lines_on(await ana.types("why")) == ["1. We use Go"]


async def test_a_long_list_is_grouped_and_each_group_is_a_press_away(world, ana):
    source = await world.say(ANA, "A list")
    await world.fact(source, "We use Go", kind=FactKind.TEAM)
    await world.fact(source, "Be brief", slot=Slot.STYLE)
    await world.fact(source, "I live in Oslo", slot=Slot.CITY)
    for number in range(297):
        await world.fact(source, f"Fact {number}", ends_on=MAY.date())

    card = await ana.types("show")

    headings = [item.heading for item in card.items]
    assert headings == ["Profile (1)", "Instructions (1)", "Facts (297)", *[""] * 5]
    assert "ended 4 May 2025" in card.items[2].detail
    assert lines_on(await ana.presses(card, "Team")) == ["1. We use Go"]
    assert lines_on(await ana.types("show facts 38")) == ["4. Fact 0"]


async def test_a_team_facts_history_names_who_updated_it_and_quotes_them_in_its_room(world, ana):
    said = [await world.say(*each, "closed:eng") for each in [(ANA, "Mondays"), (BEN, "Fridays")]]
    old = await world.fact(said[0], kind=FactKind.TEAM)
    new = await world.fact(said[1], replaces=old, kind=FactKind.TEAM)

    assert f"updated by {new.speaker}" in await ana.reads("show team")
    elsewhere = await ana.reads("why 1")
    assert new.speaker in elsewhere and "Fridays" not in elsewhere
    there = await ana.at("closed:eng").types("why 1")
    assert lines_on(there) == [f"{new.speaker} said: Fridays", "You said: Mondays"]
    assert "Tell me the change there" in await ana.reads("edit 1 Sundays")
