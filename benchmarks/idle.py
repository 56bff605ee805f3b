"""Count the database transactions of a `rapport serve` that nobody writes to.

python -m benchmarks.idle [SECONDS]
"""

import asyncio
import sys
import tempfile

from rapport_memory.db.startup import connect
from tests.conftest import SECRET_KEY
from tests.databases import new_database
from tests.fakes.discord import FakeDiscord
from tests.fakes.learning import scripted_learning
from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.postgres import ThrowawayPostgres
from tests.running import PATIENCE, start

# Within a minute autovacuum analyses a new database's tables, once, in a transaction for each. A
# session reports its counts up to 10 s late.
SETTLING_SECONDS = 80
COUNT = "SELECT xact_commit + xact_rollback AS count FROM pg_stat_database WHERE datname = %s"


async def transactions(server_url: str, name: str) -> int:
    """Read a database's count from another, so that reading adds nothing to it."""
    async with await connect(server_url) as raw:
        [row] = await (await raw.execute(COUNT, [name])).fetchall()
    return row["count"]


async def per_minute(server_url: str, seconds: float) -> float:
    """Serve both platforms, answer one message on each, and then count."""
    async with FakeModel() as model, FakeSlack() as slack, FakeDiscord() as discord:
        model.structured = scripted_learning
        with new_database(server_url) as (name, url), tempfile.TemporaryDirectory() as folder:
            env = {"DATABASE_URL": url, "RAPPORT_SECRET_KEY": SECRET_KEY}
            env |= model.env | slack.env | discord.env | {"RAPPORT_LOG_LEVEL": "warning"}
            process = await start(env, "serve", cwd=folder)
            try:
                for fake in (slack, discord):
                    await fake.connected(3 * PATIENCE)
                    ana = fake.add_user("Ana")
                    await fake.say(ana, fake.dm(ana), "I live in Tokyo.")
                    await fake.until(fake.bot_messages)
                await asyncio.sleep(SETTLING_SECONDS)
                before = await transactions(server_url, name)
                await asyncio.sleep(seconds)
                count = await transactions(server_url, name) - before
                if process.returncode is not None:
                    raise RuntimeError("`rapport serve` has ended.")
                return count * 60 / seconds
            finally:
                process.terminate()
                await process.wait()


async def main(seconds: float) -> None:
    async with ThrowawayPostgres() as server:
        print(f"{await per_minute(server.url, seconds):.1f} transactions a minute")


if __name__ == "__main__":
    asyncio.run(main(float(sys.argv[1]) if sys.argv[1:] else 120))
