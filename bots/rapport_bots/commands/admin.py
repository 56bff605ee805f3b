"""`/rapport`: what a space's admins may do. None of it shows them anyone's memory."""

from rapport_bots.access.control import AccessControl
from rapport_bots.commands.admin_notes import NoteCommands
from rapport_bots.commands.admin_people import ModerationCommands
from rapport_bots.commands.dispatcher import Dispatcher
from rapport_bots.commands.phrases import pluralize, space_word
from rapport_bots.commands.subcommand import Invocation, Subcommand
from rapport_bots.platform.cards import Caller, Card, Choice, CommandSpec
from rapport_bots.registry import traits_of
from rapport_memory.db import counters, notes
from rapport_memory.db.database import Database
from rapport_memory.forgetting import Forgetter
from rapport_memory.learning import Learner
from rapport_memory.refs import Platform

SUMMARY = "Notes, blocks and usage, for admins"
ADMINS_ONLY = Card(
    "/rapport is for a Slack workspace's admins, and for a Discord server's managers in that "
    "server. /memory help lists what you can do."
)
PERIODS = {"Today": 1, "Last 7 days": 7, "Last 30 days": 30}


class AdminCommands(Dispatcher):
    """The `/rapport` handler. It checks on every call that the caller is the space's admin."""

    def __init__(
        self, db: Database, forgetter: Forgetter, learner: Learner, access: AccessControl
    ) -> None:
        every = [
            *NoteCommands(db, forgetter, learner, access).subcommands(),
            *ModerationCommands(db, forgetter).subcommands(),
            Subcommand(CommandSpec("usage", "Count the answers and tokens used here"), self._usage),
        ]
        super().__init__(db, "rapport", SUMMARY, every)

    async def run(self, caller: Caller, text: str) -> Card:
        return await super().run(caller, text) if _is_admin(caller) else ADMINS_ONLY

    async def press(self, caller: Caller, action: str) -> Card:
        return await super().press(caller, action) if _is_admin(caller) else ADMINS_ONLY

    async def complete(self, caller: Caller, subcommand: str, typed: str) -> list[Choice]:
        return await super().complete(caller, subcommand, typed) if _is_admin(caller) else []

    async def _usage(self, request: Invocation) -> Card:
        space = request.caller.thread.room.space
        # An account that spans spaces spends its tokens in all of them, and in its DM.
        has_tokens = not traits_of(space.platform).accounts_span_spaces
        lines = [f"Use in this {space_word(space.platform)}, by days in UTC:"]
        async with self._db.connection() as conn:
            for period, days in PERIODS.items():
                use = await counters.space_usage(conn, space, days)
                lines.append(
                    f"{period}: {pluralize(use.answers, 'answer')}"
                    f" to {pluralize(use.people, 'person', 'people')}"
                    + f", {pluralize(use.tokens, 'token')}"
                    * has_tokens
                )
            noted, blocked = (
                await notes.current(conn, space),
                await counters.blocked_in(conn, space),
            )
        lines.append(f"{pluralize(len(noted), 'note')}. Blocked: {', '.join(blocked) or 'nobody'}.")
        footer = "Erased answers are not counted."
        if not has_tokens:
            footer += " Tokens are counted by person, across servers, so the operator has those."
        return Card("\n".join(lines), footer=footer)


def _is_admin(caller: Caller) -> bool:
    """Discord's DMs share one space, which nobody runs."""
    space = caller.thread.room.space
    return caller.is_admin and (bool(space.key) or space.platform is Platform.LOCAL)
