"""`/rapport note`: knowledge for everyone in a space, recalled like any memory."""

from math import ceil

from rapport_bots.access.control import AccessControl
from rapport_bots.commands.dispatcher import split_first_word
from rapport_bots.commands.phrases import excerpt, numbers_in, pluralize, space_word
from rapport_bots.commands.subcommand import Invocation, Subcommand
from rapport_bots.platform.cards import MAX_ITEMS, Button, Card, Choice, CommandSpec, Item
from rapport_memory.db import notes
from rapport_memory.db.database import Database
from rapport_memory.errors import RapportError
from rapport_memory.forgetting import Forgetter
from rapport_memory.learning import Learner
from rapport_memory.records import Fact, FactKind
from rapport_memory.refs import SpaceRef

HOW = "Type /rapport note add <text>, /rapport note list [page] or /rapport note remove <number>."


class NoteCommands:
    def __init__(
        self, db: Database, forgetter: Forgetter, learner: Learner, access: AccessControl
    ) -> None:
        self._db, self._forgetter, self._learner, self._access = db, forgetter, learner, access

    def subcommands(self) -> list[Subcommand]:
        summary = "Knowledge for everyone here: add <text>, list [page], or remove <number>"
        spec = CommandSpec("note", summary, "action", required=True)
        return [Subcommand(spec, self._run, press=self._run, complete=self._complete)]

    async def _run(self, request: Invocation) -> Card:
        space = request.caller.thread.room.space
        action, rest = split_first_word(request.argument)
        match action, numbers_in(rest):
            case "add", _ if rest:
                return await self._add(request, space, rest)
            case "list", [page]:
                return await self._list(space, page)
            case "list", _ if not rest:
                return await self._list(space, 1)
            case "remove", [number]:
                return await self._remove(request, space, number)
        return Card(HOW)

    async def _add(self, request: Invocation, space: SpaceRef, text: str) -> Card:
        if not await self._access.may_add_note(request.caller):
            raise RapportError("The operator's lists keep me from storing notes for you here.")
        async with self._db.connection() as conn:
            author, before = await notes.author(conn, space), await notes.current(conn, space)
        note = await self._learner.remember(author, text, kind=FactKind.NOTE)
        earlier = before.get(note.topic)
        return Card(
            f"Noted for everyone in this {space_word(space.platform)}, except where a guest or an "
            "outsider could read it.",
            (_item(note),),
            f"It replaces: {earlier.text}" if earlier and earlier.text != note.text else "",
        )

    async def _list(self, space: SpaceRef, page: int) -> Card:
        if not (every := list((await self._current(space)).values())):
            return Card("There are no notes yet.", footer="/rapport note add <text> adds one.")
        pages = ceil(len(every) / MAX_ITEMS)
        page = min(max(page, 1), pages)
        shown = every[(page - 1) * MAX_ITEMS : page * MAX_ITEMS]
        footer = f"Page {page} of {pages}. /rapport note list <page> shows another." * (pages > 1)
        return Card(f"{pluralize(len(every), 'note')}:", tuple(map(_item, shown)), footer)

    async def _remove(self, request: Invocation, space: SpaceRef, number: int) -> Card:
        if not await self._forgetter.forget_note(space, number, request.account):
            return Card("No note here has that number. /rapport note list shows them.")
        return Card(f"Note {number} is removed.")

    async def _complete(self, request: Invocation) -> list[Choice]:
        action, words = split_first_word(request.argument)
        if action != "remove":
            return [Choice(word, word) for word in ("list", "remove") if word.startswith(action)]
        every = await self._current(request.caller.thread.room.space)
        choices = (
            Choice(f"remove {number}: {excerpt(note.text)}", f"remove {number}")
            for number, note in every.items()
        )
        return [each for each in choices if words.casefold() in each.label.casefold()]

    async def _current(self, space: SpaceRef) -> dict[int, Fact]:
        async with self._db.connection() as conn:
            return await notes.current(conn, space)


def _item(note: Fact) -> Item:
    remove = Button("Remove", f"rapport:note:remove {note.topic}", danger=True)
    return Item(f"{note.topic}. {note.text}", f"{note.said_at:%Y-%m-%d}", buttons=(remove,))
