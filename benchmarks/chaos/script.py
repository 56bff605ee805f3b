"""The questions, and a model whose every word says which question and which try it belongs to."""

import asyncio
import re
from dataclasses import dataclass, field
from enum import Enum

from tests.fakes.model import CUT, Failure, Request, ToolCall

WORD = re.compile(r"q(\d+)t\d+w\d+")
HIVE = re.compile(r"hive(\d+)")  # in all that is posted for a reminder or a routine
CHUNKS = 12
ROUTINE_ANSWER = [f"cell{place}" for place in range(CHUNKS)]


class Kind(Enum):
    """An answer's length in words, the seconds that it takes, and its share of the questions."""

    SHORT = (12, 0.0, 74)
    STREAMED = (120, 2.0, 20)
    LONG = (500, 4.0, 5)  # several messages on Discord
    HUGE = (1500, 4.0, 1)  # and on Slack

    def __init__(self, words: int, seconds: float, share: int) -> None:
        self.words, self.seconds, self.share = words, seconds, share


class Trouble(Enum):
    """What the model does at its first try, and its share of the questions."""

    NONE = 940
    SILENCE = 16
    CUT = 15
    RATE_LIMIT = 14
    ERROR = 10
    ERROR_FOR_EVER = 5  # the only one that should end in a notice


@dataclass
class Question:
    number: int
    conversation: str
    kind: Kind = Kind.SHORT
    trouble: Trouble = Trouble.NONE
    is_late: bool = False  # the platform held its event back, so later ones may overtake it
    tries: list[str] = field(default_factory=list)  # the worker that made each
    sets: str = ""  # "reminder" or "routine", which falls due after `delay` seconds
    delay: int = 0
    asker: str = ""

    @property
    def text(self) -> str:
        later = f"Later, check hive{self.number}. " * bool(self.sets)
        return f"I keep {self.number} bees. {later}What about q{self.number}?"

    def words(self, attempt: int) -> list[str]:
        """No two tries agree, as with a real model, so that a mixture of two shows."""
        return [f"q{self.number}t{attempt}w{place}" for place in range(self.kind.words)]


def answer(questions: list[Question], request: Request) -> list[object] | Failure:
    texts = zip(request.messages, request.texts, strict=True)
    asked = [text for message, text in texts if message["role"] == "user"][-1].rpartition("\n")[2]
    if not (numbers := re.findall(r"q(\d+)\?", asked)):  # a routine's own turn
        return _paced(ROUTINE_ANSWER, Kind.STREAMED.seconds)
    question = questions[int(numbers[-1])]
    if question.sets and not request.tool_results:
        what, minutes = f"check hive{question.number}", question.delay / 60
        arguments = {"quote": what, "what": what, "kind": question.sets, "in_minutes": minutes}
        return [ToolCall("set_reminder", arguments)]
    question.tries.append(request.body["model"])
    attempt = len(question.tries)
    lasts = attempt == 1 or question.trouble is Trouble.ERROR_FOR_EVER
    chunks = _paced(question.words(attempt), question.kind.seconds)
    match question.trouble if lasts else Trouble.NONE:
        case Trouble.SILENCE:
            return [*chunks[: len(chunks) // 2], asyncio.Event()]
        case Trouble.CUT:
            return [*chunks[: len(chunks) // 2], CUT]
        case Trouble.RATE_LIMIT:
            return Failure(429, {"Retry-After": "2"})
        case Trouble.ERROR | Trouble.ERROR_FOR_EVER:
            return Failure(503)
    return chunks


def _paced(words: list[str], seconds: float) -> list[object]:
    chunks: list[object] = []
    for index in range(CHUNKS):
        due = asyncio.Event()
        asyncio.get_running_loop().call_later(seconds * index / CHUNKS, due.set)
        share = words[len(words) * index // CHUNKS : len(words) * (index + 1) // CHUNKS]
        chunks += [due, " ".join(share) + " "]
    return chunks
