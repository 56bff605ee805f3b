"""Many threads at once, each writing again as soon as it is answered."""

import asyncio
import time
from collections.abc import AsyncIterator

import numpy as np

from benchmarks.cost.bench import Bench
from benchmarks.cost.design import Design

THREADS, TURNS = 50, 100
ROUND = 10  # the designs alternate after so many turns, to meet the same load on the machine
CLOCKS = ("in all", "in the event loop", "in other threads, mostly embedding", "in PostgreSQL")


async def measure(bench: Bench) -> AsyncIterator[tuple[int, dict[str, np.ndarray]]]:
    """Yield the threads' length, and each design's seconds a turn so far by each of `CLOCKS`."""
    designs = await bench.designs()
    seconds = {name: np.zeros(len(CLOCKS)) for name in designs}
    texts = [bench.talk.messages(thread, TURNS) for thread in range(THREADS)]
    for design in designs.values():  # loads the embedder
        await _round(design, {THREADS: ["I am warming up."]})
    for start in range(0, TURNS, ROUND):
        for name, design in designs.items():
            began = _read_clocks(bench)
            await _round(design, dict(enumerate(own[start : start + ROUND] for own in texts)))
            seconds[name] += _read_clocks(bench) - began
            bench.model.requests.clear()
        turns = start + ROUND
        yield turns, {name: seconds[name] / (THREADS * turns) for name in designs}


def _read_clocks(bench: Bench) -> np.ndarray:
    loop = time.thread_time()
    return np.array([time.perf_counter(), loop, time.process_time() - loop, bench.server_seconds()])


async def _round(design: Design, texts: dict[int, list[str]]) -> None:
    async def converse(thread: int) -> None:
        for text in texts[thread]:
            await design.ask(thread, text)

    await asyncio.gather(*map(converse, texts))
    await design.settle()  # so learning is included
