"""Learn team facts from talk: for a whole batch, one call reads and at most one compares."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from datetime import tzinfo

from rapport_memory.db import accounts, batch_queue, learning_context, lost_facts, rooms
from rapport_memory.db.batch_queue import TALK_KEY, Batch
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.lost_facts import LostFact
from rapport_memory.ids import AccountId, MessageId
from rapport_memory.learning.batch_extraction import Sourced, extract_batch
from rapport_memory.learning.comparison import INSTRUCTIONS, Link, Relation, relations
from rapport_memory.learning.evidence import distinct, restored
from rapport_memory.learning.learner import WAIT
from rapport_memory.learning.links import links_by_rule, settled
from rapport_memory.learning.recorder import MAX_COMPARED, FactRecorder, write_facts
from rapport_memory.learning.source_message import audience_of
from rapport_memory.metrics import Metrics
from rapport_memory.models.chat import ChatModel
from rapport_memory.models.errors import ModelError
from rapport_memory.models.meter import spending_in
from rapport_memory.recall.index import Index
from rapport_memory.recall.recall import Recall
from rapport_memory.records import Audience, Fact, FactKind, Message
from rapport_memory.refs import AccountRef, SpaceRef

log = logging.getLogger(__name__)

COMPARISON = f"{INSTRUCTIONS}\nLink a new statement to an earlier new one in the same way."


class BatchLearner:
    """Any number of workers can run one. A space's batches are read one at a time."""

    def __init__(
        self,
        db: Database,
        chat: ChatModel,
        index: Index,
        recall: Recall,
        metrics: Metrics,
        *,
        zone: tzinfo,
        may_spend: Callable[[AccountId], Awaitable[bool]] | None = None,
        verbatim: bool = False,
    ) -> None:
        """A weak model cannot tell the team's from the personal, so talk then waits for another."""
        self._db, self._chat, self._index, self._metrics = db, chat, index, metrics
        self._zone, self._may_spend = zone, may_spend
        self._recorder = FactRecorder(db, chat, index, recall, metrics)
        self.is_on = bool(chat.config.name) and not (verbatim or chat.config.is_small)

    async def is_due(self, conn: Connection) -> bool:
        return self.is_on and await batch_queue.is_due(conn)

    async def learn_next(self) -> bool:
        """Learn the next batch that is due, and say whether there was one. A failure is retried."""
        if not self.is_on:
            return False
        async with self._db.connection() as conn:
            if (batch := await batch_queue.claim_next(conn)) is None:
                return False
            space, room_id = SpaceRef.parse(batch.space), batch.new[0].room_id
            payer = await accounts.ensure(conn, AccountRef(space.platform, space.key, TALK_KEY))
            room = (await rooms.get_many(conn, [room_id])).get(room_id)
        if not room or (self._may_spend and not await self._may_spend(payer.id)):
            async with self._db.connection() as conn:
                await batch_queue.release(conn, batch.space, after=WAIT * bool(room))
            return True
        try:
            with spending_in(room.id):
                await self._learn(batch, audience_of(batch.new[-1], payer, room))
        except ModelError as error:
            log.warning("Learning from a channel's talk failed. %s", error)
            self._metrics.errors.labels("learning").inc()
            async with self._db.transaction() as conn:
                await batch_queue.fail(conn, batch)
                await batch_queue.release(conn, batch.space, after=batch_queue.FIRST_DELAY)
        except asyncio.CancelledError:
            async with self._db.connection() as conn:
                await batch_queue.release(conn, batch.space)
            raise
        return True

    async def _learn(self, batch: Batch, audience: Audience) -> None:
        ids = [each.id for each in batch.new]
        async with self._db.connection() as conn:
            lost = await lost_facts.of(conn, ids)
        await self._chat.ready()
        result = await extract_batch(self._chat, audience.speaker.id, batch, self._zone)
        found = [each for said in batch.new for each in _kept_of(said, result.found, lost)]
        async with self._db.connection() as conn:
            known = await _team_facts(conn, audience) if found else []
        related: list[Relation] = []
        if is_compared := len(known) + len(found) > 1:
            new = [each.statement for each in found]
            if len(known) > MAX_COMPARED:
                known = await self._recorder.nearest(audience, known, new)
            related = await relations(self._chat, audience.speaker.id, known, new, COMPARISON)

        async with self._db.fenced() as conn:
            await learning_context.lock(conn, audience, with_team=True)
            read = await _still_as_read(conn, batch, found, lost)
            added = await _write(conn, audience, read, found, known, related)
            await batch_queue.finish(conn, read.keys() - result.declined)
            await batch_queue.give_up(conn, read.keys() & result.declined)
            calls = result.calls + is_compared
            await batch_queue.release(conn, batch.space, read=len(read), calls=calls)
        if result.declined:
            log.warning("The provider declined %d of a channel's messages.", len(result.declined))
        self._metrics.facts.labels("refused").inc(result.refused)
        self._metrics.facts.labels("learned").inc(len({fact.claim for fact in added}))
        await self._index.add(*added)


