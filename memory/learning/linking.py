"""Find the fact that a new one repeats or replaces: by rule if possible, else by the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from memory.ids import AccountId
from memory.learning.comparison import Judge
from memory.learning.relations import Reading
from memory.learning.slots import are_rivals
from memory.learning.statements import Statement
from memory.records import Fact

MAX_COMPARED = 8

Reader = Callable[[str], Reading]  # `Reading.of`, which a caller may have remember its results


@dataclass(frozen=True)
class Link:
    """Which of the two is current is decided when they are read, by when each was said."""

    fact: Fact
    is_repeat: bool


def link_by_rule(new: Statement, known: Sequence[Fact], read: Reader) -> Link | None:
    """Link a statement to the latest of the known facts that its words or its slot tie it to."""
    reading = read(new.text)
    readings = [(fact, read(fact.text)) for fact in reversed(known)]
    rivals = [
        (fact, other)
        for fact, other in readings
        if new.slot and fact.slot is new.slot and are_rivals(new.slot, new.text, fact.text)
    ]
    for fact, other in rivals or readings:
        if reading.repeats(other) or fact.text == new.text:
            return Link(fact, is_repeat=True)
    for fact, other in rivals or readings:
        if rivals or reading.contradicts(other):
            return Link(fact, is_repeat=False)
    return None


def hides_more(new: Statement, said_at: datetime, link: Link, known: Sequence[Fact]) -> bool:
    """Say whether a link would let a denial hide a statement that it does not deny.

    "I don't live in Oslo" ends "I live in Oslo", but not a move to Porto between the two.
    """
    topic = [fact for fact in known if fact.topic == link.fact.topic]
    if Reading.of(new.text).negative:
        before = [fact for fact in topic if fact.said_at <= said_at]
        if not before or before[-1].claim == link.fact.claim:
            return False
        last = Reading.of(before[-1].text)
        return not last.negative and last.words != Reading.of(new.text).words
    is_denied_later = topic and topic[-1].said_at > said_at and not topic[-1].slot
    return bool(new.slot and not link.is_repeat and link.fact.slot and is_denied_later)


async def link_by_model(
    judge: Judge, account_id: AccountId, new: Statement, known: Sequence[Fact], read: Reader
) -> Link | None:
    """Ask about the facts that could be linked, and take only a link that their words allow."""
    reading = read(new.text)
    claims: dict[int, tuple[Fact, bool, bool]] = {}
    for fact in known:
        other = read(fact.text)
        allowed = reading.may_repeat(other), reading.may_contradict(other)
        if any(allowed) and not (new.slot and fact.slot):
            claims.setdefault(fact.claim, (fact, *allowed))
    asked = list(claims.values())[:MAX_COMPARED]
    verdict = await judge.compare(account_id, new.text, [fact.text for fact, _, _ in asked])
    if verdict.same == verdict.conflicts:
        return None
    if verdict.same is not None and asked[verdict.same][1]:
        return Link(asked[verdict.same][0], is_repeat=True)
    if verdict.conflicts is not None and asked[verdict.conflicts][2]:
        return Link(asked[verdict.conflicts][0], is_repeat=False)
    return None
