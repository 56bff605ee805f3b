"""Store a file's messages, each reply tied to what it answered."""

import asyncio
from collections.abc import Sequence
from uuid import UUID

from rapport_memory.db import external_ids, files, imports, messages, store_keys
from rapport_memory.db.database import Connection
from rapport_memory.db.external_ids import ExternalId
from rapport_memory.db.long_write import WriteConflict
from rapport_memory.db.messages import NewMessage
from rapport_memory.ids import FileId, MessageId
from rapport_memory.refs import AccountRef, MessageRef
from rapport_memory.team import TeamMemory
from rapport_memory.transfer.duplicates import (
    AlreadyStored,
    EntryStatus,
    needs_learning,
    statuses_of,
)
from rapport_memory.transfer.entries import MessageEntry, RecallEntry
from rapport_memory.transfer.json_stream import BadLine
from rapport_memory.transfer.results import ImportResult, Skip
from rapport_memory.transfer.targets import ImportTargets, not_after_now


class MessageWriter:
    """Stores one import's messages in its transaction, and counts them in `result`."""

    def __init__(
        self,
        conn: Connection,
        targets: ImportTargets,
        result: ImportResult,
        learn: bool,
        after: MessageId,
        team: TeamMemory,
    ) -> None:
        """`after` is the last message that was stored before this import began."""
        self._conn = conn
        self._targets = targets
        self._result = result
        self._learn = learn
        self._after = after
        self._team = team
        self._questions: dict[int, MessageId | None] = {}  # by `_thread_side`
        self._file_ids: dict[int, FileId] = {}  # by the export's numbers
        self._passages: dict[UUID, list[MessageId]] = {}  # by the message that they wait for

    async def write(self, batch: Sequence[MessageEntry]) -> None:
        """Write in runs without repeats, so that a repeat meets its original in the database."""
        run: list[MessageEntry] = []
        names: set[MessageRef | UUID] = set()
        for entry in batch:
            own = {name for name in (entry.ref, entry.uid) if name}
            if names & own:
                await self._write(run)
                run, names = [], set()
            run.append(entry)
            names |= own
        if run:
            await self._write(run)

    async def link(self, batch: Sequence[RecallEntry]) -> None:
        """Tie the replies that this import stored to the memories that were behind them."""
        uids = [uid for recalled in batch for uid in (recalled.reply, *recalled.sources)]
        known_ids = await external_ids.find(self._conn, batch[0].owner, uids)
        for recalled in batch:
            reply = known_ids.get(recalled.reply, ExternalId()).message_id
            sources = [known_ids[uid] for uid in recalled.sources if uid in known_ids]
            if reply and reply > self._after:
                message_ids = [source.message_id for source in sources if source.message_id]
                fact_ids = [source.fact_id for source in sources if source.fact_id]
                await imports.set_recalled(self._conn, reply, message_ids, fact_ids)

    async def _write(self, run: list[MessageEntry]) -> None:
        found = await statuses_of(self._conn, run)
        await self._refuse_reused_ids(run, found)
        new = [entry for entry, status in zip(run, found, strict=True) if status == "new"]
        learn = await asyncio.to_thread(
            lambda: [self._learn and needs_learning(entry) for entry in new]
        )
        rows = [await self._new(*each) for each in zip(new, learn, strict=True)]
        added = iter(await messages.append(self._conn, rows))
        parents: dict[MessageId, MessageId] = {}
        arrived: dict[UUID, ExternalId] = {}
        for entry, status in zip(run, found, strict=True):
            message_id = self._count(status, next(added) if status == "new" else None)
            if entry.file or entry.shown_with:
                if status == "new" and message_id:
                    await self._complete(message_id, entry)
            elif not entry.from_bot:
                self._questions[_thread_side(entry)] = message_id
            elif status == "new" and message_id and (q := self._questions.get(_thread_side(entry))):
                parents[message_id] = q
            if entry.key is not None and status == "new" and message_id:
                owner = await self._targets.account(entry.owner)
                await store_keys.assign(self._conn, owner.id, entry.key, "message", message_id)
            if entry.uid:
                arrived[entry.uid] = ExternalId(message_id)
        if parents:
            await imports.set_parents(self._conn, parents)
        if arrived:
            owner = await self._targets.account(run[0].owner)
            await external_ids.record(self._conn, owner.id, arrived)
        if self._passages:
            await self._tie_passages(run[0].owner)

    async def _complete(self, message_id: MessageId, entry: MessageEntry) -> None:
        if entry.file and entry.file.image:
            await files.add_images(self._conn, {message_id: entry.file.image})
        if holder := entry.file.came_with if entry.file else entry.shown_with:
            self._passages.setdefault(holder, []).append(message_id)

    async def _tie_passages(self, owner: AccountRef) -> None:
        """Tie passages and quotes to their messages, which may follow them in an export."""
        holders = await external_ids.find(self._conn, owner, self._passages)
        parents = {
            passage: holder.message_id
            for uid, holder in holders.items()
            for passage in self._passages.pop(uid)
            if holder.message_id
        }
        await imports.set_parents(self._conn, parents)

    async def _refuse_reused_ids(self, run: list[MessageEntry], found: list[EntryStatus]) -> None:
        for entry, status in zip(run, found, strict=True):
            if status is Skip.ID_TAKEN and entry.ref and entry.line:
                holder = await messages.find(self._conn, entry.ref)
                if holder and holder.id > self._after:
                    raise BadLine(entry.line, 'an earlier message has the same "id"; change one')

    async def _new(self, entry: MessageEntry, learn: bool) -> NewMessage:
        owner = await self._targets.account(entry.owner)
        learn = learn and not owner.paused
        if learn:
            await self._targets.refuse_widening(entry)
            self._result.model_calls += not entry.is_talk
        if (file := entry.file) and file.number not in self._file_ids:
            self._file_ids[file.number] = await files.new_id(self._conn)
        thread = await self._targets.thread(entry.place, *entry.thread)
        return NewMessage(
            thread,
            owner.id,
            entry.text,
            not_after_now(entry.said_at, self._result),
            entry.ref,
            entry.from_bot,
            entry.was_open,
            entry.thread_only,
            learn=learn,
            tool_results=entry.tool_results if entry.from_bot else "",
            file_key=file.key if file else None,
            file_message=file.message if file else None,
            file_id=self._file_ids[file.number] if file else None,
            is_talk=entry.is_talk,
            is_followed=entry.is_followed,
            for_team=entry.for_team and self._team.includes(thread.ref),
        )

    def _count(self, status: EntryStatus, added: MessageId | None) -> MessageId | None:
        if isinstance(status, AlreadyStored):
            self._result.known += 1
            return status.id
        if isinstance(status, Skip):
            self._result.skipped[status] += 1
            return None
        if added is None:  # stored or erased by someone else since it was looked up
            raise WriteConflict
        self._result.messages += 1
        return added


def _thread_side(entry: MessageEntry) -> int:
    """Name a person's side of a thread, in few bytes: a file can have very many."""
    return hash((entry.owner, entry.place.room, entry.thread))
