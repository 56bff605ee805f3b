"""Read JSON of any size and layout a value at a time, each with its line."""

import json
import re
from collections import deque
from collections.abc import Iterator
from typing import Any, TextIO

from rapport_memory.errors import RapportError
from rapport_memory.transfer.limits import CONVERSATION_CHARACTERS, LINE_CHARACTERS, NESTING
from rapport_memory.transfer.results import Unread

Values = Iterator[tuple[int, Any]]

CHUNK = 2**18
_DECODER = json.JSONDecoder(strict=False)  # a raw tab inside a string is not ambiguous
_UNDECODED = re.compile("[\ud800-\udfff]")
_NOT_SPACE = re.compile(r"[^\s\ufeff]")
_LEADING = "\ufeff \t\n"  # files joined with `cat` have a byte order mark in the middle


class BadLine(RapportError):
    """A fault in the file, with its line number. The message never quotes the file."""

    def __init__(self, line: int, fault: str) -> None:
        super().__init__(f"Line {line}: {fault}. Nothing was imported.")
        self.line, self.fault = line, fault

    @property
    def cause(self) -> str:
        """The fault without its fix, for an entry that is skipped."""
        return self.fault.partition("; ")[0]


def values(text: TextIO) -> Values:
    """Yield each value, or each item if the text is one array, with the line where it begins."""
    for line, value in lenient_values(text):
        if isinstance(value, BadLine):
            raise value
        yield line, value


def lenient_values(text: TextIO) -> Values:
    """Yield as `values` does, but a `BadLine` in place of a value that can be passed over."""
    if first_character(text) == "[":
        yield from _Stream(text).whole_array()
    else:
        yield from _lines(text) if _has_one_on_a_line(text) else _Stream(text).sequence()


def fields(text: TextIO, streamed: str) -> Iterator[tuple[str, Any]]:
    """Yield the fields of a text's first object. The array `streamed` comes as lenient `Values`."""
    return _Stream(text).fields(streamed)


def objects(name: str, found: Values) -> Iterator[tuple[str, dict[str, Any] | Unread]]:
    """Yield a file's objects with their places. Name any other value, and where it breaks off."""
    name = "" if name == "." else f"{name}, "
    try:
        for number, (line, value) in enumerate(found, 1):
            where = f"{name}entry {number:,} on line {line:,}"
            if isinstance(value, dict):
                yield where, value
            else:
                why = value.cause if isinstance(value, BadLine) else "it is not a JSON object"
                yield where, Unread(where, why)
    except BadLine as fault:
        where = f"{name}from line {fault.line:,} on"
        yield where, Unread(where, fault.cause)
    except UnicodeError:
        yield name, Unread(f"{name}its rest", "it is not text")


def first_character(text: TextIO) -> str:
    """Find the first character that is not space, and go back to the start."""
    while (start := text.read(4096)) and not start.lstrip(_LEADING):
        pass
    text.seek(0)
    return start.lstrip(_LEADING)[:1]


def _has_one_on_a_line(text: TextIO) -> bool:
    """Tell JSON Lines from JSON that is indented, or is one long line."""
    while (line := text.readline(LINE_CHARACTERS + 1)) and not line.strip(_LEADING):
        pass
    text.seek(0)
    if len(line) > LINE_CHARACTERS:
        return False
    line = line.strip(_LEADING)
    try:
        _decode(line, 0, 1)
    except json.JSONDecodeError as error:
        return error.pos < len(line)
    return True


def _lines(text: TextIO) -> Values:
    for number, line in enumerate(iter(lambda: text.readline(LINE_CHARACTERS + 1), ""), 1):
        if len(line.removesuffix("\n")) > LINE_CHARACTERS:
            raise BadLine(number, f"it is longer than {LINE_CHARACTERS:,} characters; split it")
        if line := line.lstrip(_LEADING).rstrip():
            fix = "write one object on each line"
            try:
                value, end = _decode(line, 0, number)
            except json.JSONDecodeError as error:
                value, end = _undecoded(line, number) or _not_json(number, error, fix), len(line)
            is_alone = end == len(line)
            yield (
                number,
                value if is_alone else BadLine(number, f"something follows the JSON; {fix}"),
            )


