"""Store a message's statements as facts, linked to those that they repeat or replace."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from itertools import count, zip_longest
from weakref import WeakValueDictionary

from rapport_memory.db import accounts, facts, learning_context
from rapport_memory.db.database import Connection, Database
from rapport_memory.ids import MessageId
from rapport_memory.learning.comparison import Link, compare
from rapport_memory.learning.links import is_allowed, links_by_rule, settled
from rapport_memory.learning.own_words import plain
from rapport_memory.learning.statements import Statement
from rapport_memory.metrics import Metrics
from rapport_memory.models.chat import ChatModel
from rapport_memory.models.errors import ModelError
from rapport_memory.recall.index import Index
from rapport_memory.recall.recall import Recall
from rapport_memory.recall.results import Query
from rapport_memory.records import Audience, Fact, FactKind, Message

log = logging.getLogger(__name__)

MAX_COMPARED = 100
MAX_ROUNDS = 3  # of comparing with what others add meanwhile; then rules alone place a fact
PATIENCE_SECONDS = 8  # for a call that someone waits for

# Returns the message that the facts rest on, or None if nothing may be written after all.
Source = Callable[[Connection], Awaitable[Message | None]]


class FactRecorder:
    """Compares statements with stored facts, then stores them behind the fence and indexes them."""

    def __init__(
        self, db: Database, chat: ChatModel, index: Index, recall: Recall, metrics: Metrics
    ) -> None:
        self._db, self._chat, self._metrics = db, chat, metrics
        self._index, self._recall = index, recall
        self._locks = WeakValueDictionary[tuple[str, object], asyncio.Lock]()

    async def record(
        self,
        audience: Audience,
        statements: Sequence[Statement],
        source: Source,
        *,
        depends_on: Sequence[MessageId] = (),
        link: Link | None = None,
        may_ask: bool = True,
        awaited: bool = False,
    ) -> list[Fact] | None:
        """Store statements, and return their facts, or None if `source` refuses.

        `depends_on` names the messages that a model read to word them. With a `link`, nothing is
        compared. If `awaited`, a slow or failing model is done without.
        """
        owner, is_compared = audience.speaker, bool(statements) and not link
        with_team = any(each.kind is FactKind.TEAM for each in statements)
        opinions: list[Link] = [link] if link else []
        judged: set[int] = set()

        async def read_known(conn: Connection) -> list[Fact]:
            if not is_compared:
                return []
            return await learning_context.newest_facts(conn, audience, with_team=with_team)

        may_wait = is_compared and may_ask and not awaited
        async with self._in_turn(audience, with_team) if may_wait else nullcontext():
            for attempt in count(1):
                async with self._db.fenced() as conn:
                    await learning_context.lock(conn, audience, with_team=with_team)
                    known = await read_known(conn)
                    by_rule = links_by_rule(statements, known, owner)
                    repeats = {each.new for each in by_rule if each.is_repeat}
                    undecided = [each for each in statements if each not in repeats]
                    unjudged = list({f.claim: f for f in known if f.claim not in judged}.values())
                    if not (may_ask and undecided and unjudged and attempt <= MAX_ROUNDS):
                        if (message := await source(conn)) is None:
                            return None
                        links = settled(by_rule, opinions)
                        kept, added = await write_facts(
                            conn, audience, message, statements, links, depends_on
                        )
                        break
                judged.update(fact.claim for fact in unjudged)
                opinions += await self._compare(audience, unjudged, undecided, awaited)
        self._metrics.facts.labels("learned").inc(len({fact.claim for fact in added}))
        await self._index.add(*added)
        return kept

    @asynccontextmanager
    async def _in_turn(self, audience: Audience, with_team: bool) -> AsyncIterator[None]:
        """Wait for this process's other jobs on the same facts, so that one comparison does."""
        place = audience.room.ref.space if audience.hears_team else audience.room.id
        keys = [("person", min(audience.speaker.person)), *[("team", place)] * with_team]
        async with AsyncExitStack() as held:
            for key in keys:
                await held.enter_async_context(self._locks.setdefault(key, asyncio.Lock()))
            yield

    async def _compare(
        self, audience: Audience, known: list[Fact], new: list[Statement], awaited: bool
    ) -> list[Link]:
        owner = audience.speaker
        if len(known) > MAX_COMPARED:
            known = await self.nearest(audience, known, new)
        try:
            async with asyncio.timeout(PATIENCE_SECONDS if awaited else None):
                links = await compare(self._chat, owner.id, known, new)
        except (ModelError, TimeoutError):
            if not awaited:
                raise
            log.warning("The model did not compare a fact, so rules alone link it.")
            return []
        return [link for link in links if is_allowed(link, owner)]

    async def nearest(
        self, audience: Audience, known: list[Fact], new: list[Statement]
    ) -> list[Fact]:
        """Choose the profile, then the facts most like each statement in turn, then the newest."""
        async with self._db.connection() as conn:
            own = await accounts.direct_audience(conn, audience.speaker)
        rankings = []
        for each in new:
            query = Query(
                audience if each.kind is FactKind.TEAM else own, each.english or each.text
            )
            hits = await self._recall.search(query, MAX_COMPARED // 2, only="facts")
            rankings.append([hit.fact.claim for hit in hits if hit.fact])
        near = dict.fromkeys(claim for rank in zip_longest(*rankings) for claim in rank)
        places = {claim: place for place, claim in enumerate(near)}
        best = sorted(known, key=lambda f: (not f.slot, places.get(f.claim, len(places)), -f.id))
        return sorted(best[:MAX_COMPARED], key=lambda fact: (fact.said_at, fact.id))


async def write_facts(
    conn: Connection,
    audience: Audience,
    message: Message,
    statements: Sequence[Statement],
    links: Sequence[Link],
    depends_on: Sequence[MessageId],
) -> tuple[list[Fact], list[Fact]]:
    """Return a fact for each statement, and all the rows that are new.

    A statement that replaces several facts gets a row on each one's topic. To merge the topics
    would hide one of those facts in rooms that may not have the statement.
    """
    if not statements:
        return [], []
    siblings = await facts.of_message(conn, message.id)
    linked = await learning_context.stating(conn, audience, [link.fact.claim for link in links])
    kept: list[Fact] = []
    added: list[Fact] = []
    for new in statements:
        if existing := next((fact for fact in siblings if _holds(fact, new)), None):
            kept.append(existing)
            continue
        own = {link.fact.claim: link for link in links if link.new == new}
        repeated = next((link.fact for link in own.values() if link.is_repeat), None)
        topics: list[int | None] = [*sorted({f.topic for f in linked if f.claim in own})]
        claim = repeated.claim if repeated else None
        had_pin = repeated and repeated.pinned and repeated.account_id in audience.speaker.person
        for topic in topics or [new.topic]:
            row = facts.NewFact(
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
                new.pinned or bool(had_pin),
                topic,
                claim,
                new.english,
                new.ends_on,
                () if new.is_verbatim else depends_on,
                new.share_lapsed,
            )
            added.append(await facts.add(conn, row))
            claim = added[-1].claim
        kept.append(added[-1])
    return kept, added


def _holds(fact: Fact, new: Statement) -> bool:
    """Say whether an earlier reading of the same message gave all that a statement has."""
    details = [(new.slot, fact.slot), (new.ends_on, fact.ends_on), (new.english, fact.english)]
    is_complete = all(stored or not wanted for wanted, stored in details)
    is_team_now = new.kind is FactKind.TEAM and fact.kind is not FactKind.TEAM
    return plain(fact.text) == plain(new.text) and is_complete and not is_team_now
