"""Ask before an action that cannot be undone, and run it when the same person confirms."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from datetime import timedelta

from rapport_bots.commands.phrases import numbers_in
from rapport_bots.commands.subcommand import Invocation, Subcommand
from rapport_bots.platform.cards import Button, Card, CommandSpec
from rapport_memory.db import confirmations
from rapport_memory.db.confirmations import Confirmation, PendingAction
from rapport_memory.db.database import Database

MINUTES_TO_CONFIRM = 15
NOTHING_PENDING = Card(
    "Nothing is waiting for you to confirm it. A question is good once, for "
    f"{MINUTES_TO_CONFIRM} minutes, and only your latest counts: run the command again."
)

# Runs a pending action once it is confirmed.
ActionHandler = Callable[[Invocation, Confirmation], Awaitable[Card]]


async def ask(
    db: Database, request: Invocation, pending: Confirmation, card: Card, command: str = "memory"
) -> Card:
    """Store a pending action, and return the card with buttons or instructions to confirm it."""
    async with db.connection() as conn:
        life = timedelta(minutes=MINUTES_TO_CONFIRM)
        question = await confirmations.ask(conn, request.account.id, pending, life)
    if not request.has_buttons:
        return replace(card, footer=f"{card.footer} Type /{command} confirm to go ahead.".strip())
    erases = pending.action is not PendingAction.SHARE_ALL
    yes = Button(
        "Forget" if erases else "Share", f"{command}:confirm:yes:{question}", danger=erases
    )
    return replace(card, buttons=(yes, Button("Cancel", f"{command}:confirm:no:{question}")))


class ConfirmCommands:
    """`confirm` and its buttons: runs the caller's pending action through its handler."""

    def __init__(
        self, db: Database, actions: Mapping[PendingAction, ActionHandler], command: str = "memory"
    ) -> None:
        self._db, self._command = db, command
        self._handlers = actions

    def subcommands(self) -> list[Subcommand]:
        spec = CommandSpec("confirm", "Go ahead with what I last asked you about")
        return [Subcommand(spec, self._typed, press=self._pressed)]

    async def _typed(self, request: Invocation) -> Card:
        if request.argument:  # "confirm 3" may mean something narrower than what was asked
            return Card(
                f"Type /{self._command} confirm by itself: it covers all that I last listed."
            )
        return await self._resolve(request, None, agreed=True)

    async def _pressed(self, request: Invocation) -> Card:
        answer, _, question = request.argument.partition(":")
        if len(ids := numbers_in(question)) != 1:
            return NOTHING_PENDING
        return await self._resolve(request, ids[0], agreed=answer == "yes")

    async def _resolve(self, request: Invocation, question: int | None, *, agreed: bool) -> Card:
        async with self._db.connection() as conn:
            pending = await confirmations.take(conn, request.account.id, question, self._handlers)
        if pending is None:
            return NOTHING_PENDING
        if not agreed:
            return Card("Cancelled. Nothing has changed.")
        return await self._handlers[pending.action](request, pending)
