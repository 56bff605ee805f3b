"""Lines on standard input."""

import asyncio
import io
import re
import sys
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from itertools import count

from rapport_memory.errors import RapportError
from rapport_memory.text import clean

LONGEST_LINE = 100_000
_NOT_UTF8 = re.compile("[\udc80-\udcff]|\0[^\0]\0")  # undecoded bytes, or UTF-16's zeros


async def input_lines() -> AsyncIterator[str]:
    """Yield the lines that are not blank, as they come. Stop at one that would be misread."""
    # Unbuffered, because a buffer's lock would hang the exit while a thread waits for a line.
    raw = io.FileIO(sys.stdin.fileno(), closefd=False)
    stream = io.TextIOWrapper(raw, "utf-8-sig", errors="surrogateescape")
    for number in count(1):
        if not (line := await in_background(lambda: stream.readline(LONGEST_LINE + 1))):
            return
        if _NOT_UTF8.search(line):
            raise RapportError(f"Line {number} is not UTF-8 text. Save the input as UTF-8.")
        if len(line.removesuffix("\n")) > LONGEST_LINE:
            raise RapportError(
                f"Line {number} is too long. Keep it within {LONGEST_LINE:,} characters."
            )
        if line := line.lstrip("\ufeff").strip():  # each file joined with `cat` brings its mark
            yield clean(line)


async def in_background(read: Callable[[], str]) -> str:
    """Read in a thread that does not keep the process from ending, as the loop's own would."""
    line: Future[str] = Future()

    def deliver() -> None:
        try:
            line.set_result(read())
        except OSError:
            line.set_exception(RapportError("Cannot read standard input. Pipe the lines in."))

    line.set_running_or_notify_cancel()
    threading.Thread(target=deliver, daemon=True).start()
    return await asyncio.wrap_future(line)
