"""Import made-up exports at two sizes each: peak memory, time, and what else had to wait."""

import asyncio
import json
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from uuid import UUID
from zipfile import ZIP_DEFLATED, ZipFile, is_zipfile

from benchmarks.recall.sets import throwaway_database
from rapport_bots.access.policy import Policy
from rapport_bots.slack.export import read_export
from rapport_bots.workspace_import import WorkspaceImport
from rapport_memory.db.database import Connection, Database
from rapport_memory.records import Thread
from rapport_memory.refs import AccountRef, Platform
from rapport_memory.transfer import Importer, ImportResult, formats, limits

MEGABYTES = (20, 200)
DAYS = (10, 100)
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

    async def remind(self, conn: Connection, platform: Platform, reminder_id: int) -> None: ...

    async def check_rooms(self, conn: Connection, platform: Platform) -> None: ...


async def run(data: Path | None = None) -> None:
    """Print a table. It needs no data: the files are generated."""
    print("| File | Messages | Seconds | Peak memory | Longest wait of an erasure |")
    print("|---|---|---|---|---|")
    if "--slack" not in sys.argv:
        await _compare({f"{n} MB": partial(_write_export, size=n * 10**6) for n in MEGABYTES})
    await _compare({f"Slack, {n} days": partial(_write_workspace, days=n) for n in DAYS})


async def _compare(writers: Mapping[str, Callable[[Path], None]]) -> None:
    peaks = []
    for name, write in writers.items():
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, "export"))
            # A process for each size, since a peak never comes down.
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                found = await asyncio.wrap_future(process.submit(_measure_alone, path))
        peaks.append(found.peak_megabytes)
        print(
            f"| {name} | {found.messages:,} | {found.seconds:.1f} | "
            f"{found.peak_megabytes:.0f} MB | {found.longest_erasure * 1000:.0f} ms |"
        )
    print(f"| The larger over the smaller | | | {peaks[-1] / peaks[0]:.2f} | |")


def _measure_alone(path: Path) -> Measured:
    return asyncio.run(_measure(path))


async def _measure(path: Path) -> Measured:
    async with throwaway_database() as db:
        start, longest = time.perf_counter(), 0.0
        importing = asyncio.create_task(_import(db, path))
        while not (await asyncio.wait([importing], timeout=PROBE_SECONDS))[0]:
            longest = max(longest, await _wait_to_erase(db))
        seconds = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 10**6
    return Measured(importing.result().messages, seconds, peak, longest)


async def _import(db: Database, path: Path) -> ImportResult:
    if not is_zipfile(path):
        user = AccountRef.parse("sam")
        return await Importer(db, NoWorkers()).import_file(path, user=user, by_operator=True)
    with formats.opened(path, limits.WORKSPACE_BYTES) as contents:
        export = await read_export(contents.members, None)
        job = WorkspaceImport(db, NoWorkers(), Policy(), Platform.SLACK, None, export, learn=True)
        await job.estimate(lambda _: None)
        return await job.run(lambda _: None)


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


def _write_workspace(path: Path, days: int) -> None:
    """Write ten channels of 20 messages a day by 50 people. Every fifth message has two replies."""
    chance, people = random.Random(1), [f"U{number:08}" for number in range(50)]
    channels = [{"id": f"C{n:08}", "name": f"room-{n}", "members": people} for n in range(10)]
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        users = [{"id": each, "team_id": "T1", "name": each.lower()} for each in people]
        archive.writestr("users.json", json.dumps(users))
        archive.writestr("channels.json", json.dumps(channels))
        for channel, day in product(channels, range(days)):
            start = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(day)
            keys = [f"{start.timestamp() + 60 * number:.6f}" for number in range(20)]
            said = [
                {"type": "message", "ts": key, "user": chance.choice(people)}
                | {"text": " ".join(chance.choices(WORDS, k=20))}
                | ({"thread_ts": keys[number - number % 5]} if number % 5 < 3 else {})
                for number, key in enumerate(keys)
            ]
            archive.writestr(f"{channel['name']}/{start.date()}.json", json.dumps(said, indent=4))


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
