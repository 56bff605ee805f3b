"""`/memory`: how a person sees and controls what is remembered about them."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches

from rapport_bots.access.policy import Policy
from rapport_bots.access.room_kinds import RoomKinds
from rapport_bots.commands.confirmation import ConfirmCommands
from rapport_bots.commands.dispatcher import MAX_ARGUMENT, Dispatcher, split_first_word
from rapport_bots.commands.forget import ForgetCommands
from rapport_bots.commands.link import LinkCommands
from rapport_bots.commands.matcher import Matcher
from rapport_bots.commands.phrases import NUMBER
from rapport_bots.commands.remember import MayAdd, RememberCommands
from rapport_bots.commands.share import ShareCommands, share_action
from rapport_bots.commands.show import ShowCommands
from rapport_bots.commands.subcommand import Invocation, Subcommand
from rapport_bots.commands.time_zone import TimeZoneCommands
from rapport_bots.commands.viewer import Viewer
from rapport_bots.platform.cards import Caller, Card
from rapport_bots.platform.client import PlatformClient
from rapport_memory.db.database import Database
from rapport_memory.forgetting import Forgetter
from rapport_memory.learning import Learner
from rapport_memory.recall.recall import Recall
from rapport_memory.refs import Platform
from rapport_memory.team import NO_TEAM_MEMORY, TeamMemory

SUMMARY = "See and control what I remember about you"

# What may follow a name in a command. Anything else makes a sentence: "memory why is it full?"
_ONE_WORD = r"\S*"
_ARGUMENTS = {
    **dict.fromkeys(("show", "forget", "remember"), ".*"),
    **dict.fromkeys(("share", "unshare"), rf"\S*|{NUMBER}(?:[, ]+{NUMBER})+"),
    "remind": r"|.*:.*",
    "reminders": rf"|{NUMBER}|cancel(?:[, ]+(?:all|{NUMBER}))*",
    "edit": rf"|{NUMBER}\b.*",
}


class MemoryCommands(Dispatcher):
    """The `/memory` handler. `extra` adds subcommands, and `disabled` turns some off by name."""

    share_action = staticmethod(share_action)

    def __init__(
        self,
        db: Database,
        forgetter: Forgetter,
        learner: Learner,
        recall: Recall,
        clients: Mapping[Platform, PlatformClient],
        *,
        extra: Iterable[Subcommand] = (),
        disabled: Collection[str] = (),
        linking: bool = False,
        team: TeamMemory = NO_TEAM_MEMORY,
        may_add: MayAdd | None = None,
        viewer: Viewer | None = None,
    ) -> None:
        off = {*disabled, *(() if linking else ["link"])}  # links made earlier can still be ended
        viewer = viewer or Viewer(db, Policy(), RoomKinds(db, {}))  # it asks no platform
        matcher, sharing = Matcher(db, recall), ShareCommands(db)
        self._forgetting = ForgetCommands(db, forgetter, matcher)
        actions = self._forgetting.actions() | ({} if "share" in off else sharing.actions())
        every = [
            *ShowCommands(db, matcher, clients, off, viewer).subcommands(),
            *self._forgetting.subcommands(),
            *RememberCommands(db, learner, may_add).subcommands(),
            *TimeZoneCommands(db, learner, may_add).subcommands(),
            *sharing.subcommands(),
            *LinkCommands(db).subcommands(),
            *extra,
            *ConfirmCommands(db, actions).subcommands(),
        ]
        super().__init__(db, "memory", SUMMARY, every, off, team)
        self._arguments = {"help": ""} | {
            spec.name: _ARGUMENTS.get(spec.name, _ONE_WORD if spec.argument else "")
            for spec in (each.spec for each in every)
        }

    async def propose_forgetting(self, caller: Caller, words: str) -> Card:
        """Ask a person, as `forget` does, about what the model took them to want forgotten.

        Set `caller.message` to the message that asked, so that it is not the only match.
        """
        return await self.answer(self._forgetting.propose, caller, words[:MAX_ARGUMENT])

    async def _help(self, request: Invocation) -> Card:
        """Add what has no command, except in the terminal, whose model may have no tools."""
        card = await super()._help(request)
        if not request.has_buttons:
            return card
        asks = [
            "about a file that you attach",
            *["what you missed in a channel"] * request.team.is_on,
            *["to remind you or do a task regularly"] * ("remind" in self._enabled),
        ]
        return replace(card, text=f"{card.text}\n\nYou can also ask me {', or '.join(asks)}.")

    def recognises(self, text: str) -> bool:
        """Say whether what follows "memory" in a message is a command rather than a sentence."""
        name, argument = split_first_word(text)
        if name in self._arguments:
            return bool(re.fullmatch(self._arguments[name], argument, re.DOTALL))
        is_typo = bool(get_close_matches(name[:40], self._arguments, n=1, cutoff=0.75))
        return not name or (is_typo and bool(re.fullmatch(f"|all|thread|{NUMBER}", argument)))
