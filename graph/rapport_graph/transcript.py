"""A thread's window, written as the messages of a prompt."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from rapport_graph.excerpts import Passage, excerpt
from rapport_graph.quotes import fenced, said_by
from rapport_graph.state import WindowMessage
from rapport_graph.turn import Turn

SMALLEST_EXCERPT = 80  # tokens; a message that would be cut shorter is left out
DATE_TOKENS = 14
TOOL_RESULTS = "[You called tools to answer that. They returned:]"


def passage_of(line: WindowMessage, *, is_shared: bool) -> Passage:
    if line.get("is_tool_result"):
        return Passage(line["text"], lambda text: TOOL_RESULTS + fenced(text))
    if is_shared and line["speaker"] is not None:
        return Passage(line["text"], partial(said_by, line["speaker"]))
    return Passage(line["text"])


class Transcript:
    """Takes a window's lines from the newest back, for as long as it is given room."""

    def __init__(self, turn: Turn, lines: Sequence[WindowMessage], *, is_dated: bool) -> None:
        self._turn, self._waiting = turn, list(lines)
        self._dates = _dates(turn, lines) if is_dated else {}
        self._newest_first: list[BaseMessage] = []

    @property
    def is_whole(self) -> bool:
        return not self._waiting

    @property
    def messages(self) -> list[BaseMessage]:
        return self._newest_first[::-1]

    def take(self, tokens: int, after: int = 0) -> int:
        """Add the lines after a position that fit, and count the tokens that they took."""
        left = tokens
        while self._waiting and (line := self._waiting[-1])["position"] > after:
            date = self._dates.get(len(self._waiting) - 1, "")
            passage = passage_of(line, is_shared=not self._turn.audience.is_direct)
            text, cost = passage.frame(passage.text), line["tokens"] + DATE_TOKENS * bool(date)
            if cost > left:
                # It cannot be whole anyway, so it leaves half of the room to older ones.
                if (cost := left // 2) < SMALLEST_EXCERPT:
                    break
                text = excerpt(passage, cost - 2 * DATE_TOKENS).text
            kind = AIMessage if is_reply(line) else HumanMessage
            self._newest_first.append(kind(date + text))
            self._waiting.pop()
            left -= cost
        return tokens - left


def is_reply(line: WindowMessage) -> bool:
    return line["speaker"] is None and not line.get("is_tool_result")


def alternating(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Start with a person and take turns, as some chat templates demand."""
    merged: list[BaseMessage] = [HumanMessage("…")] if isinstance(messages[0], AIMessage) else []
    for message in messages:
        if merged and merged[-1].type == message.type:
            merged[-1] = type(message)(f"{merged[-1].text}\n\n{message.text}")
        else:
            merged.append(message)
    return merged


def _dates(turn: Turn, lines: Sequence[WindowMessage]) -> dict[int, str]:
    """Date the first message of each day, by its place, unless all are today's."""
    dates, last = {}, turn.question.said_at.astimezone(turn.zone).date()
    for place, line in enumerate(lines):
        if line["speaker"] is not None and "said_at" in line:
            day = datetime.fromtimestamp(line["said_at"], turn.zone).date()
            if day != last:
                dates[place], last = f"[{day:%a %Y-%m-%d}]\n", day
    return dates
