"""Install programs from conda-forge, once."""

# ruff: noqa: ASYNC240 - brief file operations, while nothing else runs

import asyncio
import shutil
import stat
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

from rapport_memory.errors import RapportError
from rapport_service.embedded import installer
from rapport_service.embedded.home import cache_folder, explaining_file_errors
from rapport_service.embedded.locks import open_lock, take, try_lock

CACHE_SETTING = "XDG_CACHE_HOME"


def announce(news: str) -> None:
    """Report progress on standard error, which leaves standard output to the answers."""
    print(news, file=sys.stderr, flush=True)


async def once(marker: Path, title: str, prepare: Callable[[], Awaitable[None]]) -> None:
    """Run `prepare` unless some command has run it to its end, which `marker` records."""
    if marker.exists():
        return
    marker.parent.mkdir(parents=True, exist_ok=True)
    with open_lock(marker.with_suffix(".lock")) as lock:
        if not try_lock(lock):
            announce(f"Waiting for another command that is preparing {title}...")
            await take(lock)
        if not marker.exists():
            await prepare()
            marker.touch()


async def install(prefix: Path, title: str, specs: list[str]) -> Path:
    """Install the packages in `prefix` unless they are there, and return its `bin` folder.

    An interrupted install starts over, with the packages that it had already downloaded.
    """

    async def prepare() -> None:
        # The marker's lock lies in the same folder, and has to stay.
        for leftover in prefix.iterdir():
            if leftover.is_dir() and not leftover.is_symlink():
                shutil.rmtree(leftover)
        await _download(prefix, title, specs)
        _let_everyone_read(prefix)

    with explaining_file_errors(CACHE_SETTING):
        await once(prefix / ".installed", title, prepare)
    return prefix / "bin"


async def _download(prefix: Path, title: str, specs: list[str]) -> None:
    announce(f"Installing {title} in {prefix} (first use only)...")
    arguments = [str(prefix), str(cache_folder() / "conda"), *specs]
    process = await asyncio.create_subprocess_exec(
        *[sys.executable, "-P", installer.__file__, *arguments],
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        status = await process.wait()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if status == installer.NO_BUILD:
        raise RapportError(f"conda-forge has no {title} for this machine: use one of your own.")
    if status:
        raise RapportError(
            f"Could not install {title} from conda-forge: check the network and the free space "
            f"in {cache_folder()}, then run the command again."
        )


def _let_everyone_read(prefix: Path) -> None:
    """Undo a strict umask, since root runs these programs as another user."""
    for path in [prefix, *prefix.rglob("*")]:
        if not path.is_symlink():
            path.chmod(0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644)
