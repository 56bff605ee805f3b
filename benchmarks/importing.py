"""Import a made-up ChatGPT export at two sizes: peak memory, time, and what else had to wait."""

import asyncio
import json
import random
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from uuid import UUID

from benchmarks.recall.sets import throwaway_database
from rapport_memory.db.database import Connection, Database
from rapport_memory.records import Thread
from rapport_memory.refs import AccountRef, Platform
from rapport_memory.transfer import Importer

MEGABYTES = (20, 200)
TURNS = 8
WORDS = "I we my keep plan visit cook learn bees cello Porto garden report budget train".split()  # noqa: SIM905
PROBE_SECONDS = 0.1


@dataclass(frozen=True)
class Measured:
    messages: int
    seconds: float
    peak_megabytes: float
    longest_erasure: float


class NoWorkers:
    async def answer(self, conn: Connection, thread: Thread) -> None: ...

    async def index_and_learn(self, conn: Connection) -> None: ...

    async def check_rooms(self, conn: Connection, platform: Platform) -> None: ...


async def run(data: Path | None = None) -> None:
    """Print a table. It needs no data: the files are generated."""
    print("| File | Messages | Seconds | Peak memory | Longest wait of an erasure |")
    print("|---|---|---|---|---|")
    peaks = []
    for size in MEGABYTES:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "conversations.json")
            _write_export(path, size * 10**6)
            # A process for each size, since a peak never comes down.
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                found = await asyncio.wrap_future(process.submit(_measure_alone, path))
        peaks.append(found.peak_megabytes)
        print(
            f"| {size} MB | {found.messages:,} | {found.seconds:.1f} | "
            f"{found.peak_megabytes:.0f} MB | {found.longest_erasure * 1000:.0f} ms |"
        )
    print(f"\nPeak memory, the larger file over the smaller: {peaks[-1] / peaks[0]:.2f}")


def _measure_alone(path: Path) -> Measured:
    return asyncio.run(_measure(path))


async def _measure(path: Path) -> Measured:
    async with throwaway_database() as db:
        user = AccountRef.parse("sam")
        start, longest = time.perf_counter(), 0.0
        importing = asyncio.create_task(
            Importer(db, NoWorkers()).import_file(path, user=user, by_operator=True)
        )
        while not (await asyncio.wait([importing], timeout=PROBE_SECONDS))[0]:
            longest = max(longest, await _wait_to_erase(db))
        seconds = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 10**6
    return Measured(importing.result().messages, seconds, peak, longest)


async def _wait_to_erase(db: Database) -> float:
    start = time.perf_counter()
    async with db.erasing():
        return time.perf_counter() - start


def _write_export(path: Path, size: int) -> None:
    chance = random.Random(1)
    with path.open("w") as file:
        while file.tell() < size:
            file.write(("," if file.tell() else "[") + json.dumps(_conversation(chance)))
        file.write("]")


def _conversation(chance: random.Random) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    parent = None
    for role, words in [("user", 30), ("tool", 150), ("assistant", 250)] * TURNS:
        key = str(UUID(int=chance.getrandbits(128)))
        message = {
            "id": key,
            "author": {"role": role, "name": None, "metadata": {}},
            "create_time": 1.7e9 + len(mapping),
            "content": {
                "content_type": "text",
                "parts": [" ".join(chance.choices(WORDS, k=words))],
            },
            "recipient": "all",
            "metadata": {},
        }
        mapping[key], parent = {"id": key, "message": message, "parent": parent}, key
    return {"id": parent, "create_time": 1.7e9, "current_node": parent, "mapping": mapping}


if __name__ == "__main__":
    asyncio.run(run())
