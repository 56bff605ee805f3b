"""A stored file, and how much of it a number of tokens can show."""

import base64
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, groupby
from math import log
from typing import Self

from rapport_graph.quotes import fenced, name_of, quoted
from rapport_memory.files import NOT_READ, Image, without_heading
from rapport_memory.ids import MessageId
from rapport_memory.recall.terms import terms_of
from rapport_memory.records import Message
from rapport_memory.text import count_tokens

NOTE_TOKENS = 60  # what stands in place of parts that are left out
LABEL_TOKENS = 40  # what stands before an image, or in its place
NO_IMAGE = "[An image, which you cannot be shown.]"

Content = list[str | Image]


@dataclass(frozen=True, repr=False)
class Part:
    """A passage of a file. Its number counts from 1."""

    number: int
    source: Message
    place: str
    text: str
    image: Image | None
    is_hidden: bool  # it has an image that this model cannot be shown
    tokens: int


@dataclass(repr=False)
class Shown:
    """Some of a file, written for a prompt."""

    content: Content = field(default_factory=list)
    tokens: int = 0
    parts: Sequence[Part] = ()


class Document:
    """One file's passages, in order. Making and searching a long one is work for a thread."""

    def __init__(
        self, passages: Sequence[Message], images: Mapping[MessageId, Image | None]
    ) -> None:
        assert passages[0].file
        self.id, self.name = passages[0].file.id, passages[0].file.name
        self.owner, self.not_read = passages[0].speaker, ""
        self.parts: list[Part] = []
        for each in passages:
            place, text = each.file.place if each.file else "", without_heading(each.text)
            if place == NOT_READ:
                self.not_read = text
                continue
            image = images.get(each.id)
            is_hidden = each.id in images and image is None
            tokens = count_tokens(text) + (image.tokens if image else 0)
            tokens += LABEL_TOKENS * (each.id in images)
            if place and not (self.parts and self.parts[-1].place == place):
                tokens += count_tokens(place) + 4
            number = len(self.parts) + 1
            self.parts.append(Part(number, each, place, text, image, is_hidden, tokens))
        self.heading = f"[Attached file {quoted(self.name)}, number {self.id}"
        self.heading += f", from {name_of(self.owner)}"
        self.heading += f". Not read: {self.not_read}.]" if self.not_read else "]"
        self._frame_tokens = count_tokens(self.heading) + 12

    @property
    def tokens(self) -> int:
        return self._frame_tokens + sum(part.tokens for part in self.parts)

    def hiding(self, is_hidden: Callable[[Part], bool]) -> Self:
        """Copy it without some of its images."""
        other = copy(self)
        other.parts = [
            replace(part, image=None, is_hidden=True, tokens=part.tokens - part.image.tokens)
            if part.image and is_hidden(part)
            else part
            for part in self.parts
        ]
        return other

    def show(self, tokens: int, images: int, first: Sequence[Part] = ()) -> Shown:
        """Show all of it, or else what fits of `first`, of its start and of its end."""
        chosen = self.parts
        if self.tokens > tokens or sum(bool(part.image) for part in chosen) > images:
            room = tokens - self._frame_tokens - NOTE_TOKENS
            chosen = fitting(first, room * 2 // 3, images, each=NOTE_TOKENS)
            room -= NOTE_TOKENS * len(chosen)
            for order, share in ((self.parts, 0.75), (self.parts[::-1], 1)):
                left = room - sum(part.tokens for part in chosen)
                may_add = images - sum(bool(part.image) for part in chosen)
                taken = {part.number for part in chosen}
                rest = [part for part in order if part.number not in taken]
                chosen += fitting(rest, int(left * share), may_add)
            chosen.sort(key=lambda part: part.number)
        text = self.heading + (fenced(body) if (body := self._body(chosen)) else "")
        pictures = self.pictures(chosen)
        return Shown([text, *pictures.content], count_tokens(text) + pictures.tokens, chosen)

    def pictures(self, parts: Sequence[Part]) -> Shown:
        """Show only the images of these parts, each under its file's name and its page."""
        shown = Shown(parts=parts)
        for part in parts:
            if part.image:
                label = f"[The image of {quoted(self.name)}{f', {part.place}' * bool(part.place)}:]"
                shown.content += [label, part.image]
                shown.tokens += count_tokens(label) + part.image.tokens
        return shown

    def search(self, query: str) -> list[Part]:
        """Find the parts that have the query's words, best first. Rare words count most."""
        wanted = set(terms_of(query))
        held = [wanted & terms for terms in self._terms]
        counts = Counter(term for terms in held for term in terms)
        scores = [sum(log(1 + len(held) / counts[term]) for term in terms) for terms in held]
        found = (part for part in self.parts if scores[part.number - 1])
        return sorted(found, key=lambda part: -scores[part.number - 1])

    def left_out(self, seen: Collection[MessageId]) -> str:
        """Say exactly what is not among these passages, or nothing if all are."""
        runs = [run for is_seen, run in self._runs(seen) if not is_seen]
        where = [self._span(run) for run in runs[:3]]
        where += [f"{len(runs) - 3:,} more stretches"] * (len(runs) > 3)
        if not (missing := sum(len(part.text) for run in runs for part in run)):
            return "; ".join(where)
        total = sum(len(part.text) for part in self.parts)
        return f"{missing:,} of its {total:,} characters ({'; '.join(where)})"

    def _body(self, chosen: Sequence[Part]) -> str:
        pieces = []
        for is_shown, run in self._runs({part.source.id for part in chosen}):
            note = f"[… left out for lack of room: {self._span(run)}, from part {run[0].number} …]"
            pieces.append(text_of(run).removesuffix("\n") if is_shown else note)
        return "\n".join(pieces)

    def _runs(self, ids: Collection[MessageId]) -> Iterator[tuple[bool, list[Part]]]:
        for is_among, run in groupby(self.parts, lambda part: part.source.id in ids):
            yield is_among, list(run)

    def _span(self, run: Sequence[Part]) -> str:
        """Name a stretch by its pages, slides or sheets, or else by its lines."""
        start, end = run[0].number - 1, run[-1].number
        if len(run) == len(self.parts):
            return "all of it"
        if not run[0].place:
            first = self._lines[start] + 1
            last = self._lines[end] + (not run[-1].text.endswith("\n"))
            if first == last:
                return f"part of line {first:,}"
            return f"lines {first:,} to {last:,} of {self._lines[-1] + 1:,}"
        begins_within = start > 0 and self.parts[start - 1].place == run[0].place
        ends_within = end < len(self.parts) and self.parts[end].place == run[-1].place
        if run[0].place == run[-1].place:
            return "part of " * (begins_within or ends_within) + run[0].place
        within = "the middle of "
        return f"{within * begins_within}{run[0].place} to {within * ends_within}{run[-1].place}"

    @cached_property
    def _lines(self) -> list[int]:
        return [0, *accumulate(part.text.count("\n") for part in self.parts)]

    @cached_property
    def _terms(self) -> list[set[str]]:
        return [set(terms_of(f"{part.place} {part.text}")) for part in self.parts]


def fitting(parts: Sequence[Part], tokens: int, images: int, each: int = 0) -> list[Part]:
    """Take parts in order until one does not fit. `each` is added to every part's tokens."""
    taken = []
    for part in parts:
        tokens, images = tokens - part.tokens - each, images - bool(part.image)
        if tokens < 0 or images < 0:
            break
        taken.append(part)
    return taken


def text_of(run: Sequence[Part]) -> str:
    """Join consecutive parts, with a line that names each page."""
    pages = []
    for place, group in groupby(run, lambda part: part.place):
        parts = list(group)
        lines = [f"[{place}]" * bool(place), NO_IMAGE * any(part.is_hidden for part in parts)]
        pages.append("\n".join(filter(None, [*lines, "".join(part.text for part in parts)])))
    return "\n".join(pages)


def blocks_of(content: Content) -> str | list[str | dict[str, object]]:
    """Write the content of a message as LangChain takes it: plain text, unless it has images."""
    blocks: list[str | dict[str, object]] = []
    for is_text, group in groupby(filter(None, content), lambda each: isinstance(each, str)):
        if is_text:
            blocks.append({"type": "text", "text": "\n".join(map(str, group))})
        else:
            blocks += [_image_block(each) for each in group if isinstance(each, Image)]
    if any(isinstance(each, Image) for each in content):
        return blocks
    return "\n".join(map(str, filter(None, content)))


def _image_block(image: Image) -> dict[str, object]:
    url = f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}
