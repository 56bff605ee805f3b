"""Which files a turn reads, and whose each of them is.

A file belongs to the message that has it on the platform, if that is stored in the same room. If
not, a person's file that is replied to is its author's, and any other belongs to the message that
forwards it or points at it.
"""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from rapport_bots.files import limits
from rapport_bots.files.reader import FileReader
from rapport_bots.platform.client import HistoryMessage, PlatformClient
from rapport_bots.platform.events import Attachment, Quote
from rapport_graph.turn import UnreadFile
from rapport_memory.db import accounts, deleted_files, erasure, files, messages
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.messages import NewMessage
from rapport_memory.files import NOT_READ, NewPassage, with_heading
from rapport_memory.ids import FileId
from rapport_memory.records import Message, Thread
from rapport_memory.refs import MessageRef
from rapport_memory.text import clean

ERASED = "it was deleted, or erased from my memory, so it needs attaching again"
TOO_MANY = f"I read {limits.FILES} files for one message"


@dataclass(frozen=True)
class _Candidate:
    file: Attachment  # its `message` is None only if it is the question's own
    earlier: MessageRef | None = None  # the message that shows it, unless the question does
    quote: Quote | None = None  # the question's, that holds it


async def is_erased(conn: Connection, file: Attachment, shown_by: MessageRef | None) -> bool:
    """Say whether a file was erased from the message that has it, or from one that shows it."""
    for place in filter(None, {file.message, shown_by}):
        if await erasure.has_tombstone(conn, place):
            return True
        if await deleted_files.has_tombstone(conn, file.key, place):
            return True
    return False


@dataclass
class FileIntake:
    """One question's files, from their download to their rows."""

    thread: Thread
    question: Message
    known: list[FileId] = field(default_factory=list)  # pointed at, and in the thread already
    unread: list[UnreadFile] = field(default_factory=list)  # not even tried
    _wanted: list[_Candidate] = field(default_factory=list)
    _passages: list[list[NewPassage]] = field(default_factory=list)

    @property
    def sources(self) -> list[MessageRef]:
        """The other messages whose files are about to be stored."""
        return [each.file.message for each in self._wanted if each.file.message]

    async def choose(
        self,
        db: Database,
        own: Sequence[Attachment],
        quotes: Sequence[Quote],
        earlier: Sequence[HistoryMessage],
    ) -> None:
        """Choose the question's and its quotes' files, then the root's, then the newest others."""
        candidates: dict[str, _Candidate] = {}
        for each in self._candidates(own, quotes, earlier):
            candidates.setdefault(each.file.key, each)
        for each in candidates.values():
            async with db.connection() as conn:
                await self._consider(conn, each)
        if surplus := [clean(each.file.name) for each in self._wanted[limits.FILES :]]:
            del self._wanted[limits.FILES :]
            more = f" and {len(surplus) - 3:,} more" * (len(surplus) > 3)
            self.unread.append(UnreadFile(", ".join(surplus[:3]) + more, TOO_MANY))

    async def fetch(self, reader: FileReader, client: PlatformClient, asked: MessageRef) -> None:
        reads = (reader.read(client, asked, each.file) for each in self._wanted)
        self._passages = await asyncio.gather(*reads)

    async def store(self, conn: Connection) -> None:
        """Put the fetched files at the end of the thread. Call it behind the fence."""
        for each, passages in zip(self._wanted, self._passages, strict=True):
            if await self._is_erased(conn, each) or not (row := await self._row(conn, each)):
                continue
            row = replace(row, file_key=each.file.key, file_id=await files.new_id(conn))
            rows = [
                replace(
                    row,
                    text=with_heading(each.file.name, passage),
                    thread_only=row.thread_only or passage.splits_secret,
                )
                for passage in passages
            ]
            stored = zip(await messages.append(conn, rows), passages, strict=True)
            await files.add_images(conn, {id: p.image for id, p in stored if id and p.image})

    def _candidates(
        self, own: Sequence[Attachment], quotes: Sequence[Quote], earlier: Sequence[HistoryMessage]
    ) -> Iterator[_Candidate]:
        yield from map(_Candidate, own)
        for quote in quotes:
            for file in quote.attachments:
                at = file.message or self.question.ref
                yield _Candidate(replace(file, message=at), quote=quote)
        newest_first = earlier[::-1]
        for each in sorted(newest_first, key=lambda each: each.ref.key != self.thread.ref.key):
            for file in each.attachments:
                yield _Candidate(replace(file, message=file.message or each.ref), each.ref)

    async def _consider(self, conn: Connection, candidate: _Candidate) -> None:
        file, is_pointed_at = candidate.file, candidate.earlier is None
        stored = await files.last_passage(conn, self.thread.id, file.key)
        # One that could not be read gets another try when someone points at it.
        if stored and stored.file and not (is_pointed_at and stored.file.place == NOT_READ):
            self.known += [stored.file.id] * is_pointed_at
        elif not await self._is_erased(conn, candidate):
            self._wanted.append(candidate)
        elif candidate.quote:
            self.unread.append(UnreadFile(clean(file.name), ERASED))

    async def _is_erased(self, conn: Connection, candidate: _Candidate) -> bool:
        return await is_erased(conn, candidate.file, candidate.earlier or self.question.ref)

    async def _row(self, conn: Connection, candidate: _Candidate) -> NewMessage | None:
        """Make what a file's rows share: their owner, and the message that they are stored with."""
        at, quote = candidate.file.message, candidate.quote
        holder = await self._in_room(conn, at) if at else None
        if holder is None and quote and quote.author:
            owner = await accounts.ensure(conn, quote.author, clean(quote.speaker))
            said_at = self.question.said_at
            return NewMessage(self.thread, owner.id, "", said_at, thread_only=True, file_message=at)
        if holder is None and candidate.earlier:
            holder = await self._in_room(conn, candidate.earlier)
        elif holder is None:
            holder = await messages.get(conn, self.question.id)
        if holder is None:
            return None
        return NewMessage(
            self.thread,
            holder.account_id,
            "",
            holder.said_at,
            was_open=bool(holder.was_open),
            # Someone else's file is context, like their words. Only one's own is a memory.
            thread_only=holder.thread_only or at is not None,
            parent_id=holder.id,
            file_message=at or holder.ref,
            for_team=holder.for_team,
        )

    async def _in_room(self, conn: Connection, ref: MessageRef) -> Message | None:
        found = await messages.find(conn, ref)
        is_here = found and found.room_id == self.thread.room_id and not found.from_bot
        return found if is_here else None
