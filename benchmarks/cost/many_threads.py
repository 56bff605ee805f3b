"""Many threads at once under a slow model, each writing again as soon as it is answered."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.cost.bench import Bench
from benchmarks.cost.design import Design
from tests.fakes.model import FakeModel, Request

THREADS = 50
TURNS = 4  # in each thread: too few for a summary, which spares the stock design a call
MODEL_SECONDS = 2


class Throughput(NamedTuple):
    """Turns a second, counted from the first message."""

    answered: float  # until the last answer
    finished: float  # until learning, indexing and summaries have ended too


async def measure(bench: Bench) -> dict[str, Throughput]:
    designs = await bench.designs()
    for design in designs.values():  # loads the embedder
        await design.ask(THREADS, "I am warming up.")
        await design.settle()
    _slow_down(bench.model)
    texts = [bench.talk.messages(thread, TURNS) for thread in range(THREADS)]
    return {name: await _throughput(design, texts) for name, design in designs.items()}


def _slow_down(model: FakeModel) -> None:
    """Delay every kind of call: answers, learning and summaries."""

    def slowly(reply: Callable[[Request], object]) -> Callable[[Request], object]:
        async def delayed(request: Request) -> object:
            await asyncio.sleep(MODEL_SECONDS)
            return reply(request)

        return delayed

    model.answer, model.structured, model.plain = map(
        slowly, (model.answer, model.structured, model.plain)
    )


async def _throughput(design: Design, texts: list[list[str]]) -> Throughput:
    async def converse(thread: int) -> None:
        for text in texts[thread]:
            await design.ask(thread, text)

    turns, began = sum(map(len, texts)), time.perf_counter()
    await asyncio.gather(*map(converse, range(len(texts))))
    answered = time.perf_counter() - began
    await design.settle()
    return Throughput(turns / answered, turns / (time.perf_counter() - began))
