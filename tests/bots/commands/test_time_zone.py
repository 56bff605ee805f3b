from zoneinfo import ZoneInfo

from rapport_memory.db import accounts
from tests.bots.commands.people import ANA


async def test_a_chosen_zone_goes_before_the_platforms_until_it_is_forgotten(world, ana):
    assert "no time zone" in await ana.reads("timezone")
    async with world.db.connection() as conn:
        await accounts.ensure(conn, (await world.account(ANA)).ref, time_zone="Europe/Oslo")
    await ana.types("timezone asia/tokyo")
    assert "1. My time zone is America/Sao_Paulo" in await ana.reads("timezone São Paulo")
    assert (await world.account(ANA)).zone() == ZoneInfo("America/Sao_Paulo")
    assert "America/Sao_Paulo, where it is" in await ana.reads("timezone")
    assert "Paulo" not in await world.dump(decrypted=False)

    await ana.presses(await ana.types("forget 1"), "Forget")
    assert (await world.account(ANA)).zone() == ZoneInfo("Europe/Oslo")


async def test_an_unknown_zone_gets_advice_and_changes_nothing(world, ana):
    assert "Did you mean Europe/Lisbon?" in await ana.reads("timezone Europe/Lisboa")
    for typed in ("GMT+2", "../../etc/passwd"):
        assert "no such time zone" in await ana.reads(f"timezone {typed}")
    assert await world.current(ANA) == []
