"""The checks between a model's proposals and the database. They hold in any language."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from rapport_memory.db.lost_facts import LostFact
from rapport_memory.learning.own_words import OwnWords, plain
from rapport_memory.learning.statements import (
    LABELS,
    MAX_FACT_CHARACTERS,
    MAX_QUOTE_CHARACTERS,
    Proposal,
    Statement,
)
from rapport_memory.recall.terms import terms_of
from rapport_memory.records import Slot
from rapport_memory.secrets import find_secrets
from rapport_memory.zones import zone_in

VERBATIM, REWORDED = 0.95, 0.85  # a fact's confidence


def accept(own: OwnWords, proposal: Proposal) -> Statement | None:
    """Accept a proposal whose quote the author wrote, and that is short and holds no secret."""
    if (span := own.find(proposal.quote)) is None:
        return None
    quote = own.text[span[0] : span[1]]
    text, english = " ".join((proposal.text or quote).split()), " ".join(proposal.english.split())
    if not 0 < len(text) <= MAX_FACT_CHARACTERS or len(quote) > MAX_QUOTE_CHARACTERS:
        return None
    if len(english) > MAX_QUOTE_CHARACTERS or plain(english) == plain(text):
        english = ""
    written = f"{text}\n{english}"
    if find_secrets(written) or any(secret in written for secret in own.secrets):
        return None
    kind, slot = LABELS.get(proposal.label, LABELS["fact"])
    if proposal.ends_on and slot:  # what passes must not push a lasting value out of the profile
        slot = Slot.STYLE if slot.is_instruction else None
    if slot is Slot.TIME_ZONE and not zone_in(text):
        slot = None
    accepted = Statement(text, quote, kind, slot, VERBATIM, english, proposal.ends_on)
    return accepted if accepted.is_verbatim else replace(accepted, confidence=REWORDED)


def accept_saved(own: OwnWords, proposal: Proposal) -> Statement | None:
    """Accept what the answering model wants saved, but no word that is not in the message.

    That model has seen memories, files and tools' results, none of which may get into a fact.
    """
    terms = set(terms_of(proposal.text))
    if terms <= set(terms_of(own.readable)):
        return accept(own, proposal)
    if terms.isdisjoint(terms_of(proposal.quote)):
        return None
    return accept(own, replace(proposal, text=""))


def distinct(statements: Iterable[Statement]) -> list[Statement]:
    """Drop a message's doubles. Of two values for one slot, the first becomes an ordinary fact."""
    unique = list({plain(each.text): each for each in statements}.values())
    last = {each.slot: each for each in unique}
    return [
        each if each.slot in (None, Slot.STYLE) or last[each.slot] is each else _demoted(each)
        for each in unique
    ]


def restored(
    statements: Sequence[Statement], lost: Sequence[LostFact], message: str
) -> list[Statement]:
    """Keep one statement for each lost fact: the one that rests most nearly on the same words.

    A second reading thus adds nothing, and cannot bring back what its owner has forgotten.
    """
    pairs = [
        (_overlap(message, fact.quote, each.quote), fact, each)
        for fact in lost
        for each in statements
    ]
    heirs: dict[Statement, LostFact] = {}
    for overlap, fact, each in sorted(pairs, key=lambda pair: -pair[0]):
        if overlap and each not in heirs and fact not in heirs.values():
            heirs[each] = fact
    return [_in_place_of(heirs[each], each) for each in statements if each in heirs]


def _in_place_of(lost: LostFact, statement: Statement) -> Statement:
    """Shares do not carry over: their owner agreed to one wording, and this may say more."""
    topic = lost.topic if lost.keeps_topic else None
    return replace(statement, pinned=lost.pinned, topic=topic, share_lapsed=lost.was_shared)


def _demoted(statement: Statement) -> Statement:
    return replace(statement, slot=Slot.STYLE if statement.slot is Slot.LANGUAGE else None)


def _overlap(message: str, *quotes: str) -> float:
    """Give the share of two quotes' characters that lie in both."""
    starts = [message.find(quote) for quote in quotes]
    one, other = (set(range(at, at + len(q))) for at, q in zip(starts, quotes, strict=True))
    return len(one & other) / len(one | other) if min(starts) >= 0 else 0
