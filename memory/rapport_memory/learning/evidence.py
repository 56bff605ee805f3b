"""Decide whether a message says what a model claims that it says.

A proposal only points at clauses. What is stored is each whole clause in its author's words, so
that no "not", "used to" or "my sister" can be dropped. The model's wording is taken only where
it completes a fragment with words that are there to be checked.
"""

import re
from collections.abc import Iterator

from rapport_memory.learning.clauses import Clause, clauses_of
from rapport_memory.learning.own_words import HIDDEN, own_words
from rapport_memory.learning.remarks import is_lasting
from rapport_memory.learning.slots import kind_of, slot_of
from rapport_memory.learning.statements import MAX_FACT_CHARACTERS, Proposal, Statement
from rapport_memory.learning.voice import in_own_voice
from rapport_memory.learning.words import (
    ANY_FIRST_PERSON,
    FIRST_PERSON,
    INSTRUCTION,
    NEGATION,
    VERB,
    any_of,
    words_of,
)
from rapport_memory.recall.terms import terms_of

# Confidence, by how a fact's text was come by.
VERBATIM, CARRIED_OVER, COMPLETED = 0.95, 0.85, 0.7
SHARED_TERMS = 0.5  # a text with less in common with its quote is about something else

_GRAMMAR = frozenset(words_of("a an the i my am is are do does have has also just really very"))
_SOMEONE = any_of("he she they his her their")
_SOMETHING = any_of("it its this that these those which who")
_AUTHOR = any_of("i im ive we ich je j'\\w+ yo eu io ik я", "我(?=[住是在有喜不叫])")
_NEW_SUBJECT = any_of("the a an there (?-i:[A-Z])\\w+")
_NOT_PLAIN = any_of(r"to would \w+'d could should might may will \w+'ll never think thought that")
_I_AM = any_of("i'm im i_am")
_NEXT_PART = re.compile(r", (?=an? |based |living )| (?=(?:based|living) in )")
_ENDS_ON_PRONOUN = re.compile(r"(?:\S+ ){1,4}(?:it|them|there|him|her|that)")
_ORDER = any_of("please so,?_(?:don't|do|never|keep|use|avoid|make|write)")
_THIRD_PERSON = any_of(r"is has does \w+[^s]s")


