"""`rapport rotate-key`: put the database under a generated key, or one from standard input."""

import sys
from contextlib import suppress

from prompt_toolkit import PromptSession

from rapport_memory.errors import RapportError
from rapport_service.commands.input import input_lines
from rapport_service.commands.maintenance import existing_database
from rapport_service.key_rotation import KEY_FILE, rewrap, rotate_generated
from rapport_service.settings import MAKE_A_KEY, SHORTEST_KEY, load_settings


async def rotate_key() -> None:
    settings = load_settings()
    async with existing_database(settings) as url:
        if not (old := settings.secret_key):
            retired = await rotate_generated(url, settings.home)
            print(
                f"{settings.home / KEY_FILE} holds a new key: keep a copy of it. "
                f"Earlier backups need the old one, now in {retired.name}."
            )
            return
        new = await (_typed_twice() if sys.stdin.isatty() else anext(input_lines(), ""))
        if len(new) < SHORTEST_KEY or new == old:
            raise RapportError(
                f"Nothing changed. Give a new key of at least {SHORTEST_KEY} characters on "
                f"standard input. {MAKE_A_KEY}."
            )
        await rewrap(url, old, new)
    print(
        "The database is under the new key. Set RAPPORT_SECRET_KEY to it before any process "
        "restarts. Earlier backups need the old one."
    )


async def _typed_twice() -> str:
    session: PromptSession[str] = PromptSession(is_password=True)
    with suppress(EOFError, KeyboardInterrupt):
        first = await session.prompt_async("New key: ", handle_sigint=False)
        if first != await session.prompt_async("Again: ", handle_sigint=False):
            raise RapportError("Nothing changed: the two keys differ. Run the command again.")
        return first.strip()
    return ""
