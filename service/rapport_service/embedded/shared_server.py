"""One server for several commands: the first starts it, and it stops when the last has ended.

Locks in the server's folder tell who is alive, so nothing goes stale after a crash:

    gate.lock    held by the one command that is joining or leaving
    users.lock   shared by every command that uses the server
    keeper.lock  held by the supervisor, which runs the server and waits for users.lock
    server.lock  held by every process of the server, and names the first one's id
"""

import asyncio
import fcntl
import json
import os
import signal
import socket
import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Self

from rapport_memory.errors import RapportError
from rapport_service.embedded import supervisor
from rapport_service.embedded.home import explaining_file_errors, private, write_private
from rapport_service.embedded.locks import POLL_SECONDS, holding, is_held, open_lock, take, try_lock

LOOPBACK = "127.0.0.1"
START_TIMEOUT_SECONDS = 180


class SharedServer(ABC):
    """A server on loopback, which keeps its port from run to run for as long as that is free."""

    title: str
    """What to call the server in an error."""
    folder_setting: str
    """The setting that moves its folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.log = self.folder / "server.log"
        self.port = 0
        self._membership: IO[str] | None = None

    @abstractmethod
    async def prepare(self, server_lock: IO[str]) -> dict[str, Any]:
        """Get ready to start on `self.port`, and return the arguments for `subprocess.Popen`."""

    @abstractmethod
    async def is_ready(self) -> bool:
        """Say whether the server answers."""

    async def __aenter__(self) -> Self:
        await self.join()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.leave()

    @property
    def pid(self) -> int:
        """The id of the server's first process, or 0 before it has one."""
        return int((self.folder / "server.lock").read_text() or 0)

    async def join(self) -> None:
        """Become a user of the server, starting it if need be, and return once it answers."""
        with explaining_file_errors(self.folder_setting):
            self._claim_folder()
            async with holding(self.folder / "gate.lock"):
                self._membership = open_lock(self.folder / "users.lock")
                try:
                    await take(self._membership, fcntl.LOCK_SH)
                    if is_held(self.folder / "keeper.lock"):
                        self.port = int((self.folder / "port").read_text())
                    else:
                        await self._start()
                    await self._wait_until_ready()
                except BaseException:
                    self._membership.close()
                    self._membership = None
                    raise

    async def leave(self) -> None:
        """Stop using the server. For its last user, return once it has stopped."""
        membership, self._membership = self._membership, None
        if membership is None:
            return
        with membership, suppress(FileNotFoundError):  # the folder may have been deleted
            async with holding(self.folder / "gate.lock"):
                was_last = try_lock(membership)
                membership.close()
                if was_last:
                    async with holding(self.folder / "keeper.lock"):
                        await self._stop_orphan()

    def failure(self) -> RapportError:
        """Describe a failed start by the gravest line of the log."""
        lines = self.log.read_text(errors="replace").strip().splitlines()
        grave = [line for line in lines if "FATAL" in line or "error" in line.lower()]
        cause = (grave or lines or ["it gave no reason"])[-1]
        return RapportError(f"{self.title} did not start ({cause}): see {self.log}.")

    def _claim_folder(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Root could use it, but would leave files behind that lock its owner out.
        if self.folder.stat().st_uid != os.geteuid():
            raise RapportError(
                f"{self.folder} belongs to another user: run as that user, "
                f"or set {self.folder_setting} to another folder."
            )
        self.folder.chmod(0o700)

    async def _start(self) -> None:
        await self._stop_orphan()
        async with (
            holding(self.folder / "keeper.lock") as supervisor_lock,
            holding(self.folder / "server.lock") as server_lock,
        ):
            server_lock.truncate(0)
            self.port = _claim_port(self.folder / "port")
            write_private(self.log, "")
            orders = {
                "launch": await self.prepare(server_lock),
                "users_path": self.folder / "users.lock",
                "supervisor_lock": supervisor_lock.fileno(),
                "server_lock": server_lock.fileno(),
            }
            await self.run(
                [sys.executable, "-I", "-S", supervisor.__file__],
                json.dumps(orders, default=os.fspath),
                pass_fds=[supervisor_lock.fileno(), server_lock.fileno()],
                cwd="/",
            )

    async def run(self, command: list[str | Path], feed: str = "", **options: Any) -> None:
        """Run one step of the start, out of reach of the terminal's Ctrl-C, writing to the log."""
        with open(self.log, "a", opener=private) as log:  # noqa: ASYNC230
            step = await asyncio.create_subprocess_exec(
                *command,
                stdin=asyncio.subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )
        try:
            await step.communicate(feed.encode())
        finally:
            await step.wait()
        if step.returncode:
            raise self.failure()

    async def _wait_until_ready(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(START_TIMEOUT_SECONDS):
                while is_held(self.folder / "keeper.lock"):
                    if await self.is_ready():
                        return
                    await asyncio.sleep(POLL_SECONDS)
        raise self.failure()

    async def _stop_orphan(self) -> None:
        """Stop a server whose supervisor was killed."""
        if is_held(self.folder / "server.lock") and self.pid:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGINT)
        async with holding(self.folder / "server.lock") as server_lock:
            server_lock.truncate(0)


def _claim_port(record: Path) -> int:
    """Return the recorded port if it is free, and otherwise record a free one."""
    try:
        probe = socket.create_server((LOOPBACK, int(record.read_text())))
    except (OSError, ValueError):
        probe = socket.create_server((LOOPBACK, 0))
    with probe:
        port: int = probe.getsockname()[1]
    write_private(record, str(port))
    return port
