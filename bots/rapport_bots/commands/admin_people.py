"""`/rapport block`, `unblock` and `erase`. No answer tells whether someone uses their DM."""

import re
import time

from rapport_bots.commands.confirmation import MINUTES_TO_CONFIRM
from rapport_bots.commands.dispatcher import OUTDATED
from rapport_bots.commands.phrases import erased_in_words, space_word
from rapport_bots.commands.subcommand import Invocation, Subcommand
from rapport_bots.platform.cards import Button, Card, Choice, CommandSpec
from rapport_bots.registry import traits_of
from rapport_memory.db import access, accounts, counters
from rapport_memory.db.database import Database
from rapport_memory.errors import RapportError
from rapport_memory.forgetting import ErasedCounts, Forgetter
from rapport_memory.refs import AccountRef, Platform, SpaceRef

TYPED_YES = " confirm"


class ModerationCommands:
    def __init__(self, db: Database, forgetter: Forgetter) -> None:
        self._db, self._forgetter = db, forgetter

    def subcommands(self) -> list[Subcommand]:
        block = CommandSpec("block", "Stop me answering someone here", "person", True)
        unblock = CommandSpec("unblock", "Let me answer someone again", "person", True)
        erase = CommandSpec("erase", "Erase what someone said in the channels here", "person", True)
        return [
            Subcommand(block, self._block, complete=self._complete),
            Subcommand(unblock, self._unblock, complete=self._complete_blocked),
            Subcommand(erase, self._ask, press=self._pressed, complete=self._complete),
        ]

    async def _block(self, request: Invocation) -> Card:
        space = _space(request)
        person = _person(space, request.argument)
        async with self._db.connection() as conn:
            await access.set_blocked(conn, space, (await accounts.ensure(conn, person)).id, True)
        footer = "They keep their /memory commands, and what I remember of them stays."
        if space.platform is Platform.LOCAL:
            footer = "The terminal is the operator's, so I go on answering there."
        name = await self._name(space, person)
        return Card(f"{name} is blocked in this {space_word(space.platform)}.", footer=footer)

    async def _unblock(self, request: Invocation) -> Card:
        space = _space(request)
        person = _person(space, request.argument)
        name = await self._name(space, person)
        async with self._db.connection() as conn:
            if not await access.is_blocked(conn, space, person):
                return Card(f"No admin here has blocked {name}.")
            await access.set_blocked(conn, space, (await accounts.ensure(conn, person)).id, False)
        return Card(f"{name} is no longer blocked.")

    async def _ask(self, request: Invocation) -> Card:
        space, typed = _space(request), request.argument
        if not request.has_buttons and typed.endswith(TYPED_YES):
            return await self._erase(request, _person(space, typed.removesuffix(TYPED_YES).strip()))
        person = _person(space, typed)
        async with self._db.connection() as conn:
            account = await accounts.find(conn, person)
        erased = (
            await self._forgetter.preview_in_space(account, space) if account else ErasedCounts()
        )
        question = (
            f"Erase what {await self._name(space, person)} said in this "
            f"{space_word(space.platform)}'s channels, the facts from it and my replies to it? "
            f"I would erase {erased_in_words(erased)}. "
            "What they shared here is unshared. Their DM stays."
        )
        if not request.has_buttons:
            return Card(question, footer=f"Type /rapport erase {typed}{TYPED_YES} to go ahead.")
        deadline = int(time.time()) + 60 * MINUTES_TO_CONFIRM
        yes = Button("Erase", f"rapport:erase:{deadline}:{person.user}", danger=True)
        buttons = (yes, Button("Cancel", "rapport:erase:no"))
        return Card(question, footer="This cannot be undone.", buttons=buttons)

    async def _pressed(self, request: Invocation) -> Card:
        if request.argument == "no":
            return Card("Cancelled. Nothing has changed.")
        asked = re.fullmatch(r"([0-9]{1,12}):(\w+)", request.argument)
        if not asked or int(asked[1]) < time.time():
            return OUTDATED
        return await self._erase(request, _person(_space(request), f"<@{asked[2]}>"))

    async def _erase(self, request: Invocation, person: AccountRef) -> Card:
        async with self._db.connection() as conn:
            # Also one of whom nothing is stored, since their past may be fetched later.
            account = await accounts.ensure(conn, person)
        erased = await self._forgetter.erase_in_space(account, _space(request), request.account)
        return Card(
            f"Erased {erased_in_words(erased)}.",
            footer="What was posted in the chat itself stays there until someone deletes it.",
        )

    async def _complete(self, request: Invocation) -> list[Choice]:
        async with self._db.connection() as conn:
            return _choices(await counters.speakers_in(conn, _space(request)), request.argument)

    async def _complete_blocked(self, request: Invocation) -> list[Choice]:
        async with self._db.connection() as conn:
            names = await counters.speakers_in(conn, _space(request))
            blocked = await counters.blocked_in(conn, _space(request))
        return _choices({key: names.get(key, key) for key in blocked}, request.argument)

    async def _name(self, space: SpaceRef, person: AccountRef) -> str:
        async with self._db.connection() as conn:
            return _label(person.user, (await counters.speakers_in(conn, space)).get(person.user))


def _space(request: Invocation) -> SpaceRef:
    return request.caller.thread.room.space


def _person(space: SpaceRef, typed: str) -> AccountRef:
    """Read a mention or an id; in the terminal, a name. Elsewhere names are not unique."""
    traits = traits_of(space.platform)
    if not (named := re.fullmatch(traits.person_pattern, typed)):
        raise RapportError("Name one person, with an @mention or their user id.")
    key = next(filter(None, named.groups()))
    if space.platform is Platform.LOCAL:
        return AccountRef.parse(key)
    return AccountRef(space.platform, "" if traits.accounts_span_spaces else space.key, key)


def _label(key: str, name: str | None) -> str:
    return key if name in (None, key) else f"{name} ({key})"


def _choices(names: dict[str, str], typed: str) -> list[Choice]:
    wanted = typed.removeprefix("@").casefold()
    labels = sorted((_label(key, name), key) for key, name in names.items())
    return [Choice(label, key) for label, key in labels if wanted in label.casefold()]
