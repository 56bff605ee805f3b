"""Split a message into the queries that it holds, so that what it pastes drowns no question."""

import re

LONG_CHARACTERS = 400  # a longer message may hold a paste, and a longer part is one
MAX_PARTS = 4
_PASTED = re.compile(r"```.*?```|^>[^\n]*", re.DOTALL | re.MULTILINE)
_PARAGRAPH_END = re.compile(r"\n[^\S\n]*\n")
_SENTENCE_END = re.compile(r"(?<=[.!?؟])\s+|(?<=[。！？])|\n")
_ASKS = ("?", "？", "؟")


def subqueries(text: str) -> list[str]:
    """List the parts to search for by themselves, and last the whole message.

    Those are its questions. A long message may ask without a question mark: at its start, at its
    end, or in a short paragraph of its own. Parts near either end go first.
    """
    paragraphs = _pieces(_PARAGRAPH_END, _PASTED.sub("\n\n", text))
    sentences = [each for paragraph in paragraphs for each in _pieces(_SENTENCE_END, paragraph)]
    questions = _from_the_ends([each for each in sentences if each.endswith(_ASKS)])
    if len(text) <= LONG_CHARACTERS:
        parts = questions if len(questions) > 1 else []
    else:
        short = [each for each in paragraphs if len(each) <= LONG_CHARACTERS // 2]
        ends = [
            paragraphs[end] if paragraphs[end] in short else sentences[end]
            for end in ((0, -1) if sentences else ())
        ]
        parts = [*questions[:2], *ends, *questions[2:], *_from_the_ends(short)]
    parts = [each for each in dict.fromkeys(parts) if len(each) <= LONG_CHARACTERS]
    return [*parts[:MAX_PARTS], text]


def _pieces(boundary: re.Pattern[str], text: str) -> list[str]:
    return [piece.strip() for piece in boundary.split(text) if any(map(str.isalpha, piece))]


def _from_the_ends(items: list[str]) -> list[str]:
    places = sorted(range(len(items)), key=lambda at: min(at + 0.5, len(items) - 1 - at))
    return [items[at] for at in places]
