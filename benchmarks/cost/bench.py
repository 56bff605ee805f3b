"""One PostgreSQL server and one model, on which each design gets a database."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from benchmarks.cost.design import Design
from benchmarks.cost.rapport import open_rapport
from benchmarks.cost.stock import open_stock
from benchmarks.cost.talk import Talk, instant_model
from benchmarks.recall.sets import default_embedder
from rapport_memory.db.startup import connect
from tests.databases import new_database
from tests.fakes.model import FakeModel
from tests.postgres import ThrowawayPostgres


@dataclass(frozen=True)
class Bench:
    talk: Talk
    model: FakeModel
    postgres: ThrowawayPostgres
    stack: AsyncExitStack

    def database(self) -> str:
        return self.stack.enter_context(new_database(self.postgres.url))[1]

    async def designs(self) -> dict[str, Design]:
        """Start both, each on an empty database."""
        enter = self.stack.enter_async_context
        return {  # in this order, since two embedders cannot first load at the same time
            "Stock": await enter(open_stock(self.database(), self.model.url, default_embedder())),
            "Rapport": await enter(open_rapport(self.database(), self.model.env)),
        }


@asynccontextmanager
async def open_bench(talk: Talk) -> AsyncIterator[Bench]:
    async with (
        ThrowawayPostgres() as postgres,
        instant_model(talk) as model,
        AsyncExitStack() as stack,
    ):
        yield Bench(talk, model, postgres, stack)


async def stored_bytes(url: str) -> int:
    """Take the least of three readings, since one may meet a job that the worker's sweep queued."""
    return min([await _vacuumed_bytes(url) for _ in range(3)])


async def _vacuumed_bytes(url: str) -> int:
    """Measure every table with its indexes, vacuumed in full, but not PostgreSQL's catalogue."""
    async with await connect(url) as raw:
        tables = await raw.execute("SELECT relid::regclass::text AS name FROM pg_stat_user_tables")
        await raw.execute(f"VACUUM FULL {', '.join([row['name'] async for row in tables])}")
        total = "SELECT sum(pg_total_relation_size(relid)) AS bytes FROM pg_stat_user_tables"
        return int((await (await raw.execute(total)).fetchone())["bytes"])
