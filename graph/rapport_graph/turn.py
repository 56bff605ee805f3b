"""What the graph is given for one turn, and what it returns. None of it enters a checkpoint."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import NamedTuple

from rapport_memory.audience import Audience
from rapport_memory.records import Fact, Message, Thread

Source = Message | Fact


@dataclass(frozen=True)
class Turn:
    """A question, with who asks it and where. The graph's nodes get it as their context."""

    audience: Audience
    thread: Thread  # as read before anything else of it, so that its erasure count fences the turn
    question: Message
    zone: tzinfo
    quotes: Sequence[tuple[str, str]] = field(default=(), repr=False)  # speaker and text
    image_urls: Sequence[str] = field(default=(), repr=False)
    root: Message | None = None  # what the thread hangs from, if that is in another thread


class Omission(NamedTuple):
    """A part of the question that the prompt had no room for."""

    what: str  # such as "Your message"
    left_out: str  # such as "lines 31 to 285 of 300"


@dataclass(frozen=True, repr=False)
class Answer:
    text: str
    sources: Sequence[Source]  # every memory that the model saw
    tool_results: str  # what the operator's tools returned, for the thread's next turns
    omissions: Sequence[Omission]
    to_forget: str | None  # what the model proposes to erase
    had_tools: bool
    window: Sequence[int] = ()  # the positions of the thread's messages that the model could see
    summary: str = ""  # of the earlier ones
