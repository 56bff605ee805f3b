"""One long thread in each design, turn and turn about."""

import sys
from collections import defaultdict
from dataclasses import dataclass, field
from statistics import median

from benchmarks.cost.bench import Bench, stored_bytes
from benchmarks.cost.design import Design, Wait
from tests.fakes.model import Request

EARLY, LATE = 30, 300
AROUND = 15  # a turn's time is the median over so many turns on either side of it


@dataclass
class Costs:
    waits: list[Wait] = field(default_factory=list)
    tokens: list[int] = field(default_factory=list)
    bytes: dict[int, int] = field(default_factory=dict)  # at first, and after every EARLY turns

    def wait(self, turn: int) -> Wait:
        return Wait(*map(median, zip(*self.waits[turn - AROUND : turn + AROUND], strict=True)))


async def measure(bench: Bench) -> tuple[dict[str, Costs], dict[str, Costs]]:
    """Return the costs of the long threads, and of young ones.

    The young ones start late and get the same messages, so that turn 30 and turn 300 meet the
    same text and the same load on the machine.
    """
    long, young = defaultdict[str, Costs](Costs), defaultdict[str, Costs](Costs)
    running = [(long, await bench.designs())]
    for name, design in running[0][1].items():
        long[name].bytes[0] = await stored_bytes(design.url)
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
    costs.tokens.append(sum(Request(request.body).tokens for request in bench.model.requests))
    bench.model.requests.clear()
