"""Stopping on a signal, in bounded time."""

import asyncio
import signal
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

PATIENCE_SECONDS = 15  # longer than any part takes to finish what it has under way

_on_ctrl_c: list[Callable[[], None]] = []


@contextmanager
def catching_ctrl_c(handler: Callable[[], None]) -> Iterator[None]:
    """Have the first SIGINT in this block call a function, instead of stopping the command."""
    _on_ctrl_c.append(handler)
    try:
        yield
    finally:
        _on_ctrl_c.clear()


async def until_signalled(command: Coroutine[Any, Any, None]) -> int:
    """Run a command, and return the number of the signal that stopped it, or 0."""
    task = asyncio.create_task(command)
    signalled: asyncio.Future[int] = asyncio.Future()

    def on_signal(number: int) -> None:
        if number == signal.SIGINT and _on_ctrl_c:
            _on_ctrl_c.pop()()
        elif signalled.done():
            task.cancel()  # asked twice: do not wait for what is under way
        else:
            signalled.set_result(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
    either: list[asyncio.Future[Any]] = [task, signalled]
    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    await stop(task)
    if not task.cancelled():
        task.result()
    return signalled.result() if signalled.done() else 0


async def stop(task: asyncio.Task[None], patience: float = PATIENCE_SECONDS) -> None:
    """Cancel a task and wait for its end, even where a library loses the cancellation.

    Python 3.11's `wait_for` does when it comes together with a result, and a task group never
    asks its tasks twice.
    """
    task.cancel()
    while not (await asyncio.wait([task], timeout=patience))[0]:
        for each in asyncio.all_tasks():
            if each.cancelling():
                each.cancel()
