"""A scripted chat model on loopback, behind OpenAI's two APIs, Anthropic's and Gemini's.

Set `answer` (streamed calls), `structured` (calls with a JSON schema) or `plain` (other calls) to a
reply, or to a function from a `Request` to one, which may be async. A reply is a chunk, a list or
an async generator of chunks, a dict to send as JSON, a `Failure` or a `Recorded` exchange. A chunk
is a text, a `ToolCall`, `Thinking`, an `Ending`, `KEEP_ALIVE`, `CUT`, or an `asyncio.Event` to wait
for.
"""

from tests.fakes.model.request import Request
from tests.fakes.model.script import (
    CUT,
    KEEP_ALIVE,
    Ending,
    Failure,
    Recorded,
    Thinking,
    ToolCall,
    in_turn,
)
from tests.fakes.model.server import APIS, NAME, FakeModel

__all__ = [
    "APIS",
    "CUT",
    "KEEP_ALIVE",
    "NAME",
    "Ending",
    "Failure",
    "FakeModel",
    "Recorded",
    "Request",
    "Thinking",
    "ToolCall",
    "in_turn",
]
