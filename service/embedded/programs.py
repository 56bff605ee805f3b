"""Install programs from conda-forge, once."""

import shutil
import stat
import sys
from pathlib import Path

from memory.errors import RapportError
from service.embedded.home import cache_folder, explaining_file_errors
from service.embedded.locks import open_lock, take, try_lock

CACHE_SETTING = "XDG_CACHE_HOME"


def announce(news: str) -> None:
    """Report progress on standard error, which leaves standard output to the answers."""
    print(news, file=sys.stderr, flush=True)


async def install(prefix: Path, title: str, specs: list[str]) -> Path:
    """Install the packages in `prefix` unless they are there, and return its `bin` folder.

    An interrupted install starts over, with the packages that it had already downloaded.
    """
    finished = prefix / ".installed"
    with explaining_file_errors(CACHE_SETTING):
        if not finished.exists():
            prefix.parent.mkdir(parents=True, exist_ok=True)
            with open_lock(prefix.with_name(prefix.name + ".lock")) as lock:
                if not try_lock(lock):
                    announce(f"Waiting for another command to install {title}...")
                    await take(lock)
                if not finished.exists():
                    shutil.rmtree(prefix, ignore_errors=True)
                    await _download(prefix, title, specs)
                    _let_everyone_read(prefix)
                    finished.touch()
    return prefix / "bin"


async def _download(prefix: Path, title: str, specs: list[str]) -> None:
    # Imported here, because only the first run needs it.
    import rattler
    from rattler import exceptions

    announce(f"Installing {title} in {prefix} (first use only)...")
    downloads = cache_folder() / "conda"
    try:
        packages = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        megabytes = sum(package.size or 0 for package in packages) / 1e6
        announce(f"Fetching {len(packages)} packages, {megabytes:.0f} MB...")
        await rattler.install(packages, prefix, cache_dir=downloads / "packages")
    except exceptions.SolverError as error:
        raise RapportError(
            f"conda-forge has no {title} for this machine: use a server of your own instead."
        ) from error
    except (exceptions.GatewayError, exceptions.InstallerError, exceptions.IoError) as error:
        raise RapportError(
            f"Could not install {title} from conda-forge: check the network and the free space "
            f"in {downloads.parent}, then run the command again."
        ) from error


def _let_everyone_read(prefix: Path) -> None:
    """Undo a strict umask, since root runs these programs as another user."""
    for path in [prefix, *prefix.rglob("*")]:
        if not path.is_symlink():
            path.chmod(0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644)
