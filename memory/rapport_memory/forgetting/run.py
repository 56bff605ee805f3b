"""Carry an erasure out: work it out with no lock held, then check and apply it in short steps."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import asdict

from rapport_memory.db import erasure, facts, fetched, provenance, reminders, threads
from rapport_memory.db.database import Connection, Database, Place
from rapport_memory.db.provenance import StoredReply
from rapport_memory.forgetting.cause import Cause, Reason
from rapport_memory.forgetting.dependents import erase_dependents, passed_on
from rapport_memory.forgetting.fetched import cut_fetched
from rapport_memory.forgetting.losses import Losses
from rapport_memory.forgetting.pages import pages
from rapport_memory.forgetting.plan import ErasurePlan
from rapport_memory.forgetting.repeats import ErasedWords
from rapport_memory.forgetting.sentence_vectors import SentenceVectors
from rapport_memory.forgetting.tracer import Tracer
from rapport_memory.ids import AccountId, FactId, MessageId, RoomId, ThreadId
from rapport_memory.jobs import Jobs
from rapport_memory.metrics import Metrics
from rapport_memory.records import Fact

# Reads which rows one step takes. It is called again behind the fence, so it must be quick.
Planner = Callable[[Connection], Awaitable[ErasurePlan]]
Cleanup = Callable[[Connection], Awaitable[None]]


class ErasureRun:
    """One erasure, or its preview.

    Replies lose their repeats first, the newest first, and the words themselves go last. So
    whatever a crash leaves can still be traced, and the same request takes it. It reads the
    replies in the rooms that it `reaches`.
    """

    def __init__(
        self,
        db: Database,
        jobs: Jobs,
        metrics: Metrics,
        meanings: SentenceVectors,
        batch: int,
        cause: Cause,
        person: Collection[AccountId] = (),
        reaches: Callable[[RoomId], bool] = lambda _: True,
    ) -> None:
        self._db, self._jobs, self._metrics, self._meanings = db, jobs, metrics, meanings
        self._batch, self._cause, self._reaches = batch, cause, reaches
        self._tracers: list[Tracer] = []
        self._traced: set[ErasedWords] = set()
        self._going: set[MessageId] = set()
        self._going_facts: set[FactId] = set()
        self._dependents: list[Fact] = []  # erased, and not yet followed into replies
        self._followed: set[FactId] = set()
        self._lost: dict[StoredReply, set[str]] = {}  # found, and not yet cut
        self._invalidated: dict[ThreadId, int] = {}  # with its last position at the time
        self.losses = Losses(set(person))

    async def preview(self, planners: Sequence[Planner]) -> Losses:
        """Work out what these steps would take, and change nothing."""
        self.losses.add_dependents(await self._survey(planners, self.losses.add))
        async for replies in pages(self._found()):
            async with self._db.connection() as conn:
                self.losses.add(await self._cut(conn, ErasurePlan(), replies))
        return self.losses

    async def apply_all(self, planners: Sequence[Planner]) -> None:
        """Apply many steps, having traced all their words in one pass."""
        await self._survey(planners, lambda plan: self.losses.owners.update(plan.owners))
        async for [planner] in pages(planners, 1):
            await self.apply(planner, is_last=False)

    async def apply(
        self,
        planner: Planner,
        places: Collection[Place] | None = (),
        cleanup: Cleanup | None = None,
        *,
        is_last: bool = True,
    ) -> ErasurePlan:
        """Apply one step and its `cleanup` in one transaction.

        It is fenced in the rooms that it concerns and in `places`, or with None, everywhere.
        """
        while True:
            rooms = await self._prepare(planner)
            async with self._db.erasing(*([] if places is None else [*rooms, *places])) as conn:
                plan = await self._plan(planner, conn)
                if await self._is_covered(conn, plan, rooms):
                    await self._write(conn, await self._cut(conn, plan, self._found()), is_last)
                    if cleanup:
                        await cleanup(conn)
                    break
        if any(fact.id not in self._followed for fact in self._dependents):
            await self.apply(_nothing, is_last=False)  # they depended on a reply that was just cut
        return plan

    async def _plan(self, planner: Planner, conn: Connection) -> ErasurePlan:
        plan = await planner(conn)
        if self._cause.reason is not Reason.RETENTION:  # a reply expires in its own time
            await cut_fetched(conn, plan, self._reaches)
        return plan

    async def _prepare(self, planner: Planner) -> set[RoomId]:
        """Do all of a step that can be done before its transaction, and list the rooms to fence."""
        async with self._db.connection() as conn:
            draft = await self._plan(planner, conn)
        self.losses.owners |= draft.owners
        self._going.update(draft.messages)
        self._going_facts.update(draft.facts)
        await self._trace(draft.erased_words)
        await self._follow(self._dependents)
        await self._follow_dependents(draft.changed)
        for message_id in draft.edited:
            async with self._db.connection() as conn:
                ids = await provenance.recalling_only_facts(conn, draft.facts, message_id)
            async for page in pages(ids):
                async with self._db.fenced() as conn:
                    await provenance.add_recall(conn, page, message_id)
        while True:
            for tracer in self._tracers:
                await tracer.catch_up()
            if len(found := self._found()) <= self._batch:
                return draft.rooms.union(*(tracer.rooms for tracer in self._tracers))
            async for replies in pages(found, self._batch):
                async with self._db.erasing(*{reply.room_id for reply in replies}) as conn:
                    await self._write(conn, await self._cut(conn, ErasurePlan(), replies), False)

    async def _is_covered(self, conn: Connection, plan: ErasurePlan, fenced: set[RoomId]) -> bool:
        """Say whether a plan holds no surprise, having judged the replies that came meanwhile."""
        if not (plan.rooms <= fenced and self._traced.issuperset(plan.erased_words)):
            return False
        self._going.update(plan.messages)
        self._going_facts.update(plan.facts)
        return all([await tracer.finish(conn) for tracer in self._tracers])

    async def _survey(
        self, planners: Sequence[Planner], note: Callable[[ErasurePlan], object]
    ) -> list[Fact]:
        """Trace the words of all the steps, and list the facts that would be learned again."""
        erased: list[ErasedWords] = []
        changed: set[MessageId] = set()
        async for [planner] in pages(planners, 1):
            async with self._db.connection() as conn:
                plan = await self._plan(planner, conn)
                await plan.add_reminders(conn)
            note(plan)
            self._going.update(plan.messages)
            self._going_facts.update(plan.facts)
            erased += plan.erased_words
            changed |= plan.changed
        await self._trace(erased)
        return await self._follow_dependents(changed)

    async def _trace(self, erased: Sequence[ErasedWords]) -> None:
        if new := [words for words in dict.fromkeys(erased) if words not in self._traced]:
            tracer = Tracer(self._db, new, self._meanings, self._going, self._reaches)
            await tracer.read()
            self._tracers.append(tracer)
            self._traced.update(new)

    async def _dependents_of(self, conn: Connection, changed: Collection[MessageId]) -> list[Fact]:
        """Read the facts that depend on these messages, but for those that go anyway."""
        if not changed or self._cause.reason is Reason.RETENTION:  # a profile outlasts its messages
            return []
        return [f for f in await facts.depending_on(conn, changed) if f.id not in self._going_facts]

    async def _follow_dependents(self, changed: set[MessageId]) -> list[Fact]:
        """Follow and list the facts that depend on these messages, or on a reply to be cut."""
        found: dict[FactId, Fact] = {}
        asked: set[MessageId] = set()
        while new := changed.union(reply.id for reply in self._found()) - asked:
            asked |= new
            async for ids in pages(list(new)):
                async with self._db.connection() as conn:
                    found |= {fact.id: fact for fact in await self._dependents_of(conn, ids)}
            await self._follow(list(found.values()))
        return list(found.values())

    async def _follow(self, dependents: Sequence[Fact]) -> None:
        """Trace the erased words into the replies that recalled facts which may hold them."""
        if new := [fact for fact in dependents if fact.id not in self._followed]:
            self._followed.update(fact.id for fact in new)
            await self._trace(await asyncio.to_thread(passed_on, list(self._traced), new))

    def _found(self) -> list[StoredReply]:
        """List the replies that have sentences to lose, the newest first."""
        for tracer in self._tracers:
            for reply, sentences in tracer.take_lost():
                self._lost.setdefault(reply, set()).update(sentences)
        return sorted(self._lost, key=lambda reply: -reply.id)

    async def _cut(
        self, conn: Connection, plan: ErasurePlan, replies: Sequence[StoredReply]
    ) -> ErasurePlan:
        await plan.cut_replies(conn, {reply.id: self._lost.pop(reply) for reply in replies})
        return plan

    async def _write(self, conn: Connection, plan: ErasurePlan, is_last: bool) -> None:
        """Carry a plan out and record it. A request for a named person is recorded even if idle."""
        await plan.add_reminders(conn)
        cause, erased = self._cause, Losses().add(plan).counts
        dependents = await self._dependents_of(conn, plan.changed)
        self._dependents += dependents
        self.losses.add_dependents(dependents)
        if plan.reminders:
            await reminders.erase(conn, plan.reminders, tell=cause.may_surprise)
        if erased:
            await self._invalidate(conn, plan)
            await erase_dependents(conn, plan, dependents)
            is_edit, may_return = cause.reason is Reason.EDITED, cause.reason is Reason.UNFOLLOWED
            await plan.apply(conn, is_edit=is_edit, talk_may_return=may_return)
        for which in plan.fetched:
            await fetched.drop_sources(conn, which)
        if plan.new_texts or dependents:
            await self._jobs.index_and_learn(conn)
        if erased or (cause.whose and is_last):
            owners = plan.owners or self.losses.owners
            whose = cause.whose or (next(iter(owners)) if len(owners) == 1 else None)
            await erasure.record(conn, cause.reason.value, whose, cause.by, asdict(erased))
        self.losses.add(plan)
        self._metrics.facts.labels("erased").inc(erased.facts)

    async def _invalidate(self, conn: Connection, plan: ErasurePlan) -> None:
        """Drop the checkpoints, and restart the turns, that may hold what a plan changes.

        A long erasure would otherwise restart a busy thread's turns at every step, until they fail.
        """
        touched = [*plan.messages.values(), *plan.new_texts]
        rebuilt = await erasure.rebuilt_without(conn, touched, self._invalidated)
        stale = {message.thread_id for message in touched} - rebuilt
        await threads.invalidate(conn, stale)
        self._invalidated |= await erasure.last_positions(conn, stale)


async def _nothing(conn: Connection) -> ErasurePlan:
    return ErasurePlan()