class Evidence:
    """One message, and the question of the bot's that it answers, if any."""

    def __init__(self, text: str, question: str = "", trusted: bool = False) -> None:
        """A `trusted` model is believed on who speaks, what lasts and what fills a slot."""
        self._trusted = trusted
        self.own = own_words(text)
        self._question = question
        self._clauses = clauses_of(self.own)
        if not trusted:
            self._clauses = in_own_voice(self.own, self._clauses)

    def accept(self, proposal: Proposal) -> list[Statement]:
        """Make a statement of each clause that bears a proposal out. There may be none."""
        quoted = self._find(proposal.quote) or self._find(proposal.text)
        carrying = self._carrying(proposal.text, quoted) or _paraphrased(proposal, quoted)
        return [made for clause in carrying if (made := self._state(clause, proposal))]

    def _find(self, quote: str) -> list[Clause]:
        """Find a quote's clauses, whatever a model did to its case, spacing and punctuation."""
        if not (words := re.findall(r"\w+", quote[: 4 * MAX_FACT_CHARACTERS])):
            return []
        for start, end in self._spans(quote, words):
            touched = [each for each in self._clauses if each.start < end and start < each.end]
            if stated := [each for each in touched if each.stated]:
                return stated
        return []

    def _spans(self, quote: str, words: list[str]) -> Iterator[tuple[int, int]]:
        # Most quotes are exact, and compiling a pattern for one takes longer than all the checks.
        yield from ((each.start, each.end) for each in self._clauses if each.text == quote)
        pattern = rf"[^\w{HIDDEN}]+".join(map(re.escape, words))
        for found in re.finditer(rf"(?<![a-z]){pattern}(?![a-z])", self.own, re.IGNORECASE):
            yield found.span()

    def _carrying(self, text: str, quoted: list[Clause]) -> list[Clause]:
        """Keep the quoted clauses that a text is about."""
        wanted = set(terms_of(text)) - {"user"}
        held = {clause: wanted.intersection(terms_of(clause.text)) for clause in quoted}
        shared = set().union(*held.values())
        if exact := [clause for clause in quoted if shared and held[clause] == shared]:
            carrying = exact[:1]
        else:
            carrying = [clause for clause in quoted if held[clause]]
        if len(shared) >= SHARED_TERMS * len(wanted) or len(carrying) > 1:
            return carrying
        # The rest may come from elsewhere, or the text may be a translation.
        return [
            clause
            for clause in quoted
            if self._completes(text, clause)
            or (text.isascii() and not self._is_english(clause) and len(quoted) == 1)
        ]

    def _is_english(self, clause: Clause) -> bool:
        sentence = " ".join(e.text for e in self._clauses if e.sentence == clause.sentence)
        is_foreign = ANY_FIRST_PERSON.search(sentence) or re.search(r"[^\W\x00-\x7f]", sentence)
        return bool(FIRST_PERSON.search(sentence) or VERB.search(sentence) or not is_foreign)

    def _state(self, clause: Clause, proposal: Proposal) -> Statement | None:
        text = quote = clause.text
        confidence = VERBATIM
        if self._trusted and proposal.slot and (part := _introducing(clause.text, proposal.quote)):
            text, quote = part if _I_AM.match(part) else f"I'm {part}", part
        elif self._completes(proposal.text, clause):
            text, confidence = proposal.text.strip().rstrip("."), COMPLETED
        elif head := self._head(clause):
            if self._is_authors_too(head, clause):
                subject = re.match(r"(?i)(?:i|we)\b", head.text)
                text, confidence = f"{subject[0]} {quote}" if subject else quote, CARRIED_OVER
            else:
                text = quote = self.own[head.start : clause.end]
        elif not self._stands_alone(clause):
            return None
        text = " ".join(text.split())
        if len(text) > MAX_FACT_CHARACTERS or HIDDEN in quote:
            return None
        slot = slot_of(text, proposal.slot, trusted=self._trusted) if quote in clause.text else None
        if not (self._trusted or slot or is_lasting(text, self._lead(clause))):
            return None
        return Statement(text, quote, kind_of(text, slot, proposal.kind), slot, confidence)

    def _lead(self, clause: Clause) -> str:
        """Give the words of a clause's sentence that come before it."""
        first = next(each for each in self._clauses if each.sentence == clause.sentence)
        return self.own[first.start : clause.start]

    def _earlier(self, clause: Clause) -> list[Clause]:
        """List the stated clauses that lead up to one, nearest first."""
        earlier = []
        for each in reversed(self._clauses[: self._clauses.index(clause)]):
            if not each.stated or each.sentence < clause.sentence - 1:
                break
            earlier.append(each)
        return earlier

    def _head(self, clause: Clause) -> Clause | None:
        """Find the clause that names the subject, if this one does not."""
        earlier = self._earlier(clause)
        if _SOMEONE.match(clause.text):
            return next((each for each in earlier if not _SOMEONE.match(each.text)), None)
        if _ENDS_ON_PRONOUN.fullmatch(clause.text):
            return next((each for each in earlier if not _leans_back(each.text)), None)
        if _leans_back(clause.text):
            return next((e for e in earlier if ANY_FIRST_PERSON.search(e.text)), None)
        if _has_subject(clause.text):
            return None
        before = [each for each in earlier if each.sentence == clause.sentence]
        return next((each for each in before if _has_subject(each.text)), next(iter(before), None))

    def _stands_alone(self, clause: Clause) -> bool:
        """Say whether a clause would mean the same to someone who read nothing else."""
        text = clause.text
        if _leans_back(text) or self._lost_its_subject(clause):
            return False
        is_long = len(words_of(text)) > 1
        return (
            is_long
            or not text.isascii()
            or bool(ANY_FIRST_PERSON.search(text) or VERB.search(text))
        )

    def _lost_its_subject(self, clause: Clause) -> bool:
        """Tell "hates jazz" after words that are not evidence, or after a full stop."""
        if not VERB.match(clause.text) or ANY_FIRST_PERSON.search(clause.text):
            return False
        return bool(self._lead(clause) or _THIRD_PERSON.match(clause.text))

    def _is_authors_too(self, head: Clause, clause: Clause) -> bool:
        """Tell "I'm a nurse and hate mud" from "I want to retire and live in Crete"."""
        if not _AUTHOR.match(head.text) or _SOMEONE.match(clause.text) or _leans_back(clause.text):
            return False
        lead = self.own[head.start : clause.start]
        if _ORDER.search(lead + clause.text):
            return False
        is_plain = " but " in lead or not (NEGATION.search(lead) or _NOT_PLAIN.search(lead))
        if not FIRST_PERSON.match(head.text):
            return is_plain
        return is_plain and bool(VERB.match(clause.text)) and not _THIRD_PERSON.match(clause.text)

    def _completes(self, text: str, clause: Clause) -> bool:
        """Say whether a text only puts a name to a pronoun, or a question's words to an answer."""
        pronoun = _SOMEONE.match(clause.text) or _SOMETHING.match(clause.text)
        said, written = _gist(clause.text[pronoun.end() if pronoun else 0 :]), _gist(text)
        added = set(written[: -len(said)])
        if not said or written[-len(said) :] != said or not added or not FIRST_PERSON.match(text):
            return False
        if pronoun:
            return text.lower().startswith(("my ", "our ")) and any(
                added <= set(_gist(each.text)) for each in self._earlier(clause)[:2]
            )
        asked = {*terms_of(self._question), *terms_of(clause.text)}
        is_fragment = not (FIRST_PERSON.search(clause.text) or NEGATION.search(" ".join(added)))
        return bool(self._question) and is_fragment and asked.issuperset(terms_of(text))


