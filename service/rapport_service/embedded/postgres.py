"""A private PostgreSQL with pgvector, for when DATABASE_URL is not set."""

import os
import pwd
import secrets
import shutil
import stat
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO, Any

import platformdirs
from psycopg import pq

from rapport_memory.errors import RapportError
from rapport_service.embedded.home import (
    cache_folder,
    database_folder,
    explaining_file_errors,
    write_private,
)
from rapport_service.embedded.programs import CACHE_SETTING, install
from rapport_service.embedded.shared_server import LOOPBACK, SharedServer

VERSION = 18
SETTINGS = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",  # a socket's path is too short for some homes
    "max_connections": "200",
    "timezone": "UTC",
    "jit": "off",
    # Failed statements and their errors can quote what people said.
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}
# A group that no account has, so that other processes of `nobody` cannot look into the server's.
UNUSED_GID = 65533


@asynccontextmanager
async def embedded_postgres(home: Path) -> AsyncIterator[str]:
    """Yield the URL of the home's database, which runs until its last user has ended."""
    async with EmbeddedPostgres(home) as server:
        # SCRAM proves the server too, so no other program on the port can pose as it.
        yield f"{server.url}?sslmode=disable&require_auth=scram-sha-256"


async def postgres_programs() -> Path:
    """Return the folder of PostgreSQL's programs, installing them on first use."""
    cache = cache_folder()
    with explaining_file_errors(CACHE_SETTING):
        cache.mkdir(parents=True, exist_ok=True)
        if _is_root() and not _anyone_can_reach(cache):
            cache = platformdirs.site_cache_path("rapport", ensure_exists=True)
            cache.chmod(0o755)
    specs = [f"postgresql {VERSION}.*", "pgvector"]
    return await install(cache / f"postgresql-{VERSION}", "PostgreSQL", specs)


class EmbeddedPostgres(SharedServer):
    """A home's server. It admits only a password, which lies in a folder closed to others."""

    title = "The embedded PostgreSQL"
    folder_setting = "RAPPORT_HOME"

    def __init__(self, home: Path, settings: Mapping[str, str] | None = None) -> None:
        self._data = database_folder(home.absolute())
        self._settings = {**SETTINGS, **(settings or {})}
        super().__init__(self._data.parent)

    @property
    def url(self) -> str:
        """The superuser's URL, once the server has been joined."""
        password = (self._data / "password").read_text()
        return f"postgresql://rapport:{password}@{LOOPBACK}:{self.port}/rapport"

    async def prepare(self, server_lock: IO[str]) -> dict[str, Any]:
        programs = await postgres_programs()
        if not self._data.exists():
            await self._create(programs, server_lock)
        if not (self._data / "password").exists():
            raise RapportError(
                f"{self._data} is not a whole Rapport database: set RAPPORT_HOME to another folder."
            )
        # The lock shows that no server runs, whichever process has the old one's id by now.
        (self._data / "postmaster.pid").unlink(missing_ok=True)
        settings = {**self._settings, "port": self.port}
        options = [f"--{name}={value}" for name, value in settings.items()]
        return {"args": [programs / "postgres", *options], **_popen_options(self._data)}

    async def is_ready(self) -> bool:
        address = f"host={LOOPBACK} port={self.port} user=rapport sslmode=disable connect_timeout=2"
        return pq.PGconn.ping(address.encode()) == pq.Ping.OK

    async def _create(self, programs: Path, server_lock: IO[str]) -> None:
        """Make the data folder under another name, so that a half-made one is never used."""
        draft = self._data.with_suffix(".partial")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        password = secrets.token_hex(32)
        options = {**_popen_options(draft), "pass_fds": [server_lock.fileno()]}
        initdb = "--username=rapport --auth=scram-sha-256 --pwprompt --encoding=UTF8 --locale=C"
        initdb += " --locale-provider=builtin --builtin-locale=C.UTF-8"
        initdb += " --set=scram_iterations=1"  # stretching adds nothing to 256 random bits
        if self._settings.get("fsync") == "off":
            initdb += " --no-sync"
        await self.run([programs / "initdb", *initdb.split()], f"{password}\n" * 2, **options)
        await self.run(
            [programs / "postgres", "--single", "--exit_on_error=on", "postgres"],
            "CREATE DATABASE rapport\n",
            **options,
        )
        write_private(draft / "password", password)
        _chown_if_root(draft / "password")
        draft.rename(self._data)


def _popen_options(data: Path) -> dict[str, Any]:
    """Give PostgreSQL the data folder, and return the `Popen` options to run a program on it."""
    data.chmod(0o700)
    if not _is_root():
        return {"cwd": data, "env": {"LC_ALL": "C", "PGDATA": data}}
    # PostgreSQL refuses root, and `nobody` may not pass through root's folders. So the
    # process enters the folder while it is still root, and from then on names it through /proc.
    if data.stat().st_uid != _unprivileged_uid():
        for path in [*data.rglob("*"), data]:
            _chown_if_root(path)
    return {
        "cwd": data,
        "env": {"LC_ALL": "C", "PGDATA": "/proc/self/cwd"},
        "user": _unprivileged_uid(),
        "group": UNUSED_GID,
        "extra_groups": [],
    }


def _chown_if_root(path: Path) -> None:
    if _is_root():
        os.lchown(path, _unprivileged_uid(), UNUSED_GID)


def _is_root() -> bool:
    return os.geteuid() == 0


def _unprivileged_uid() -> int:
    return pwd.getpwnam("nobody").pw_uid


def _anyone_can_reach(folder: Path) -> bool:
    steps = {folder, *folder.parents, *folder.resolve().parents}
    return all(step.stat().st_mode & stat.S_IXOTH for step in steps)
