"""`/memory`: how a person sees and controls what is remembered about them."""

import re
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches

from bots.cards import Caller, Card
from bots.commands.confirming import Confirming
from bots.commands.dispatcher import MAX_ARGUMENT, Dispatcher, split
from bots.commands.forgetting import Forgetting
from bots.commands.keeping import Keeping, MayAdd
from bots.commands.linking import Linking
from bots.commands.matching import Matcher
from bots.commands.sharing import Sharing, share_action
from bots.commands.showing import Showing
from bots.commands.subcommand import Subcommand
from bots.commands.wording import NUMBER
from bots.platform import Client
from memory.db.database import Database
from memory.forgetting import Forgetter
from memory.learning import Learner
from memory.recall.recall import Recall
from memory.refs import Platform

SUMMARY = "See and control what I remember about you"

# What may follow a name in a command. Anything else makes a sentence: "memory why is it full?"
_ONE_WORD = r"\S*"
_ARGUMENTS = {
    **dict.fromkeys(("show", "forget", "remember"), ".*"),
    **dict.fromkeys(("share", "unshare"), rf"\S*|{NUMBER}(?:[, ]+{NUMBER})+"),
    "edit": rf"|{NUMBER}\b.*",
}


class MemoryCommands(Dispatcher):
    share_action = staticmethod(share_action)

    def __init__(
        self,
        db: Database,
        forgetter: Forgetter,
        learner: Learner,
        recall: Recall,
        clients: Mapping[Platform, Client],
        *,
        extra: Iterable[Subcommand] = (),
        disabled: Collection[str] = (),
        linking: bool = False,
        may_add: MayAdd | None = None,
    ) -> None:
        off = {*disabled, *(() if linking else ["link"])}  # links made earlier can still be ended
        matcher, sharing = Matcher(db, recall), Sharing(db)
        self._forgetting = Forgetting(db, forgetter, matcher)
        doers = self._forgetting.doers() | ({} if "share" in off else sharing.doers())
        every = [
            *Showing(db, matcher, clients, off).subcommands(),
            *self._forgetting.subcommands(),
            *Keeping(db, learner, may_add).subcommands(),
            *sharing.subcommands(),
            *Linking(db).subcommands(),
            *extra,
            *Confirming(db, doers).subcommands(),
        ]
        super().__init__(db, "memory", SUMMARY, every, off)
        self._arguments = {"help": ""} | {
            usage.name: _ARGUMENTS.get(usage.name, _ONE_WORD if usage.argument else "")
            for usage in (each.usage for each in every)
        }

    async def propose_forgetting(self, caller: Caller, words: str) -> Card:
        """Ask a person, as `forget` does, about what the model took them to want forgotten.

        Set `caller.message` to the message that asked, so that it is not the only match.
        """
        return await self.answer(self._forgetting.propose, caller, words[:MAX_ARGUMENT])

    def recognises(self, text: str) -> bool:
        """Say whether what follows "memory" in a message is a command rather than a sentence."""
        name, argument = split(text)
        if name in self._arguments:
            return bool(re.fullmatch(self._arguments[name], argument, re.DOTALL))
        is_typo = bool(get_close_matches(name[:40], self._arguments, n=1, cutoff=0.75))
        return not name or (is_typo and bool(re.fullmatch(f"|all|thread|{NUMBER}", argument)))
