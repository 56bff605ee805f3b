"""What a test can have the model do."""

from dataclasses import dataclass, field
from typing import NamedTuple

CUT = object()  # drop the connection
KEEP_ALIVE = object()  # send a comment
SIGNATURE = "c2lnbmVk"  # what a provider signs its model's reasoning with


@dataclass
class ToolCall:
    name: str
    arguments: dict


@dataclass
class Thinking:
    text: str = "Let me see."


@dataclass
class Ending:
    reason: str  # "stop", "length", "content_filter" or "refusal"


@dataclass
class Failure:
    status: int
    headers: dict = field(default_factory=dict)
    message: str = "scripted failure"
    code: str | None = None


@dataclass
class Recorded:
    status: int
    content_type: str
    body: str


class Usage(NamedTuple):
    input: int
    output: int
    cached: int


def in_turn(*replies):
    """Give these replies one after another, then the last one for ever."""
    waiting = list(replies)
    return lambda request: waiting.pop(0) if len(waiting) > 1 else waiting[0]
