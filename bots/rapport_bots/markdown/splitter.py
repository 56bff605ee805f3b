"""Split formatted text into messages that each fit a limit and render alone.

A `PieceWriter` turns the text into pieces that are never cut. `join_into_messages` packs those,
closing the emphasis, links and code fences that are open at a cut, and reopening them after it.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

ZERO_WIDTH_SPACE = "\u200b"  # invisible, yet no platform reads a mention or a marker across it
NEARLY_FULL = 0.9  # from this load on, a message ends before the next block

# An escape, an entity, a flag or a character, with the accents and joined emoji that follow it.
_GRAPHEME = (
    r"(?:\\.|&#?\w{1,8};|[\U0001f1e6-\U0001f1ff]{2}|.)"
    r"(?:[\u0300-\u036f\u3099\u309a\ufe0f\U0001f3fb-\U0001f3ff]|\u200d[^\\]){0,6}"
)
_CHUNK = re.compile(rf"(?:{_GRAPHEME}){{1,24}}", re.DOTALL)
_FULL_STOPS = tuple("。！？")
_WORD = re.compile(r"([ \t]*)([^ \t。！？]*[。！？]+[」』）”]*|[^ \t]+|$)")


class Boundary(IntEnum):
    """How good a place is for a cut, from worst to best."""

    GRAPHEME = 0
    WORD = 1
    LINE = 2
    NESTED = 3  # between the blocks of one list item or quote
    BLOCK = 4


@dataclass
class Piece:
    """Text that is never cut, and what a cut just before it takes."""

    text: str
    boundary: Boundary
    separator: str  # joins it to the piece before, unless there is a cut
    close: str  # ends the message before the cut
    reopen: str  # starts the message after the cut
    load: float = 0  # its share of what a message may hold apart from length, such as blocks


@dataclass(frozen=True)
class Mark:
    """The delimiters of emphasis, a code span or a link."""

    opener: str
    closer: str


class PieceWriter:
    """Collects text as `pieces`, and notes for each what a cut before it must close and reopen."""

    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self.margin = ""  # reopens the current block: its list markers, fence or table header
        self.ending = ""  # closes the current block
        self._marks: list[Mark] = []
        self._written = 0  # how many of the marks have their opener in a piece
        self._separator = ""
        self._boundary = Boundary.GRAPHEME
        self._prefix: str | None = ""  # None in the middle of a line

    def line(self, separator: str, boundary: Boundary, prefix: str) -> None:
        """Start a line after `separator`, or after `prefix` if it turns out to start a message."""
        self._space(separator, boundary)
        self._prefix = prefix

    def open(self, mark: Mark) -> None:
        """Start a mark. Its opener is written with the next text, so no message ends on it."""
        self._marks.append(mark)

    def close(self) -> None:
        """End the mark that was opened last."""
        if self._separator or self._written < len(self._marks):
            self.atom("")
        self.pieces[-1].text += self._marks.pop().closer
        self._written -= 1

    def atom(self, text: str) -> None:
        """Write text that must stay in one message."""
        written, fresh = self._marks[: self._written], self._marks[self._written :]
        reopen = self.margin if self._prefix is None else self._prefix
        reopen += "".join(mark.opener for mark in written)
        if self._prefix is None and not fresh and self._reads_as_marker(text):
            reopen += ZERO_WIDTH_SPACE
        close = "".join(mark.closer for mark in reversed(written)) + self.ending
        text = "".join(mark.opener for mark in fresh) + text
        self.pieces.append(Piece(text, self._boundary, self._separator, close, reopen))
        self._separator, self._boundary, self._prefix = "", Boundary.GRAPHEME, None
        self._written = len(self._marks)

    def verbatim(self, text: str) -> None:
        """Write part of a line whose spaces matter."""
        for chunk in _CHUNK.findall(text) or [""]:
            self.atom(chunk)

    def words(self, text: str) -> None:
        """Write part of a line, to be cut at a space or after a sentence that ends without one."""
        for spaces, word in _WORD.findall(text):
            if spaces or (word and self.pieces and self.pieces[-1].text.endswith(_FULL_STOPS)):
                self._space(spaces, Boundary.WORD)
            if word:
                self.verbatim(word)

    def _space(self, separator: str, boundary: Boundary) -> None:
        if separator and self._written < len(self._marks):  # the space belongs inside the mark
            self.atom("")
        self._separator += separator
        self._boundary = max(self._boundary, boundary)

    def _reads_as_marker(self, text: str) -> bool:
        """Tell whether text from the middle of a line would mean something else at its start."""
        if self.ending:
            return text.lstrip().startswith(("`", "~"))
        return text.startswith(tuple("#>-+*_=`~")) or text.rstrip(".)").isdigit()


def utf16_length(text: str) -> int:
    """Count UTF-16 code units, the strictest way in which a platform may count characters."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def is_visible(text: str) -> bool:
    """Say whether text holds anything but spaces, including those of zero width."""
    return bool(text.replace(ZERO_WIDTH_SPACE, "").strip())


def join_into_messages(
    pieces: Sequence[Piece], limit: int, soft_limits: Mapping[Boundary, int] | None = None
) -> list[str]:
    """Join pieces into messages of at most `limit` and a load of at most 1, none of them blank.

    A message that overflows is cut back to its best boundary. `soft_limits` gives a length for each
    kind of boundary, past which a message ends at the first one. Then streamed text that is already
    shown never has to move.
    """
    starts = [*_starts(pieces, limit, soft_limits or {}), len(pieces)]
    messages = (_join(pieces, start, end) for start, end in pairwise(starts))
    return [message for message in messages if is_visible(message)]


def _starts(
    pieces: Sequence[Piece], limit: int, soft_limits: Mapping[Boundary, int]
) -> Iterator[int]:
    start = 0
    while start < len(pieces):
        yield start
        start = _end(pieces, start, limit, soft_limits)


def _end(
    pieces: Sequence[Piece], start: int, limit: int, soft_limits: Mapping[Boundary, int]
) -> int:
    size = utf16_length(pieces[start].reopen + pieces[start].text)
    best, best_rank, load = start + 1, -1, pieces[start].load
    for index in range(start + 1, len(pieces)):
        piece = pieces[index]
        is_full = load >= NEARLY_FULL and piece.boundary is Boundary.BLOCK
        load += piece.load
        is_full = is_full or (piece.load > 0 and load > 1)
        if size + utf16_length(piece.close) <= limit:
            if is_full or size >= soft_limits.get(piece.boundary, limit + 1):
                return index
            # A good boundary is not worth a nearly empty message.
            rank = piece.boundary if size >= limit // 4 else -1
            if rank >= best_rank:
                best, best_rank = index, rank
        size += utf16_length(piece.separator + piece.text)
        if size > limit or is_full:
            return best
    return len(pieces)


def _join(pieces: Sequence[Piece], start: int, end: int) -> str:
    first = pieces[start]
    rest = "".join(piece.separator + piece.text for piece in pieces[start + 1 : end])
    return first.reopen + first.text + rest + (pieces[end].close if end < len(pieces) else "")


def with_mention(mention: str, markdown: str, split: Callable[[str], list[str]]) -> list[str]:
    """Begin a text with a mention, which `split` would defuse. It gets a word of the same size."""
    if not (mention and markdown):
        return split(markdown)
    first, *rest = split(f"{'x' * len(mention)} {markdown}")
    return [mention + first[len(mention) :], *rest]
