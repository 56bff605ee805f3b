"""What goes wrong. The large faults come one after another, and the small ones all the time."""

import asyncio
import signal
import time
from collections import Counter
from dataclasses import dataclass, field
from random import Random

from benchmarks.chaos.judge import by_question, is_whole
from benchmarks.chaos.script import Question
from benchmarks.chaos.traffic import Traffic
from benchmarks.fleet import Fleet
from tests.postgres import ThrowawayPostgres

LISTENER = ("slack", "discord", "clock")
LARGE = (
    "kill_worker",
    "restart_database",
    "stop_worker",
    "kill_listener",
    "crash_database",
    "kill_worker",
    "replace_listener",
    "kill_workers_and_database",
)
SMALL_SECONDS = 0.7  # between two, on average
MOST_IN_A_ROW = 2  # or failures would pile up in a lull, into an outage of the platform
PATIENCE_SECONDS = 120


@dataclass
class Faults:
    traffic: Traffic
    fleet: Fleet
    postgres: ThrowawayPostgres
    random: Random
    outage: float  # seconds for which a restarted database stays away
    counts: Counter[str] = field(default_factory=Counter)
    recoveries: list[float] = field(default_factory=list)  # seconds from a kill to a whole answer

    async def cause(self, name: str) -> None:
        await getattr(self, name)()
        self.counts[name.replace("_", " ")] += 1

    async def pester(self, random: Random) -> None:
        while True:
            await asyncio.sleep(random.expovariate(1 / SMALL_SECONDS))
            fake = random.choice([self.traffic.slack, self.traffic.discord])
            how = random.choice(["rate_limit", "error", "lost_response"] * 5 + ["dropped_socket"])
            operation = random.choice(["post", "update"])
            if how == "dropped_socket":
                await fake.drop_sockets()
            elif len(fake.api.failures[operation]) < MOST_IN_A_ROW:
                fake.fail(operation, how)
            else:
                continue
            self.counts[f"platform: {how.replace('_', ' ')}"] += 1

    async def kill_worker(self) -> None:
        """Kill one in mid-answer, and time each answer that it had begun to show."""
        bait = await self.traffic.ask_at_length(self.random)
        async with asyncio.timeout(PATIENCE_SECONDS):
            while bait.number not in (begun := self._half_shown()):
                if is_whole(bait, by_question(self.traffic.posts())[bait.number]):
                    bait = await self.traffic.ask_at_length(self.random)
                await asyncio.sleep(0.1)
        [worker] = [each for each in self.fleet.members if each.name == bait.tries[-1]]
        killed_at = time.monotonic()
        await self.fleet.stop(worker, signal.SIGKILL)
        await asyncio.gather(
            self.fleet.start("worker"),
            *(
                self._time_recovery(self.traffic.questions[number], key, killed_at)
                for number, key in begun.items()
                if self.traffic.questions[number].tries[-1] == worker.name
            ),
        )

    async def stop_worker(self) -> None:
        await self.fleet.stop(self.random.choice(self.fleet.running("worker")), signal.SIGTERM)
        await self.fleet.start("worker")

    async def kill_listener(self) -> None:
        """Slack drops the events that it cannot deliver meanwhile, as in a longer outage."""
        slack = self.traffic.slack
        await self.fleet.stop(*self.fleet.running("clock"), signal.SIGKILL)
        slack.delivery.is_patient = False
        await self.traffic.ask_as_strangers()
        await self._start_listener()
        await slack.connected()
        slack.delivery.is_patient = True

    async def replace_listener(self) -> None:
        """Start the new one before stopping the old, which leaves no gap."""
        [old] = self.fleet.running("clock")
        await self._start_listener()
        await self.fleet.stop(old, signal.SIGTERM)

    async def restart_database(self) -> None:
        await self.postgres.stop()
        await asyncio.sleep(self.outage)
        await self.postgres.start()

    async def crash_database(self) -> None:
        await self.postgres.crash()
        await self.postgres.start()

    async def kill_workers_and_database(self) -> None:
        for worker in self.fleet.running("worker"):
            await self.fleet.stop(worker, signal.SIGKILL)
        await self.crash_database()
        await asyncio.gather(self.fleet.start("worker"), self.fleet.start("worker"))

    async def _start_listener(self) -> None:
        discord = self.traffic.discord
        before = discord.gateway.identifies
        await self.fleet.start(*LISTENER)
        await discord.until(lambda: discord.gateway.identifies > before, PATIENCE_SECONDS)

    def _half_shown(self) -> dict[int, int]:
        """Give the key of the first post of each answer that is under way."""
        return {
            number: posts[0].key
            for number, posts in by_question(self.traffic.posts()).items()
            if number is not None
            and posts[0].text.startswith(f"q{number}t")
            and not is_whole(self.traffic.questions[number], posts)
        }

    async def _time_recovery(self, question: Question, key: int, killed_at: float) -> None:
        """An answer that is completed in another message, or not at all, takes for ever."""
        while (seconds := time.monotonic() - killed_at) < PATIENCE_SECONDS:
            posts = by_question(self.traffic.posts())[question.number]
            if is_whole(question, posts) and posts[0].key == key and not posts[-1].is_open:
                return self.recoveries.append(seconds)
            await asyncio.sleep(0.25)
        return self.recoveries.append(float("inf"))
