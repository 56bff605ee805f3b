"""Slash commands, and the cards that answer them, which each adapter draws in its own way.

Every string is plain text, often a person's own words: adapters draw it literally.
"""

from dataclasses import dataclass
from typing import Protocol, Self

from rapport_bots.platform.events import Attachment
from rapport_memory.records import Account
from rapport_memory.refs import AccountRef, MessageRef, ThreadRef

# What fits both platforms in one message. Adapters continue a longer text in further messages.
MAX_ITEMS = 8
MAX_ITEM_BUTTONS = 2
MAX_CARD_BUTTONS = 5
MAX_ACTION_LENGTH = 80


@dataclass(frozen=True)
class Button:
    label: str
    action: str  # handed back to `CommandHandler.press`; holds ids, never text
    danger: bool = False


@dataclass(frozen=True)
class Item:
    """One entry in a card's list, such as a fact with its Forget button."""

    text: str
    detail: str = ""  # small print
    link: str | None = None  # to the source message
    buttons: tuple[Button, ...] = ()
    heading: str = ""  # above the first item of a group


@dataclass(frozen=True)
class Card:
    """The answer to a command: a text, then a list, small print and buttons."""

    text: str
    items: tuple[Item, ...] = ()
    footer: str = ""
    buttons: tuple[Button, ...] = ()


@dataclass(frozen=True)
class Caller:
    """Who typed a command or pressed a button, and where."""

    account: AccountRef
    name: str
    thread: ThreadRef
    is_admin: bool = False  # of the space where they typed it
    roles: frozenset[str] = frozenset()
    attachments: tuple[Attachment, ...] = ()
    message: MessageRef | None = None  # set when the command was written as a message

    @classmethod
    def of(cls, account: Account, thread: ThreadRef, message: MessageRef | None = None) -> Self:
        """Name the asker of a turn, who has no admin's rights there."""
        return cls(account.ref, account.name, thread, message=message)


@dataclass(frozen=True)
class CommandSpec:
    """One subcommand, as help and a platform's command menu describe it."""

    name: str
    summary: str  # at most 100 characters
    argument: str = ""  # the name of its one free-text argument, if it has one
    required: bool = False
    takes_file: bool = False


@dataclass(frozen=True)
class Choice:
    """An autocomplete suggestion: `label` is shown, and `value` becomes the argument."""

    label: str
    value: str


class CommandHandler(Protocol):
    """A slash command. Show its cards to the caller alone. Bad input gets a card, not an error."""

    @property
    def name(self) -> str:
        """`memory` or `rapport`. The actions of its buttons start with this and a colon."""

    @property
    def summary(self) -> str: ...

    @property
    def usages(self) -> tuple[CommandSpec, ...]: ...

    async def run(self, caller: Caller, text: str) -> Card:
        """Run what follows the command's name, such as `forget 3`."""

    async def press(self, caller: Caller, action: str) -> Card:
        """Act on a button. The card replaces the one that held it."""

    async def complete(self, caller: Caller, subcommand: str, typed: str) -> list[Choice]:
        """Suggest values for a subcommand's argument, given what has been typed so far."""
