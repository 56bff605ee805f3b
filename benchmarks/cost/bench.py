"""One PostgreSQL server and one model, on which each design gets a database."""

import math
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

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

    def server_seconds(self) -> float:
        """Read the processor time of PostgreSQL's processes, living and ended. Linux only."""
        pid, ticks = self.postgres.pid, 0
        if not (children := Path(f"/proc/{pid}/task/{pid}/children")).exists():
            return math.nan
        for process in [*children.read_text().split(), pid]:
            with suppress(FileNotFoundError, ProcessLookupError):  # then its parent has its time
                fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
                ticks += sum(map(int, fields[11:15]))
        return ticks / os.sysconf("SC_CLK_TCK")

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
