"""Which files a turn reads, and the message that each is stored with.

A file belongs to the message that has it on the platform, if that is stored in the same room. If
not, as in a forward, it belongs to the question that points at it.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rapport_bots.files import limits
from rapport_bots.files.reader import FileReader
from rapport_bots.platform.client import HistoryMessage, PlatformClient
from rapport_bots.platform.events import Attachment
from rapport_graph.turn import UnreadFile
from rapport_memory.db import deleted_files, erasure, files, messages
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.messages import NewMessage
from rapport_memory.files import NOT_READ, NewPassage, with_heading
from rapport_memory.ids import FileId
from rapport_memory.records import Message, Thread
from rapport_memory.refs import MessageRef
from rapport_memory.text import clean

ERASED = "it was deleted, or erased from my memory, so it needs attaching again"
TOO_MANY = f"I read {limits.FILES} files for one message"


@dataclass
class FileIntake:
    """One question's files, from their download to their rows."""

    thread: Thread
    question: Message
    known: list[FileId] = field(default_factory=list)  # pointed at, and in the thread already
    unread: list[UnreadFile] = field(default_factory=list)  # not even tried
    _wanted: list[tuple[Attachment, bool]] = field(default_factory=list)  # and if pointed at
    _passages: list[list[NewPassage]] = field(default_factory=list)

    @property
    def sources(self) -> list[MessageRef]:
        """The other messages whose files are about to be stored."""
        return [file.message for file, _ in self._wanted if file.message]

    async def choose(
        self, db: Database, pointed_at: Sequence[Attachment], earlier: Sequence[HistoryMessage]
    ) -> None:
        """Choose the question's and its quotes' files, then the root's, then the newest others."""
        newest_first = earlier[::-1]
        by_need = sorted(newest_first, key=lambda each: each.ref.key != self.thread.ref.key)
        candidates = {file.key: (file, True) for file in pointed_at}
        for each in by_need:
            for file in each.attachments:
                candidates.setdefault(file.key, (replace(file, message=each.ref), False))
        surplus: list[str] = []
        for file, is_pointed_at in candidates.values():
            if len(self._wanted) == limits.FILES:
                surplus.append(clean(file.name))
                continue
            async with db.connection() as conn:
                await self._consider(conn, file, is_pointed_at)
        if surplus:
            more = f" and {len(surplus) - 3:,} more" * (len(surplus) > 3)
            self.unread.append(UnreadFile(", ".join(surplus[:3]) + more, TOO_MANY))

    async def fetch(self, reader: FileReader, client: PlatformClient, asked: MessageRef) -> None:
        reads = (reader.read(client, asked, file) for file, _ in self._wanted)
        self._passages = await asyncio.gather(*reads)

    async def store(self, conn: Connection) -> None:
        """Put the fetched files at the end of the thread. Call it behind the fence."""
        for (file, is_pointed_at), passages in zip(self._wanted, self._passages, strict=True):
            holder = await messages.find(conn, file.message) if file.message else None
            if holder is None or holder.room_id != self.thread.room_id or holder.from_bot:
                holder = await messages.get(conn, self.question.id) if is_pointed_at else None
            if holder and not await self._is_erased(conn, file):
                await self._store(conn, file, passages, holder)

    async def _consider(self, conn: Connection, file: Attachment, is_pointed_at: bool) -> None:
        stored = await files.last_passage(conn, self.thread.id, file.key)
        # One that could not be read gets another try when someone points at it.
        if stored and stored.file and not (is_pointed_at and stored.file.place == NOT_READ):
            self.known += [stored.file.id] * is_pointed_at
        elif not await self._is_erased(conn, file):
            self._wanted.append((file, is_pointed_at))
        elif is_pointed_at and file.message:
            self.unread.append(UnreadFile(clean(file.name), ERASED))

    async def _is_erased(self, conn: Connection, file: Attachment) -> bool:
        if file.message and await erasure.has_tombstone(conn, file.message):
            return True
        place = file.message or self.question.ref
        return place is not None and await deleted_files.has_tombstone(conn, file.key, place)

    async def _store(
        self, conn: Connection, file: Attachment, passages: list[NewPassage], holder: Message
    ) -> None:
        file_id = await files.new_id(conn)
        # Someone else's file is context, like their words. Only its own message makes it a memory.
        is_context = holder.thread_only or file.message is not None
        rows = [
            NewMessage(
                self.thread,
                holder.account_id,
                with_heading(file.name, passage),
                holder.said_at,
                was_open=bool(holder.was_open),
                thread_only=is_context or passage.splits_secret,
                parent_id=holder.id,
                file_key=file.key,
                file_message=file.message or holder.ref,
                file_id=file_id,
            )
            for passage in passages
        ]
        stored = zip(await messages.add_entered(conn, rows), passages, strict=True)
        await files.add_images(conn, {id: each.image for id, each in stored if id and each.image})
