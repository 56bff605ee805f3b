"""How two statements relate, as far as their words show. Every rule is the same both ways."""

import re
from dataclasses import dataclass
from typing import Self

from rapport_memory.learning.words import CHANGE, DISLIKING, LIKING, NEGATION, any_of, words_of
from rapport_memory.recall.terms import terms_of

_FILLER = any_of(
    """a an the am is are do does i really very absolutely also still just now nowadays currently
    actually anymore any_more longer these_days again called named please"""
)
_SYNONYMS = {
    **dict.fromkeys(["mum", "mom"], "mother"),
    **{"dad": "father", "grandma": "grandmother", "grandpa": "grandfather", "kids": "children"},
    **{word: str(n) for n, word in enumerate(["two", "three", "four", "five", "six"], 2)},
}
_ONE_AT_A_TIME = ("my", "work", "liv", "dat")  # stems that open a frame with room for one value
_STOPPED = any_of("stopped quit gave_up")
_ATTRIBUTE = re.compile(r"my ((?:\w+ ){1,4}?)(?:is|are) ")
_RELATIVE = re.compile(r"my (\w+)")
_NUMBERED = any_of("birthday address number age salary postcode")
_FAVOURITE = re.compile(r"my favou?rite (?:\w+ ){1,2}is (?:now )?(?!\w+(?:ing|ed)\b|on |in |out )")


@dataclass(frozen=True)
class ParsedStatement:
    """A statement with its polarity taken out: "I hate olives" reads as not "like olives"."""

    words: tuple[str, ...]
    terms: frozenset[str]
    negative: bool
    tells_of_change: bool
    attribute: str  # "favourite colour", in "My favourite colour is red"
    is_only_value: bool  # the attribute has one value at a time, and this gives it
    subject: str  # "brother", in "My brother hates jazz"

    @classmethod
    def of(cls, text: str) -> Self:
        words = words_of(LIKING.sub(_like, DISLIKING.sub("not like", text)))
        plain = " ".join(_SYNONYMS.get(word, word) for word in words)
        core, negations = NEGATION.subn("", _STOPPED.sub("not", plain))
        core = _FILLER.sub("", core if negations == 1 else plain)
        attribute, subject = _ATTRIBUTE.match(plain), _RELATIVE.match(plain)
        return cls(
            tuple(word if len(word) < 4 else _stem(word) for word in core.split()),
            frozenset(terms_of(core)),
            negations > 0,
            bool(CHANGE.search(text)),
            attribute[1] if attribute else "",
            bool(
                _FAVOURITE.match(plain)
                or (attribute and _NUMBERED.search(attribute[1]) and re.search(r"\d", plain))
            ),
            subject[1] if subject else "",
        )

    def repeats(self, other: Self) -> bool:
        return bool(self.words) and (self.words, self.negative) == (other.words, other.negative)

    def contradicts(self, other: Self) -> bool:
        if self.words == other.words:
            return bool(self.words) and self.negative != other.negative
        are_single = self.is_only_value and other.is_only_value
        is_denied = self.negative or other.negative
        return are_single and self.attribute == other.attribute and not is_denied

    def may_repeat(self, other: Self) -> bool:
        """Say whether to believe a model that calls the two the same."""
        if self._differs_in_subject(other) or _numbers(self.terms) != _numbers(other.terms):
            return False
        return not self._is_parallel(other) and not (
            self.terms == other.terms and self.negative != other.negative
        )

    def may_contradict(self, other: Self) -> bool:
        """Say whether to believe a model that says the two cannot both hold."""
        if self._differs_in_subject(other):
            return False
        if self.tells_of_change or other.tells_of_change or not self._is_parallel(other):
            return True
        shared = (self.terms & other.terms) - {"like"}
        return bool(
            self.words[0] in _ONE_AT_A_TIME
            or (shared and self.negative != other.negative)
            or (shared and _numbers(self.terms) and _numbers(other.terms))
        )

    def _differs_in_subject(self, other: Self) -> bool:
        """Keep "My brother hates jazz" apart from "I hate jazz" and "My aunt hates jazz"."""
        one, two = ({*terms_of(each.subject)} for each in (self, other))
        says_the_same = (self.terms & other.terms) - {"like"}
        return bool(says_the_same) and not (one <= other.terms and two <= self.terms)

    def _is_parallel(self, other: Self) -> bool:
        """Tell "I play cello" and "I play chess": the same frame around something else."""
        return self.words[:1] == other.words[:1] and bool(
            self.terms - other.terms and other.terms - self.terms
        )


def _like(found: re.Match[str]) -> str:
    return found[0] if found[0].lower().startswith("favo") else "like"


def _stem(word: str) -> str:
    """Level "smokes" and "smoking", but keep the past tense apart."""
    return re.sub(r"(?:ing|es|e|s)$", "", word)


def _numbers(terms: frozenset[str]) -> set[str]:
    return {term for term in terms if any(map(str.isdigit, term))}
