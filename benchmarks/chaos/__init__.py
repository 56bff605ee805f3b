"""Break real processes under load, and judge the replies by what the platforms show."""

import asyncio
import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path
from random import Random

from benchmarks.chaos.faults import LARGE, LISTENER, Faults
from benchmarks.chaos.judge import Verdict, by_question, judge
from benchmarks.chaos.script import Trouble, answer
from benchmarks.chaos.traffic import Traffic
from benchmarks.fleet import Fleet
from rapport_memory.db.startup import connect
from tests.conftest import SECRET_KEY
from tests.fakes.discord import FakeDiscord
from tests.fakes.learning import scripted_learning
from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.postgres import ThrowawayPostgres

MODEL_TIMEOUT_SECONDS = 5
CALM_SECONDS = 4  # between two large faults
STUCK_SECONDS = 90  # with no progress: longer than Slack waits before its second retry


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    asked: int
    faults: Counter[str]
    recoveries: list[float]


async def run(
    folder: Path,
    seed: int,
    messages: int,
    rate: float,
    outage: float,
    large: Sequence[str] = LARGE,
) -> Outcome:
    """Cause each large fault once, and then again for as long as people write.

    The seed fixes the messages and the faults, but not how processes interleave.
    """
    async with (
        ThrowawayPostgres() as postgres,
        FakeModel() as model,
        FakeSlack(minute=3) as slack,  # rate limits are scaled to the load
        FakeDiscord(rate_window=1) as discord,
    ):
        slack.delivery.minute = 60  # retries are not
        traffic = Traffic(slack, discord, Random(seed))
        await traffic.prepare()
        model.answer, model.structured = partial(answer, traffic.questions), scripted_learning
        env = {
            "DATABASE_URL": postgres.url,
            "RAPPORT_SECRET_KEY": SECRET_KEY,
            "RAPPORT_MODEL_TIMEOUT": str(MODEL_TIMEOUT_SECONDS),
        }
        async with Fleet(env | model.env | slack.env | discord.env, folder) as fleet:
            await asyncio.gather(*(fleet.start(*p) for p in (LISTENER, ["worker"], ["worker"])))
            await asyncio.gather(slack.connected(), discord.connected())
            faults = Faults(traffic, fleet, postgres, Random(f"large {seed}"), outage)
            async with asyncio.TaskGroup() as group:
                writing = group.create_task(traffic.write(messages, rate))
                pestering = group.create_task(faults.pester(Random(f"small {seed}")))
                for done, name in enumerate(cycle(large)):
                    await asyncio.sleep(CALM_SECONDS)
                    if writing.done() and done >= len(large):
                        break
                    print(f"{len(traffic.questions):>5} asked: {name}", file=sys.stderr)
                    await faults.cause(name)
                    fleet.check()
                pestering.cancel()
            await _settle(traffic, fleet, postgres.url)
        return _outcome(traffic, faults)


async def _settle(traffic: Traffic, fleet: Fleet, url: str) -> None:
    """Wait until every question has a post and nothing is owed, or until nothing moves."""
    last, deadline = None, 0.0
    async with await connect(url) as database:
        while True:
            fleet.check()
            shown = by_question(traffic.posts())
            unseen = sum(q.number not in shown for q in traffic.questions)
            unsent = len(traffic.slack.delivery.pending)
            owed = await database.execute(
                "SELECT FROM turns UNION ALL SELECT FROM reminders WHERE due_at IS NOT NULL"
            )
            left = (unseen, unsent, owed.rowcount)
            if left != last:
                last, deadline = left, time.monotonic() + STUCK_SECONDS
            if not any(left) or time.monotonic() > deadline:
                return
            await asyncio.sleep(0.5)


def _outcome(traffic: Traffic, faults: Faults) -> Outcome:
    questions = traffic.questions
    counts = faults.counts + Counter(
        f"model: {each.trouble.name.lower().replace('_', ' ')}"
        for each in questions
        if each.tries and each.trouble is not Trouble.NONE
    )
    counts["event: repeated"] = traffic.repeated
    counts["event: late"] = sum(each.is_late for each in questions)
    return Outcome(judge(questions, traffic.posts()), len(questions), counts, faults.recoveries)
