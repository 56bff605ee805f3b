"""Find the sentences of a text that mention some words."""

from collections.abc import Set

from rapport_memory.forgetting.redaction import Span
from rapport_memory.forgetting.sentences import sentence_spans
from rapport_memory.recall.keywords import KeywordFinder, keywords_in
from rapport_memory.recall.terms import terms_of
from rapport_memory.text import unescaped

MORE_SENTENCES = 2  # than were typed, over which the words may be spread


class Words:
    """What someone typed to have it erased from everyone's texts. It is false without a term.

    A word in Latin letters is found in its inflections, but not inside a longer one.
    """

    def __init__(self, typed: str) -> None:
        self._keywords = keywords_in(typed)
        self._longest_run = len(sentence_spans(typed)) + MORE_SENTENCES
        self._finder = KeywordFinder()
        self._stems = {keyword for keyword in self._keywords if keyword.isascii()}
        # The index has no symbols, nor the beginnings by which other alphabets' words are matched.
        pairs = {keyword for keyword in self._keywords if len(keyword) < 3 and keyword.isalpha()}
        self.indexed_terms = self._stems | pairs

    def __bool__(self) -> bool:
        return bool(self._keywords)

    def are_in(self, text: str) -> bool:
        return bool(self.spans(text))

    def spans(self, text: str) -> list[Span]:
        """Find the sentences that hold all the words, alone or together with their neighbours.

        What is left without them mentions the words no more.
        """
        if not self or self._held(text) != self._keywords:
            return []
        left = [(span, self._held(text[span[0] : span[1]])) for span in sentence_spans(text)]
        found: list[Span] = []
        length = 1
        while length <= self._longest_run and self._are_all(left):
            taken: set[Span] = set()
            for start in range(len(left)):
                if self._are_all(run := left[start : start + length]):
                    taken.update(span for span, held in run if held)
            found += taken
            left = [each for each in left if each[0] not in taken]
            length = 1 if taken else length + 1  # a gap makes new neighbours
        return sorted(found)

    def _are_all(self, sentences: list[tuple[Span, Set[str]]]) -> bool:
        return self._keywords == set[str]().union(*(held for _, held in sentences))

    def _held(self, text: str) -> Set[str]:
        plain = f"{text} {unescaped(text)}" if "\\" in text else text
        found = self._finder.find(plain, self._keywords)
        return found - self._stems.difference(terms_of(plain)) if found & self._stems else found
