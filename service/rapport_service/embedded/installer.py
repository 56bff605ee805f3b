"""The script that installs conda-forge's packages: `installer.py PREFIX DOWNLOADS SPEC...`.

It has a process of its own because rattler's threads go on after a cancellation, and can crash
an interpreter that is shutting down. It ends as soon as its standard input closes.
"""

import asyncio
import os
import sys
import threading
from pathlib import Path

FAILED = 1
NO_BUILD = 3


async def install(prefix: Path, downloads: Path, specs: list[str]) -> int:
    """Solve, fetch and link the packages, and return the exit status."""
    import rattler  # here, so that reading the statuses above does not load it
    from rattler import exceptions

    try:
        packages = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        megabytes = sum(package.size or 0 for package in packages) / 1e6
        print(f"  {len(packages)} packages, {megabytes:.0f} MB", file=sys.stderr, flush=True)
        await rattler.install(packages, prefix, cache_dir=downloads / "packages")
    except exceptions.SolverError:
        return NO_BUILD
    except (exceptions.GatewayError, exceptions.InstallerError, exceptions.IoError):
        return FAILED
    return 0


def end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(FAILED)


if __name__ == "__main__":
    threading.Thread(target=end_with_parent, daemon=True).start()
    os._exit(asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])))
