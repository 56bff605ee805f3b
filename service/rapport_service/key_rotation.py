"""Replacing the secret key, so that a crash at any point leaves a key that opens the data."""

import os
import secrets
from datetime import UTC, datetime
from pathlib import Path

from rapport_memory.db.startup import open_database, rotate_secret
from rapport_memory.encryption import WrongKey
from rapport_service.embedded.home import explaining_file_errors, generated_key, write_private
from rapport_service.embedded.locks import holding
from rapport_service.settings import Settings

KEY_FILE, NEXT_KEY_FILE = "secret.key", "secret.key.next"


async def rewrap(url: str, old: str, new: str) -> None:
    """Put a database under a new key, unless an earlier attempt has done so."""
    try:
        async with open_database(url, old) as db:
            await rotate_secret(db, new)
    except WrongKey:
        async with open_database(url, new):
            pass


async def rotate_generated(url: str, home: Path) -> Path:
    """Replace a home's key, or finish doing so. Return where the old one is kept, for backups."""
    upcoming = home / NEXT_KEY_FILE
    with explaining_file_errors("RAPPORT_HOME"):
        async with holding(home / "rotation.lock"):
            old = generated_key(home)
            if not upcoming.exists():
                write_private(upcoming, secrets.token_urlsafe(32) + "\n")
                _flush(home)  # the database must never depend on a key that is not on the disk
            await rewrap(url, old, upcoming.read_text().strip())
            retired = home / f"{KEY_FILE}.until-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"
            write_private(retired, old + "\n")
            upcoming.replace(home / KEY_FILE)
            _flush(home)
    return retired


def explain_wrong_key(settings: Settings) -> str:
    """Say why the key does not open the database, and how to mend that."""
    if settings.secret_key:
        return str(WrongKey())
    if (settings.home / NEXT_KEY_FILE).exists():
        return "A change of the secret key was cut short. Run `rapport rotate-key` to finish it."
    return (
        f"{settings.home / KEY_FILE} is not the key that this database was encrypted with. Put the "
        "original there, or in RAPPORT_SECRET_KEY: without it the data cannot be read."
    )


def _flush(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
