"""One long thread in each design, turn and turn about."""

import sys
from collections import defaultdict
from dataclasses import dataclass, field
from statistics import median

from benchmarks.cost.bench import Bench, stored_bytes
from benchmarks.cost.design import Design

EARLY, LATE = 30, 300
AROUND = 15  # a turn's time is the median over so many turns on either side of it


@dataclass
class Costs:
    waits: list[float] = field(default_factory=list)
    bytes: dict[int, int] = field(default_factory=dict)  # after every EARLY turns

    def milliseconds(self, turn: int) -> float:
        return 1000 * median(self.waits[turn - AROUND : turn + AROUND])


async def measure(bench: Bench) -> tuple[dict[str, Costs], dict[str, Costs]]:
    """Return the costs of the long threads, and of young ones.

    The young ones start late and get the same messages, so that turn 30 and turn 300 meet the
    same text and the same load on the machine.
    """
    long, young = defaultdict[str, Costs](Costs), defaultdict[str, Costs](Costs)
    running = [(long, await bench.designs())]
    for turn, text in enumerate(bench.talk.messages(0, LATE + AROUND), 1):
        if turn == LATE - EARLY + 1:
            running.append((young, await bench.designs()))
        for costs, designs in running:
            for name, design in designs.items():
                await _take_turn(bench, design, text, costs[name])
                if costs is long and turn % EARLY == 0:
                    costs[name].bytes[turn] = await stored_bytes(design.url)
        if turn % EARLY == 0:
            print(f"Turn {turn} of {LATE}", file=sys.stderr)
    return long, young


async def _take_turn(bench: Bench, design: Design, text: str, costs: Costs) -> None:
    costs.waits.append(await design.ask(0, text))
    await design.settle()
    bench.model.requests.clear()
