"""What commands are given: lines on standard input, and the names of a person and a room."""

import asyncio
import io
import sys
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future

from memory.audience import Audience
from memory.db import accounts
from memory.db.database import Database
from memory.errors import RapportError
from memory.local import local_room
from memory.records import Account
from memory.refs import AccountRef

LONGEST_LINE = 100_000


async def input_lines() -> AsyncIterator[str]:
    """Yield the lines that are not blank, as they come."""
    # Unbuffered, because a buffer's lock would hang the exit while a thread waits for a line.
    raw = io.FileIO(sys.stdin.fileno(), closefd=False)
    stream = io.TextIOWrapper(raw, "utf-8-sig", errors="replace")
    while line := await _in_background(lambda: stream.readline(LONGEST_LINE + 1)):
        if len(line.rstrip("\n")) > LONGEST_LINE:
            raise RapportError(f"A line is too long. Keep it within {LONGEST_LINE:,} characters.")
        if line.startswith("\ufffd\ufffd"):  # what the mark of UTF-16 reads as
            raise RapportError("The input is not UTF-8 text. Save it as UTF-8.")
        if line.strip():
            yield line.strip()


async def audience_of(db: Database, user: AccountRef, room: str) -> Audience:
    async with db.connection() as conn:
        account = await accounts.ensure(conn, user)
        return Audience(account, await local_room(conn, account, room))


async def known_account(db: Database, user: AccountRef) -> Account:
    async with db.connection() as conn:
        if account := await accounts.find(conn, user):
            return account
    raise RapportError("Nothing is stored under that user. Check --user: names are exact.")


async def _in_background(read: Callable[[], str]) -> str:
    """Read in a thread that does not keep the process from ending, as the loop's own would."""
    line: Future[str] = Future()
    line.set_running_or_notify_cancel()
    threading.Thread(target=lambda: line.set_result(read()), daemon=True).start()
    return await asyncio.wrap_future(line)
