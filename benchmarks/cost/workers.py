"""Real worker processes behind a real listener and the fake Slack: their memory, and their pace."""

import asyncio
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cost.bench import Bench
from benchmarks.fleet import Fleet, Member
from rapport_memory.db.database import Database
from rapport_memory.db.startup import open_database
from tests.conftest import SECRET_KEY
from tests.fakes.model import Request
from tests.fakes.slack import FakeSlack
from tests.running import idle

PEOPLE = 100
TURNS, MEASURE_EVERY = 10_000, 1_000
BRIEF_CHARACTERS = 80  # for so many turns, since embedding takes most of the time
MODEL_SECONDS = 1
PATIENCE_SECONDS = 900


@dataclass
class Deployment:
    bench: Bench
    db: Database
    slack: FakeSlack
    workers: list[Member]

    def __post_init__(self) -> None:
        self._said = {
            self.slack.add_user(f"Person{number}"): iter(self.bench.talk.messages(number, 200))
            for number in range(PEOPLE)
        }

    async def everyone_writes(self, times: int, characters: int | None = None) -> None:
        """Have each person write in their DM, and wait until all is answered and learned."""
        for _ in range(times):
            for user, texts in self._said.items():
                await self.slack.say(user, self.slack.dm(user), next(texts)[:characters])
            await self.slack.until(lambda: not self.slack.delivery.pending, PATIENCE_SECONDS)
        await idle(self.db, PATIENCE_SECONDS)
        self.bench.model.requests.clear()


@asynccontextmanager
async def deployed(bench: Bench, workers: int, **settings: str) -> AsyncIterator[Deployment]:
    url = bench.database()
    env = {"DATABASE_URL": url, "RAPPORT_SECRET_KEY": SECRET_KEY, **bench.model.env, **settings}
    with tempfile.TemporaryDirectory() as logs:
        async with (
            open_database(url, SECRET_KEY) as db,
            FakeSlack(minute=0) as slack,
            Fleet(env | slack.env, Path(logs)) as fleet,
        ):
            slack.delivery.ack_seconds = PATIENCE_SECONDS  # the bursts are the benchmark's doing
            await asyncio.gather(*map(fleet.start, ["slack"] + ["worker"] * workers))
            yield Deployment(bench, db, slack, fleet.running("worker"))


async def resident_memory(bench: Bench) -> AsyncIterator[tuple[int, float]]:
    """Yield the turns so far and one worker's resident megabytes."""
    bench.model.answer = lambda request: bench.talk.reply(request)[:BRIEF_CHARACTERS]
    async with deployed(bench, 1) as deployment:
        for turns in range(PEOPLE, TURNS + 1, PEOPLE):
            await deployment.everyone_writes(1, BRIEF_CHARACTERS)
            if turns % MEASURE_EVERY == 0:
                yield turns, await _megabytes(deployment.workers[0])


async def pace(bench: Bench, workers: int, slots: int, turns_each: int) -> float:
    """Count turns a second, from the first event to the last answer, when each takes a second."""

    async def slowly(request: Request) -> str:
        await asyncio.sleep(MODEL_SECONDS)
        return bench.talk.reply(request)

    async with deployed(bench, workers, RAPPORT_CONCURRENCY=str(slots)) as deployment:
        await deployment.everyone_writes(1)  # loads the embedder
        bench.model.answer, began = slowly, time.time()
        await deployment.everyone_writes(turns_each)
        bench.model.answer = bench.talk.reply
        last = deployment.slack.bot_messages()[-1]
        return PEOPLE * turns_each / (float(last.key) - began)  # a Slack key is a time


async def _megabytes(member: Member) -> float:
    ps = await asyncio.create_subprocess_exec(
        "ps", "-o", "rss=", "-p", str(member.process.pid), stdout=asyncio.subprocess.PIPE
    )
    return int((await ps.communicate())[0]) * 1024 / 1e6
