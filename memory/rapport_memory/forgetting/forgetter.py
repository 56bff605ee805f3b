"""Every way in which something is erased."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from weakref import WeakValueDictionary

from rapport_memory.db import (
    accounts,
    deleted_files,
    erasure,
    exclusions,
    messages,
    retention,
    rooms,
    shares,
    token_use,
    votes,
)
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.erasure import Scope
from rapport_memory.db.fetched import SourceFilter
from rapport_memory.forgetting.cause import Cause, Reason
from rapport_memory.forgetting.edits import plan_edit, removed_files
from rapport_memory.forgetting.eraser import Eraser
from rapport_memory.forgetting.losses import ErasedCounts, Losses
from rapport_memory.forgetting.plan import ErasurePlan, plan_for
from rapport_memory.forgetting.selection import Selection, SelectionChanged
from rapport_memory.forgetting.word_selection import WordSelection
from rapport_memory.ids import FactId, ItemId, MessageId, RoomId, ThreadId
from rapport_memory.jobs import Jobs
from rapport_memory.metrics import Metrics
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.records import Account
from rapport_memory.refs import AccountRef, MessageRef, RoomRef, SpaceRef
from rapport_memory.text import clean

BATCH = 100  # messages


class Forgetter:
    """Erases messages and facts, with what derives from them. Each erasure is safe to repeat.

    Writes in the rooms that an erasure concerns wait for its transaction. A large erasure therefore
    runs as many short ones. Without `embeddings`, replies are judged by their words alone.
    """

    def __init__(
        self,
        db: Database,
        jobs: Jobs,
        metrics: Metrics,
        batch: int = BATCH,
        embeddings: Embeddings | None = None,
    ) -> None:
        self._db, self._batch = db, batch
        self._eraser = Eraser(db, jobs, metrics, batch, embeddings)
        self._editing = WeakValueDictionary[MessageRef, asyncio.Lock]()

    async def preview(
        self,
        account: Account,
        topics: Collection[int] = (),
        message_ids: Collection[MessageId] = (),
    ) -> Losses:
        """Work out what `forget` would take."""
        selection = Selection(account, topics, message_ids)
        while True:
            await selection.survey(self._db)
            with suppress(SelectionChanged):
                run = self._eraser.new_run(Cause(Reason.FORGET), account.person)
                return await run.preview(selection.steps(self._batch))

    async def preview_scope(self, scope: Scope) -> ErasedCounts:
        """Count what erasing all of someone's, or their part of a thread or a space, would take."""
        return await self._eraser.preview_scope(scope)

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
        selection = Selection(account, topics, message_ids, newest_fact)
        run = self._eraser.new_run(Cause(Reason.FORGET, account.id, account.id), account.person)
        steps = selection.steps(self._batch)
        while True:
            await selection.survey(self._db)
            with suppress(SelectionChanged):
                await (run.apply_all(steps) if len(steps) > 1 else run.apply(steps[0]))
                return run.losses.counts

    async def forget_items(self, account: Account, ids: Sequence[ItemId]) -> ErasedCounts:
        """Erase those of these items that are a person's own."""
        cause = Cause(Reason.FORGET, account.id, account.id)
        return await self._eraser.erase_items(account.person, ids, cause)

    async def forget_thread(self, account: Account, thread_id: ThreadId) -> ErasedCounts:
        """Erase a person's own part of a thread."""
        async with self._db.connection() as conn:
            await exclusions.exclude_past(conn, [account.id], thread_id=thread_id)
        cause = Cause(Reason.FORGET_THREAD, account.id, account.id)
        return await self._eraser.erase_scope(Scope([account.id], threads=[thread_id]), cause)

    async def forget_all(self, account: Account) -> ErasedCounts:
        """Erase all of a person's, under both accounts. Quotas, blocks and a pause stand."""
        async with self._db.connection() as conn:
            person = (await accounts.get(conn, account.id)).person
        return await self._eraser.erase_accounts(
            person, Cause(Reason.FORGET_ALL, account.id, account.id)
        )

    async def erase_account(self, account: Account) -> ErasedCounts:
        """Erase one account for the operator. A linked one is unlinked, and keeps its own."""
        return await self._eraser.erase_accounts([account.id], Cause(Reason.OPERATOR, account.id))

    async def preview_in_space(self, account: Account, space: SpaceRef) -> ErasedCounts:
        """Count what `erase_in_space` would take."""
        async with self._db.connection() as conn:
            channels = await erasure.rooms_of(conn, space, channels_only=True)
        return await self.preview_scope(Scope([account.id], channels))

    async def erase_in_space(self, account: Account, space: SpaceRef, by: Account) -> ErasedCounts:
        """Erase what someone said in a space's channels, and end their shares with it."""
        async with self._db.connection() as conn:
            channels = await erasure.rooms_of(conn, space, channels_only=True)
            await shares.drop(conn, account.id, space)
            await votes.drop(conn, [account.id], channels)
            await token_use.anonymise(conn, [account.id], channels)
            await exclusions.exclude_past(conn, [account.id], space)
        cause = Cause(Reason.ADMIN, account.id, by.id)
        return await self._eraser.erase_scope(Scope([account.id], channels), cause)

    async def preview_words(self, selection: WordSelection) -> ErasedCounts:
        """Count what `forget_words` would take."""
        run = self._eraser.new_run(Cause(Reason.ADMIN_FORGET), reaches=selection.rooms.__contains__)
        return replace((await run.preview(selection.steps(self._batch))).counts, to_others=0)

    async def forget_words(self, selection: WordSelection, by: Account) -> ErasedCounts:
        """Erase some words for everyone. Not even a reply changes outside the selection's rooms."""
        run = self._eraser.new_run(
            Cause(Reason.ADMIN_FORGET, by=by.id), reaches=selection.rooms.__contains__
        )
        await run.apply_all(selection.steps(self._batch))
        return replace(run.losses.counts, to_others=0)

    async def erase_followed(self, room_id: RoomId, by: Account) -> ErasedCounts:
        """Erase what following a channel kept. A later back-fill may fetch it again."""
        scope = Scope(rooms=[room_id], followed_only=True)
        return await self._eraser.erase_scope(scope, Cause(Reason.UNFOLLOWED, by=by.id))

    async def forget_note(self, space: SpaceRef, topic: int, by: Account) -> ErasedCounts:
        async def plan(conn: Connection) -> ErasurePlan:
            return await plan_for(conn, await erasure.note(conn, space, topic))

        run = self._eraser.new_run(Cause(Reason.NOTE, by=by.id))
        await run.apply(plan)
        return replace(run.losses.counts, to_others=0)  # a note is nobody's own

    async def deleted(self, refs: Sequence[MessageRef]) -> ErasedCounts:
        """Erase messages deleted on their platform. The facts that they replaced hold again."""

        async def plan(conn: Connection) -> ErasurePlan:
            said, stated = await erasure.at_refs(conn, refs)
            said += await deleted_files.of_messages(conn, refs)
            return replace(await plan_for(conn, (said, stated)), fetched=[SourceFilter(refs)])

        async def keep_out(conn: Connection) -> None:
            await messages.tombstone(conn, refs)  # a deletion can overtake its message
            await erasure.clear_payloads(conn, refs=refs)

        run = self._eraser.new_run(Cause(Reason.DELETED))
        await run.apply(plan, {ref.channel for ref in refs}, keep_out)
        return run.losses.counts

    async def edited(self, ref: MessageRef, text: str) -> ErasedCounts:
        """Replace a message's text, erase what came from the old one, and have it learned anew."""
        run = self._eraser.new_run(Cause(Reason.EDITED))
        async with self._editing.setdefault(ref, asyncio.Lock()):  # or a quick edit would overtake
            await run.apply(partial(plan_edit, ref=ref, text=clean(text)), [ref.channel])
        return run.losses.counts

    async def file_deleted(self, key: str) -> ErasedCounts:
        """Erase a deleted file's text, whichever messages it came with."""

        async def plan(conn: Connection) -> ErasurePlan:
            return await plan_for(conn, (await deleted_files.with_key(conn, key), []))

        run = self._eraser.new_run(Cause(Reason.FILE_DELETED))
        # A turn in any room may be about to store it.
        await run.apply(plan, None, partial(deleted_files.tombstone, keys=[key]))
        return run.losses.counts

    async def files_changed(
        self, ref: MessageRef, kept: Mapping[str, str], unread: Collection[str]
    ) -> ErasedCounts:
        """Erase the text of the files that a message no longer has.

        `kept` has the names of the others, by id. `unread` has the ids that a turn may yet store.
        """

        async def plan(conn: Connection) -> ErasurePlan:
            return await plan_for(conn, (await removed_files(conn, ref, kept), []))

        unwanted = set(unread) - kept.keys()
        async with self._db.connection() as conn:  # most changes to a message remove no file
            if not (unwanted or await removed_files(conn, ref, kept)):
                return ErasedCounts()
        run = self._eraser.new_run(Cause(Reason.FILE_DELETED))
        await run.apply(plan, None, partial(deleted_files.tombstone, keys=unwanted, message=ref))
        return run.losses.counts

    async def channel_deleted(self, space: SpaceRef, channel: str) -> ErasedCounts:
        """Erase all that was said in a channel, or in a thread that is a channel of its own."""
        async with self._db.connection() as conn:
            room = await rooms.find(conn, RoomRef(space, channel))
            scope = Scope(threads=await erasure.threads_of(conn, space, channel))
            # A turn under way may have fetched messages of it that have no tombstone of their own.
            await messages.tombstone(conn, [MessageRef(channel, "")])
        drop_room = partial(erasure.drop_rooms, ids=[room.id] if room else [])
        fetched = SourceFilter(rooms=[room.id]) if room else SourceFilter(channel=channel)
        return await self._eraser.erase_scope(
            scope, Cause(Reason.CHANNEL_DELETED), drop_room, [fetched]
        )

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
                total += await self._eraser.erase_space(who)
            else:
                total += await self._eraser.erase_accounts([who], Cause(Reason.DEPARTED))
            async with self._db.connection() as conn:  # last, so that a crash is made up for
                await retention.end_departure(conn, who)
        return total

    async def expire(self, age: timedelta) -> ErasedCounts:
        """Erase what was stored longer ago than this, but for profiles and pinned facts."""
        return await self._eraser.expire(age)
