"""What an import tells its caller."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

MOST_NAMED = 10


class Skip(StrEnum):
    """Why a part of a file was left out."""

    EMPTY = "without text"
    TOO_LONG = "too long"
    ERASED = "erased here before"
    ID_TAKEN = "with the id of another message"
    OTHER_AUTHOR = "by someone else"
    OTHER_BRANCH = "on an abandoned branch"
    HIDDEN = "hidden"
    SYSTEM = "from the system"
    TOOL = "from tools or reasoning"
    NOT_SHARED = "would share or publish something"
    FILE = "attached files"
    NOTICE = "joins and other notices"
    BOT = "by bots and apps"
    DEACTIVATED = "by deactivated accounts"
    KEPT_OUT = "blocked or not allowed"
    EXCLUDED = "by people who paused or erased their memory or with words that an admin erased"
    PAST_REMINDER = "reminders whose time has passed"
    TOO_MANY_REMINDERS = "reminders over the limit"
    EXPIRED_ITEM = "expired"
    KEY_TAKEN = "under a key that is taken here"
    UNREADABLE = "unreadable"


@dataclass(frozen=True)
class Unread:
    """An entry or a file that could not be read. It is named by its place, and never quoted."""

    where: str
    why: str


@dataclass(frozen=True)
class ImportEstimate:
    """What is known once a file has been read, before anything of it is stored."""

    entries: int
    model_calls: int  # that learning will take, retries and comparisons aside
    is_ceiling: bool = False

    def __str__(self) -> str:
        calls = _count(self.model_calls, "model call")
        bound = ("at most " if self.is_ceiling else "about ") * bool(self.model_calls)
        return f"The file is read. Learning will take {bound}{calls}."


@dataclass
class ImportResult:
    """Counts of what an import stored and skipped."""

    messages: int = 0
    facts: int = 0
    reminders: int = 0
    items: int = 0
    known: int = 0  # messages, facts and items that were here already
    redated: int = 0  # dated in the future, and stored as of now
    model_calls: int = 0
    paused: bool = False  # by an export's settings
    skipped: Counter[Skip] = field(default_factory=Counter)
    unread: list[Unread] = field(default_factory=list)  # the first few
    notes: list[str] = field(default_factory=list)  # each is printed as a line

    def skip(self, what: Skip | Unread) -> None:
        self.skipped[what if isinstance(what, Skip) else Skip.UNREADABLE] += 1
        if isinstance(what, Unread) and len(self.unread) < MOST_NAMED:
            self.unread.append(what)

    def __str__(self) -> str:
        """Sum the import up for the person who asked for it."""
        new = _count(self.messages, "message")
        if self.facts:
            new += f" and {_count(self.facts, 'fact')}"
        sentences = [f"Imported {new}."]
        if self.reminders:
            sentences.append(f"Set {_count(self.reminders, 'reminder')}: see /memory reminders.")
        if self.items:
            sentences.append(f"Restored {_count(self.items, 'item')}: see /memory show items.")
        if self.known:
            sentences.append(f"Already here: {self.known:,}.")
        if self.skipped:
            reasons = ", ".join(f"{count:,} {why}" for why, count in self.skipped.most_common())
            sentences.append(f"Skipped {self.skipped.total():,}: {reasons}.")
        if self.unread:
            named = [f"{each.where} ({each.why})" for each in self.unread]
            if more := self.skipped[Skip.UNREADABLE] - len(named):
                named.append(f"and {more:,} more")
            sentences.append(f"Unreadable: {'; '.join(named)}.")
        if self.redated:
            sentences.append(f"Dated in the future, and stored as of now: {self.redated:,}.")
        if self.paused:
            sentences.append(
                "Memory is paused, as it was in the export. /memory resume turns it on."
            )
        return "\n".join([" ".join(sentences), *self.notes])


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
