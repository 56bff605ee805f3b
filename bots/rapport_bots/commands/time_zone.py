"""`timezone`: the zone in which a person's "tomorrow" is read."""

from datetime import datetime
from difflib import get_close_matches

from rapport_bots.commands.fact_list import MAX_CHOICES, FactList
from rapport_bots.commands.remember import MayAdd, refuse_unless_adding
from rapport_bots.commands.subcommand import Invocation, Subcommand
from rapport_bots.platform.cards import Card, Choice, CommandSpec
from rapport_memory.db.database import Database
from rapport_memory.errors import RapportError
from rapport_memory.learning import Learner
from rapport_memory.recall.terms import fold
from rapport_memory.records import Slot
from rapport_memory.zones import zone_names

EXAMPLE = "/memory timezone Europe/Lisbon"


class TimeZoneCommands:
    """A chosen zone is a fact in the profile, so it is shown, exported and forgotten like one."""

    def __init__(self, db: Database, learner: Learner, may_add: MayAdd | None) -> None:
        self._db, self._learner, self._may_add = db, learner, may_add

    def subcommands(self) -> list[Subcommand]:
        spec = CommandSpec("timezone", "See or set your time zone, such as Europe/Lisbon", "zone")
        return [Subcommand(spec, self._timezone, complete=self._complete)]

    async def _timezone(self, request: Invocation) -> Card:
        if not request.argument:
            return _present(request)
        await refuse_unless_adding(request, self._may_add)
        text = f"My time zone is {zone_named(request.argument)}"
        fact = await self._learner.remember(request.audience, text, slot=Slot.TIME_ZONE)
        fact_list = await FactList.of(self._db, request)
        return Card(
            f"{fact_list.line(fact)}." if fact.topic in fact_list.numbers else "Set.",
            footer="I read your dates in it everywhere, and in channels use only its UTC offset. "
            "Forget this fact to undo it.",
        )

    async def _complete(self, request: Invocation) -> list[Choice]:
        typed = _key(request.argument)
        names = [name for key, name in zone_names().items() if typed in key]
        return [Choice(name, name) for name in names[:MAX_CHOICES]]


def _present(request: Invocation) -> Card:
    account = request.account
    if not (name := account.chosen_zone or account.time_zone):
        return Card(f"You have no time zone, so I use the default one. Set yours: {EXAMPLE}")
    return Card(
        f"Your time zone is {name}, where it is {datetime.now(account.zone()):%A %H:%M}.",
        footer=f"To change it: {EXAMPLE}",
    )


def zone_named(typed: str) -> str:
    """Find a zone by its name or by its city, or raise `RapportError` with the nearest."""
    by_city = {key.rpartition("/")[2]: name for key, name in zone_names().items()}
    # Etc/GMT+2 is two hours behind UTC, which nobody who types GMT+2 means.
    known = {city: name for city, name in by_city.items() if "gmt" not in city} | zone_names()
    if name := known.get(_key(typed)):
        return name
    nearest = get_close_matches(_key(typed)[:60], known, n=1, cutoff=0.8)
    advice = f"Did you mean {known[nearest[0]]}?" if nearest else f"Name a big city: {EXAMPLE}"
    raise RapportError(f"I know no such time zone. {advice}")


def _key(typed: str) -> str:
    return "_".join(fold(typed).split())
