"""What the reader of a format yields."""

from dataclasses import dataclass

from rapport_memory.files import Image

UNSUPPORTED = "it is not text, an image, a PDF, or a Word, Excel or PowerPoint file"
NO_IMAGES = "my model does not accept images"
NEEDS_PASSWORD = "it needs a password"
DAMAGED = "it is damaged, or too complex to read"


@dataclass(frozen=True, repr=False)
class Section:
    """A page, a slide or a sheet, or all of a file that has none."""

    place: str  # such as "page 3"
    text: str
    image: Image | None = None


@dataclass(frozen=True)
class UnreadPart:
    """Something of a file that was not read."""

    reason: str  # a clause for its sender, such as "only its first frame was read"


class Unreadable(Exception):
    """Nothing of a file can be read. The message is the reason, as in a `UnreadPart`."""
