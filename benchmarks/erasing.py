"""Erase from one long DM, and time the longest transaction that every reply would wait for."""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.importing import NoWorkers
from benchmarks.recall.sets import throwaway_database
from rapport_memory.db import accounts, facts, messages, threads
from rapport_memory.db.database import Connection, Database
from rapport_memory.forgetting import Forgetter
from rapport_memory.metrics import Metrics
from rapport_memory.records import Account, Fact
from rapport_memory.refs import AccountRef, MessageRef

EXCHANGES, FACTS, VOCABULARY = 5_000, 1_000, 8_000


class TimedDatabase(Database):
    longest = 0.0

    @asynccontextmanager
    async def erasing(self) -> AsyncIterator[Connection]:
        async with super().erasing() as conn:
            start = time.perf_counter()
            yield conn
        self.longest = max(self.longest, time.perf_counter() - start)


async def run(data: Path | None = None) -> None:
    """Print a table. It needs no data: the messages are generated."""
    print("| Erasure | Seconds | Longest transaction | Share |\n|---|---|---|---|")
    async with throwaway_database() as plain:
        db = TimedDatabase(plain.pool, plain.cipher)
        async with db.transaction() as conn:
            account, oldest = await _fill(conn)
        forgetter = Forgetter(db, NoWorkers(), Metrics())
        for name, erasure in [
            ("the oldest fact", forgetter.forget(account, [oldest.topic])),
            ("`forget all`", forgetter.forget_all(account)),
        ]:
            db.longest, start = 0, time.perf_counter()
            await erasure
            seconds = time.perf_counter() - start
            print(f"| {name} | {seconds:.2f} | {db.longest:.2f} | {db.longest / seconds:.0%} |")


async def _fill(conn: Connection) -> tuple[Account, Fact]:
    chance, now = random.Random(1), datetime.now(UTC)
    words = ["".join(chance.choices("abcdefghilmnoprstu", k=7)) for _ in range(VOCABULARY)]
    account = await accounts.ensure(conn, AccountRef.parse("sam"))
    thread = await threads.ensure(conn, (await accounts.direct_audience(conn, account)).room, "dm")
    said = [
        messages.NewMessage(
            thread,
            account.id,
            " ".join(chance.choices(words, k=40 if number % 2 else 15)),
            now,
            MessageRef("dm", str(number)),
            from_bot=bool(number % 2),
        )
        for number in range(2 * EXCHANGES)
    ]
    stored = list(zip(await messages.add_entered(conn, said), said, strict=True))
    await conn.execute("UPDATE messages SET parent_id = id - 1 WHERE from_bot")
    ids = []
    for source, message in stored[:: 2 * EXCHANGES // FACTS]:
        quote = " ".join(message.text.split()[:5])
        new = facts.NewFact(account.id, thread.room_id, source, quote, quote, now)
        ids.append((await facts.add(conn, new)).id)
    await conn.execute("ANALYZE")
    return account, (await facts.get_many(conn, ids[:1]))[0]


if __name__ == "__main__":
    asyncio.run(run())