def _kept_of(message: Message, found: Sequence[Sourced], lost: Sequence[LostFact]) -> list[Sourced]:
    """Pick a message's facts. A second reading only brings back those that were lost."""
    own = {each.statement.text: each for each in found if each.message.id == message.id}
    statements = distinct(each.statement for each in own.values())
    if its_lost := [each for each in lost if each.message_id == message.id]:
        statements = restored(statements, its_lost, message.text)
    return [replace(own[each.text], statement=each) for each in statements]


async def _team_facts(conn: Connection, audience: Audience) -> list[Fact]:
    known = await learning_context.newest_facts(conn, audience, with_team=True)
    return list({fact.claim: fact for fact in known if fact.kind is FactKind.TEAM}.values())


async def _still_as_read(
    conn: Connection, batch: Batch, found: Sequence[Sourced], lost: Sequence[LostFact]
) -> dict[MessageId, Message]:
    """Pick the messages whose facts rest on nothing that changed meanwhile. The others wait on."""
    intact = await batch_queue.unchanged(conn, [*batch.new, *batch.earlier])
    lost_now = await lost_facts.of(conn, [each.id for each in batch.new])
    stale = {each.message_id for each in set(lost) ^ set(lost_now)}
    stale |= {each.message.id for each in found if not intact.keys() >= set(each.depends_on)}
    return {m.id: intact[m.id] for m in batch.new if m.id in intact and m.id not in stale}


async def _write(
    conn: Connection,
    audience: Audience,
    read: Mapping[MessageId, Message],
    found: Sequence[Sourced],
    known: Sequence[Fact],
    related: Sequence[Relation],
) -> list[Fact]:
    """Store facts in the order they were said, so that one can replace another of its batch.

    A claim is replaced once. A second fact on its topic would hide the first, though both hold.
    """
    numbered = dict(enumerate(known, 1))
    current = await _team_facts(conn, audience) if found else []
    added: list[Fact] = []
    replaced: set[int] = set()
    for number, each in enumerate(found, len(known) + 1):
        if (message := read.get(each.message.id)) is None:
            continue
        new = each.statement
        by_model = [
            Link(new, numbered[earlier], is_repeat)
            for earlier, later, is_repeat in related
            if later == number and earlier in numbered
            if numbered[earlier].message_id != message.id
            if is_repeat or numbered[earlier].claim not in replaced
        ]
        links = settled(links_by_rule([new], [*current, *added], audience.speaker), by_model)
        [numbered[number]], rows = await write_facts(
            conn, audience, message, [new], links, each.depends_on
        )
        added += rows
        replaced |= {link.fact.claim for link in links if link.fact.said_at <= message.said_at}
        replaced.discard(numbered[number].claim)  # a repeat makes its claim hold again
    return added