def _has_subject(clause: str) -> bool:
    starts = (ANY_FIRST_PERSON, FIRST_PERSON, _NEW_SUBJECT, _SOMETHING, INSTRUCTION)
    return any(start.match(clause) for start in starts) or bool(_AUTHOR.search(clause))


def _paraphrased(proposal: Proposal, quoted: list[Clause]) -> list[Clause]:
    """Take a clause that is quoted whole and put in other words: "I'm a dad", "Is a father"."""
    if len(quoted) != 1 or FIRST_PERSON.match(proposal.text):
        return []  # in the first person, other words claim to be the author's
    clause = quoted[0].text
    is_whole = _gist(proposal.quote) == _gist(clause)
    return quoted if is_whole and terms_of(clause) else []


def _introducing(clause: str, quote: str) -> str:
    """Find a quote that is one part of "I'm Ana, a nurse based in Porto"."""
    if not _I_AM.match(clause) or NEGATION.search(clause):
        return ""
    cuts = [0, *(at for joint in _NEXT_PART.finditer(clause) for at in joint.span()), len(clause)]
    parts = (clause[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
    return next((part for part in parts if _gist(part) == _gist(quote)), "")


def _leans_back(clause: str) -> bool:
    """Say whether a clause means nothing without an earlier one: "It's a Volvo", "I hated it"."""
    if _ENDS_ON_PRONOUN.fullmatch(clause):
        return True
    has_pronoun = _SOMEONE.match(clause) or _SOMETHING.match(clause)
    return bool(has_pronoun and not ANY_FIRST_PERSON.search(clause))


def _gist(text: str) -> list[str]:
    """List the words that carry a claim, in order. Tense and negation count."""
    return [word for word in words_of(text) if word not in _GRAMMAR]