class _Stream:
    """Holds one value's text at a time, reading on until it parses."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._buffer = ""
        self._at = 0
        self._line = 1

    def whole_array(self) -> Values:
        yield from self._items()
        if self._peek():
            raise BadLine(self._line, "something follows the JSON array; remove it")

    def sequence(self) -> Values:
        while self._peek():
            yield self._line, self._item()

    def fields(self, streamed: str) -> Iterator[tuple[str, Any]]:
        more = self._take("{") and self._peek() == '"'
        while more:
            name = str(self._item())
            if not self._take(":"):
                raise BadLine(self._line, "a colon is missing; mend it or export it again")
            if self._peek() == "[" and name == streamed:
                yield name, (items := self._items())
                deque(items, maxlen=0)  # what the caller left
            else:
                yield name, self._item()
            more = self._goes_on("}")

    def _items(self) -> Values:
        self._take("[")
        more = not self._take("]")
        while more:
            self._peek()
            yield self._line, self._item()
            more = self._goes_on("]")

    def _goes_on(self, closing: str) -> bool:
        if self._take(closing):
            return False
        if not self._take(","):
            fault = "a comma is missing" if self._peek() else "the file is cut short"
            raise BadLine(self._line, f"{fault}; mend it or export it again")
        self._peek()
        return True

    def _item(self) -> Any:
        while True:
            try:
                value, end = _decode(self._buffer, self._at, self._line)
            except json.JSONDecodeError as error:
                line = self._line + self._buffer.count("\n", self._at, error.pos)
                # Only a fault at the very end can be cured by more text.
                is_cut = error.pos > len(self._buffer) - 16 or "Unterminated" in error.msg
                if not is_cut:
                    raise _not_json(line, error, "mend it or export it again") from None
                if not self._read():
                    fault = "the JSON is broken or cut short here; mend it or export it again"
                    raise BadLine(line, fault) from None
            else:
                may_go_on = isinstance(value, int | float) and end > len(self._buffer) - 16
                if not (may_go_on and self._read()):
                    self._advance(end)
                    return value

    def _take(self, mark: str) -> bool:
        found = self._peek() == mark
        self._at += found
        return found

    def _peek(self) -> str:
        """Move to the next character that is not space, or to the end."""
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            self._advance(len(self._buffer))
            if not self._read():
                return ""
        self._advance(found.start())
        return found[0]

    def _advance(self, to: int) -> None:
        self._line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _read(self) -> bool:
        held = self._buffer[self._at :]
        if len(held) >= CONVERSATION_CHARACTERS:
            fault = f"an item is longer than {CONVERSATION_CHARACTERS:,} characters; remove it"
            raise BadLine(self._line, fault)
        more = self._text.read(min(max(CHUNK, len(held)), CONVERSATION_CHARACTERS - len(held)))
        if more:
            self._buffer, self._at = held + more, 0
        return bool(more)


def _decode(text: str, start: int, line: int) -> tuple[Any, int]:
    """Decode a value and find its end. One that is JSON, and yet unfit, becomes a `BadLine`."""
    too_deep = f"it is nested more than {NESTING} levels deep; flatten it"
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise BadLine(line, too_deep) from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise BadLine(line, "a number has thousands of digits; put it in quotes") from None
    source = text[start:end]
    if fault := _undecoded(source, line):
        return fault, end
    level = [value] if source.count("{") + source.count("[") > NESTING else []
    for _ in range(NESTING + 1):
        nested = [each for each in level if isinstance(each, dict | list)]
        if not nested:
            return value, end
        level = [inner for each in nested for inner in _contents(each)]
    return BadLine(line, too_deep), end


def _contents(value: dict[str, Any] | list[Any]) -> Any:
    return value.values() if isinstance(value, dict) else value


def _undecoded(text: str, first_line: int) -> BadLine | None:
    if not text.isascii() and (found := _UNDECODED.search(text)):
        line = first_line + text.count("\n", 0, found.start())
        return BadLine(line, "it is not UTF-8; save the file as UTF-8")
    return None


def _not_json(line: int, error: json.JSONDecodeError, fix: str) -> BadLine:
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    return BadLine(line, f"it is not JSON ({cause[0].lower()}{cause[1:]}); {fix}")
