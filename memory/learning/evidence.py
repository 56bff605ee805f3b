"""Decide whether a message says what a model claims that it says.

A fact is stored in the model's wording only where that says the same as the author's. Where it
is about the same thing but says more, less or otherwise, the author's wording is stored.
"""

import re
from collections.abc import Sequence

from memory.learning.clauses import Clause, clauses_of
from memory.learning.own_words import HIDDEN, own_words
from memory.learning.slots import kind_of, slot_of
from memory.learning.statements import MAX_FACT_CHARACTERS, Proposal, Statement
from memory.learning.words import FIRST_PERSON, any_of, words_of
from memory.recall.terms import terms_of

# Confidence, by how far a fact's text is from its quote.
VERBATIM, REWORDED, COMPLETED = 0.95, 0.85, 0.7
SHARED_TERMS = 0.5  # a proposal with less in common with its quote is about something else

_GRAMMAR = frozenset(words_of("a an the i am is are do does have has also just really very user"))
_PRONOUN = any_of("he she it they his her its their him them this that")
_AUTHOR = {"my": "i", "me": "i"}


class Evidence:
    """One message, and the question of the bot's that it answers, if any."""

    def __init__(self, text: str, question: str = "") -> None:
        self.own = own_words(text)
        self._question = question
        self._clauses = clauses_of(self.own)

    def accept(self, proposal: Proposal) -> Statement | None:
        """Turn a proposal into a statement that the message supports, or refuse it."""
        span = self._find(proposal.quote) or self._find(proposal.text)
        run = self._carrying(proposal.text, *span) if span else []
        if not run or not all(clause.stated for clause in run):
            return None
        quote = self.own[run[0].start : run[-1].end]
        worded = self._word(" ".join(proposal.text.split()), quote, run[0])
        if worded is None or HIDDEN in quote or len(quote) > MAX_FACT_CHARACTERS:
            return None
        text, confidence = worded
        slot = slot_of(text, proposal.slot)
        return Statement(text, quote, kind_of(text, slot, proposal.kind), slot, confidence)

    def _find(self, quote: str) -> tuple[int, int] | None:
        """Find a quote, whatever a model did to its case, spacing and punctuation."""
        words = re.findall(r"\w+", quote[: 4 * MAX_FACT_CHARACTERS])
        pattern = rf"[^\w{HIDDEN}]+".join(map(re.escape, words))
        found = re.search(rf"(?<![a-z]){pattern}(?![a-z])", self.own, re.IGNORECASE)
        return found.span() if words and found else None

    def _carrying(self, text: str, start: int, end: int) -> Sequence[Clause]:
        """Narrow a quote to the fewest whole clauses that hold what it shares with a text."""
        run = [clause for clause in self._clauses if clause.start < end and start < clause.end]
        wanted = set(terms_of(text))
        held = [wanted.intersection(terms_of(clause.text)) for clause in run]
        shared = set().union(*held)
        for length in range(1, len(run) + 1):
            for first in range(len(run) - length + 1):
                if shared and shared == set().union(*held[first : first + length]):
                    return run[first : first + length]
        return []

    def _word(self, text: str, quote: str, first: Clause) -> tuple[str, float] | None:
        """Choose a fact's text, and say how sure it is."""
        if self._completes(text, quote, first):
            return text.rstrip("."), COMPLETED
        if not self._stands_alone(quote, first):
            return None
        if words_of(text) != words_of(quote) and _gist(text) == _gist(quote):
            return text.rstrip("."), REWORDED
        terms = set(terms_of(text)) - {"user"}
        if len(terms.intersection(terms_of(quote))) >= SHARED_TERMS * len(terms):
            return " ".join(quote.split()), VERBATIM
        return None

    def _completes(self, text: str, quote: str, first: Clause) -> bool:
        """Say whether a text is a fragment, completed by the words that it goes on from."""
        if FIRST_PERSON.match(quote) or words_of(text) == words_of(quote):
            return False
        index = self._clauses.index(first)
        earlier = [clause.text for clause in self._clauses[:index][-2:] if clause.stated]
        said = _gist(_PRONOUN.sub("", quote, 1) if _PRONOUN.match(quote) else quote)
        written = _gist(text)
        if not said or written[-len(said) :] != said or not FIRST_PERSON.search(text):
            return False
        lead = written[: -len(said)]
        if _PRONOUN.match(quote):
            return bool(lead) and any(_is_within(lead, _gist(each)) for each in earlier)
        if earlier and self._clauses[index - 1].sentence == first.sentence:
            return any(
                FIRST_PERSON.match(each)
                and _gist(each)[: len(lead)] == lead
                and (lead or words_of(each)[0] == "i")
                for each in earlier[-1:]
            )
        asked = {*terms_of(self._question), *terms_of(quote)}
        return bool(self._question) and asked.issuperset(terms_of(text))

    def _stands_alone(self, quote: str, first: Clause) -> bool:
        """Say whether a quote would mean the same to someone who read nothing else."""
        if FIRST_PERSON.search(quote):
            return True
        return not _PRONOUN.match(quote) and (len(words_of(quote)) > 1 or not quote.isascii())


def _gist(text: str) -> list[str]:
    """List the words that carry a claim, in order. Tense, negation and who is meant all count."""
    words = [_AUTHOR.get(word, word) for word in words_of(text) if word not in _GRAMMAR]
    return [word.removesuffix("s") if len(word) > 3 else word for word in words]


def _is_within(part: list[str], whole: list[str]) -> bool:
    return set(part) - {"i"} <= set(whole)
