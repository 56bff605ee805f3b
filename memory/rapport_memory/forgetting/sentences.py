"""Split a text into the pieces that it can lose: sentences, list items, table rows, code lines."""

import re
from collections.abc import Iterator, Set

from rapport_memory.forgetting.redaction import Span, cut, has_words

_LINE = re.compile(r"[^\n]+")
_FENCE = re.compile(r"\s*(?:`{3,}|~{3,})(?:[\w+#-]*\s*$)?(?!.*(?:```|~~~))")
_MARKERS = re.compile(r"\s*(?:(?:[-*+>•]|#{1,6}|\d{1,3}[.)])\s+)*")
_END = re.compile(r"""[.!?…؟۔।]["'”’)\]*_]{0,4}\s+|[。！？][」』”）]?""")


def sentences_in(text: str) -> list[str]:
    return [text[start:end] for start, end in _spans(text)]


def sentence_spans(text: str) -> list[Span]:
    return list(_spans(text))


def without(text: str, lost: Set[str]) -> str:
    """Put a gap in place of each of these sentences, and leave all else as it is."""
    spans = [(start, end) for start, end in _spans(text) if text[start:end] in lost]
    return cut(text, spans) if spans else text


def _spans(text: str) -> Iterator[Span]:
    is_code = False
    for line in _LINE.finditer(text):
        fence = _FENCE.match(line[0])
        is_code ^= bool(fence)
        lead = fence or (None if is_code else _MARKERS.match(line[0]))
        start = line.start() + (lead.end() if lead else 0)
        is_whole = is_code or text.startswith("|", start)
        ends = [] if is_whole else [end.end() for end in _END.finditer(text, start, line.end())]
        for end in [*ends, line.end()]:
            if has_words(piece := text[start:end]):
                yield end - len(piece.lstrip()), start + len(piece.rstrip())
            start = end
