"""What the graph is given for one turn. None of it enters a checkpoint."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Protocol

from memory.audience import Audience
from memory.records import Fact, Message, Thread

Source = Message | Fact


class Erased(Exception):
    """Something that this turn read has been erased or edited since."""


class Outlet(Protocol):
    """Where an answer goes."""

    def show(self, text: str) -> None:
        """Offer the text so far. It replaces what was offered before."""

    async def deliver(self, text: str, sources: Sequence[Source]) -> None:
        """Record and send the answer, given the memories that the model saw. May raise `Erased`."""

    def propose_forgetting(self, words: str) -> None:
        """Have the person asked whether to erase something."""


@dataclass(frozen=True)
class Turn:
    audience: Audience
    thread: Thread  # as read before anything else of it, so that its erasure count fences the turn
    question: Message
    zone: tzinfo
    outlet: Outlet
    quotes: Sequence[tuple[str, str]] = field(default=(), repr=False)  # speaker and text
    image_urls: Sequence[str] = field(default=(), repr=False)
    root: Message | None = None  # what the thread hangs from, if that is in another thread
