"""People find their memory as the release left it, and get the answers that it still owed."""

import logging

from rapport import open_store
from rapport_bots.turns.follow_ups import TEAM_NEWS
from tests.running import until
from tests.upgrade.conftest import SEEN
from tests.upgrade.platforms import (
    ADMIN,
    ANA,
    ANA_ON_DISCORD,
    BEN,
    CY,
    DAN,
    EVE,
    GENERAL,
    GUS,
    LOBBY,
    PRIVATE,
    RANDOM,
)


async def test_facts_keep_their_numbers_history_and_audience(upgraded):
    await upgraded.start()
    for user in (ANA, EVE):
        shown = await upgraded.command(user, "/memory show")
        assert f"{len(SEEN['facts'][user])} facts" in shown
        for number, fact in SEEN["facts"][user]:
            assert f"{number}. {fact}" in shown.replace("\\.", ".")
    [city] = (number for number, fact in SEEN["facts"][ANA] if "Porto" in fact)
    assert "I live in Oslo" in await upgraded.command(ANA, f"/memory why {city}")

    question = "Am I vegan? What is my salary? Which party am I planning? Who keeps bees?"
    in_channel = await upgraded.prompt(ANA, RANDOM, question)
    assert "I am vegan" in in_channel  # shared
    assert "Nita" in in_channel  # her profile, from an open channel
    for private in ("91000", "Porto", "surprise", "I keep bees"):
        assert private not in in_channel
    assert "surprise" in await upgraded.prompt(ANA, PRIVATE, "Which party am I planning?")
    assert "91000" in await upgraded.prompt(ANA, upgraded.dm(ANA), "What is my salary?")
    linked = await upgraded.prompt(ANA_ON_DISCORD, upgraded.dm(ANA_ON_DISCORD), "Is my cat well?")
    assert "Příšerka" in linked
    # The release greeted her, when nothing of hers could reach a colleague's other rooms.
    assert upgraded.slack.told(ANA).count(TEAM_NEWS) == 1
    assert "I collect fossils" in await upgraded.prompt(EVE, LOBBY, "What do I collect?")


async def test_threads_notes_and_blocks_carry_on(upgraded):
    await upgraded.start()
    slack, messages = upgraded.slack, upgraded.messages
    summarised = await upgraded.prompt(BEN, GENERAL, "And then?", thread=messages["summarised"])
    assert "They settled on Tromsø for the offsite." in summarised
    assert "Put the sauna on the agenda." in summarised
    with_file = await upgraded.prompt(BEN, RANDOM, "What did it say?", thread=messages["with_file"])
    assert "The launch is on the ninth of March." in with_file

    blocked = await slack.say(CY, GENERAL, "Hello?", mention=True)
    assert "vpn.example.com" in await upgraded.prompt(BEN, GENERAL, "Where is the VPN?")
    assert slack.replies_to(blocked) == []
    assert f"Blocked: {CY}" in (await slack.command(ADMIN, GENERAL, "/rapport usage")).text


async def test_what_was_erased_is_refused_when_it_is_delivered_again(upgraded, model):
    await upgraded.start()
    slack, discord = upgraded.slack, upgraded.discord
    forgotten, deleted = upgraded.messages["forgotten"], upgraded.messages["deleted"]
    slack.emit(forgotten.json() | {"channel": forgotten.channel, "channel_type": "im"})
    await discord.redeliver(deleted)
    await upgraded.prompt(ANA, upgraded.dm(ANA), "Which is my locker?")
    await upgraded.prompt(EVE, upgraded.dm(EVE), "What was my nickname?")

    assert slack.replies_to(forgotten) == discord.replies_to(deleted) == []
    assert not any("ZEBRA" in each.text or "QUOKKA" in each.text for each in model.requests)


async def test_waiting_work_is_done_once(upgraded, model, caplog):
    await upgraded.start()
    slack, discord, messages = upgraded.slack, upgraded.discord, upgraded.messages
    on_slack, on_discord = messages["waiting_on_slack"], messages["waiting_on_discord"]

    async def has_run_each_kind_of_job():
        async with upgraded.db.connection() as conn:
            return not await conn.execute(
                """SELECT FROM procrastinate_jobs
                WHERE task_name IN ('answer', 'check_rooms', 'digest', 'expire')"""
            )

    await until(has_run_each_kind_of_job, 20)
    assert [each.getMessage() for each in caplog.records if each.levelno >= logging.ERROR] == []
    assert "pigeons" not in await upgraded.command(GUS, "/memory show")  # he left: `expire` ran
    shown = await upgraded.command(DAN, "/memory show")
    assert shown.count("I row on Sundays") == 1  # the command
    assert shown.count("I speak Basque") == 1  # the message that was not yet learned

    await discord.redeliver(on_discord)
    await upgraded.prompt(on_discord.author, on_discord.channel, "Thanks")
    assert [reply.text for reply in slack.replies_to(on_slack)] == ["Noted."]
    assert [reply.text for reply in discord.replies_to(on_discord)] == ["Noted."]
    # These come from the turns' payloads: read the thread, an attachment, a forwarded message.
    [when] = (each.text for each in model.prompts if "When?" in each.text)
    assert "The deploy is on Friday." in when
    assert "clip.mp4" in when + "".join(each.text for each in slack.ephemerals(DAN))
    assert "Owls cannot blink." in next(e.text for e in model.prompts if "Is it so?" in e.text)


async def test_the_store_finds_items_by_their_keys_and_by_meaning(env):
    async with open_store() as store:
        tea = await store.aget(("me", "facts"), "tea")
        trip = await store.aget(("me", "episodes"), "trip")
        [found] = await store.asearch(("me", "facts"), query="musical instrument", limit=1)
    assert (tea.value["text"], tea.value["kind"]) == ("I drink oolong", "preference")
    assert trip.value["text"] == "The ferry left at dawn."
    assert found.value["text"] == "I play the oboe"
