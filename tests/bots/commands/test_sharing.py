import re

import pytest

from rapport_bots.commands import share_action
from rapport_bots.platform.cards import MAX_ACTION_LENGTH
from rapport_memory.learning import Learner
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.recall import Recall
from rapport_memory.records import Slot
from rapport_memory.refs import SpaceRef
from tests.bots.commands.people import ANA, ANA_ON_DISCORD, BEN, Person, words_on
from tests.fakes.learning import scripted_learning
from tests.memory.forgetting.stored import rows

SERVER = SpaceRef.parse("discord:G")


@pytest.fixture
def on_discord(commands):
    return Person(commands, ANA_ON_DISCORD)


async def code_from(person):
    return re.search(r"link (\S+)", (await person.types("link")).text)[1]


async def test_a_share_covers_one_wording_for_its_owner_alone(world, ana):
    vegan = await world.fact(await world.say(ANA, "No meat since my diagnosis"))
    await world.fact(await world.say(ANA, "I'm vegan"), repeats=vegan)
    await world.fact(await world.say(ANA, "I row"))

    assert "across this workspace" in await ana.reads("share 1")
    await world.fact(await world.say(ANA, "Vegan, on doctor's orders"), repeats=vegan)

    assert await world.current(ANA, "open:general") == ["I'm vegan"]
    assert await world.current(BEN, "open:general") == []
    await ana.types("unshare 1")
    assert await world.current(ANA, "open:general") == []


async def test_share_profile_and_the_button_share_what_they_name(world, commands, ana):
    await world.fact(await world.say(ANA, "I live in Oslo"), slot=Slot.CITY)
    rowing = await world.fact(await world.say(ANA, "I row"))
    await world.fact(await world.say(ANA, "I ski"))
    await ana.types("share profile")
    await commands.press(ana.caller, share_action([rowing.id]))
    assert await world.current(ANA, "open:general") == ["I live in Oslo", "I row"]


def test_a_share_action_keeps_whole_ids_within_the_limit():
    ids = range(10**8, 10**8 + 20)
    action = share_action(ids)
    assert len(action) <= MAX_ACTION_LENGTH
    assert [int(each) for each in action.split(":")[2].split(",")] == list(ids[:6])


async def test_share_all_asks_first_and_covers_later_facts(world, on_discord):
    await world.fact(await world.say(ANA_ON_DISCORD, "I row"))
    assert "belongs to no server" in await on_discord.reads("share all")
    in_server = on_discord.at("open:general", space=SERVER)
    question = await in_server.types("share all")
    assert await world.current(ANA_ON_DISCORD, "open:general", SERVER) == []

    await in_server.presses(question, "Share")
    await world.fact(await world.say(ANA_ON_DISCORD, "I ski"))
    assert "still covered" in await in_server.reads("unshare 1")
    assert await world.current(ANA_ON_DISCORD, "open:general", SERVER) == ["I row", "I ski"]

    await on_discord.types("unshare")
    assert await world.current(ANA_ON_DISCORD, "open:general", SERVER) == []


async def test_a_code_links_once_and_is_stored_as_a_hash(world, commands, ana, on_discord):
    code = await code_from(ana)
    assert code.replace("-", "") not in await world.dump()
    assert "Slack account ana" in await on_discord.reads(f"link {code.lower()}")
    assert (await world.account(ANA)).linked_id == (await world.account(ANA_ON_DISCORD)).id
    await ana.types("unlink")
    assert "wrong, used or expired" in await Person(commands, "discord:eve").reads(f"link {code}")


async def test_a_code_is_refused_when_late_guessed_at_or_on_its_own_platform(
    world, ana, ben, on_discord
):
    assert "from this platform" in await ben.reads(f"link {await code_from(ana)}")

    code = await code_from(ana)
    await rows(world, "UPDATE link_codes SET expires_at = now() RETURNING 1")
    assert "expired" in await on_discord.reads(f"link {code}")

    for _ in range(4):
        await on_discord.types("link AAAAA-AAAAA")
    assert "too many tries" in await on_discord.reads(f"link {await code_from(ana)}")
    assert await rows(world, "TABLE links") == []


async def test_unlinking_drops_the_shares_across_the_link(world, ana, on_discord):
    await world.link(ANA, ANA_ON_DISCORD)
    await world.fact(await world.say(ANA_ON_DISCORD, "I row"))
    await world.fact(await world.say(ANA, "I ski"))
    await ana.types("share 1, 2")
    assert await world.current(ANA, "open:general") == ["I row", "I ski"]

    await on_discord.types("unlink")
    await world.link(ANA, ANA_ON_DISCORD)
    assert await world.current(ANA, "open:general") == ["I ski"]


async def test_a_linked_accounts_channels_stay_out_of_sight(world, ana):
    await world.link(ANA, ANA_ON_DISCORD)
    await world.fact(await world.say(ANA_ON_DISCORD, "I row", "closed:club", space=SERVER))
    for text in ("show", "show row", "forget row"):
        assert "I row" not in await ana.reads(text)


async def test_the_owner_is_told_of_a_fact_that_is_learned_again_and_of_its_lost_share(
    world, ana, db, chat, model, embedder, index, metrics
):
    context = await world.say(ANA, "I smoke")
    await world.fact(context)
    said = await world.say(ANA, "I row daily")
    await world.fact(said, "I am a rower", depends_on=[context.id, said.id])
    await ana.types("share 2")
    [rower, _] = (await ana.types("show")).items

    done = await ana.presses(await ana.types("forget 1"), "Forget")
    assert "1 other fact again" in done.footer and "shared again" in done.footer
    assert "1 other fact again" in await ana.reads("forget 2")
    assert "1 other fact again" in words_on(await ana.presses(rower, "Forget"))

    model.structured = scripted_learning
    await Learner(db, chat, index, Recall(db, Embeddings(embedder)), metrics).learn(said.id)
    card = await ana.types("show")
    assert "no longer shared" in card.items[0].detail and "/memory share 2" in card.footer
    assert await world.current(ANA, "open:general") == []
    await ana.types("share 2")
    await ana.types("unshare 2")
    assert "no longer shared" not in await ana.reads("show")
