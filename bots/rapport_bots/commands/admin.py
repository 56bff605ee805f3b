"""`/rapport`: what a space's admins may do. None of it shows them a DM or a personal fact."""

from collections.abc import Iterable

from rapport_bots.access.control import AccessControl
from rapport_bots.commands.admin_forget import ForgetWordsCommands
from rapport_bots.commands.admin_notes import NoteCommands
from rapport_bots.commands.admin_people import ModerationCommands
from rapport_bots.commands.admin_usage import UsageCommands
from rapport_bots.commands.confirmation import ConfirmCommands
from rapport_bots.commands.dispatcher import Dispatcher
from rapport_bots.commands.subcommand import Subcommand
from rapport_bots.commands.viewer import Viewer
from rapport_bots.platform.cards import Caller, Card, Choice
from rapport_memory.db.database import Database
from rapport_memory.forgetting import Forgetter
from rapport_memory.learning import Learner
from rapport_memory.refs import Platform

SUMMARY = "Notes, instructions, following, blocks, erasing and usage, for admins"
ADMINS_ONLY = Card(
    "/rapport is for a Slack workspace's admins, and for a Discord server's managers in that "
    "server. /memory help lists what you can do."
)


class AdminCommands(Dispatcher):
    """The `/rapport` handler. It checks on every call that the caller is the space's admin."""

    def __init__(
        self,
        db: Database,
        forgetter: Forgetter,
        learner: Learner,
        access: AccessControl,
        viewer: Viewer,
        extra: Iterable[Subcommand] = (),
    ) -> None:
        forgetting = ForgetWordsCommands(db, forgetter, viewer)
        every = [
            *NoteCommands(db, forgetter, learner, access).subcommands(),
            *ModerationCommands(db, forgetter).subcommands(),
            *forgetting.subcommands(),
            *ConfirmCommands(db, forgetting.actions(), "rapport").subcommands(),
            *extra,
            *UsageCommands(db).subcommands(),
        ]
        super().__init__(db, "rapport", SUMMARY, every)

    async def run(self, caller: Caller, text: str) -> Card:
        return await super().run(caller, text) if _is_admin(caller) else ADMINS_ONLY

    async def press(self, caller: Caller, action: str) -> Card:
        return await super().press(caller, action) if _is_admin(caller) else ADMINS_ONLY

    async def complete(self, caller: Caller, subcommand: str, typed: str) -> list[Choice]:
        return await super().complete(caller, subcommand, typed) if _is_admin(caller) else []


def _is_admin(caller: Caller) -> bool:
    """Discord's DMs share one space, which nobody runs."""
    space = caller.thread.room.space
    return caller.is_admin and (bool(space.key) or space.platform is Platform.LOCAL)
