"""A fact before it is stored: as the model proposed it, and as code accepted it."""

from dataclasses import dataclass, field
from datetime import date

from rapport_memory.learning.own_words import plain
from rapport_memory.records import FactKind, Slot

MAX_FACT_CHARACTERS = 500
MAX_QUOTE_CHARACTERS = 1_000

# What a model may call a fact, and how each is stored.
LABELS: dict[str, tuple[FactKind, Slot | None]] = {
    "fact": (FactKind.FACT, None),
    "preference": (FactKind.PREFERENCE, None),
    "team": (FactKind.TEAM, None),
    "instruction": (FactKind.PREFERENCE, Slot.STYLE),
    "language": (FactKind.PREFERENCE, Slot.LANGUAGE),
    "name": (FactKind.FACT, Slot.NAME),
    "city": (FactKind.FACT, Slot.CITY),
    "occupation": (FactKind.FACT, Slot.OCCUPATION),
    "time_zone": (FactKind.FACT, Slot.TIME_ZONE),
}


@dataclass(frozen=True)
class Proposal:
    """What a model says that a message says. Nothing in it is trusted."""

    text: str = field(repr=False)
    quote: str = field(repr=False)
    label: str = "fact"
    english: str = field(default="", repr=False)
    ends_on: date | None = None


@dataclass(frozen=True)
class Statement:
    """What code has accepted. The quote is a part of the message, character for character."""

    text: str = field(repr=False)
    quote: str = field(repr=False)
    kind: FactKind = FactKind.FACT
    slot: Slot | None = None
    confidence: float = 1
    english: str = field(default="", repr=False)
    ends_on: date | None = None
    pinned: bool = False
    topic: int | None = None  # the one to take if it is linked to no other fact
    share_lapsed: bool = False

    @property
    def is_verbatim(self) -> bool:
        """Whether it holds nothing that a model wrote."""
        return plain(self.text) in plain(self.quote) and not (self.english or self.ends_on)
