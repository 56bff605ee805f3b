"""Find the fact that a new one repeats or replaces: by rule if possible, else by the model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import combinations, islice, starmap

from rapport_memory.ids import AccountId
from rapport_memory.learning.comparison import FactComparer
from rapport_memory.learning.relations import ParsedStatement
from rapport_memory.learning.slots import are_rivals
from rapport_memory.learning.statements import Statement
from rapport_memory.records import Fact

MAX_COMPARED = 8  # with each new statement

Reader = Callable[
    [str], ParsedStatement
]  # `Reading.of`, which a caller may have remember its results


@dataclass(frozen=True)
class Link:
    """The stored fact that a new one repeats or replaces. Whichever was said later is current."""

    fact: Fact
    is_repeat: bool


@dataclass(frozen=True)
class Opinion:
    """A link that the model sees: to a fact, or to an earlier statement of the same message."""

    other: Fact | Statement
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
    if ParsedStatement.of(new.text).negative:
        before = [fact for fact in topic if fact.said_at <= said_at]
        if not before or before[-1].claim == link.fact.claim:
            return False
        last = ParsedStatement.of(before[-1].text)
        return not last.negative and last.words != ParsedStatement.of(new.text).words
    is_denied_later = topic and topic[-1].said_at > said_at and not topic[-1].slot
    return bool(new.slot and not link.is_repeat and link.fact.slot and is_denied_later)


async def ask_for_links(
    judge: FactComparer,
    account_id: AccountId,
    similar: Mapping[Statement, Sequence[Fact]],
    read: Reader,
) -> dict[Statement, Opinion]:
    """Ask once about a message's statements, each given with the facts most like it.

    Only links that the words allow are asked about, and taken.
    """

    def allows(new: Statement, other: Fact | Statement, is_repeat: bool) -> bool:
        may = ParsedStatement.may_repeat if is_repeat else ParsedStatement.may_contradict
        return not (new.slot and other.slot) and may(read(new.text), read(other.text))

    def could_link(new: Statement, other: Fact | Statement) -> bool:
        return allows(new, other, True) or allows(new, other, False)

    claims: dict[int, Fact] = {}
    for statement, facts in similar.items():
        own = {fact.claim: fact for fact in facts if could_link(statement, fact)}
        claims |= islice(own.items(), MAX_COMPARED)
    known, new = list(claims.values()), list(similar)
    if not (known or any(starmap(could_link, combinations(new, 2)))):
        return {}
    every: list[Fact | Statement] = [*known, *new]
    verdicts = await judge.compare(account_id, [e.text for e in known], [e.text for e in new])
    opinions: dict[Statement, Opinion] = {}
    for verdict in verdicts:
        statement, other = new[verdict.later - len(known)], every[verdict.earlier]
        is_undecided = replace(verdict, is_repeat=not verdict.is_repeat) in verdicts
        if not is_undecided and allows(statement, other, verdict.is_repeat):
            opinion = Opinion(other, verdict.is_repeat)
            if verdict.is_repeat or statement not in opinions:
                opinions[statement] = opinion
    return opinions
