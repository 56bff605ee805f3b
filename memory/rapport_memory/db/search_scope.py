"""The rows that a search may read. The audience rule picks them, so it bounds statistics too."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from rapport_memory.db.audience_rule import (
    audience_params,
    quotable_facts,
    visible_facts,
    visible_messages,
)
from rapport_memory.db.learning_queue import COMPARABLE, comparable_params
from rapport_memory.db.search_index import SearchTable
from rapport_memory.ids import AccountId, RoomId, ThreadId
from rapport_memory.records import Account, Audience


@dataclass(frozen=True)
class SearchScope:
    """A condition on the rows `f` of a table. Each method gives a narrower scope."""

    table: SearchTable
    conditions: tuple[str, ...]
    params: Mapping[str, object]
    quotable: str = "true"  # which of the rows may show where they were said

    @classmethod
    def of_messages(cls, audience: Audience, skip: tuple[ThreadId, int] | None = None) -> Self:
        """Take an audience's messages, but for one thread's from a position on."""
        visible = (visible_messages(audience, "f"), "f.terms IS NOT NULL")
        scope = cls(SearchTable.MESSAGES, visible, audience_params(audience))
        if skip is None:
            return scope
        outside = "NOT (f.thread_id = %(skipped)s::bigint AND f.position >= %(from)s::bigint)"
        return scope._where(outside, {"skipped": skip[0], "from": skip[1]})

    @classmethod
    def of_facts(cls, audience: Audience) -> Self:
        """Take an audience's statements, replaced and repeated ones too."""
        visible = (visible_facts(audience), "f.terms IS NOT NULL")
        return cls(SearchTable.FACTS, visible, audience_params(audience), quotable_facts(audience))

    @classmethod
    def of_owner(cls, owner: Account) -> Self:
        """Take a person's facts from every room. No audience rule applies: never for a reply."""
        return cls(SearchTable.FACTS, (COMPARABLE,), comparable_params(owner))

    @property
    def condition(self) -> str:
        return " AND ".join(self.conditions)

    def beyond(self, wider: Self) -> str:
        """Write what this scope adds to the condition of the one that it was made from."""
        return " AND ".join(self.conditions[len(wider.conditions) :]) or "true"

    def of_people(self) -> Self:
        return self._where("true" if self.table is SearchTable.FACTS else "NOT f.from_bot")

    def of_bot(self) -> Self:
        return self._where("false" if self.table is SearchTable.FACTS else "f.from_bot")

    def said_by(self, accounts: Iterable[AccountId]) -> Self:
        return self.of_people()._where(f"f.account_id = ANY({_array(accounts)})")

    def said_in(self, rooms: Iterable[RoomId]) -> Self:
        return self._where(f"f.room_id = ANY({_array(rooms)}) AND {self.quotable}")

    def said_during(self, periods: Sequence[tuple[datetime, datetime]]) -> Self:
        spans = (
            f"f.said_at >= to_timestamp({start.timestamp():f}) "
            f"AND f.said_at < to_timestamp({end.timestamp():f})"
            for start, end in periods
        )
        return self._where(f"({' OR '.join(spans)})")

    def preferences(self, trait: int) -> Self:
        """Keep facts that are preferences, or messages that read like one or have `trait`."""
        if self.table is SearchTable.FACTS:
            return self._where("f.kind = 'preference'")
        return self._where(f"(f.preference > 0 OR f.traits & {trait:d} > 0)")

    def _where(self, condition: str, params: Mapping[str, object] | None = None) -> Self:
        conditions = (*self.conditions, condition)
        return replace(self, conditions=conditions, params={**self.params, **(params or {})})


def _array(ids: Iterable[int]) -> str:
    return f"ARRAY[{', '.join(f'{id:d}' for id in ids)}]::bigint[]"
