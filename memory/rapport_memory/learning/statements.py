"""A fact before it is stored: as the model proposed it, and as code accepted it."""

from dataclasses import dataclass, field

from rapport_memory.records import FactKind, Slot

MAX_FACT_CHARACTERS = 500


@dataclass(frozen=True)
class Proposal:
    """What a model says that a message says. Nothing in it is trusted."""

    text: str = field(repr=False)
    quote: str = field(repr=False)
    kind: FactKind = FactKind.FACT
    slot: Slot | None = None


@dataclass(frozen=True)
class Statement:
    """What code has accepted. The quote is a part of the message, character for character."""

    text: str = field(repr=False)
    quote: str = field(repr=False)
    kind: FactKind
    slot: Slot | None
    confidence: float
    pinned: bool = False
