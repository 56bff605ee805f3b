"""Many threads at once, each writing again as soon as it is answered."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator

from benchmarks.cost.bench import Bench
from benchmarks.cost.design import Design

THREADS, TURNS = 50, 100
ROUND = 10  # the designs alternate after so many turns, to meet the same load on the machine


async def measure(bench: Bench) -> AsyncIterator[tuple[int, dict[str, float]]]:
    """Yield the threads' length, and each design's turns a second so far, learning included."""
    designs, seconds = await bench.designs(), Counter[str]()
    texts = [bench.talk.messages(thread, TURNS) for thread in range(THREADS)]
    for design in designs.values():  # loads the embedder
        await _round(design, {THREADS: ["I am warming up."]})
    for start in range(0, TURNS, ROUND):
        for name, design in designs.items():
            began = time.perf_counter()
            await _round(design, dict(enumerate(own[start : start + ROUND] for own in texts)))
            seconds[name] += time.perf_counter() - began
            bench.model.requests.clear()
        turns = start + ROUND
        yield turns, {name: THREADS * turns / seconds[name] for name in designs}


async def _round(design: Design, texts: dict[int, list[str]]) -> None:
    async def converse(thread: int) -> None:
        for text in texts[thread]:
            await design.ask(thread, text)

    await asyncio.gather(*map(converse, texts))
    await design.settle()
