"""Recognise words in their other forms, in any script."""

import unicodedata
from collections.abc import Set

from rapport_memory.recall.terms import roots_of, terms_of

_SHORTEST_ROOT = 3
_LONGEST_ROOT = 24


def keywords_in(text: str) -> set[str]:
    """List a text's terms and symbols, each cut to the root that its other forms begin with."""
    return set(map(root_of, terms_of(text))) | symbols_in(text)


class KeywordFinder:
    """Finds keywords in many texts, stemming each distinct word once."""

    def __init__(self) -> None:
        self._forms: dict[str, frozenset[str]] = {}

    def find(self, text: str, keywords: Set[str]) -> set[str]:
        """Return the keywords that a text holds, in any form."""
        found: set[str] = set()
        for word in set(text.split()) if keywords else ():
            if (forms := self._forms.get(word)) is None:
                forms = self._forms[word] = forms_of(word)
            if not forms.isdisjoint(keywords):
                found |= forms & keywords
        return found


def forms_of(word: str) -> frozenset[str]:
    """List the keywords that a word is a form of."""
    forms = symbols_in(word).union(() if word.isascii() else roots_of(word))
    for term in terms_of(word):
        forms.add(term)
        if term.isalpha():  # "smoke" is in "smoker", but "car" is not in "carpet"
            shortest = _SHORTEST_ROOT + term.isascii()
            forms.update(term[:end] for end in range(shortest, min(len(term), _LONGEST_ROOT)))
    return frozenset(forms)


def keywords_held(text: str) -> set[str]:
    """List every keyword that a text holds, but no Latin one that only begins a longer word."""
    others = (form for word in set(text.split()) if not word.isascii() for form in forms_of(word))
    return {*terms_of(text), *(form for form in others if not form.isascii())}


def root_of(term: str) -> str:
    """The stemmer knows English alone, so other alphabets lose what may be an ending."""
    if term.isascii() or not term.isalpha():
        return term
    return term[: min(max(_SHORTEST_ROOT, len(term) - 2), _LONGEST_ROOT - 1)]


def symbols_in(text: str) -> set[str]:
    return {each for each in set(text) if unicodedata.category(each) == "So"}
