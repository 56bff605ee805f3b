"""Hand typed text, button presses and completions to a command's subcommands."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from difflib import get_close_matches

from rapport_bots.commands.subcommand import Invocation, Subcommand, SubcommandHandler
from rapport_bots.platform.cards import Caller, Card, Choice, CommandSpec
from rapport_memory.db import accounts
from rapport_memory.db.database import Database
from rapport_memory.errors import RapportError
from rapport_memory.team import NO_TEAM_MEMORY, TeamMemory
from rapport_memory.text import clean

MAX_ARGUMENT = 2000
OUTDATED = Card("That button no longer works. Run the command again.")


class Dispatcher:
    """A `CommandHandler` made of subcommands, to which it adds `help`."""

    def __init__(
        self,
        db: Database,
        name: str,
        summary: str,
        subcommands: Iterable[Subcommand],
        disabled: Collection[str] = (),
        team: TeamMemory = NO_TEAM_MEMORY,
    ) -> None:
        self.name = name
        self.summary = summary
        self._db = db
        self._team = team
        self._disabled = frozenset(disabled)
        listing = CommandSpec("help", "List these commands")
        every = [*subcommands, Subcommand(listing, self._help, press=self._help)]
        self._enabled = {each.spec.name: each for each in every if each.spec.name not in disabled}

    @property
    def usages(self) -> tuple[CommandSpec, ...]:
        return tuple(each.spec for each in self._enabled.values())

    async def run(self, caller: Caller, text: str) -> Card:
        """Run the text typed after the command. Bad input gets a card that says what to type."""
        name, argument = split_first_word(text)
        if not (subcommand := self._enabled.get(name or "help")):
            return self._unknown(name)
        spec = subcommand.spec
        if len(argument) > MAX_ARGUMENT:
            return Card(f"That is too long. Keep it within {MAX_ARGUMENT:,} characters.")
        if spec.required and not argument:
            return Card(f"Type {self._synopsis(spec)}", footer=spec.summary)
        return await self.answer(subcommand.run, caller, argument)

    async def press(self, caller: Caller, action: str) -> Card:
        """Handle a button, whose action is `COMMAND:SUBCOMMAND:ARGUMENT`."""
        command, _, rest = action.partition(":")
        name, _, argument = rest.partition(":")
        subcommand = self._enabled.get(name)
        if command != self.name or not subcommand or not subcommand.press:
            return OUTDATED
        return await self.answer(subcommand.press, caller, argument)

    async def complete(self, caller: Caller, subcommand: str, typed: str) -> list[Choice]:
        found = self._enabled.get(subcommand)
        if not found or not found.complete:
            return []
        return await found.complete(await self._request(caller, typed[:MAX_ARGUMENT]))

    async def answer(self, function: SubcommandHandler, caller: Caller, argument: str) -> Card:
        """Call a subcommand's handler, and turn a `RapportError` into a card."""
        request = await self._request(caller, argument)
        try:
            card = await function(request)
        except RapportError as error:
            return Card(str(error))
        if request.has_buttons:
            return card
        items = tuple(replace(item, buttons=()) for item in card.items)
        return replace(card, items=items, buttons=())

    async def _request(self, caller: Caller, argument: str) -> Invocation:
        async with self._db.connection() as conn:
            # Without their name: looking at an erased memory must not begin to refill it.
            account = await accounts.ensure(conn, caller.account)
            audience = await accounts.direct_audience(conn, account)
        return Invocation(caller, audience, clean(argument).strip(), self._team)

    async def _help(self, request: Invocation) -> Card:
        lines = [f"{self._synopsis(spec)}: {spec.summary}" for spec in self.usages]
        how = "write stop in its conversation" if request.has_buttons else "press Ctrl-C"
        return Card("\n".join([self.summary, "", *lines]), footer=f"To stop an answer, {how}.")

    def _unknown(self, name: str) -> Card:
        if name in self._disabled:
            return Card(f"/{self.name} {name} is turned off here.")
        if nearest := get_close_matches(name[:40], self._enabled, n=1):
            return Card(f"There is no such command. Did you mean /{self.name} {nearest[0]}?")
        return Card(f"There is no such command. /{self.name} help lists them.")

    def _synopsis(self, spec: CommandSpec) -> str:
        argument = f"<{spec.argument}>" if spec.required else f"[{spec.argument}]"
        return f"/{self.name} {spec.name} {argument if spec.argument else ''}".strip()


def split_first_word(text: str) -> tuple[str, str]:
    """Return the first word, in lower case, and the rest."""
    first, rest, *_ = [*text.split(maxsplit=1), "", ""]
    return first.lower(), rest.strip()
