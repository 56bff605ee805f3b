"""Store a message's statements as facts, linked to their owner's others, behind the fence."""

import asyncio
import logging
from bisect import insort
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from itertools import count

from rapport_memory.db import facts, learning_queue
from rapport_memory.db.database import Connection, Database
from rapport_memory.ids import MessageId
from rapport_memory.learning.comparison import FactComparer
from rapport_memory.learning.links import (
    Link,
    Opinion,
    Reader,
    ask_for_links,
    hides_more,
    link_by_rule,
)
from rapport_memory.learning.relations import ParsedStatement
from rapport_memory.learning.statements import Statement
from rapport_memory.metrics import Metrics
from rapport_memory.models.errors import ModelError
from rapport_memory.recall.index import Index
from rapport_memory.recall.recall import Recall
from rapport_memory.recall.terms import terms_of
from rapport_memory.records import Account, Fact, Message

log = logging.getLogger(__name__)

SIMILAR_FACTS = 6
MAX_ROUNDS = 5  # of comparing anew while other jobs add facts; then rules alone place the fact
PATIENCE_SECONDS = 8

# Returns the message that a fact rests on, or None if nothing may be written after all.
Source = Callable[[Connection], Awaitable[Message | None]]


@dataclass
class _Comparison:
    """What is known so far of how some statements stand to their owner's facts."""

    owner: Account
    statements: Sequence[Statement]
    last_fact_id: int = 0
    topics: set[int] = field(default_factory=set)
    judged: set[int] = field(default_factory=set)
    opinions: dict[Statement, Opinion] = field(default_factory=dict)
    read: Reader = field(default_factory=lambda: cache(ParsedStatement.of))

    async def known(self, conn: Connection, source: MessageId | None = None) -> list[Fact]:
        slots = [new.slot for new in self.statements if new.slot]
        return await learning_queue.comparable(
            conn, self.owner, self.topics, slots, self.last_fact_id, source
        )

    def unlinked(self, known: Sequence[Fact]) -> list[Statement]:
        waiting = (new for new in self.statements if new not in self.opinions)
        return [new for new in waiting if not link_by_rule(new, known, self.read)]

    def is_stale(self, known: Sequence[Fact]) -> bool:
        return any(fact.id > self.last_fact_id for fact in known) and bool(self.unlinked(known))

    def link(
        self, new: Statement, said_at: datetime, known: list[Fact], kept: dict[Statement, Fact]
    ) -> Link | None:
        link = link_by_rule(new, known, self.read)
        if not link and (opinion := self.opinions.get(new)):
            other = opinion.other
            link = Link(kept[other] if isinstance(other, Statement) else other, opinion.is_repeat)
        return None if link and hides_more(new, said_at, link, known) else link


class FactRecorder:
    """Links statements to their owner's facts, then stores and indexes them."""

    def __init__(
        self, db: Database, comparer: FactComparer, index: Index, recall: Recall, metrics: Metrics
    ) -> None:
        self._db = db
        self._comparer = comparer
        self._index = index
        self._recall = recall
        self._metrics = metrics

    async def record(
        self,
        owner: Account,
        statements: Sequence[Statement],
        source: Source,
        *,
        read_from: MessageId | None = None,
        link: Link | None = None,
        may_ask: bool = True,
        awaited: bool = False,
    ) -> list[Fact]:
        """Store statements in order, and return their facts.

        Unless `source` writes a new message, `read_from` names it, so that no fact is doubled.
        With a `link`, nothing is compared. If `awaited`, a slow or failing model is done without.
        """
        if not statements:
            return []
        compared = _Comparison(owner, list(dict.fromkeys(statements)))
        for attempt in count(1):
            if not link:
                await self._compare(compared, may_ask, awaited)
            async with self._db.fenced() as conn:
                await learning_queue.lock_person(conn, owner)
                known = [] if link else await compared.known(conn, read_from)
                if attempt < MAX_ROUNDS and compared.is_stale(known):
                    continue
                if (message := await source(conn)) is None:
                    return []
                kept, added = await _write(conn, message, compared, known, link)
            break
        self._metrics.facts.labels("learned").inc(len(added))
        await self._index.add(*added)
        return kept

    async def _compare(self, so_far: _Comparison, may_ask: bool, awaited: bool) -> None:
        texts = [new.text for new in so_far.statements]
        similar = await self._recall.similar_topics(so_far.owner, texts, SIMILAR_FACTS)
        so_far.last_fact_id = similar.last_fact_id
        so_far.topics.update(similar.unembedded, *similar.topics)
        if not may_ask:
            return
        async with self._db.connection() as conn:
            known = await so_far.known(conn)
        unjudged = [fact for fact in reversed(known) if fact.id not in so_far.judged]
        so_far.judged.update(fact.id for fact in unjudged)
        closest = dict(zip(so_far.statements, similar.topics, strict=True))
        searched = {topic for topics in similar.topics for topic in topics}
        candidates = {
            new: _likeliest_first(unjudged, closest[new], searched)
            for new in so_far.unlinked(known)
        }
        try:
            async with asyncio.timeout(PATIENCE_SECONDS if awaited else None):
                so_far.opinions |= await ask_for_links(
                    self._comparer, so_far.owner.id, candidates, so_far.read
                )
        except (ModelError, TimeoutError):
            if not awaited:
                raise
            log.warning("The model did not compare a fact, so rules alone link it.")


async def _write(
    conn: Connection,
    message: Message,
    compared: _Comparison,
    known: list[Fact],
    given: Link | None,
) -> tuple[list[Fact], list[Fact]]:
    """Return the facts that hold the statements, and those of them that are new."""
    siblings = [fact for fact in known if fact.message_id == message.id]
    kept: dict[Statement, Fact] = {}
    added: list[Fact] = []
    for new in compared.statements:
        existing = _already_learned(new, siblings + added)
        if existing and (existing.slot or not new.slot):
            kept[new] = existing
            continue
        link = (
            Link(existing, is_repeat=True) if existing else given
        )  # the save tool gave it no slot
        link = link or compared.link(new, message.said_at, known, kept)
        kept[new] = fact = await facts.add(conn, _new_fact(new, message, link))
        added.append(fact)
        insort(known, fact, key=lambda each: (each.said_at, each.id))
    return list({fact.id: fact for fact in kept.values()}.values()), added


def _likeliest_first(known: Sequence[Fact], closest: list[int], searched: set[int]) -> list[Fact]:
    """Order facts by their likeness to a statement. Those that no search has seen come third."""
    rank = {topic: place for place, topic in enumerate(closest)}
    own = [fact for fact in known if fact.topic in rank or fact.topic not in searched]
    return sorted(own, key=lambda fact: rank.get(fact.topic, 2))


def _already_learned(new: Statement, siblings: Sequence[Fact]) -> Fact | None:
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
