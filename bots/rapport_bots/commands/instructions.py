"""`/rapport instruct` and `/memory instructions`: what admins tell the bot about answering.

Like notes, they belong to the space. Their author is not recorded.
"""

from collections.abc import Mapping

from rapport_bots.access.control import AccessControl
from rapport_bots.commands.dispatcher import split_first_word
from rapport_bots.commands.phrases import space_word
from rapport_bots.commands.subcommand import Invocation, Subcommand
from rapport_bots.platform.cards import Card, CommandSpec, Item
from rapport_bots.platform.client import PlatformClient
from rapport_bots.platform.errors import PlatformError
from rapport_memory.db import instructions
from rapport_memory.db.database import Database
from rapport_memory.errors import RapportError
from rapport_memory.refs import Platform, ThreadRef
from rapport_memory.secrets import mask_secrets

MAX_CHARACTERS = 1_500
EVERYWHERE, CLEAR = "everywhere", "clear"
HOW = (
    "/rapport instruct <text> sets this channel's, and /rapport instruct everywhere <text> those "
    "for all channels. In place of the text, clear removes them."
)
INSIDE_ONLY = "They do not apply where a guest or an outsider could read the answer."


class InstructionCommands:
    def __init__(
        self, db: Database, access: AccessControl, clients: Mapping[Platform, PlatformClient]
    ) -> None:
        self._db, self._access, self._clients = db, access, clients

    @property
    def for_admins(self) -> Subcommand:
        summary = "Tell me how to answer in this channel: <text> or clear. Or: everywhere <text>"
        return Subcommand(CommandSpec("instruct", summary, "text"), self._instruct)

    @property
    def for_members(self) -> Subcommand:
        summary = "See the instructions that admins have given me here"
        return Subcommand(CommandSpec("instructions", summary), self._show_to_member)

    async def _instruct(self, request: Invocation) -> Card:
        here = request.caller.thread
        first, rest = split_first_word(request.argument)
        is_everywhere = first.removesuffix(":") == EVERYWHERE
        if not (text := rest if is_everywhere else request.argument):
            return await self._show(here, HOW, is_member=True)
        place = here.room.space if is_everywhere else instructions.channel_of(here)
        if place is None:
            return Card("A DM takes no instructions of its own.", footer=HOW)
        if text.lower() == CLEAR:
            text = ""
        else:
            await self._check(request, text)
        async with self._db.fenced() as conn:
            before = await instructions.read(conn, here, is_inside=True)
            await instructions.write(conn, place, text)
        where = f"this {space_word(here.room.space.platform) if is_everywhere else 'channel'}"
        old = before.space if is_everywhere else before.channel
        if not text:
            cleared = Card(f"The instructions for {where} are cleared. They were:", (Item(old),))
            return cleared if old else Card(f"There were no instructions for {where}.", footer=HOW)
        readers = f"{INSIDE_ONLY} Members" if is_everywhere else "Everyone here, guests too,"
        return Card(
            f"From the next answer on, these are my instructions for {where}:",
            (Item(text, f"They replace: {old}" if old not in ("", text) else ""),),
            f"{readers} can read them with /memory instructions.",
        )

    async def _check(self, request: Invocation, text: str) -> None:
        if not await self._access.may_add_note(request.caller):
            raise RapportError("The operator's lists keep me from taking your instructions here.")
        if len(text) > MAX_CHARACTERS:
            raise RapportError(
                f"That is {len(text):,} characters. Keep instructions within {MAX_CHARACTERS:,}, "
                "and give me knowledge with /rapport note add."
            )
        if mask_secrets(text) != text:
            raise RapportError(
                "That seems to hold a password or a key, and everyone here can read my "
                "instructions. Nothing has changed."
            )

    async def _show_to_member(self, request: Invocation) -> Card:
        caller = request.caller
        client = self._clients[caller.thread.platform]
        try:
            roles = await client.roles_in(caller.thread.room.space, caller.account)
        except PlatformError:
            return Card("I couldn't look up whether you are a member. Please try again.")
        own = "/memory show instructions lists your own."
        return await self._show(caller.thread, own, is_member=roles is not None)

    async def _show(self, here: ThreadRef, footer: str, *, is_member: bool) -> Card:
        async with self._db.connection() as conn:
            given = await instructions.read(conn, here, is_inside=is_member)
        space = space_word(here.room.space.platform)
        both = (
            Item(given.channel, heading="For this channel"),
            Item(given.space, INSIDE_ONLY, heading=f"For this {space}"),
        )
        if not (items := tuple(item for item in both if item.text)):
            return Card("Admins have given me no instructions here.", footer=footer)
        order = f"In a conflict a channel's go before the {space}'s, and both before a person's."
        return Card("The admins' instructions:", items, f"{order} {footer}")
