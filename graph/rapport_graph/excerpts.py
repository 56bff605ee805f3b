"""Fitting texts into a number of tokens, and saying what was left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rapport_memory.text import count_tokens


@dataclass(frozen=True)
class Passage:
    """A text for a prompt. `frame` adds what stands around it, such as its speaker's name."""

    text: str = field(repr=False)
    frame: Callable[[str], str] = str

    @property
    def tokens(self) -> int:
        return count_tokens(self.frame(self.text))


@dataclass(frozen=True)
class Excerpt:
    text: str = field(repr=False)  # framed, with a note in place of what was left out
    tokens: int
    left_out: str = ""  # such as "lines 31 to 285 of 300"


def excerpt(passage: Passage, tokens: int) -> Excerpt:
    """Keep all of a passage, or else its start and its end. The note is kept whatever it takes."""
    text, keep, left_out = passage.text, len(passage.text), ""
    while (cost := count_tokens(framed := passage.frame(text))) > tokens and keep > 0:
        keep = min(keep - 1, keep * max(tokens, 0) // cost)
        text, left_out = _cut(passage.text, keep)
    return Excerpt(framed, cost, left_out)


def share_out(passages: Sequence[Passage], tokens: int, most: int | None = None) -> list[Excerpt]:
    """Fit passages together, each in at most `most`. Short ones stay whole, and long ones share."""
    fitted: dict[int, Excerpt] = {}
    for place in sorted(range(len(passages)), key=lambda place: passages[place].tokens):
        share = tokens // (len(passages) - len(fitted))
        fitted[place] = excerpt(passages[place], min(share, most or share))
        tokens -= fitted[place].tokens
    return [fitted[place] for place in range(len(passages))]


def _cut(text: str, keep: int) -> tuple[str, str]:
    """Leave about so many characters, two thirds from the start. Cut between lines if cheap."""
    start, end = keep - keep // 3, len(text) - keep // 3
    line_start, line_end = text.rfind("\n", 0, start) + 1, text.find("\n", end)
    if line_start > start * 0.8 and 0 <= line_end - end <= keep * 0.1:
        start, end = line_start, line_end
        first, last, lines = (text.count("\n", 0, at) + 1 for at in (start, end, len(text) - 1))
        left_out = f"lines {first:,} to {last:,} of {lines:,}"
    else:
        left_out = f"characters {start + 1:,} to {end:,} of {len(text):,}"
    return f"{text[:start]}[… left out for lack of room: {left_out} …]{text[end:]}", left_out
