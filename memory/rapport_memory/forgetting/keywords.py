"""The words by which a statement is recognised when a reply repeats it."""

import unicodedata
from collections.abc import Set

from rapport_memory.recall.terms import terms_of

# Words that frame a statement, or fill any reply, and give nothing away by themselves.
_COMMONPLACE = frozenset(
    terms_of(
        """actually always another answer anything ask back based because before best better call
        come day enjoy even ever every favorite favourite feel find first get give go good great
        hello help here hey hi keep kind know last let like little live look lot love make many
        may maybe mean more most move much must name need never new next note now often ok okay one
        only other own people person please prefer question really remember right say see something
        sorry start still sure take tell thank thing think time today try use user usually want way
        well work year yes"""
    )
) | frozenset("我你您他她它们的了是在有和不很也都就这那个一吗呢吧好要会")

_SHORTEST_ROOT = 3
_LONGEST_ROOT = 24


def keywords_in(text: str, *, plain_too: bool = False) -> set[str]:
    """Pick a text's distinctive terms, each cut to the root that its other forms begin with."""
    terms = {term for term in terms_of(text) if plain_too or _is_telling(term)}
    return {_root(term) for term in terms} | _symbols(text)


class KeywordFinder:
    """Finds keywords in many texts, stemming each distinct word once."""

    def __init__(self) -> None:
        self._forms: dict[str, frozenset[str]] = {}

    def find(self, text: str, keywords: Set[str]) -> set[str]:
        """Return the keywords that a text holds, in any form."""
        found: set[str] = set()
        for word in set(text.split()) if keywords else ():
            if (forms := self._forms.get(word)) is None:
                forms = self._forms[word] = _forms_of(word)
            if not forms.isdisjoint(keywords):
                found |= forms & keywords
        return found


def _forms_of(word: str) -> frozenset[str]:
    forms = _symbols(word)
    for term in terms_of(word):
        forms.add(term)
        if term.isalpha():  # "smoke" is in "smoker", but "car" is not in "carpet"
            shortest = _SHORTEST_ROOT + term.isascii()
            forms.update(term[:end] for end in range(shortest, min(len(term), _LONGEST_ROOT)))
    return frozenset(forms)


def _is_telling(term: str) -> bool:
    is_particle = term.islower() and len(term) <= (1 if term.isascii() else 2)
    return not is_particle and term not in _COMMONPLACE


def _root(term: str) -> str:
    """The stemmer knows English alone, so other alphabets lose what may be an ending."""
    if term.isascii() or not term.isalpha():
        return term
    return term[: min(max(_SHORTEST_ROOT, len(term) - 2), _LONGEST_ROOT - 1)]


def _symbols(text: str) -> set[str]:
    return {each for each in set(text) if unicodedata.category(each) == "So"}
