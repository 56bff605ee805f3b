"""Read a query: whom and which days it names, what it is about, and what it wants."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, tzinfo

from memory.ids import AccountId
from memory.recall.dates import Period, find_periods
from memory.recall.terms import STOP_WORDS, terms_of
from memory.secrets import mask_secrets
from memory.text import clean

MAX_CHARACTERS = 1200
MAX_TERMS = 48

_ASKS_WHEN = re.compile(
    r"^\W*when\b|\bhow long\b|\b(what|which) (year|month|day|date)\b", re.IGNORECASE
)
_ASKS_ADVICE = re.compile(
    r"\b(recommend|suggest|recommendations?|suggestions?|should (I|we)|advice|ideas|tips)\b",
    re.IGNORECASE,
)
_THING = re.compile(r"\b(?i:the|an?|my|our|your|his|their) [a-z]\w*")  # "the bill" is not Bill
_ASKS_OF_SELF = re.compile(r"\babout (me|myself)\b", re.IGNORECASE)
# Words that speak of the conversation itself, or are mere courtesy, name no subject.
_CONVERSING = frozenset(terms_of("discuss discussion talk chat conversation recap"))
_TELLING = _CONVERSING.union(
    terms_of("say tell speak ask mention remind remember recall know summarise summarize happen")
)
_NO_SUBJECT = _TELLING.union(
    terms_of("topic thing anything everything hi hello hey thanks please ok okay yes yeah bye")
)
_VAGUELY_PAST = frozenset(terms_of("last time earlier before previous previously recently"))


@dataclass(frozen=True, repr=False)
class Question:
    text: str  # what is embedded
    terms: list[str]
    has_subject: bool
    wants_recap: bool  # of the named days or people, having no other subject
    wants_last_sitting: bool
    named: list[AccountId]
    periods: list[Period]
    asks_when: bool
    asks_advice: bool


def read_question(
    text: str, asker: AccountId, speakers: Mapping[AccountId, str], now: datetime, zone: tzinfo
) -> Question:
    """Read a query. Of a long one, only the start and the end count: the rest is a paste."""
    text = mask_secrets(clean(text))
    if len(text) > MAX_CHARACTERS:
        text = f"{text[: MAX_CHARACTERS // 2]} {text[-MAX_CHARACTERS // 2 :]}"
    periods, undated = find_periods(text, now, zone)
    words = set(re.findall(r"\w+", _THING.sub(" ", undated).casefold())) - STOP_WORDS
    named = {
        account: parts
        for account, name in speakers.items()
        if (parts := re.findall(r"\w+", name)) and parts[0].casefold() in words
    }
    keywords = text
    for first, *others in named.values():
        # People write of themselves in the first person, so "Ana's cat" is found as "my cat".
        surname = "".join(f"(?:\\W{part})?" for part in others)
        name = re.compile(rf"\b{first}{surname}(['’]s)?\b", re.IGNORECASE)
        text = name.sub(lambda found: "my" if found[1] else "I", text)
        keywords, undated = name.sub(" ", keywords), name.sub(" ", undated)
    terms = [term for term in dict.fromkeys(terms_of(keywords)) if term not in _NO_SUBJECT]
    if len(terms) > MAX_TERMS:
        del terms[MAX_TERMS // 2 : -MAX_TERMS // 2]
    rest = set(terms_of(undated))
    has_subject = bool(rest - _NO_SUBJECT - _VAGUELY_PAST)
    whom = [*named] or ([asker] if not has_subject and _ASKS_OF_SELF.search(keywords) else [])
    asks = bool(rest & _TELLING) or "what" in undated.casefold()
    return Question(
        text=text,
        terms=terms,
        has_subject=has_subject,
        wants_recap=not has_subject and asks and bool(periods or whom),
        wants_last_sitting=not (has_subject or periods or whom) and bool(rest & _CONVERSING),
        named=whom,
        periods=periods,
        asks_when=bool(_ASKS_WHEN.search(text)),
        asks_advice=bool(_ASKS_ADVICE.search(text)),
    )
