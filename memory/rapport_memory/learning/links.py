"""The rules of linking: what needs no model, and what no model may decide."""

from collections.abc import Iterable, Sequence

from rapport_memory.learning.comparison import Link
from rapport_memory.learning.own_words import plain
from rapport_memory.learning.statements import Statement
from rapport_memory.records import Account, Fact, FactKind, Slot


def links_by_rule(new: Sequence[Statement], known: Sequence[Fact], owner: Account) -> list[Link]:
    """Link statements to the facts that have the same words, or hold the same part of a profile."""
    worded = [(fact, plain(fact.text)) for fact in known]
    links = [
        Link(each, fact, is_repeat)
        for each, words in ((each, plain(each.text)) for each in new)
        for fact, other in worded
        if (is_repeat := words == other) or (_single_slot(each) and each.slot is fact.slot)
    ]
    return [link for link in links if is_allowed(link, owner)]


def is_allowed(link: Link, owner: Account) -> bool:
    """Keep a link from hiding a colleague's fact behind a personal one, or a part of a profile."""
    new, fact = link.new, link.fact
    if new.kind is FactKind.TEAM:
        return fact.slot is None
    if fact.account_id not in owner.person:
        return False
    if _single_slot(fact) and (new.ends_on or _single_slot(new)):
        return new.slot is fact.slot
    return True


def settled(by_rule: Iterable[Link], by_model: Iterable[Link]) -> list[Link]:
    """Link each claim to one of a message's statements at most, so that none hides another."""
    opinions = sorted(by_model, key=lambda link: not link.is_repeat)
    chosen: dict[int, Link] = {}
    for link in [*by_rule, *opinions]:
        first = chosen.setdefault(link.fact.claim, link)
        if first.new == link.new and link.is_repeat:  # a profile's value in other words
            chosen[link.fact.claim] = link
    return list(chosen.values())


def _single_slot(said: Fact | Statement) -> bool:
    """A profile has one value for each slot, but any number of standing instructions."""
    return said.slot not in (None, Slot.STYLE)
