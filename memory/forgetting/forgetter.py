"""Every way in which something is erased."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from datetime import timedelta
from enum import StrEnum

from memory.db import (
    accounts,
    erasing,
    links,
    messages,
    provenance,
    retention,
    rooms,
    shares,
    threads,
)
from memory.db.database import Connection, Database
from memory.db.erasing import Scope
from memory.forgetting.choice import plan_choice
from memory.forgetting.clues import Finder, clues_in
from memory.forgetting.echoes import Origin
from memory.forgetting.plan import Erased, Plan
from memory.ids import AccountId, FactId, MessageId, ThreadId
from memory.jobs import Jobs
from memory.metrics import Metrics
from memory.records import Account
from memory.refs import AccountRef, MessageRef, RoomRef, SpaceRef
from memory.text import clean

RETENTION_BATCH = 200


class Reason(StrEnum):
    """Why something was erased, as the record of erasures gives it."""

    FORGET = "forget"
    FORGET_THREAD = "forget thread"
    FORGET_ALL = "forget all"
    ADMIN = "admin"
    OPERATOR = "operator"
    NOTE = "note"
    DELETED = "message deleted"
    EDITED = "message edited"
    CHANNEL_DELETED = "channel deleted"
    DEPARTED = "departed"
    RETENTION = "retention"


class Forgetter:
    """Each erasure is one transaction, which no write overlaps, and is safe to repeat."""

    def __init__(self, db: Database, jobs: Jobs, metrics: Metrics) -> None:
        self._db = db
        self._jobs = jobs
        self._metrics = metrics

    async def preview(
        self,
        account: Account,
        topics: Collection[int] = (),
        message_ids: Collection[MessageId] = (),
    ) -> Plan:
        """Work out what `forget` would take."""
        async with self._db.connection() as conn:
            return await plan_choice(conn, account, topics, message_ids, None)

    async def forget(
        self,
        account: Account,
        topics: Collection[int] = (),
        message_ids: Collection[MessageId] = (),
        newest_fact: FactId | None = None,
    ) -> Erased:
        """Erase a person's own facts, in every version and wherever they said them, and messages.

        With `newest_fact`, spare a new version that was learned after that statement.
        """
        async with self._db.erasing() as conn:
            account = await accounts.get(conn, account.id)
            plan = await plan_choice(conn, account, topics, message_ids, newest_fact)
            return await self._finish(conn, plan, Reason.FORGET, account.id, account.id)

    async def forget_thread(self, account: Account, thread_id: ThreadId) -> Erased:
        """Erase a person's own part of a thread."""
        async with self._db.erasing() as conn:
            plan = await _plan(conn, Scope([account.id], threads=[thread_id]))
            return await self._finish(conn, plan, Reason.FORGET_THREAD, account.id, account.id)

    async def forget_all(self, account: Account) -> Erased:
        """Erase all of a person's, under both accounts. Quotas, blocks and a pause stand."""
        async with self._db.erasing() as conn:
            plan = await _empty(conn, (await accounts.get(conn, account.id)).person)
            return await self._finish(conn, plan, Reason.FORGET_ALL, account.id, account.id)

    async def erase_account(self, account: Account) -> Erased:
        """Erase one account for the operator. A linked one is unlinked, and keeps its own."""
        async with self._db.erasing() as conn:
            plan = await _empty(conn, [account.id])
            return await self._finish(conn, plan, Reason.OPERATOR, account.id)

    async def erase_in_space(self, account: Account, space: SpaceRef, by: Account) -> Erased:
        """Erase what someone said in a space's channels, and end their shares with it."""
        async with self._db.erasing() as conn:
            channels = await erasing.rooms_of(conn, space, channels_only=True)
            plan = await _plan(conn, Scope([account.id], channels))
            await shares.drop(conn, account.id, space)
            return await self._finish(conn, plan, Reason.ADMIN, account.id, by.id)

    async def forget_note(self, space: SpaceRef, topic: int, by: Account) -> Erased:
        async with self._db.erasing() as conn:
            plan = await _plan_for(conn, await erasing.note(conn, space, topic))
            return await self._finish(conn, plan, Reason.NOTE, by=by.id)

    async def deleted(self, refs: Sequence[MessageRef]) -> Erased:
        """Erase these statements alone, so that what they replaced holds again."""
        async with self._db.erasing() as conn:
            await messages.bury(conn, refs)  # a deletion can overtake its message
            await erasing.clear_extras(conn, refs=refs)
            plan = await _plan_for(conn, await erasing.at_refs(conn, refs))
            return await self._finish(conn, plan, Reason.DELETED)

    async def edited(self, ref: MessageRef, text: str) -> Erased:
        """Replace a message's text, erase what came from the old one, and have it learned anew."""
        text = clean(text)
        async with self._db.erasing() as conn:
            message = await messages.find(conn, ref)
            if not message or message.text == text or await erasing.is_buried(conn, ref):
                return Erased()
            _, learned = await erasing.derived_from(conn, [message.id])
            lost = clues_in(message.text)
            lost -= Finder().find(text, lost)
            origin = Origin(lost.copy, (message.id, message.thread_id), [f.id for f in learned])
            plan = Plan(new_texts={message: text}, origins=[origin])
            plan.drop(stated=learned)
            await plan.add_echoes(conn)
            await provenance.credit_source(conn, plan.facts, message.id)
            await erasing.learn_again(conn, message.id)
            return await self._finish(conn, plan, Reason.EDITED)

    async def channel_deleted(self, space: SpaceRef, channel: str) -> Erased:
        """Erase all that was said in a channel, or in a thread that is a channel of its own."""
        async with self._db.erasing() as conn:
            room = await rooms.find(conn, RoomRef(space, channel))
            plan = await _plan(conn, Scope(threads=await erasing.threads_of(conn, space, channel)))
            erased = await self._finish(conn, plan, Reason.CHANNEL_DELETED)
            await erasing.drop_rooms(conn, [room.id] if room else [])
            return erased

    async def left(self, who: SpaceRef | AccountRef) -> None:
        """Start the grace period after which `erase_departed` erases a space or an account."""
        async with self._db.connection() as conn:
            await retention.note_departure(conn, who)

    async def returned(self, who: SpaceRef | AccountRef) -> None:
        async with self._db.connection() as conn:
            await retention.cancel_departure(conn, who)

    async def erase_departed(self, grace: timedelta) -> Erased:
        total = Erased()
        while True:
            async with self._db.erasing() as conn:
                who = await retention.take_departure(conn, grace)
                if who is None:
                    return total
                if isinstance(who, SpaceRef):
                    total += await self._erase_space(conn, who)
                else:
                    total += await self._finish(conn, await _empty(conn, [who]), Reason.DEPARTED)

    async def expire(self, age: timedelta, batch: int = RETENTION_BATCH) -> Erased:
        """Erase what was stored longer ago than this, but for profiles and pinned facts."""
        total = Erased()
        while True:
            async with self._db.erasing() as conn:
                plan = Plan()
                plan.drop(*await retention.expired(conn, age, batch))
                if not plan.counts:
                    await retention.sweep(conn, age)
                    return total
                total += await self._finish(conn, plan, Reason.RETENTION)

    async def _erase_space(self, conn: Connection, space: SpaceRef) -> Erased:
        room_ids = await erasing.rooms_of(conn, space, channels_only=False)
        plan = await _plan(conn, Scope(rooms=room_ids))
        erased = await self._finish(conn, plan, Reason.DEPARTED)
        plan = await _empty(conn, await erasing.accounts_of(conn, space))
        erased += await self._finish(conn, plan, Reason.DEPARTED)
        await shares.drop(conn, space=space)
        await erasing.drop_rooms(conn, room_ids)
        return erased

    async def _finish(
        self,
        conn: Connection,
        plan: Plan,
        reason: Reason,
        whose: AccountId | None = None,
        by: AccountId | None = None,
    ) -> Erased:
        """Carry a plan out and record it. A request for a named person is recorded even if idle."""
        if erased := plan.counts:
            await plan.carry_out(conn, bury_rewritten=reason is not Reason.EDITED)
        if plan.new_texts:
            await self._jobs.digest(conn)
        if erased or whose:
            await erasing.record(conn, reason.value, whose or plan.owner, by, asdict(erased))
        self._metrics.facts.labels("erased").inc(erased.facts)
        return erased


async def _plan(conn: Connection, scope: Scope) -> Plan:
    return await _plan_for(conn, await erasing.within(conn, scope))


async def _plan_for(conn: Connection, found: erasing.Found) -> Plan:
    plan = Plan()
    await plan.take(conn, *found)
    await plan.add_echoes(conn)
    return plan


async def _empty(conn: Connection, ids: Sequence[AccountId]) -> Plan:
    """Take what accounts hold beside their words, and plan the erasure of those."""
    plan = await _plan(conn, Scope(ids))
    for account_id in ids:
        await links.part(conn, account_id)
    await threads.invalidate(conn, await erasing.empty_accounts(conn, ids))
    return plan
