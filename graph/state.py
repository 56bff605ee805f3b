"""The graph's state: working memory, which is checkpointed, and the rest, which lasts a turn."""

from dataclasses import dataclass, field
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.channels import UntrackedValue

from graph.turn import Source
from memory.recall.results import Recollection


class Line(TypedDict):
    """A message of the thread, cut to what a prompt could hold."""

    position: int
    speaker: str | None  # None: the bot
    text: str
    tokens: int


class Summary(TypedDict):
    """Not a bare string, because the checkpointer would store one unsealed."""

    text: str
    through: int  # the position of the last message in it


@dataclass
class Draft:
    """An answer in the making."""

    recollection: Recollection = field(default_factory=Recollection)
    exchange: list[BaseMessage] = field(default_factory=list)  # tool calls and their results
    rounds: int = 0
    sources: list[Source] = field(default_factory=list)  # every memory that the model has seen
    reply: AIMessage = field(default_factory=lambda: AIMessage(""))  # the latest


class State(TypedDict, total=False):
    window: list[Line]
    summary: Summary
    saved_through: int  # a position. A turn writes a checkpoint only if it sets this.
    draft: Annotated[Draft, UntrackedValue(Draft)]
