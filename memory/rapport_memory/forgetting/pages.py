"""Go through many rows a few at a time, and leave most of the time to other people's turns."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from typing import TypeVar

PAGE = 100
REST = 2  # times as long as the page took
LONGEST_REST_SECONDS = 0.25

Item = TypeVar("Item")


def batches(items: list[Item], size: int) -> list[list[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


async def pages(items: Sequence[Item], size: int = PAGE) -> AsyncIterator[Sequence[Item]]:
    """Yield slices, and rest between them. Never iterate while holding a connection.

    A thread alone would not do: it competes with the event loop for the interpreter's lock.
    """
    for start in range(0, len(items), size):
        began = time.perf_counter()
        yield items[start : start + size]
        if start + size < len(items):
            await asyncio.sleep(min(REST * (time.perf_counter() - began), LONGEST_REST_SECONDS))
