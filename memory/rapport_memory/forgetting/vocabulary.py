"""What is distinctive in a sentence, in any script: its names, numbers and rare words."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from rapport_memory.recall.keywords import forms_of, root_of, symbols_in
from rapport_memory.recall.terms import fold, terms_of

RARE_USES, RARE_SHARE = 2, 0.01  # a word is rare in up to so many texts, plus this share of them
RUN = 3  # terms
SAMPLES = 9
CACHED_WORDS = 30_000

_HAN, _KATAKANA, _HANGUL = "\u3400-\u9fff", "\u30a1-\u30fa\u30fc", "\uac00-\ud7af"
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u309f"  # and alphabetic, as Thai is
_SCRIPTS = (_HAN, _KATAKANA, _HANGUL, _UNSPACED)
_BREAKS = r'\s"“”«»(){}\[\]<>|=*;!?`\u3000-\u303f，！？：；（）'
_WORD = re.compile("|".join([*map("[{}]+".format, _SCRIPTS), f"[^{_BREAKS}{''.join(_SCRIPTS)}]+"]))
_DIGIT = re.compile(r"\d")
_SCRIPT = re.compile("|".join(map("([{}])".format, _SCRIPTS)))


class Word(NamedTuple):
    terms: tuple[str, ...]
    forms: frozenset[str]  # the terms that it counts as a use of: "smoker" is one of "smoke"
    codes: tuple[str, ...] = ()  # those of its terms that are a number, a code or an address
    is_capitalized: bool = False
    name: tuple[str, ...] = ()  # its terms inside a sentence, if that makes it a name: "Li" has one


class Wording(NamedTuple):
    """A sentence's terms. Particles, such as words of two letters, are left out."""

    sequence: tuple[str, ...]
    terms: frozenset[str]
    names: frozenset[str]  # capitalised inside the sentence; and numbers, codes and addresses
    opening: frozenset[str]  # capitalised as its first word, which may or may not be a name

    def runs(self) -> Iterator[tuple[str, ...]]:
        return zip(*(self.sequence[start:] for start in range(RUN)), strict=False)


class Vocabulary:
    """Reads texts, and knows which words are rare in a room: those that its talk seldom uses."""

    def __init__(self) -> None:
        self._word = lru_cache(CACHED_WORDS)(_word)  # it holds words, so it ends with the erasure
        self._uses: Counter[str] = Counter()
        self._texts = 0
        self.samples: list[str] = []  # a few texts of that talk

    def learn(self, texts: Iterable[str]) -> None:
        for text in texts:
            self._uses.update(self.forms(text))
            self._texts += 1
            if len(self.samples) < SAMPLES and self._texts % 3 == 0:
                self.samples.append(text)

    def is_rare(self, term: str) -> bool:
        return self._uses[term] <= RARE_USES + RARE_SHARE * self._texts

    def is_unheard_of(self, term: str) -> bool:
        return not self._uses[term]

    def forms(self, text: str) -> set[str]:
        """List the terms that a text uses, in any form."""
        return set[str]().union(*[self._word(word).forms for word in _WORD.findall(text)])

    def wording(self, sentence: str) -> Wording:
        words = list(map(self._word, _WORD.findall(sentence)))
        sequence = tuple(
            term for at, word in enumerate(words) for term in (at and word.name) or word.terms
        )
        names = {code for word in words for code in word.codes}
        if not sentence.isupper():
            names.update(term for word in words[1:] for term in word.name)
        opening = words[0].terms if words and words[0].is_capitalized else ()
        return Wording(sequence, frozenset(sequence), frozenset(names), frozenset(opening))


def _word(word: str) -> Word:
    if script := _SCRIPT.match(word):
        return _unspaced(fold(word), _SCRIPTS[(script.lastindex or 1) - 1])
    word = word.strip(".,:'’_~-")
    parts, is_acronym = terms_of(word), word.isupper() and len(word) > 1
    terms = [root_of(part) for part in parts if len(part) > 2 or _DIGIT.search(part) or is_acronym]
    codes = [term for term in terms if len(term) > 2 and _DIGIT.search(term)]
    if len(parts) > 1 and re.search(r"[\d@]", word) and len(whole := "".join(parts)) > 2:
        codes.append(whole)  # so "4,821" is "4821"
    terms = list(dict.fromkeys([*terms, *codes, *sorted(symbols_in(word))]))
    is_capitalized = word[:1].isupper()
    name = (terms or parts * (len(word) > 1)) if is_capitalized else ()
    forms = forms_of(word).union(terms)
    return Word(tuple(terms), forms, tuple(codes), is_capitalized, tuple(name))


def _unspaced(run: str, script: str) -> Word:
    """Where no spaces part the words, take every stretch that is about as long as one."""
    if script == _KATAKANA:
        terms = [run]
    elif script == _HANGUL:  # spaced, but with endings glued on
        terms = [run[:2]] * (len(run) > 1)
    elif script == _HAN:
        terms = [run[at : at + 2] for at in range(max(1, len(run) - 1))]
    else:
        terms = [run[at : at + 4] for at in range(len(run) - 3)]
    return Word(tuple(terms), frozenset([*terms, *(run if script == _HAN else ())]))
