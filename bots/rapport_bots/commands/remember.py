"""`remember`, `edit`, `pin`, `unpin`, `pause`, `resume` and `new`: what is kept, and how long."""

from collections.abc import Awaitable, Callable

from rapport_bots.commands.dispatcher import split_first_word
from rapport_bots.commands.fact_list import GONE, FactList
from rapport_bots.commands.subcommand import Invocation, Subcommand
from rapport_bots.platform.cards import Caller, Card, Choice, CommandSpec
from rapport_memory.db import accounts, own_memory, threads
from rapport_memory.db.database import Database
from rapport_memory.errors import RapportError
from rapport_memory.learning import Learner
from rapport_memory.records import Fact
from rapport_memory.refs import Platform

MayAdd = Callable[[Caller], Awaitable[bool]]


class RememberCommands:
    def __init__(self, db: Database, learner: Learner, may_add: MayAdd | None) -> None:
        self._db = db
        self._learner = learner
        self._may_add = may_add

    def subcommands(self) -> list[Subcommand]:
        remember = CommandSpec("remember", "Add a private fact, exactly as written", "text", True)
        edit = CommandSpec(
            "edit", "Correct a fact: its number, then the new words", "number text", True
        )
        pin = CommandSpec("pin", "Keep a fact however old it gets", "number", True)
        unpin = CommandSpec("unpin", "Let a fact expire with the rest", "number", True)
        return [
            Subcommand(remember, self._remember),
            Subcommand(edit, self._edit, complete=self._complete_edit),
            Subcommand(pin, self._pin, self._pin_pressed, self._complete_pin),
            Subcommand(unpin, self._unpin, self._unpin_pressed, self._complete_unpin),
            Subcommand(CommandSpec("pause", "Stop me learning and recalling"), self._pause),
            Subcommand(CommandSpec("resume", "Let me learn and recall again"), self._resume),
            Subcommand(CommandSpec("new", "Start this conversation afresh"), self._new),
        ]

    async def _remember(self, request: Invocation) -> Card:
        await refuse_unless_adding(request, self._may_add)
        fact = await self._learner.remember(request.audience, request.argument)
        return await self._card("Remembered.", request, fact)

    async def _edit(self, request: Invocation) -> Card:
        _refuse_if_paused(request)
        number, text = split_first_word(request.argument)
        fact_list = await FactList.of(self._db, request)
        old = fact_list.numbered(number.removesuffix("."))
        if not text:
            raise RapportError("Write the new words after the number: /memory edit 3 I am vegan.")
        fact = await self._learner.remember(request.audience, text, replaces=old)
        footer = ""
        if not fact_list.rooms[old.room_id].ref.is_direct or any(
            shared == old.id for _, shared in fact_list.shares
        ):
            footer = (
                "The correction is private: channels keep the earlier words until you share it."
            )
        return await self._card("Corrected.", request, fact, footer)

    async def _pin(self, request: Invocation) -> Card:
        fact_list = await FactList.of(self._db, request)
        return await self._set_pin(request, fact_list.numbered(request.argument), pinned=True)

    async def _unpin(self, request: Invocation) -> Card:
        fact_list = await FactList.of(self._db, request)
        return await self._set_pin(request, fact_list.numbered(request.argument), pinned=False)

    async def _pin_pressed(self, request: Invocation) -> Card:
        fact_list = await FactList.of(self._db, request)
        return await self._set_pin(request, fact_list.pressed(), pinned=True)

    async def _unpin_pressed(self, request: Invocation) -> Card:
        fact_list = await FactList.of(self._db, request)
        return await self._set_pin(request, fact_list.pressed(), pinned=False)

    async def _set_pin(self, request: Invocation, fact: Fact, *, pinned: bool) -> Card:
        async with self._db.fenced() as conn:  # so that retention sees the pin, or has been first
            if pinned:
                await own_memory.pin(conn, fact.id)
            else:
                await own_memory.unpin(conn, request.account.person, fact.topic)
        return await self._card(
            "Pinned: it will not expire." if pinned else "Unpinned.", request, fact
        )

    async def _pause(self, request: Invocation) -> Card:
        async with self._db.erasing() as conn:  # learning under way then meets the pause
            await accounts.set_paused(conn, request.account.id, True)
        return Card(
            "Paused. I learn and recall nothing, and your messages last only for their thread.",
            footer="What I remember is kept. /memory resume ends the pause.",
        )

    async def _resume(self, request: Invocation) -> Card:
        async with self._db.connection() as conn:
            await accounts.set_paused(conn, request.account.id, False)
        return Card("Resumed. What you said during a pause stays out of my memory.")

    async def _new(self, request: Invocation) -> Card:
        place = request.caller.thread
        if place.key and place.platform is not Platform.LOCAL:
            return Card("A thread is one conversation. To start afresh, write to me outside it.")
        async with self._db.transaction() as conn:
            if thread := await threads.find(conn, place):
                await threads.close(conn, thread.id)
                await threads.drop_checkpoints(conn, [thread.id])
        return Card("Your next message starts a new conversation. I still remember earlier ones.")

    async def _complete_edit(self, request: Invocation) -> list[Choice]:
        """Offer the whole line, to be changed before it is sent."""
        choices = (await FactList.of(self._db, request)).choices()
        return [Choice(each.label, each.label) for each in choices if not each.label.endswith("…")]

    async def _complete_pin(self, request: Invocation) -> list[Choice]:
        fact_list = await FactList.of(self._db, request)
        return fact_list.choices(
            [fact for fact in fact_list.current if not fact_list.is_pinned(fact)]
        )

    async def _complete_unpin(self, request: Invocation) -> list[Choice]:
        fact_list = await FactList.of(self._db, request)
        return fact_list.choices([fact for fact in fact_list.current if fact_list.is_pinned(fact)])

    async def _card(self, text: str, request: Invocation, fact: Fact, footer: str = "") -> Card:
        fact_list = await FactList.of(self._db, request)
        if fact.topic not in fact_list.versions:
            raise RapportError(GONE)
        return Card(text, (fact_list.item(fact),), footer)


async def refuse_unless_adding(request: Invocation, may_add: MayAdd | None) -> None:
    """Raise `RapportError` if the caller is paused, or may not use the bot here."""
    _refuse_if_paused(request)
    if may_add and not await may_add(request.caller):
        raise RapportError("You may not add memories here. /memory show and forget still work.")


def _refuse_if_paused(request: Invocation) -> None:
    if request.account.paused:
        raise RapportError("Your memory is paused, so I save nothing. Type /memory resume first.")
