"""Trying a read again, where a person is waiting for it."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from rapport_bots.platform.errors import TransientError

T = TypeVar("T")

TRIES = 4
FIRST_WAIT_SECONDS = 0.2


async def with_retries(read: Callable[[], Awaitable[T]], longest_wait: float) -> T:
    """Wait out a rate limit or a short outage. Raise `TransientError` if it takes longer."""
    for failures in range(TRIES - 1):
        try:
            return await read()
        except TransientError as error:
            if error.retry_after > longest_wait:
                raise
            await asyncio.sleep(error.retry_after or FIRST_WAIT_SECONDS * 2**failures)
    return await read()
