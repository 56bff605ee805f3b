"""The graph's state: working memory, which is checkpointed, and the rest, which lasts a turn."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, NotRequired, TypedDict

from langchain_core.messages import AIMessage
from langgraph.channels import UntrackedValue

from rapport_graph.thread_files import ThreadFiles
from rapport_graph.turn import ChannelReading, Omission, Source
from rapport_memory.ids import FileId
from rapport_memory.recall.results import RecallResult

if TYPE_CHECKING:
    from rapport_graph.prompt import PromptOptions


class WindowMessage(TypedDict):
    """A message of the thread. Checkpoints of the first release lack the optional keys."""

    position: int
    speaker: str | None  # None: the bot
    text: str
    tokens: int
    said_at: NotRequired[float]  # a timestamp
    file: NotRequired[FileId]  # it stands for this file, and `text` has only its beginning
    is_tool_result: NotRequired[bool]  # it stands before its reply, at the same position
    in_use_at: NotRequired[int]  # the position at which a long message was last found in use
    shown_with: NotRequired[int]  # the id of the message that has this as a quote
    is_fetched: NotRequired[bool]  # one of many that others wrote before the bot was asked


class Summary(TypedDict):
    """What has left the window. As a bare string, the checkpointer would store it unencrypted."""

    text: str
    through: int  # the position of the last message in it
    has_gap: NotRequired[bool]  # some messages are neither in it nor in the window
    hides_results: NotRequired[bool]  # of tools, as does the window. Unset until there are any.


@dataclass(frozen=True, repr=False)
class ToolResult:
    call_id: str
    name: str
    arguments: str
    text: str
    is_kept: bool = False  # for later turns. Memory is not: it is recalled anew for each speaker.


@dataclass(frozen=True, repr=False)
class ToolRound:
    """The model's own message with tool calls, and a result for each of them."""

    message: AIMessage
    results: list[ToolResult]


@dataclass(repr=False)
class TurnState:
    """What the nodes pass on within one turn. It never enters a checkpoint."""

    files: ThreadFiles
    options: "PromptOptions"  # as they were when the turn began
    recalled: RecallResult = field(default_factory=RecallResult)
    text: str = ""  # all that the model has written for the reader, over all rounds
    calls: AIMessage | None = None  # its latest message, until that one's tools have run
    rounds: list[ToolRound] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)  # every memory that the model has seen
    omissions: list[Omission] = field(default_factory=list)
    readings: list[ChannelReading] = field(default_factory=list)
    to_forget: str | None = None
    had_tools: bool = False

    @property
    def results(self) -> list[ToolResult]:
        return [result for each in self.rounds for result in each.results]


class State(TypedDict, total=False):
    window: list[WindowMessage]
    summary: Summary
    saved_through: int  # a position. A checkpoint is written only by a run that sets this.
    draft: Annotated[TurnState, UntrackedValue(TurnState)]
