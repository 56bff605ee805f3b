"""What the graph is given for one turn, and what it returns. None of it enters a checkpoint."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import date, tzinfo
from typing import TYPE_CHECKING, NamedTuple

from rapport_graph.citations import Citations
from rapport_graph.quotes import Namesakes
from rapport_memory.db.instructions import Instructions
from rapport_memory.ids import FileId
from rapport_memory.records import Audience, Fact, FetchedMessage, Message, Thread
from rapport_memory.refs import ThreadRef

if TYPE_CHECKING:
    from rapport_graph.state import ToolResult
    from rapport_graph.tool import Tool

Source = Message | Fact


class UnreadFile(NamedTuple):
    """A file that was not read, or not all of it."""

    name: str
    reason: str  # a clause for its sender, such as "it needs a password"


@dataclass(frozen=True, repr=False)
class ChannelReading:
    """What was fetched of a channel for one turn."""

    channel: ThreadRef
    messages: Sequence[FetchedMessage] = ()
    gaps: Sequence[str] = ()  # sentences on what is missing
    label: str = ""  # such as "#eng"
    result: str = ""  # the tool's, if a tool read it


Check = Callable[[Sequence[Source], Sequence[ChannelReading]], Awaitable[None]]


@dataclass(frozen=True)
class Turn:
    """A question, with who asks it and where. The graph's nodes get it as their context."""

    audience: Audience
    thread: Thread  # as read before anything else of it, so that its erasure count fences the turn
    question: Message
    zone: tzinfo
    quotes: Sequence[tuple[str, str]] = field(default=(), repr=False)  # speaker and text
    files: Sequence[FileId] = ()  # of its thread: those that the question brought or points at
    root: Message | None = None  # what the thread hangs from, if that is in another thread
    unread: Sequence[UnreadFile] = field(default=(), repr=False)  # files that were not even tried
    may_see_images: bool = True
    instructions: Instructions = field(default_factory=Instructions)  # the admins', for this room
    tools: Sequence["Tool"] = field(default=(), repr=False)  # beside the graph's own
    results: Sequence["ToolResult"] = ()  # of calls that were made before the model was asked
    hides_results: bool = False  # of earlier calls, which the room's readers may not have now
    notes: Sequence[str] = ()  # for the model, such as which tools are missing
    # Awaited with a prompt's memories before it is sent. It raises if they are no longer allowed.
    check: Check | None = field(default=None, repr=False)
    preceding: ChannelReading | None = None  # the talk before a mention at a channel's top level
    citations: Citations = field(default_factory=Citations, repr=False, compare=False)
    namesakes: Namesakes = field(default_factory=Namesakes, repr=False, compare=False)

    @property
    def is_unprompted(self) -> bool:
        """Whether code asked on the speaker's behalf, as it does for a routine."""
        return bool(self.question.ref and self.question.ref.is_unprompted)

    @property
    def today(self) -> date:
        """The speaker's date when they asked."""
        return self.question.said_at.astimezone(self.zone).date()


class Status(NamedTuple):
    """In the graph's stream: what its tools are doing, in words that any reader may see."""

    text: str


class Sources(NamedTuple):
    """In the graph's stream: the memories from which the text that follows may be made."""

    seen: Sequence[Source]
    readings: Sequence[ChannelReading] = ()  # what tools have fetched


class SourceChanged(Exception):
    """Something that a turn read has been erased or edited since, or is no longer allowed."""


class Omission(NamedTuple):
    """A part of the question that the prompt had no room for."""

    what: str  # such as "Your message"
    left_out: str  # such as "lines 31 to 285 of 300"


@dataclass(frozen=True, repr=False)
class Answer:
    text: str  # with the labels that the model cited
    sources: Sequence[Source]  # every memory that the model saw
    tool_results: str  # what the operator's tools returned, for the thread's next turns
    omissions: Sequence[Omission]
    to_forget: str | None  # what the model proposes to erase
    had_tools: bool
    window: Sequence[int] = ()  # the positions of the thread's messages that the model could see
    summary: str = ""  # of the earlier ones
    unread: Sequence[UnreadFile] = ()
    readings: Sequence[ChannelReading] = ()  # the turn's `preceding`, and what tools read
