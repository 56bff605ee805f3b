"""Read JSON Lines, or the items of one JSON array, a value at a time and with its line."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from rapport_memory.errors import RapportError
from rapport_memory.transfer.limits import CONVERSATION_CHARACTERS, LINE_CHARACTERS, NESTING

Values = Iterator[tuple[int, Any]]

CHUNK = 2**18
_DECODER = json.JSONDecoder(strict=False)  # a raw tab inside a string is not ambiguous
_UNDECODED = re.compile("[\ud800-\udfff]")
_NOT_SPACE = re.compile(r"\S")
_LEADING = "\ufeff \t\n"  # files joined with `cat` have a byte order mark in the middle


class BadLine(RapportError):
    """A fault in the file, with its line number. The message never quotes the file."""

    def __init__(self, line: int, fault: str) -> None:
        super().__init__(f"Line {line}: {fault}. Nothing was imported.")
        self.fault = fault


def values(text: TextIO) -> Values:
    """Yield each line's value, or each item if the text is one array, with its line number."""
    is_array = text.read(CHUNK).lstrip().startswith("[")
    text.seek(0)
    return _Array(text).items() if is_array else _lines(text)


def _lines(text: TextIO) -> Values:
    for number, line in enumerate(iter(lambda: text.readline(LINE_CHARACTERS + 1), ""), 1):
        if len(line.removesuffix("\n")) > LINE_CHARACTERS:
            raise BadLine(number, f"it is longer than {LINE_CHARACTERS:,} characters; split it")
        _check_decoded(line, number)
        if line := line.lstrip(_LEADING).rstrip():
            try:
                value, end = _decode(line, 0, number)
            except json.JSONDecodeError as error:
                raise _not_json(number, error, "write one object on each line") from None
            if end < len(line):
                raise BadLine(number, "something follows the JSON; write one object on each line")
            yield number, value


class _Array:
    """Holds one item's text at a time, reading on until it parses."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._buffer = ""
        self._at = 0
        self._line = 1

    def items(self) -> Values:
        self._take("[")
        more = not self._take("]")
        while more:
            self._peek()
            yield self._line, self._item()
            more = self._take(",")
            if not more and not self._take("]"):
                fault = "a comma is missing" if self._peek() else "the file is cut short"
                raise BadLine(self._line, f"{fault}; mend it or export it again")
        if self._peek():
            raise BadLine(self._line, "something follows the JSON array; remove it")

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
        _check_decoded(more, self._line + held.count("\n"))
        self._buffer, self._at = held + more, 0
        return bool(more)


def _decode(text: str, start: int, line: int) -> tuple[Any, int]:
    too_deep = f"it is nested more than {NESTING} levels deep; flatten it"
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise BadLine(line, too_deep) from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise BadLine(line, "a number has thousands of digits; put it in quotes") from None
    level = [value]
    for _ in range(NESTING + 1):
        nested = [each for each in level if isinstance(each, dict | list)]
        if not nested:
            return value, end
        level = [inner for each in nested for inner in _contents(each)]
    raise BadLine(line, too_deep)


def _contents(value: dict[str, Any] | list[Any]) -> Any:
    return value.values() if isinstance(value, dict) else value


def _check_decoded(text: str, first_line: int) -> None:
    if not text.isascii() and (found := _UNDECODED.search(text)):
        line = first_line + text.count("\n", 0, found.start())
        raise BadLine(line, "it is not UTF-8; save the file as UTF-8")


def _not_json(line: int, error: json.JSONDecodeError, fix: str) -> BadLine:
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    return BadLine(line, f"it is not JSON ({cause[0].lower()}{cause[1:]}); {fix}")
