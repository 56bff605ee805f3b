"""`remember`, `edit`, `pin`, `unpin`, `pause`, `resume` and `new`: what is kept, and how long."""

from collections.abc import Awaitable, Callable

from bots.cards import Caller, Card, Choice, Usage
from bots.commands.dispatcher import split
from bots.commands.shelf import GONE, Shelf
from bots.commands.subcommand import Request, Subcommand
from memory.db import accounts, holdings, threads
from memory.db.database import Database
from memory.errors import RapportError
from memory.learning import Learner
from memory.records import Fact
from memory.refs import Platform

MayAdd = Callable[[Caller], Awaitable[bool]]


class Keeping:
    def __init__(self, db: Database, learner: Learner, may_add: MayAdd | None) -> None:
        self._db = db
        self._learner = learner
        self._may_add = may_add

    def subcommands(self) -> list[Subcommand]:
        remember = Usage("remember", "Add a private fact, exactly as written", "text", True)
        edit = Usage("edit", "Correct a fact: its number, then the new words", "number text", True)
        pin = Usage("pin", "Keep a fact however old it gets", "number", True)
        unpin = Usage("unpin", "Let a fact expire with the rest", "number", True)
        return [
            Subcommand(remember, self._remember),
            Subcommand(edit, self._edit, complete=self._complete_edit),
            Subcommand(pin, self._pin, self._pin_pressed, self._complete_pin),
            Subcommand(unpin, self._unpin, self._unpin_pressed, self._complete_unpin),
            Subcommand(Usage("pause", "Stop me learning and recalling"), self._pause),
            Subcommand(Usage("resume", "Let me learn and recall again"), self._resume),
            Subcommand(Usage("new", "Start this conversation afresh"), self._new),
        ]

    async def _remember(self, request: Request) -> Card:
        _refuse_if_paused(request)
        if self._may_add and not await self._may_add(request.caller):
            return Card("You may not add memories here. /memory show and forget still work.")
        fact = await self._learner.remember(request.audience, request.argument)
        return await self._card("Remembered.", request, fact)

    async def _edit(self, request: Request) -> Card:
        _refuse_if_paused(request)
        number, text = split(request.argument)
        shelf = await Shelf.of(self._db, request)
        old = shelf.numbered(number.removesuffix("."))
        if not text:
            raise RapportError("Write the new words after the number: /memory edit 3 I am vegan.")
        fact = await self._learner.remember(request.audience, text, replaces=old)
        footer = ""
        if not shelf.rooms[old.room_id].ref.is_direct or any(
            shared == old.id for _, shared in shelf.shares
        ):
            footer = (
                "The correction is private: channels keep the earlier words until you share it."
            )
        return await self._card("Corrected.", request, fact, footer)

    async def _pin(self, request: Request) -> Card:
        shelf = await Shelf.of(self._db, request)
        return await self._set_pin(request, shelf.numbered(request.argument), pinned=True)

    async def _unpin(self, request: Request) -> Card:
        shelf = await Shelf.of(self._db, request)
        return await self._set_pin(request, shelf.numbered(request.argument), pinned=False)

    async def _pin_pressed(self, request: Request) -> Card:
        shelf = await Shelf.of(self._db, request)
        return await self._set_pin(request, shelf.pressed(), pinned=True)

    async def _unpin_pressed(self, request: Request) -> Card:
        shelf = await Shelf.of(self._db, request)
        return await self._set_pin(request, shelf.pressed(), pinned=False)

    async def _set_pin(self, request: Request, fact: Fact, *, pinned: bool) -> Card:
        async with self._db.fenced() as conn:  # so that retention sees the pin, or has been first
            if pinned:
                await holdings.pin(conn, fact.id)
            else:
                await holdings.unpin(conn, request.account.person, fact.topic)
        return await self._card(
            "Pinned: it will not expire." if pinned else "Unpinned.", request, fact
        )

    async def _pause(self, request: Request) -> Card:
        async with self._db.erasing() as conn:  # learning under way then meets the pause
            await accounts.set_paused(conn, request.account.id, True)
        return Card(
            "Paused. I learn and recall nothing, and your messages last only for their thread.",
            footer="What I remember is kept. /memory resume ends the pause.",
        )

    async def _resume(self, request: Request) -> Card:
        async with self._db.connection() as conn:
            await accounts.set_paused(conn, request.account.id, False)
        return Card("Resumed. What you said during a pause stays out of my memory.")

    async def _new(self, request: Request) -> Card:
        place = request.caller.thread
        if place.key and place.platform is not Platform.LOCAL:
            return Card("A thread is one conversation. To start afresh, write to me outside it.")
        async with self._db.transaction() as conn:
            if thread := await threads.find(conn, place):
                await threads.close(conn, thread.id)
                await threads.drop_checkpoints(conn, [thread.id])
        return Card("Your next message starts a new conversation. I still remember earlier ones.")

    async def _complete_edit(self, request: Request) -> list[Choice]:
        """Offer the whole line, to be changed before it is sent."""
        choices = (await Shelf.of(self._db, request)).choices()
        return [Choice(each.label, each.label) for each in choices if not each.label.endswith("…")]

    async def _complete_pin(self, request: Request) -> list[Choice]:
        shelf = await Shelf.of(self._db, request)
        return shelf.choices([fact for fact in shelf.current if not shelf.is_pinned(fact)])

    async def _complete_unpin(self, request: Request) -> list[Choice]:
        shelf = await Shelf.of(self._db, request)
        return shelf.choices([fact for fact in shelf.current if shelf.is_pinned(fact)])

    async def _card(self, text: str, request: Request, fact: Fact, footer: str = "") -> Card:
        shelf = await Shelf.of(self._db, request)
        if fact.topic not in shelf.versions:
            raise RapportError(GONE)
        return Card(text, (shelf.item(fact),), footer)


def _refuse_if_paused(request: Request) -> None:
    if request.account.paused:
        raise RapportError("Your memory is paused, so I save nothing. Type /memory resume first.")
