"""Locks between processes. The kernel drops one when its holders end, however they end."""

import asyncio
import fcntl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO

from rapport_service.embedded.home import private

POLL_SECONDS = 0.05


def open_lock(path: Path) -> IO[str]:
    """Open a lock without taking it. Closing it lets go, unless a child process inherited it."""
    return open(path, "a+", opener=private)


def try_lock(lock: IO[str], mode: int = fcntl.LOCK_EX) -> bool:
    """Take the lock if it is free, and say whether it was."""
    try:
        fcntl.flock(lock, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_held(path: Path) -> bool:
    """Say whether anyone holds the lock."""
    with open_lock(path) as lock:
        return not try_lock(lock)


async def take(lock: IO[str], mode: int = fcntl.LOCK_EX) -> None:
    """Wait for the lock."""
    while not try_lock(lock, mode):  # noqa: ASYNC110 - a blocking flock could not be cancelled
        await asyncio.sleep(POLL_SECONDS)


@asynccontextmanager
async def holding(path: Path) -> AsyncIterator[IO[str]]:
    """Wait for the lock, and hold it alone."""
    with open_lock(path) as lock:
        await take(lock)
        yield lock
