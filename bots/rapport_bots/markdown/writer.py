"""Write what a platform's message shows as Markdown, for the model to read."""

import re
from collections.abc import Iterable, Sequence

_MARK_OR_ADDRESS = re.compile(r"(?P<address>https?://[^\s<>\[\]`]+)|[\\`*_~\[\]<]|&(?=#?\w+;)")


def lines(parts: Iterable[str | None]) -> str:
    """Put each part that has something in it on lines of its own."""
    return "\n".join(part.strip("\n") for part in parts if part and part.strip())


def literal(text: str) -> str:
    """Escape words, so that within a line of Markdown they show as they were typed.

    Addresses stay as they are, or they would lead nowhere.
    """
    return _MARK_OR_ADDRESS.sub(lambda m: m["address"] or f"\\{m[0]}", " ".join(text.split()))


def styled(text: str, mark: str) -> str:
    """Put emphasis around text. Markdown wants its spaces outside of the marks."""
    core = text.strip()
    return text.replace(core, f"{mark}{core}{mark}", 1) if core else text


def link(label: str | None, url: str | None) -> str:
    return f"{label} ({url})" if label and url and label != url else label or url or ""


def field(name: str | None, value: str | None) -> str:
    return f"**{name}:** {value or ''}" if name and name.strip() else value or ""


def block_quote(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines())


def table(rows: Sequence[Sequence[str]]) -> str:
    """Write rows of cells, whose pipes are escaped already. The first row is the header."""
    if not (width := max(map(len, rows), default=0)):
        return ""
    cells = [["<br>".join(cell.strip().splitlines()) for cell in row] for row in rows]
    cells.insert(1, ["---"] * width)
    return "\n".join(f"| {' | '.join(row + [''] * (width - len(row)))} |" for row in cells)
