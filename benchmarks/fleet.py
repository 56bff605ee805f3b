"""Real `rapport serve` processes, each with a log of its own."""

import asyncio
import os
import signal
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from tests.conftest import SETTINGS
from tests.fakes.model import NAME
from tests.running import ROOT, until

START_SECONDS, STOP_SECONDS = 180, 60


@dataclass(eq=False)
class Member:
    name: str  # also the model that it asks for, by which the scripted model knows it
    parts: tuple[str, ...]
    process: asyncio.subprocess.Process


class Fleet:
    def __init__(self, env: Mapping[str, str], folder: Path) -> None:
        own = {name: value for name, value in os.environ.items() if not name.startswith(SETTINGS)}
        self._env, self._folder = own | {"PYTHONPATH": str(ROOT), **env}, folder
        self._numbers = count(1)
        self.members: list[Member] = []

    async def __aenter__(self) -> "Fleet":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await asyncio.gather(*(self.stop(each, signal.SIGKILL) for each in list(self.members)))

    def running(self, part: str) -> list[Member]:
        return [member for member in self.members if part in member.parts]

    async def start(self, *parts: str) -> Member:
        name = f"{NAME}-{parts[0]}-{next(self._numbers)}"
        path = self._folder / f"{name}.log"
        with path.open("wb") as log:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "rapport_service", "serve", *parts),
                env=self._env | {"RAPPORT_MODEL": name},
                cwd=self._folder,  # away from any `.env`
                stderr=log,
            )
        self.members.append(member := Member(name, parts, process))

        async def is_serving() -> bool:
            self.check()
            return b"Serving" in path.read_bytes()

        await until(is_serving, START_SECONDS)
        return member

    async def stop(self, member: Member, how: signal.Signals) -> None:
        self.members.remove(member)
        if member.process.returncode is None:
            member.process.send_signal(how)
        try:
            code = await asyncio.wait_for(member.process.wait(), STOP_SECONDS)
        except TimeoutError:
            member.process.kill()
            raise RuntimeError(f"{member.name} did not stop.") from None
        if how is signal.SIGTERM and code:
            raise RuntimeError(f"{member.name} stopped with status {code}.")

    def check(self) -> None:
        """Nothing restarts a process that ends by itself: that is a fault."""
        for member in self.members:
            if member.process.returncode is not None:
                last = (self._folder / f"{member.name}.log").read_text()[-1000:]
                raise RuntimeError(f"{member.name} ended by itself:\n{last}")
