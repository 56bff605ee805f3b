"""Where the embedded data, its key and the downloads live."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from rapport_memory.errors import RapportError


def default_home() -> Path:
    """Return the folder that holds the embedded data when RAPPORT_HOME is not set."""
    return platformdirs.user_data_path("rapport")


def cache_folder() -> Path:
    """Return the folder for downloads, which every home shares and which is safe to delete."""
    return platformdirs.user_cache_path("rapport")


def database_folder(home: Path) -> Path:
    """Return the folder of the embedded PostgreSQL's data files."""
    return home / "postgres" / "data"


def generated_key(home: Path) -> str:
    """Return the home's secret key, making it on first use. Call it before the database starts.

    Data whose key is gone gets an error, because a new key could never read it.
    """
    path = home / "secret.key"
    with explaining_file_errors("RAPPORT_HOME"):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(path.with_suffix(".lock"), "a", opener=private) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists() and not database_folder(home).exists():
                write_private(path, secrets.token_urlsafe(32) + "\n")
        key = path.read_text("utf-8-sig", "replace").strip() if path.exists() else ""
    if not key:
        raise RapportError(
            f"The key to the data in {home} is missing: put {path.name} back, set "
            "RAPPORT_SECRET_KEY to it, or move that folder away to start afresh."
        )
    return key


def private(path: str, flags: int) -> int:
    """Open a file so that, if it is new, only its owner can read it. An `opener` for `open`."""
    return os.open(path, flags, 0o600)


def write_private(path: Path, text: str) -> None:
    """Write a file that only its owner can read, whole or not at all, and through to the disk."""
    partial = path.with_name(path.name + ".partial")
    with open(partial, "w", opener=private) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


@contextmanager
def explaining_file_errors(setting: str) -> Iterator[None]:
    """Turn the file system's refusals into one line that names the setting which moves a folder."""
    try:
        yield
    except OSError as error:
        raise RapportError(
            f"Cannot use {error.filename or 'the disk'} ({error.strerror}): "
            f"mend that, or set {setting} to another folder."
        ) from error
