"""`rapport migrate`, `backup` and `restore`."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path

from rapport_memory.db.startup import connect, open_database, stored_cipher
from rapport_memory.encryption import WrongKey
from rapport_memory.errors import RapportError
from rapport_service.database import database_url, secret_key
from rapport_service.embedded.backup import backup, restore
from rapport_service.embedded.home import database_folder
from rapport_service.key_rotation import KEY_FILE, explain_wrong_key
from rapport_service.settings import Settings, load_settings


async def migrate() -> None:
    settings = load_settings()
    key = secret_key(settings)
    async with database_url(settings) as url, open_database(url, key):
        print("The database is up to date.")


async def back_up(file: Path) -> None:
    settings = load_settings()
    async with existing_database(settings) as url:
        await backup(url, file)
    key = "RAPPORT_SECRET_KEY" if settings.secret_key else settings.home / KEY_FILE
    print(f"Wrote {file}. It cannot be read without {key}: keep a copy of that, apart from it.")


async def restore_backup(file: Path) -> None:
    """Load a backup as it is. The next command that uses it brings its schema up to date."""
    settings = load_settings()
    if not (settings.secret_key or (settings.home / KEY_FILE).exists()):
        raise RapportError(
            f"A backup needs its key. Copy its {KEY_FILE} into {settings.home}, or set "
            "RAPPORT_SECRET_KEY, and restore again."
        )
    key = secret_key(settings)
    async with database_url(settings) as url:
        await restore(url, file)
        try:
            async with await connect(url) as raw:
                cipher = await stored_cipher(raw, key)
        except WrongKey:
            raise RapportError(f"Restored {file}, but {explain_wrong_key(settings)}") from None
    if cipher is None:
        raise RapportError(f"Restored {file}, but its schema is not in the search_path. Add it.")
    print(
        f"Restored {file}. What people erased after that backup is back, and their pauses, shares, "
        "reminders and followed channels are as they were then. Tell them before you serve it."
    )


def existing_database(settings: Settings) -> AbstractAsyncContextManager[str]:
    """Reach the database without making an embedded one where there is none."""
    if not (settings.database_url or database_folder(settings.home).exists()):
        raise RapportError(
            f"There is no database in {settings.home} yet. Check RAPPORT_HOME or DATABASE_URL."
        )
    return database_url(settings)
