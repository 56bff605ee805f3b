"""`rapport erase`: erase one account's data, after asking."""

import sys

from rapport_bots.commands.phrases import erased_in_words
from rapport_memory.errors import RapportError
from rapport_memory.refs import AccountRef
from rapport_service.commands.input import input_lines
from rapport_service.commands.user_options import known_account
from rapport_service.settings import load_settings
from rapport_service.wiring import open_core


async def erase(user: str, *, confirmed: bool) -> None:
    settings, person = load_settings(), AccountRef.parse(user)
    async with open_core(settings) as core:
        account = await known_account(core.memory.db, person)
        if not confirmed:
            print(f"Erase everything held about {person}, for good? [y/N]", file=sys.stderr)
            if (await anext(input_lines(), "")).lower() not in ("y", "yes"):
                raise RapportError("Nothing was erased. Answer y, or pass --yes.")
        erased = await core.memory.forgetter.erase_account(account)
        print(f"Erased {erased_in_words(erased)}.")
