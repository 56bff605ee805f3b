"""Show the asker the calls that wait for them, and start the turn that runs those they approve."""

import json
import re
from collections.abc import Sequence
from datetime import timedelta

from rapport_bots.access.control import AccessControl
from rapport_bots.commands.subcommand import Invocation, Subcommand
from rapport_bots.markdown.writer import literal
from rapport_bots.platform.cards import MAX_ITEMS, Button, Card, CommandSpec, Item
from rapport_bots.platform.errors import PlatformError
from rapport_bots.turns.unprompted import queue_question
from rapport_memory.db import messages, threads, tool_calls
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.tool_calls import StoredCall
from rapport_memory.jobs import Jobs
from rapport_memory.refs import Platform

MINUTES = tool_calls.LIFETIME // timedelta(minutes=1)
NOTHING_WAITING = Card(
    f"Nothing like that is waiting for you. A request is good once, for {MINUTES} minutes, and "
    "lapses if what led to it is edited or erased. Ask me again if you still want it."
)
# What Python counts as printable, and fonts draw as nothing.
_INVISIBLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def shown_arguments(arguments: str) -> str:
    """Write JSON arguments whole, one to a line, with an escape for whatever would not be seen."""
    written = json.dumps(json.loads(arguments), ensure_ascii=False, indent=2)
    return "".join(
        char
        if char == "\n" or (char.isprintable() and not _INVISIBLE.match(char))
        else json.dumps(char)[1:-1]
        for char in written
    )


def request_card(calls: Sequence[StoredCall], platform: Platform) -> Card:
    """Ask about one question's calls. The buttons come last, so they follow all the arguments."""
    number = calls[0].question_id
    what = "this tool" if len(calls) == 1 else f"these {len(calls)} tools, in this order"
    typed = f"/memory approve {number} to run, or /memory decline {number}."
    buttons = (
        Button("Run", f"memory:approve:{number}"),
        Button("Cancel", f"memory:decline:{number}"),
    )
    has_buttons = platform is not Platform.LOCAL
    return Card(
        f"May I run {what}? Nothing is sent until you say so.",
        tuple(Item(f"{call.tool}\n{shown_arguments(call.arguments)}") for call in calls),
        f"{'You can also type' if has_buttons else 'Type'} {typed} It waits {MINUTES} minutes.",
        buttons * has_buttons,
    )


def outcome_card(calls: Sequence[StoredCall]) -> Card:
    """Say what became of the calls of a turn that gave no whole answer, so nobody repeats one."""

    def outcome(call: StoredCall) -> str:
        if not call.is_started:
            return "It was not run."
        return "It was run." if call.result else "It was sent, and may have taken effect."

    items = [Item(call.tool, outcome(call)) for call in calls]
    text = "I did not finish that answer. This is what became of its tool calls:"
    earlier = f"{len(items) - MAX_ITEMS} earlier calls are not listed." * (len(items) > MAX_ITEMS)
    return Card(text, tuple(items[-MAX_ITEMS:]), earlier)


class ApprovalCommands:
    """`/memory approve` and `decline`, and their buttons. Each sees only the caller's own calls."""

    def __init__(self, db: Database, jobs: Jobs, access: AccessControl) -> None:
        self._db, self._jobs, self._access = db, jobs, access

    def subcommands(self) -> list[Subcommand]:
        approve = CommandSpec("approve", "Show, or run, tool calls that wait for you", "number")
        decline = CommandSpec("decline", "Cancel tool calls that wait for you", "number")
        return [
            Subcommand(approve, self._approve, press=self._approve),
            Subcommand(decline, self._decline, press=self._decline),
        ]

    async def _approve(self, request: Invocation) -> Card:
        async with self._db.connection() as conn:
            calls = await self._waiting(conn, request)
            thread = await threads.get(conn, calls[0].thread_id) if calls else None
        if not thread:
            return NOTHING_WAITING
        if not request.argument:
            return request_card(calls, thread.ref.platform)
        try:  # the turn checks this too, but would leave them waiting for an answer
            roles = await self._access.roles_of(request.account.ref, thread.ref.room.space)
            if not await self._access.admits(request.account.ref, thread.ref, roles):
                return Card("I can no longer answer you there, so nothing was run.")
        except PlatformError:
            return Card("I couldn't check your access just now. Try /memory approve again.")
        async with self._db.fenced(thread.room_id) as conn:
            calls = await self._waiting(conn, request)  # a second click waits here, and finds none
            if not (calls and (asked := await messages.get(conn, calls[0].question_id))):
                return NOTHING_WAITING
            tools = ", ".join(dict.fromkeys(call.tool for call in calls))
            ref = await queue_question(
                conn,
                self._jobs,
                thread,
                request.account.id,
                tool_calls.APPROVAL.format(tools),
                # Always the person's own message, so that erasing it takes every step of the job.
                source=asked.parent_id if asked.ref and asked.ref.is_unprompted else asked.id,
                heading=f"*Approved: {literal(tools)}*",
            )
            going_on = await messages.find(conn, ref)
            assert going_on
            await tool_calls.approve(conn, [call.id for call in calls], going_on.id)
        return Card(f"Running {tools}. I'll answer where you asked.")

    async def _decline(self, request: Invocation) -> Card:
        async with self._db.transaction() as conn:
            if not (calls := await self._waiting(conn, request)):
                return NOTHING_WAITING
            await tool_calls.delete(conn, [call.id for call in calls])
        tools = ", ".join(dict.fromkeys(call.tool for call in calls))
        return Card(f"Cancelled. I did not run {tools}.")

    async def _waiting(self, conn: Connection, request: Invocation) -> list[StoredCall]:
        """List the calls that the argument numbers, or without one, the latest question's."""
        calls = await tool_calls.waiting(conn, request.account.id)
        if not request.has_buttons:  # a terminal runs the turns of its own thread only
            here = await threads.find(conn, request.caller.thread)
            calls = [call for call in calls if here and call.thread_id == here.id]
        number = request.argument or (str(calls[-1].question_id) if calls else "")
        return [call for call in calls if str(call.question_id) == number]
