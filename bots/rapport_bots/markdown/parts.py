"""Cut a drawing into messages, closing what is open at each cut and reopening it afterwards."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

BREAK = "\u200b"  # invisible, yet no platform reads a mention or a marker across it

# An escape, an entity, a flag or a character, with the accents and joined emoji that follow it.
_GLYPH = (
    r"(?:\\.|&#?\w{1,8};|[\U0001f1e6-\U0001f1ff]{2}|.)"
    r"(?:[\u0300-\u036f\u3099\u309a\ufe0f\U0001f3fb-\U0001f3ff]|\u200d[^\\]){0,6}"
)
_CHUNK = re.compile(rf"(?:{_GLYPH}){{1,24}}", re.DOTALL)
_FULL_STOPS = tuple("。！？")
_WORD = re.compile(r"([ \t]*)([^ \t。！？]*[。！？]+[」』）”]*|[^ \t]+|$)")


class Seam(IntEnum):
    """How good a place is for a cut, from worst to best."""

    GLYPH = 0
    WORD = 1
    LINE = 2
    NESTED = 3  # between the blocks of one list item or quote
    BLOCK = 4


@dataclass
class Piece:
    """Text that is never cut, and what a cut just before it takes."""

    text: str
    seam: Seam
    glue: str  # joins it to the piece before, unless there is a cut
    close: str  # ends the message before the cut
    reopen: str  # starts the message after the cut


@dataclass(frozen=True)
class Mark:
    """The delimiters of emphasis, a code span or a link."""

    opener: str
    closer: str


class Pen:
    """Write a drawing as pieces, keeping track of what is open."""

    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self.margin = ""  # reopens the current block: its list markers, fence or table header
        self.ending = ""  # closes the current block
        self._marks: list[Mark] = []
        self._written = 0  # how many of the marks have their opener in a piece
        self._glue = ""
        self._seam = Seam.GLYPH
        self._lead: str | None = ""  # None in the middle of a line

    def line(self, glue: str, seam: Seam, lead: str) -> None:
        """Start a line after `glue`, or after `lead` if it turns out to start a message."""
        self._space(glue, seam)
        self._lead = lead

    def open(self, mark: Mark) -> None:
        self._marks.append(mark)

    def close(self) -> None:
        if self._glue or self._written < len(self._marks):
            self.atom("")
        self.pieces[-1].text += self._marks.pop().closer
        self._written -= 1

    def atom(self, text: str) -> None:
        """Write text that must stay in one message."""
        written, fresh = self._marks[: self._written], self._marks[self._written :]
        reopen = self.margin if self._lead is None else self._lead
        reopen += "".join(mark.opener for mark in written)
        if self._lead is None and not fresh and self._reads_as_marker(text):
            reopen += BREAK
        close = "".join(mark.closer for mark in reversed(written)) + self.ending
        text = "".join(mark.opener for mark in fresh) + text
        self.pieces.append(Piece(text, self._seam, self._glue, close, reopen))
        self._glue, self._seam, self._lead = "", Seam.GLYPH, None
        self._written = len(self._marks)

    def verbatim(self, text: str) -> None:
        """Write part of a line whose spaces matter."""
        for chunk in _CHUNK.findall(text) or [""]:
            self.atom(chunk)

    def words(self, text: str) -> None:
        """Write part of a line, to be cut at a space or after a sentence that ends without one."""
        for spaces, word in _WORD.findall(text):
            if spaces or (word and self.pieces and self.pieces[-1].text.endswith(_FULL_STOPS)):
                self._space(spaces, Seam.WORD)
            if word:
                self.verbatim(word)

    def _space(self, glue: str, seam: Seam) -> None:
        if glue and self._written < len(self._marks):  # the space belongs inside the mark
            self.atom("")
        self._glue += glue
        self._seam = max(self._seam, seam)

    def _reads_as_marker(self, text: str) -> bool:
        """Tell whether text from the middle of a line would mean something else at its start."""
        if self.ending:
            return text.lstrip().startswith(("`", "~"))
        return text.startswith(tuple("#>-+*_=`~")) or text.rstrip(".)").isdigit()


def length(text: str) -> int:
    """Count UTF-16 code units, the strictest way in which a platform may count characters."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def is_visible(text: str) -> bool:
    return bool(text.replace(BREAK, "").strip())


def cut(pieces: Sequence[Piece], limit: int, early: Mapping[Seam, int] | None = None) -> list[str]:
    """Join pieces into messages of at most `limit`, none of them blank.

    A message that overflows is cut back to its best seam. With `early`, it is cut at the first
    seam that it meets past that seam's length, so text already shown never has to move.
    """
    starts = [*_starts(pieces, limit, early or {}), len(pieces)]
    messages = (_join(pieces, start, end) for start, end in pairwise(starts))
    return [message for message in messages if is_visible(message)]


def _starts(pieces: Sequence[Piece], limit: int, early: Mapping[Seam, int]) -> Iterator[int]:
    start = 0
    while start < len(pieces):
        yield start
        start = _end(pieces, start, limit, early)


def _end(pieces: Sequence[Piece], start: int, limit: int, early: Mapping[Seam, int]) -> int:
    size = length(pieces[start].reopen + pieces[start].text)
    best, best_rank = start + 1, -1
    for index in range(start + 1, len(pieces)):
        piece = pieces[index]
        if size + length(piece.close) <= limit:
            if size >= early.get(piece.seam, limit + 1):
                return index
            # A good seam is not worth a nearly empty message.
            rank = piece.seam if size >= limit // 4 else -1
            if rank >= best_rank:
                best, best_rank = index, rank
        size += length(piece.glue + piece.text)
        if size > limit:
            return best
    return len(pieces)


def _join(pieces: Sequence[Piece], start: int, end: int) -> str:
    first = pieces[start]
    rest = "".join(piece.glue + piece.text for piece in pieces[start + 1 : end])
    return first.reopen + first.text + rest + (pieces[end].close if end < len(pieces) else "")
