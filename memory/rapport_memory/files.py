"""Attached files as they are stored: each passage of one is a row among the messages.

So the index, the audience rule, erasing, retention and the export treat it like any other. Its
first line is a heading with the file's name and the passage's place, such as "page 3".
"""

import re
from dataclasses import dataclass, field
from math import ceil

from rapport_memory.ids import FileId

NOT_READ = "not read"  # the place of a passage that says what is missing from its file, and why
PIXELS_A_TOKEN = 750  # Anthropic's figure. Other providers count about as many, or fewer.

_HEADING = re.compile(r"\[Attached file ([^|\n]*?)(?: \| ([^\n]*))?\]")
_LABEL_CHARACTERS = 120


@dataclass(frozen=True)
class Image:
    """A picture or a scanned page, in a form and size that models take."""

    media_type: str
    width: int
    height: int
    data: bytes = field(repr=False)

    @property
    def tokens(self) -> int:
        return max(260, ceil(self.width * self.height / PIXELS_A_TOKEN))


@dataclass(frozen=True, repr=False)
class NewPassage:
    """A part of a file, to be stored. The texts of one place join up without a separator."""

    place: str
    text: str
    image: Image | None = None
    splits_secret: bool = False  # masking would not find the part of a secret that it holds


@dataclass(frozen=True)
class FilePlace:
    """Which file a stored passage is of, and where in it."""

    id: FileId
    name: str = field(repr=False)
    place: str = field(repr=False)

    @property
    def label(self) -> str:
        return f"{self.name}, {self.place}" if self.place else self.name


def with_heading(name: str, passage: NewPassage) -> str:
    place = f" | {_label(passage.place)}" if passage.place else ""
    return f"[Attached file {_label(name)}{place}]\n{passage.text}"


def without_heading(text: str) -> str:
    heading, _, rest = text.partition("\n")
    return rest if _HEADING.match(heading) else text


def place_of(file_id: FileId, text: str) -> FilePlace:
    """Read a stored passage's heading, from which forgetting may have cut words."""
    found = _HEADING.fullmatch(text.partition("\n")[0])
    return FilePlace(file_id, found[1], found[2] or "") if found else FilePlace(file_id, "file", "")


def _label(text: str) -> str:
    line = " ".join(text.replace("|", " ").split())
    half = _LABEL_CHARACTERS // 2
    return line if len(line) <= _LABEL_CHARACTERS else f"{line[:half]}…{line[-half:]}"
