"""Find the fact that a new one repeats or replaces: by rule if possible, else by the model."""

from collections.abc import Sequence
from dataclasses import dataclass

from memory.ids import AccountId
from memory.learning.comparison import Judge
from memory.learning.relations import Reading
from memory.learning.statements import Statement
from memory.records import Fact

MAX_COMPARED = 8


@dataclass(frozen=True)
class Link:
    """Which of the two is current is decided when they are read, by when each was said."""

    fact: Fact
    is_repeat: bool


def link_by_rule(new: Statement, known: Sequence[Fact]) -> Link | None:
    reading = Reading.of(new.text)
    readings = [(fact, Reading.of(fact.text)) for fact in known]
    same_slot = [(fact, other) for fact, other in readings if new.slot and fact.slot is new.slot]
    for fact, other in same_slot or readings:
        if reading.repeats(other) or fact.text == new.text:
            return Link(fact, is_repeat=True)
    for fact, other in same_slot or readings:
        if same_slot or reading.contradicts(other):
            return Link(fact, is_repeat=False)
    return None


async def link_by_model(
    judge: Judge, account_id: AccountId, new: Statement, known: Sequence[Fact]
) -> Link | None:
    """Ask about the facts that could be linked, and take only a link that their words allow."""
    reading = Reading.of(new.text)
    claims: dict[int, tuple[Fact, bool, bool]] = {}
    for fact in known:
        other = Reading.of(fact.text)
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
