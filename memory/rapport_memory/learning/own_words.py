"""A message's own words, which leave out block quotes, code and secrets, and quotes within them."""

import re
import unicodedata
from functools import cached_property, lru_cache

from rapport_memory.secrets import find_secrets

HIDDEN = "\0"  # no stored message holds it
GAP = "[…]"

Span = tuple[int, int]

_BLOCK = re.compile(
    r"""``` .*? (?:```|\Z)
    | ^[ \t]* ~~~ [\w \t]* \n .*? (?:^[ \t]*~~~|\Z)
    | ^[ \t]* (?:>>>|&gt;&gt;&gt;) .*
    | ^[ \t]* (?:>|&gt;) [^\n]*
    | \[ (?:secret|…) \]""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_INLINE_CODE = re.compile(r"`[^`\n]+`")
# What a model changes without meaning to when it copies: the style of marks, and emphasis.
_MARKS = str.maketrans("‘’“”„–—。、", '\'\'"""--.,', "*_~")
_STOPS = ".,;:!?"


class OwnWords:
    """A message with `HIDDEN` in place of each character that is quoted, code or secret."""

    def __init__(self, message: str) -> None:
        secrets = find_secrets(message)
        self.secrets = [message[start:end] for start, end in secrets]
        own = _hide(message, secrets)
        self.text = _hide(own, [block.span() for block in _BLOCK.finditer(own)])

    @property
    def readable(self) -> str:
        """The text with a gap for what is hidden."""
        return re.sub(rf"{HIDDEN}[\s{HIDDEN}]*(?<={HIDDEN})", GAP, self.text).strip()

    def find(self, quote: str) -> Span | None:
        """Find where the author wrote a quote, whatever its case, spacing and style of marks."""
        wanted, (folded, places) = plain(quote), self._folded
        if HIDDEN in wanted or not re.search(r"\w", wanted):
            return None
        at = folded.find(wanted)
        while at >= 0:
            start, end = places[at], places[at + len(wanted) - 1] + 1
            is_code = any(first < start and end < last for first, last in self._inline_code)
            if not (is_code or self._splits_word(start) or self._splits_word(end)):
                return start, end
            at = folded.find(wanted, at + 1)
        return None

    @cached_property
    def _folded(self) -> tuple[str, list[int]]:
        """The text as `plain` writes it, with the place that each character came from."""
        forms = {each: _fold(each) for each in set(self.text)}
        places = [at for at, each in enumerate(self.text) for _ in forms[each]]
        return "".join(map(forms.__getitem__, self.text)), places

    @cached_property
    def _inline_code(self) -> list[Span]:
        return [found.span() for found in _INLINE_CODE.finditer(self.text)]

    def _splits_word(self, at: int) -> bool:
        """Only scripts with case are judged. Others join words, or attach particles to them."""
        pair = self.text[max(at - 1, 0) : at + 1]
        return len(pair) == 2 and all(each.lower() != each.upper() for each in pair)


def worth_learning(message: str) -> bool:
    """Say whether a message has any words of its author's own."""
    return bool(re.search(r"\w", OwnWords(message).text))


def plain(text: str) -> str:
    """Reduce a text to what two copies of it must have in common."""
    return "".join(map(_fold, text)).strip(_STOPS)


def _hide(text: str, spans: list[Span]) -> str:
    """Hide spans that are in order and apart. All else keeps its place."""
    pieces, at = [], 0
    for start, end in spans:
        pieces += [text[at:start], re.sub(r"[^\n]", HIDDEN, text[start:end])]
        at = end
    return "".join([*pieces, text[at:]])


@lru_cache(maxsize=8192)  # learning folds every character of all the facts that it compares with
def _fold(character: str) -> str:
    return "".join(unicodedata.normalize("NFKD", character).casefold().translate(_MARKS).split())
