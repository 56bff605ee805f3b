"""What a subcommand is: its specification, and the handlers behind it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from rapport_bots.platform.cards import Caller, Card, Choice, CommandSpec
from rapport_memory.records import Account, Audience
from rapport_memory.refs import Platform
from rapport_memory.team import NO_TEAM_MEMORY, TeamMemory


@dataclass(frozen=True)
class Invocation:
    """One use of a subcommand: who called it, and the text after its name."""

    caller: Caller
    audience: Audience  # the caller's DM, wherever they typed
    argument: str = field(default="", repr=False)
    team: TeamMemory = NO_TEAM_MEMORY  # to say where things are used; `audience` has none

    @property
    def account(self) -> Account:
        return self.audience.speaker

    @property
    def has_buttons(self) -> bool:
        """The terminal has none, so its cards say what to type."""
        return self.caller.thread.platform is not Platform.LOCAL


SubcommandHandler = Callable[[Invocation], Awaitable[Card]]


@dataclass(frozen=True)
class Subcommand:
    """A subcommand's handlers. The text of a `RapportError` that they raise is shown as a card.

    `press` answers the buttons whose action is `COMMAND:SUBCOMMAND:ARGUMENT`. Anyone can send any
    action, so it checks the argument as it would check typed text.
    """

    spec: CommandSpec
    run: SubcommandHandler
    press: SubcommandHandler | None = None
    complete: Callable[[Invocation], Awaitable[list[Choice]]] | None = None
