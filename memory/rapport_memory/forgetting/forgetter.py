"""Every way in which something is erased."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import asdict
from datetime import timedelta
from functools import partial

from rapport_memory.db import (
    accounts,
    deleted_files,
    erasure,
    links,
    messages,
    retention,
    rooms,
    shares,
    threads,
)
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.erasure import Scope
from rapport_memory.forgetting.cause import Cause, Reason
from rapport_memory.forgetting.edits import plan_edit
from rapport_memory.forgetting.plan import ErasedCounts, ErasurePlan
from rapport_memory.forgetting.selection import plan_selection
from rapport_memory.ids import AccountId, FactId, MessageId, ThreadId
from rapport_memory.jobs import Jobs
from rapport_memory.metrics import Metrics
from rapport_memory.records import Account, Message
from rapport_memory.refs import AccountRef, MessageRef, RoomRef, SpaceRef
from rapport_memory.text import clean

BATCH = 200  # messages


class Forgetter:
    """Erases messages and facts, with what derives from them. Each erasure is safe to repeat.

    No write overlaps an erasure's transaction, and every reply waits for it. A large erasure
    therefore runs as many short transactions, each complete in itself.
    """

    def __init__(self, db: Database, jobs: Jobs, metrics: Metrics, batch: int = BATCH) -> None:
        self._db = db
        self._jobs = jobs
        self._metrics = metrics
        self._batch = batch

    async def preview(
        self,
        account: Account,
        topics: Collection[int] = (),
        message_ids: Collection[MessageId] = (),
    ) -> ErasurePlan:
        """Work out what `forget` would take."""
        async with self._db.connection() as conn:
            return await plan_selection(conn, account, topics, message_ids)

    async def forget(
        self,
        account: Account,
        topics: Collection[int] = (),
        message_ids: Collection[MessageId] = (),
        newest_fact: FactId | None = None,
    ) -> ErasedCounts:
        """Erase a person's own facts, in every version and wherever they said them, and messages.

        With `newest_fact`, spare a new version that was learned after that statement.
        """
        # Most of the work is reading what turns out to be unrelated, so do that before the fence.
        async with self._db.connection() as conn:
            draft = await plan_selection(conn, account, topics, message_ids, newest_fact)
        async with self._db.erasing() as conn:
            account = await accounts.get(conn, account.id)
            plan = await plan_selection(
                conn, account, topics, message_ids, newest_fact, draft.spared
            )
            if plan.fingerprint != draft.fingerprint:
                plan = await plan_selection(conn, account, topics, message_ids, newest_fact)
            return await self._finish(conn, plan, Cause(Reason.FORGET, account.id, account.id))

    async def forget_thread(self, account: Account, thread_id: ThreadId) -> ErasedCounts:
        """Erase a person's own part of a thread."""
        cause = Cause(Reason.FORGET_THREAD, account.id, account.id)
        return await self._erase(Scope([account.id], threads=[thread_id]), cause)

    async def forget_all(self, account: Account) -> ErasedCounts:
        """Erase all of a person's, under both accounts. Quotas, blocks and a pause stand."""
        async with self._db.connection() as conn:
            person = (await accounts.get(conn, account.id)).person
        return await self._empty(person, Cause(Reason.FORGET_ALL, account.id, account.id))

    async def erase_account(self, account: Account) -> ErasedCounts:
        """Erase one account for the operator. A linked one is unlinked, and keeps its own."""
        return await self._empty([account.id], Cause(Reason.OPERATOR, account.id))

    async def erase_in_space(self, account: Account, space: SpaceRef, by: Account) -> ErasedCounts:
        """Erase what someone said in a space's channels, and end their shares with it."""
        async with self._db.connection() as conn:
            channels = await erasure.rooms_of(conn, space, channels_only=True)
            await shares.drop(conn, account.id, space)
        cause = Cause(Reason.ADMIN, account.id, by.id)
        return await self._erase(Scope([account.id], channels), cause)

    async def forget_note(self, space: SpaceRef, topic: int, by: Account) -> ErasedCounts:
        async with self._db.erasing() as conn:
            plan = await _plan_for(conn, await erasure.note(conn, space, topic))
            return await self._finish(conn, plan, Cause(Reason.NOTE, by=by.id))

    async def deleted(self, refs: Sequence[MessageRef]) -> ErasedCounts:
        """Erase messages deleted on their platform. The facts that they replaced hold again."""
        async with self._db.erasing() as conn:
            await messages.tombstone(conn, refs)  # a deletion can overtake its message
            await erasure.clear_extras(conn, refs=refs)
            said, stated = await erasure.at_refs(conn, refs)
            said += await deleted_files.of_messages(conn, refs)
            plan = await _plan_for(conn, (said, stated))
            return await self._finish(conn, plan, Cause(Reason.DELETED))

    async def edited(self, ref: MessageRef, text: str) -> ErasedCounts:
        """Replace a message's text, erase what came from the old one, and have it learned anew."""
        async with self._db.erasing() as conn:
            plan = await plan_edit(conn, ref, clean(text))
            return await self._finish(conn, plan, Cause(Reason.EDITED))

    async def file_deleted(self, key: str) -> ErasedCounts:
        """Erase a deleted file's text, whichever messages it came with."""
        async with self._db.erasing() as conn:
            await deleted_files.tombstone(conn, [key])
            plan = await _plan_for(conn, (await deleted_files.with_key(conn, key), []))
            return await self._finish(conn, plan, Cause(Reason.FILE_DELETED))

    async def files_changed(
        self, ref: MessageRef, kept: Mapping[str, str], unread: Collection[str]
    ) -> ErasedCounts:
        """Erase the text of the files that a message no longer has.

        `kept` has the names of the others, by id. `unread` has the ids that a turn may yet store.
        """
        unwanted = set(unread) - kept.keys()
        async with self._db.connection() as conn:  # most changes to a message remove no file
            if not (unwanted or await _removed_files(conn, ref, kept)):
                return ErasedCounts()
        async with self._db.erasing() as conn:
            await deleted_files.tombstone(conn, unwanted, ref)
            plan = await _plan_for(conn, (await _removed_files(conn, ref, kept), []))
            return await self._finish(conn, plan, Cause(Reason.FILE_DELETED))

    async def channel_deleted(self, space: SpaceRef, channel: str) -> ErasedCounts:
        """Erase all that was said in a channel, or in a thread that is a channel of its own."""
        async with self._db.connection() as conn:
            room = await rooms.find(conn, RoomRef(space, channel))
            scope = Scope(threads=await erasure.threads_of(conn, space, channel))
        drop_room = partial(erasure.drop_rooms, ids=[room.id] if room else [])
        return await self._erase(scope, Cause(Reason.CHANNEL_DELETED), drop_room)

    async def left(self, who: SpaceRef | AccountRef) -> None:
        """Start the grace period after which `erase_departed` erases a space or an account."""
        async with self._db.connection() as conn:
            await retention.note_departure(conn, who)

    async def returned(self, who: SpaceRef | AccountRef) -> None:
        """Cancel the grace period that `left` started."""
        async with self._db.connection() as conn:
            await retention.cancel_departure(conn, who)

    async def erase_departed(self, grace: timedelta) -> ErasedCounts:
        async with self._db.connection() as conn:
            departed = await retention.departed(conn, grace)
        total = ErasedCounts()
        for who in departed:
            if isinstance(who, SpaceRef):
                total += await self._erase_space(who)
            else:
                total += await self._empty([who], Cause(Reason.DEPARTED))
            async with self._db.connection() as conn:  # last, so that a crash is made up for
                await retention.end_departure(conn, who)
        return total

    async def expire(self, age: timedelta) -> ErasedCounts:
        """Erase what was stored longer ago than this, but for profiles and pinned facts."""
        total = ErasedCounts()
        while True:
            async with self._db.erasing() as conn:
                plan = ErasurePlan()
                plan.add(*await retention.expired(conn, age, self._batch))
                if not plan.counts:
                    await retention.sweep(conn, age)
                    return total
                total += await self._finish(conn, plan, Cause(Reason.RETENTION))

    async def _erase_space(self, space: SpaceRef) -> ErasedCounts:
        async with self._db.connection() as conn:
            room_ids = await erasure.rooms_of(conn, space, channels_only=False)
            members = await erasure.accounts_of(conn, space)
            await shares.drop(conn, space=space)
        cause = Cause(Reason.DEPARTED)
        erased = await self._erase(
            Scope(rooms=room_ids), cause, partial(erasure.drop_rooms, ids=room_ids)
        )
        return erased + await self._empty(members, cause)

    async def _empty(self, ids: Sequence[AccountId], cause: Cause) -> ErasedCounts:
        """Erase accounts' words, and what they hold beside them."""

        async def take_the_rest(conn: Connection) -> None:
            for account_id in ids:
                await links.unlink(conn, account_id)
            await threads.invalidate(conn, await erasure.empty_accounts(conn, ids))

        return await self._erase(Scope(ids), cause, take_the_rest)

    async def _erase(
        self,
        scope: Scope,
        cause: Cause,
        cleanup: Callable[[Connection], Awaitable[None]] | None = None,
    ) -> ErasedCounts:
        """Erase a scope in batches. The last takes all that is left, and includes `cleanup`."""
        total = ErasedCounts()
        while True:
            async with self._db.erasing() as conn:
                ids = await erasure.batch_within(conn, scope, self._batch)
                is_last = len(ids) < self._batch
                if is_last:
                    found = await erasure.within(conn, scope)
                else:
                    found = await messages.get_many(conn, ids), []
                total += await self._finish(conn, await _plan_for(conn, found), cause)
                if is_last:
                    if cleanup:
                        await cleanup(conn)
                    return total

    async def _finish(self, conn: Connection, plan: ErasurePlan, cause: Cause) -> ErasedCounts:
        """Carry a plan out and record it. A request for a named person is recorded even if idle."""
        if erased := plan.counts:
            await plan.apply(conn, is_edit=cause.reason is Reason.EDITED)
        if plan.new_texts:
            await self._jobs.index_and_learn(conn)
        if erased or cause.whose:
            whose = cause.whose or plan.owner
            await erasure.record(conn, cause.reason.value, whose, cause.by, asdict(erased))
        self._metrics.facts.labels("erased").inc(erased.facts)
        return erased


async def _removed_files(
    conn: Connection, ref: MessageRef, kept: Mapping[str, str]
) -> list[Message]:
    headings = tuple(f"[Attached file {name}]" for name in kept.values())
    by_name = await deleted_files.without_key(conn, ref)
    by_id = await deleted_files.missing_from(conn, ref, kept)
    return by_id + [file for file in by_name if not file.text.startswith(headings)]


async def _plan_for(conn: Connection, found: erasure.Found) -> ErasurePlan:
    plan = ErasurePlan()
    await plan.add_with_derived(conn, *found)
    await plan.add_repeating_replies(conn)
    return plan
