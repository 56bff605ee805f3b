"""What a busy followed channel costs: the time of replies in it, and model calls for its messages.

python -m benchmarks.following [SECONDS]
"""

import asyncio
import random
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from itertools import count

from rapport_memory.db.startup import connect
from tests.conftest import SECRET_KEY
from tests.databases import new_database
from tests.fakes.learning import scripted_learning
from tests.fakes.model import FakeModel, Request
from tests.fakes.slack import FakeSlack
from tests.postgres import ThrowawayPostgres
from tests.running import PATIENCE, start, until

MODEL_SECONDS = 1.5
TALK_A_SECOND, QUESTIONS_A_SECOND = 10, 1
DECISION_EVERY = 10  # messages, so that every batch has facts to compare
ANSWER = "That is all I know."
PARTS = ("billing", "search", "the importer", "the mobile app", "checkout", "the scheduler")
STATES = ("timed out twice", "looks healthy again", "needs a review", "was rolled back")
SETTLED = """SELECT count(*) AS stored, count(batch_after) AS waiting,
    NOT EXISTS (SELECT FROM turns)
        AND NOT EXISTS (SELECT FROM message_search WHERE embedder = 0)
        AND NOT EXISTS (SELECT FROM messages WHERE learn_after IS NOT NULL)
        AND NOT EXISTS (SELECT FROM batch_learning WHERE busy_until > now()) AS is_idle
    FROM messages WHERE is_followed"""


class Traffic:
    """People who talk and ask in one channel."""

    def __init__(self, slack: FakeSlack, channel: str, url: str) -> None:
        self._slack, self._channel, self._url = slack, channel, url
        self._people = [slack.add_user(f"Person {number}") for number in range(8)]
        self._random, self._numbers = random.Random(1), count(1)
        self.said = 0

    async def phase(self, seconds: float, *, is_busy: bool) -> list[float]:
        """Time each reply of one period, and then wait until all work is done."""
        async with asyncio.TaskGroup() as group:
            if is_busy:
                group.create_task(self._talk(seconds + MODEL_SECONDS))
            asked = [
                group.create_task(self._ask()) async for _ in _ticks(seconds, QUESTIONS_A_SECOND)
            ]
        await until(self.settled)
        return [each.result() for each in asked]

    async def settled(self) -> dict[str, int] | None:
        async with await connect(self._url) as raw:
            [row] = await (await raw.execute(SETTLED)).fetchall()
        return row if row["is_idle"] and row["stored"] == self.said else None

    async def _talk(self, seconds: float) -> None:
        async for _ in _ticks(seconds, TALK_A_SECOND):
            self.said += 1
            part, state = self._random.choice(PARTS), self._random.choice(STATES)
            text = f"Build {next(self._numbers)} of {part} {state}, judging by the dashboard."
            if self.said % DECISION_EVERY == 0:
                text = f"Decision: {part} ships with release {self.said}."
            await self._slack.say(self._random.choice(self._people), self._channel, text)

    async def _ask(self) -> float:
        slack, who, began = self._slack, self._random.choice(self._people), time.monotonic()
        text = f"What happened to {self._random.choice(PARTS)}?"
        question = await slack.say(who, self._channel, text, mention=True)
        channel = slack.workspace.channels[self._channel]

        def is_answered() -> bool:
            posts = slack.workspace.replies(channel, question.key)
            return any(ANSWER in post.text and not post.streaming for post in posts)

        await slack.until(is_answered)
        return time.monotonic() - began


async def _ticks(seconds: float, rate: float) -> AsyncIterator[None]:
    began = time.monotonic()
    for number in range(int(seconds * rate)):
        await asyncio.sleep(began + number / rate - time.monotonic())
        yield


async def _answer(request: Request) -> str:
    await asyncio.sleep(MODEL_SECONDS)
    return ANSWER


async def _learn(request: Request) -> object:
    await asyncio.sleep(MODEL_SECONDS)
    return scripted_learning(request)


async def measure(url: str, seconds: float) -> None:
    async with FakeModel() as model, FakeSlack(minute=0) as slack:
        model.answer, model.structured = _answer, _learn
        env = {"DATABASE_URL": url, "RAPPORT_SECRET_KEY": SECRET_KEY} | model.env | slack.env
        env |= {"RAPPORT_LOG_LEVEL": "warning", "RAPPORT_MESSAGES_PER_MINUTE": "0"}
        with tempfile.TemporaryDirectory() as folder:
            process = await start(env, "serve", cwd=folder)
            try:
                await slack.connected(3 * PATIENCE)
                channel = await slack.add_channel("eng")
                traffic = Traffic(slack, channel, url)
                await slack.command(slack.add_user("Root", admin=True), channel, "/rapport follow")
                await traffic.phase(1, is_busy=False)  # it loads the embedder
                times: dict[bool, list[float]] = {False: [], True: []}
                for is_busy in (False, True, True, False):  # so that growth weighs on both alike
                    times[is_busy] += await traffic.phase(seconds, is_busy=is_busy)
                counts = await until(traffic.settled)
            finally:
                process.terminate()
                await process.wait()
    print("| | Replies | Median | Mean | Slowest |\n|---|---|---|---|---|")
    for name, taken in (("Quiet", times[False]), ("Ten messages a second", times[True])):
        figures = (statistics.median(taken), statistics.mean(taken), max(taken))
        print(
            f"| {name} | {len(taken)} | " + " | ".join(f"{each:.2f} s" for each in figures) + " |"
        )
    ratio = statistics.mean(times[True]) / statistics.mean(times[False])
    schemas = [each.schema_name for each in model.requests if "response_format" in each.body]
    calls = schemas.count("team_facts") + schemas.count("comparison")  # no question has a fact
    read = counts["stored"] - counts["waiting"]
    print(
        f"\nRatio of the means: {ratio:.2f}. "
        f"{calls} model calls read {read} of {traffic.said} messages."
    )


async def main(seconds: float) -> None:
    async with ThrowawayPostgres() as server:
        with new_database(server.url) as (_, url):
            await measure(url, seconds)


if __name__ == "__main__":
    asyncio.run(main(float(sys.argv[1]) if sys.argv[1:] else 11))
