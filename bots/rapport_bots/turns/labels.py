"""Take labels and made-up permalinks out of the model's Markdown, but not out of its code."""

import re
from collections.abc import Collection, Iterator
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from rapport_bots.markdown.parser import clean, parse_blocks, parse_inline
from rapport_bots.registry import traits_of
from rapport_graph.citations import OPENING
from rapport_memory.forgetting.redaction import Span, overlaps
from rapport_memory.refs import Platform

REMOVED = "(unverified link removed)"

_KEY = re.compile(r"\b[a-z]\d+\b")
# Models join several labels in one pair of brackets, and put round ones around them.
_BRACKETED = rf"{re.escape(OPENING)}[\w ,;:…]*\]"
_LABEL = re.compile(
    rf"(?:(?<=\S)[ \t]+)?(?:\((?:{_BRACKETED}[,; ]*)+\)|{_BRACKETED}(?:[,;](?= ?\[src:))?"
    rf"|{re.escape(OPENING)}[\w,;:]*$)",
    re.MULTILINE,
)
_UNFINISHED = re.compile(
    r"(?:\[(?:s(?:r(?:c(?::[\w ,;:]*)?)?)?)?|(?<=\()\[src:[\w ,;:\[\]]*|https?(?::[!-~]*)?)\Z"
)
_LONGEST_UNFINISHED = 300


class _Cut(NamedTuple):
    start: int
    end: int
    put: str = ""
    keys: tuple[str, ...] = ()


def finished_part(text: str) -> str:
    """Leave off the end of a growing text, if that may become a label or a permalink."""
    unfinished = _UNFINISHED.search(text, max(0, len(text) - _LONGEST_UNFINISHED))
    return text[: unfinished.start()] if unfinished else text


def without_labels(text: str, prompts: Collection[str]) -> tuple[str, list[tuple[int, str]]]:
    """Remove labels, and permalinks that no prompt had. List the labels' keys by offset."""
    if OPENING not in text and "](" not in text and not _permalink().search(text):
        return text, []
    source = clean(text)
    code, links = _code_and_links(source)
    cuts = [
        _Cut(*found.span(), keys=tuple(_KEY.findall(found[0])) if "]" in found[0] else ())
        for found in _LABEL.finditer(source)
    ]
    cuts += _made_up_links(source, links, prompts)
    plain, keys, at = "", list[tuple[int, str]](), 0
    for start, end, put, cited in sorted(cuts):
        if start >= at and not overlaps((start, end), code):
            plain += source[at:start] + put
            keys += [(len(plain), key) for key in cited]
            at = end
    return plain + source[at:], keys


def _made_up_links(source: str, links: dict[Span, str], prompts: Collection[str]) -> Iterator[_Cut]:
    """Keep the words of a link that has some, and put a note in place of a bare address."""
    written = list(_permalink().finditer(source))
    targets = {span: found for span, url in links.items() if (found := _permalink().match(url))}
    if not (written or targets):
        return
    known = {found["place"] for text in prompts for found in _permalink().finditer(text)}
    for (start, end), target in targets.items():
        if target["place"] not in known:
            yield from (_Cut(start, start + 1), _Cut(source.rindex("](", start, end), end))
    yield from (_Cut(*found.span(), REMOVED) for found in written if found["place"] not in known)


def _code_and_links(source: str) -> tuple[list[Span], dict[Span, str]]:
    """Find where the code is, and the links that have words, with their targets."""
    starts = [0, *accumulate(len(line) + 1 for line in source.split("\n"))]
    code: list[Span] = []
    links: dict[Span, str] = {}
    for block in parse_blocks(source):
        first, last = starts[block.lines.start], starts[block.lines.stop] - 1
        if block.is_code:
            code.append((first, last))
            continue
        for token in parse_inline(source[first:last]):
            start, end = token.meta.get("span", (0, 0))
            if token.type == "code_inline":
                code.append((first + start, first + end))
            elif token.type == "link_open" and token.markup != "autolink":
                links[first + start, first + end] = str(token.attrs["href"])
    return code, links


@cache
def _permalink() -> re.Pattern[str]:
    places = "|".join(filter(None, (traits_of(each).permalink_pattern for each in Platform)))
    return re.compile(
        rf"<?(?:https?://)?(?<![\w.-])(?P<place>{places})(?:[?/#][\w=&%./-]*\w)?>?", re.IGNORECASE
    )
