"""Parse a query into search terms, the people and dates that it names, and what it asks for."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, tzinfo

from rapport_memory.ids import AccountId
from rapport_memory.recall.dates import Period, find_periods
from rapport_memory.recall.terms import STOP_WORDS, roots_of, terms_of
from rapport_memory.secrets import mask_secrets
from rapport_memory.text import clean

MAX_CHARACTERS = 1200
MAX_TERMS = 48
SHORT_WORDS = 8
FOLLOWED_CHARACTERS = 200

_ASKS_WHEN = re.compile(
    r"^\W*when\b|\bhow long\b|\b(what|which) (year|month|day|date)\b", re.IGNORECASE
)
_ASKS_ADVICE = re.compile(
    r"\b(recommend|suggest|recommendations?|suggestions?|should (I|we)|advice|ideas|tips)\b",
    re.IGNORECASE,
)
_THING = re.compile(r"\b(?i:the|an?|my|our|your|his|their) [a-z]\w*")  # "the bill" is not Bill
_FOLLOW_UP = re.compile(
    r"^\W*(and|(what|how) about|und|y|et|e|а)\b|\b(he|she|him|his|hers?|they|them|their|its?)\b"
    r"|\b(that|those|there|one)\W*$|[他她它呢]",
    re.IGNORECASE,
)
_ABOUT_ME = re.compile(r"\babout (me|myself)\b", re.IGNORECASE)
_ASKS_OF_SELF = re.compile(
    r"\b(who am I|who I am|(describe|know|remember) me|(what|everything|all) (do )?you remember"
    r"|(über mich|(sobre|de) m[íi]m?|(de|sur) moi|(di|su) me|обо мне)(?=\s*\?))\W*$"
    r"|关于我.{0,6}什么|我是谁|私について",
    re.IGNORECASE,
)
# "What were we working on?" asks what was discussed, and so do these verbs of other languages.
_WE_DID = re.compile(
    r"(?<=\bwe )(were )?(work(ed|ing)? on|(go|going|went) over|look(ed|ing)? at|cover(ed)?|up to"
    r"|decided?|do(ing)?(?= *\?| +(last|on|yesterday)))\b",
    re.IGNORECASE,
)
_WE_TALKED = re.compile(
    r"\bwir\b.*(ge|be)(sprochen|redet)|\b(hablamos|falamos|conversamos|abbiamo parlato)\b"
    r"|\b(nous|on)\b.*(parlé|discuté)|\bмы\b.*(говорили|обсуждали)|(聊|讨论|谈)[了的过]?些?什么"
    r"|何.{0,5}話し|무슨 (얘기|이야기)",
    re.IGNORECASE,
)
# Words that speak of the conversation itself, or are mere courtesy, name no subject.
_CONVERSING = frozenset(terms_of("discuss discussion talk chat conversation recap"))
_TELLING = _CONVERSING.union(
    terms_of("say tell speak ask mention remind remember recall know summarise summarize happen")
)
_NO_SUBJECT = _TELLING.union(
    terms_of("topic thing anything everything hi hello hey thanks please ok okay yes yeah bye")
).union(terms_of("else far actually really exactly summary"))
_VAGUELY_PAST = frozenset(terms_of("last time earlier before previous previously recently"))


@dataclass(frozen=True, repr=False)
class ParsedQuery:
    text: str  # what is embedded
    terms: list[str]
    roots: list[str]
    has_subject: bool
    wants_recap: bool  # of the named days or people, having no other subject
    wants_last_session: bool
    asks_of_self: bool  # "What do you know about me?"
    named: list[AccountId]
    periods: list[Period]
    asks_when: bool
    asks_advice: bool


def parse_query(
    text: str,
    asker: AccountId,
    speakers: Mapping[AccountId, str],
    now: datetime,
    zone: tzinfo,
    follows: str = "",
) -> ParsedQuery:
    """Parse a query. Of a long one only the start and the end count, as the rest is a paste.

    `speakers` are the people whom it may name. A short follow-up, such as "and her birthday?", is
    parsed together with `follows`, the message before it.
    """
    text = mask_secrets(clean(text))
    if len(text) > MAX_CHARACTERS:
        text = f"{text[: MAX_CHARACTERS // 2]} {text[-MAX_CHARACTERS // 2 :]}"
    is_short = _is_short(text)
    if follows and is_short and _FOLLOW_UP.search(text):
        text = f"{_lead_in(follows, text, now, zone)} {text}"
    periods, undated = find_periods(text, now, zone)
    undated = _WE_DID.sub("discuss", undated)
    if periods and is_short and _WE_TALKED.search(undated):
        undated = "discuss"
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
    of_self = not named and bool(
        (is_short and _ASKS_OF_SELF.search(keywords))
        or (not has_subject and _ABOUT_ME.search(keywords))
    )
    has_subject = has_subject and not of_self
    whom = [asker] if of_self else [*named]
    asks = of_self or bool(rest & _TELLING) or "what" in undated.casefold()
    return ParsedQuery(
        text=text,
        terms=terms,
        roots=roots_of(keywords)[:MAX_TERMS] if has_subject else [],
        has_subject=has_subject,
        wants_recap=not has_subject and asks and bool(periods or whom),
        wants_last_session=not (has_subject or periods or whom) and bool(rest & _CONVERSING),
        asks_of_self=of_self and not periods,
        named=whom,
        periods=periods,
        asks_when=bool(_ASKS_WHEN.search(text)),
        asks_advice=bool(_ASKS_ADVICE.search(text)),
    )


def may_name(text: str) -> Callable[[str], bool]:
    """Make a quick test for the names that a text might mean. `parse_query` decides."""
    words = set(re.findall(r"\w+", text.casefold()))
    return lambda name: not words.isdisjoint(re.findall(r"\w+", name.casefold())[:1])


def _is_short(text: str) -> bool:
    return len(text.split()) <= SHORT_WORDS and len(text.encode()) <= 10 * SHORT_WORDS


def _lead_in(earlier: str, text: str, now: datetime, zone: tzinfo) -> str:
    """Give the end of the message before, without its dates if the follow-up has its own."""
    earlier = mask_secrets(clean(earlier))[-FOLLOWED_CHARACTERS:]
    return find_periods(earlier, now, zone)[1] if find_periods(text, now, zone)[0] else earlier
