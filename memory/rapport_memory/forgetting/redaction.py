"""Cut a statement out of its author's messages, and leave the rest as it was."""

import re
from collections.abc import Iterable, Sequence

from rapport_memory.recall.keywords import keywords_in
from rapport_memory.recall.terms import terms_of
from rapport_memory.records import Fact

GAP = "[…]"

Span = tuple[int, int]

_CLAUSE = re.compile(r"(?:(?!\s(?:and|but)\s)(?:[^\n.!?;。！？；，]|[.!?;](?=\S)))+", re.IGNORECASE)
_TOKEN = re.compile(r"[A-Za-z0-9]+(?:[-_.@][A-Za-z0-9]+)*")
_CODE = re.compile(r"(?=.*[A-Za-z])(?=.*\d).{6}|.*\d{5}|.*@")
_GAPS = re.compile(rf"{re.escape(GAP)}(?:\s*{re.escape(GAP)})+")


class ErasedStatement:
    """A fact's words, as they are recognised when its owner says them again."""

    def __init__(self, fact: Fact) -> None:
        self.quote = fact.quote
        name = set(terms_of(fact.speaker)) - set(terms_of(fact.quote))
        wordings = [set(terms_of(fact.quote)), set(terms_of(fact.text)) - name]
        self._wordings = [terms for terms in wordings if terms]
        self._codes = _codes(f"{fact.quote} {fact.text}")
        keywords = keywords_in(f"{fact.quote} {fact.text}")
        self.keywords = keywords - name or keywords

    def said_in(self, text: str) -> list[Span]:
        """Find the clauses that hold all of its terms, or a code or address from it."""
        spans = [found.span() for found in _CLAUSE.finditer(text) if self._is_said(found[0])]
        if len(self.quote.split()) > 1 or len(terms_of(self.quote)) > 1:
            spans += find(self.quote, text)
        return spans

    def _is_said(self, clause: str) -> bool:
        terms = set(terms_of(clause))
        # One term says little: "I still smoke" repeats "I smoke", "Is smoking allowed?" does not.
        is_alike = len(terms) <= 2 and _words(self.quote) <= _words(clause)
        return bool(self._codes & _codes(clause)) or any(
            wording <= terms and (len(wording) > 1 or is_alike) for wording in self._wordings
        )


def find(quote: str, text: str) -> list[Span]:
    """Find a quote, whatever its case and spacing, but not inside longer words."""
    if not has_words(quote):
        return []
    words = r"\s+".join(map(re.escape, quote.split()))
    start = "(?<![a-z0-9])" if re.match("[A-Za-z0-9]", quote.strip()) else ""
    end = "(?![a-z0-9])" if re.match("[A-Za-z0-9]", quote.strip()[-1]) else ""
    return [found.span() for found in re.finditer(start + words + end, text, re.IGNORECASE)]


def cut(text: str, spans: Iterable[Span], within: Span | None = None) -> str:
    """Put a gap in place of each span, in a text or in one part of it."""
    at, stop = within or (0, len(text))
    pieces = []
    for start, end in sorted(_trimmed(text, span) for span in spans):
        if end > at and start < stop:
            pieces += [text[at:start], GAP]
            at = end
    return _GAPS.sub(GAP, "".join([*pieces, text[at:stop]]))


def overlaps(span: Span, others: Sequence[Span]) -> bool:
    return any(start < span[1] and span[0] < end for start, end in others)


def has_words(text: str) -> bool:
    return bool(text.replace(GAP, "").strip(" \t\n.,;:!?。，！？"))


def _trimmed(text: str, span: Span) -> Span:
    part = text[span[0] : span[1]]
    return span[1] - len(part.lstrip()), span[0] + len(part.rstrip())


def _codes(text: str) -> set[str]:
    return {token.lower() for token in _TOKEN.findall(text) if _CODE.match(token[:100])}


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
