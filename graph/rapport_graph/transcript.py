"""A thread's window, written as the messages of a prompt."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from itertools import groupby

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from rapport_graph.budget import MESSAGE_OVERHEAD
from rapport_graph.documents import blocks_of
from rapport_graph.excerpts import Passage, excerpt
from rapport_graph.file_views import FileViews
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

    def __init__(
        self, turn: Turn, lines: Sequence[WindowMessage], files: FileViews, *, is_dated: bool
    ) -> None:
        self._turn, self._waiting, self._files = turn, list(lines), files
        self._dates = _dates(turn, lines) if is_dated else {}
        self._newest_first: list[BaseMessage] = []

    @property
    def is_whole(self) -> bool:
        return not self._waiting

    @property
    def messages(self) -> list[BaseMessage]:
        return self._newest_first[::-1]

    @property
    def fetched_left_out(self) -> int:
        return sum(line.get("is_fetched", False) for line in self._waiting)

    def take(self, tokens: int, after: int = 0) -> int:
        """Add the lines after a position that fit, and count the tokens that they took."""
        left = tokens
        while self._waiting and (line := self._waiting[-1])["position"] > after:
            date = self._dates.get(len(self._waiting) - 1, "")
            if "file" in line:
                beside = MESSAGE_OVERHEAD + DATE_TOKENS * bool(date)
                if (shown := self._files.of_window(line["file"], left - beside)) is None:
                    break
                self._newest_first.append(HumanMessage(blocks_of([date.strip(), *shown.content])))
                self._waiting.pop()
                left -= shown.tokens + beside
                continue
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
    for kind, run in groupby(messages, type):
        merged.append(kind(content=_joined(list(run))))
    return merged


def _joined(run: Sequence[BaseMessage]) -> str | list[str | dict[str, object]]:
    """Join messages at once: one by one, a long thread would take quadratic time."""
    blocks: list[str | dict[str, object]] = []
    for is_text, part in groupby(run, lambda message: isinstance(message.content, str)):
        same = list(part)
        if is_text:
            text = "\n\n".join(message.text for message in same)
            if len(same) == len(run):
                return text
            same = [HumanMessage(text)]
        blocks += [block for message in same for block in _blocks(message)]
    return blocks


def _blocks(message: BaseMessage) -> list[str | dict[str, object]]:
    content = message.content
    return [{"type": "text", "text": content or "…"}] if isinstance(content, str) else content


def _dates(turn: Turn, lines: Sequence[WindowMessage]) -> dict[int, str]:
    """Date the first message of each day, by its place, unless all are today's."""
    dates, last = {}, turn.question.said_at.astimezone(turn.zone).date()
    for place, line in enumerate(lines):
        if line["speaker"] is not None and "said_at" in line:
            day = datetime.fromtimestamp(line["said_at"], turn.zone).date()
            if day != last:
                dates[place], last = f"[{day:%a %Y-%m-%d}]\n", day
    return dates
