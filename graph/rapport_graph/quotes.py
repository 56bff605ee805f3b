"""Ways to put someone's words in a prompt so that they cannot pass for anything else."""

import json
import re
from collections import defaultdict
from collections.abc import Hashable

from rapport_memory.text import shorten

NAME_TOKENS = 20

_LINE_BREAKS = dict.fromkeys(map(ord, "\x85\u2028\u2029"), "\\n")  # those that JSON leaves


def quoted(text: str) -> str:
    """Put text on one line, between quotes that it cannot close."""
    return json.dumps(text, ensure_ascii=False).translate(_LINE_BREAKS)


def fenced(text: str) -> str:
    """Put text, unchanged, between lines of more quotes than it has in a row."""
    fence = '"' * max(3, 1 + max(map(len, re.findall('"+', text)), default=0))
    return f"\n{fence}\n{text}\n{fence}"


def enclosed(text: str) -> str:
    """Quote a line, and fence several, so that code and logs keep their shape."""
    return fenced(text) if len(text.splitlines()) > 1 else f" {quoted(text)}"


def said_by(speaker: str, text: str) -> str:
    """Start a message with its writer's name. No line of it can pass for someone else's."""
    return f"{name_of(speaker)}:{fenced(text) if len(text.splitlines()) > 1 else f' {text}'}"


class Namesakes:
    """Tells people of one name apart, by numbering all but the first that it meets."""

    def __init__(self) -> None:
        self._numbers: dict[str, dict[Hashable, int]] = defaultdict(dict)

    def name_of(self, speaker: str, person: Hashable) -> str:
        numbers = self._numbers[(name := name_of(speaker)).casefold()]
        number = numbers.setdefault(person, len(numbers) + 1)
        return name if number == 1 else f"{name} (person {number} of that name)"


def name_of(speaker: str) -> str:
    plain = speaker.translate(dict.fromkeys(map(ord, '<>":'), " "))
    return shorten(" ".join(plain.split()), NAME_TOKENS)
