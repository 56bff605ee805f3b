"""Start erasures, and take those of any size in batches: a scope, accounts, a space, old rows."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, replace
from datetime import timedelta
from functools import partial

from rapport_memory.db import (
    erasure,
    exclusions,
    facts,
    links,
    messages,
    retention,
    shares,
    store_items,
    threads,
)
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.erasure import Scope
from rapport_memory.db.fetched import SourceFilter
from rapport_memory.forgetting.cause import Cause, Reason
from rapport_memory.forgetting.losses import ErasedCounts
from rapport_memory.forgetting.pages import batches, pages
from rapport_memory.forgetting.plan import ErasurePlan, plan_for
from rapport_memory.forgetting.run import Cleanup, ErasureRun, Planner
from rapport_memory.forgetting.sentence_vectors import SentenceVectors
from rapport_memory.ids import AccountId, FactId, ItemId, MessageId, RoomId
from rapport_memory.jobs import Jobs
from rapport_memory.metrics import Metrics
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.refs import SpaceRef

STORE = "store"  # the place of items, for which no reply waits


class Eraser:
    """Does the `Forgetter`'s work, `batch` messages at a time."""

    def __init__(
        self, db: Database, jobs: Jobs, metrics: Metrics, batch: int, embeddings: Embeddings | None
    ) -> None:
        self._db, self._jobs, self._metrics = db, jobs, metrics
        self._batch, self._embeddings = batch, embeddings

    def new_run(
        self,
        cause: Cause,
        person: Collection[AccountId] = (),
        reaches: Callable[[RoomId], bool] = lambda _: True,
    ) -> ErasureRun:
        parts = self._db, self._jobs, self._metrics, SentenceVectors(self._embeddings)
        return ErasureRun(*parts, self._batch, cause, person, reaches)

    async def preview_scope(self, scope: Scope) -> ErasedCounts:
        run = await self._run_within(scope, Cause(Reason.FORGET))

        async def unstored(conn: Connection) -> ErasurePlan:
            return ErasurePlan(fetched=_fetched_within(scope))

        return (await run.preview([*await self._steps_within(scope), unstored])).counts

    async def expire(self, age: timedelta) -> ErasedCounts:
        async def plan(conn: Connection) -> ErasurePlan:
            due = ErasurePlan()
            due.add(*await retention.expired(conn, age, self._batch))
            return due

        async with self._db.transaction() as conn:
            old = await store_items.sweep(conn, age)
            total = await _record_items(conn, old, Cause(Reason.RETENTION))
        while True:
            run = self.new_run(Cause(Reason.RETENTION))
            await run.apply(plan)
            if not (erased := run.losses.counts):
                async with self._db.connection() as conn:
                    await retention.sweep(conn, age)
                return total
            total += replace(erased, to_others=0)

    async def erase_space(self, space: SpaceRef) -> ErasedCounts:
        async with self._db.connection() as conn:
            room_ids = await erasure.rooms_of(conn, space, channels_only=False)
            members = await erasure.accounts_of(conn, space)
            await shares.drop(conn, space=space)
        cause = Cause(Reason.DEPARTED)
        erased = await self.erase_scope(
            Scope(rooms=room_ids), cause, partial(erasure.drop_rooms, ids=room_ids)
        )
        return erased + await self.erase_accounts(members, cause)

    async def erase_accounts(self, ids: Sequence[AccountId], cause: Cause) -> ErasedCounts:
        """Erase accounts' words, and what they hold beside them."""
        items = ErasedCounts()

        async def take_the_rest(conn: Connection) -> None:
            nonlocal items
            items += await _record_items(conn, await store_items.erase(conn, ids), cause)
            for account_id in ids:
                await links.unlink(conn, account_id)
            await threads.invalidate(conn, await erasure.empty_accounts(conn, ids))

        async with self._db.connection() as conn:  # first, or a fetch under way would refill them
            await exclusions.exclude_past(conn, ids)
            item_ids = await store_items.ids_of(conn, ids)
        items += await self.erase_items(ids, item_ids, cause)
        erased = await self.erase_scope(Scope(ids), cause, take_the_rest)
        return erased + items

    async def erase_items(
        self, owners: Sequence[AccountId], ids: Sequence[ItemId], cause: Cause
    ) -> ErasedCounts:
        total = ErasedCounts()
        async for page in pages(ids, self._batch):
            async with self._db.erasing(STORE) as conn:
                total += await _record_items(
                    conn, await store_items.erase(conn, owners, page), cause
                )
        return total

    async def erase_scope(
        self,
        scope: Scope,
        cause: Cause,
        cleanup: Cleanup | None = None,
        fetched: Sequence[SourceFilter] = (),
    ) -> ErasedCounts:
        """Erase a scope in batches. The last takes all that is left, and includes `cleanup`."""

        async def rest(conn: Connection) -> ErasurePlan:
            plan = await plan_for(conn, await erasure.within(conn, scope))
            return replace(plan, fetched=[*fetched, *_fetched_within(scope)])

        run = await self._run_within(scope, cause)
        while len(steps := await self._steps_within(scope)) > 1:
            await run.apply_all(steps)
        # A room is dropped behind the whole fence: a message that arrives names only its channel.
        await run.apply(rest, () if scope.accounts else None, cleanup)
        return run.losses.counts

    async def _steps_within(self, scope: Scope) -> list[Planner]:
        async with self._db.connection() as conn:
            said, outlived = await erasure.ids_within(conn, scope)
        if len(said) + len(outlived) <= (size := self._batch):
            return [partial(_plan_rows, said=said, stated=outlived)]
        steps = [partial(_plan_rows, said=ids, stated=[]) for ids in batches(said, size)]
        return [*steps, *(partial(_plan_rows, said=[], stated=f) for f in batches(outlived, size))]

    async def _run_within(self, scope: Scope, cause: Cause) -> ErasureRun:
        async with self._db.connection() as conn:
            emptied = set(await erasure.rooms_within(conn, scope))  # these keep no reply
        return self.new_run(cause, scope.accounts or (), lambda room: room not in emptied)


async def _record_items(conn: Connection, count: int, cause: Cause) -> ErasedCounts:
    if erased := ErasedCounts(items=count):
        await erasure.record(conn, cause.reason.value, cause.whose, cause.by, asdict(erased))
    return erased


def _fetched_within(scope: Scope) -> list[SourceFilter]:
    """Pick a scope's messages that were only fetched. They are in no stored thread."""
    is_whole = scope.threads is None and not scope.followed_only
    return [SourceFilter(authors=scope.accounts, rooms=scope.rooms)] * is_whole


async def _plan_rows(conn: Connection, said: list[MessageId], stated: list[FactId]) -> ErasurePlan:
    found = (
        await messages.get_many(conn, said),
        await facts.get_many(conn, stated) if stated else [],
    )
    return await plan_for(conn, found)
