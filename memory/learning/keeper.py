"""Store a statement as a fact, linked to its owner's others, behind the fence."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from itertools import count

from memory.db import facts, learning
from memory.db.database import Connection, Database
from memory.learning.comparison import Judge
from memory.learning.linking import Link, Reader, hides_more, link_by_model, link_by_rule
from memory.learning.relations import Reading
from memory.learning.statements import Statement
from memory.metrics import Metrics
from memory.models.errors import ModelError
from memory.recall.index import Index
from memory.recall.recall import Recall
from memory.recall.terms import terms_of
from memory.records import Account, Fact, Message

log = logging.getLogger(__name__)

SIMILAR_FACTS = 6
MAX_ROUNDS = 5  # of comparing anew while other jobs add facts; then rules alone place the fact
PATIENCE_SECONDS = 8

# Returns the message that a fact rests on, or None if nothing may be written after all.
Source = Callable[[Connection], Awaitable[Message | None]]


@dataclass
class _Comparison:
    last_fact_id: int = 0
    topics: list[int] = field(default_factory=list)
    read: Reader = field(default_factory=lambda: cache(Reading.of))
    judged: set[int] = field(default_factory=set)
    link: Link | None = None


class Keeper:
    def __init__(
        self, db: Database, judge: Judge, index: Index, recall: Recall, metrics: Metrics
    ) -> None:
        self._db = db
        self._judge = judge
        self._index = index
        self._recall = recall
        self._metrics = metrics

    async def keep(
        self,
        owner: Account,
        new: Statement,
        said_at: datetime,
        source: Source,
        *,
        link: Link | None = None,
        may_ask: bool = True,
        awaited: bool = False,
    ) -> Fact | None:
        """Store a statement, or return the fact that already holds it for the same message.

        With a `link`, nothing is compared. If `awaited`, a slow or failing model is done without.
        """
        compared = _Comparison()
        for attempt in count(1):
            if not link:
                await self._compare(owner, new, compared, may_ask, awaited)
            async with self._db.fenced() as conn:
                await learning.lock_person(conn, owner)
                if not link:
                    known = await learning.comparable(
                        conn, owner, compared.topics, new.slot, compared.last_fact_id
                    )
                    link = link_by_rule(new, known, compared.read) or compared.link
                    is_stale = any(fact.id > compared.last_fact_id for fact in known)
                    if not link and is_stale and attempt < MAX_ROUNDS:
                        continue
                    if link and hides_more(new, said_at, link, known):
                        link = None
                if (message := await source(conn)) is None:
                    return None
                if twin := _twin(new, await learning.facts_from(conn, message.id)):
                    if twin.slot or not new.slot:
                        return twin
                    link = Link(twin, is_repeat=True)  # the save tool left it out of the profile
                fact = await facts.add(conn, _new_fact(new, message, link))
            break
        self._metrics.facts.labels("learned").inc()
        await self._index.add(fact)
        return fact

    async def _compare(
        self, owner: Account, new: Statement, so_far: _Comparison, may_ask: bool, awaited: bool
    ) -> None:
        similar = await self._recall.similar_topics(owner, new.text, SIMILAR_FACTS)
        so_far.last_fact_id = last = similar.last_fact_id
        so_far.topics += similar.topics + similar.unembedded
        if not (may_ask and (so_far.topics or new.slot)):
            return
        async with self._db.connection() as conn:
            known = await learning.comparable(conn, owner, so_far.topics, new.slot, last)
        if link_by_rule(new, known, so_far.read):
            return
        rank = {topic: place for place, topic in enumerate(similar.topics)}
        unjudged = [fact for fact in known if fact.id not in so_far.judged]
        unjudged.sort(key=lambda fact: (rank.get(fact.topic, 2), -fact.id))
        so_far.judged.update(fact.id for fact in unjudged)
        try:
            async with asyncio.timeout(PATIENCE_SECONDS if awaited else None):
                so_far.link = await link_by_model(self._judge, owner.id, new, unjudged, so_far.read)
        except (ModelError, TimeoutError):
            if not awaited:
                raise
            log.warning("The model did not compare a fact, so rules alone link it.")


def _twin(new: Statement, siblings: Sequence[Fact]) -> Fact | None:
    """Find the fact that an earlier reading of the same words gave."""
    terms = set(terms_of(new.text))
    for fact in sorted(siblings, key=lambda fact: not fact.slot):
        other = set(terms_of(fact.text))
        overlaps = new.quote in fact.quote or fact.quote in new.quote
        is_same = new.quote == fact.quote or new.text == fact.text
        if is_same or (overlaps and (terms <= other or other <= terms)):
            return fact
    return None


def _new_fact(new: Statement, message: Message, link: Link | None) -> facts.NewFact:
    repeated = link.fact if link and link.is_repeat else None
    return facts.NewFact(
        message.account_id,
        message.room_id,
        message.id,
        new.text,
        new.quote,
        message.said_at,
        message.was_open,
        new.kind,
        # Only the newest statement is read, so a repeat carries on what the others had.
        new.slot or (repeated.slot if repeated else None),
        new.confidence,
        new.pinned or bool(repeated and repeated.pinned),
        topic=link.fact.topic if link else None,
        claim=repeated.claim if repeated else None,
    )
