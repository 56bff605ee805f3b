import asyncio

from benchmarks.cost.rapport import open_rapport
from tests.running import PATIENCE


async def test_its_stand_in_for_a_platform_still_fits_a_turn(env, database_url, model, caplog):
    async with open_rapport(database_url, model.env) as rapport, asyncio.timeout(PATIENCE):
        assert await rapport.ask(1, "I live in Tokyo.") > 0
        await rapport.settle()
    assert [each.message for each in caplog.records if each.levelname == "ERROR"] == []
