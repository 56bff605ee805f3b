"""Import the export of a workspace or server into its real rooms, threads and accounts.

Its adapter reads it. This decides whose words are kept, and who may hear them.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from rapport_bots.access.control import AccessControl
from rapport_bots.access.policy import Policy
from rapport_bots.platform.client import PlatformClient
from rapport_bots.platform.errors import PermanentError, TransientError
from rapport_bots.platform.exports import ExportedRoom, WorkspaceExport
from rapport_memory.db import rooms
from rapport_memory.db.batch_queue import MESSAGES_A_CALL
from rapport_memory.db.database import Database
from rapport_memory.db.talk import Talk
from rapport_memory.jobs import Jobs
from rapport_memory.refs import AccountRef, Platform, RoomKind
from rapport_memory.text import clean
from rapport_memory.transfer.entries import Place
from rapport_memory.transfer.limits import TEXT_CHARACTERS
from rapport_memory.transfer.reader import BATCH_ENTRIES
from rapport_memory.transfer.results import ImportEstimate, ImportResult, Skip
from rapport_memory.transfer.talk_writer import TalkWriter

PATIENCE_SECONDS = 300  # for one lookup, which may wait for a large workspace's list of people
PAUSE_SECONDS = 1


@dataclass
class WorkspaceImport:
    """One import. It commits a batch at a time, so that running it again goes on from there."""

    db: Database
    jobs: Jobs
    policy: Policy
    platform: Platform
    client: PlatformClient | None  # None where the platform's token is not set
    export: WorkspaceExport
    learn: bool
    _result: ImportResult = field(default_factory=ImportResult)
    _done: int = 0

    async def estimate(self, progress: Callable[[int], None]) -> ImportEstimate:
        """Count the entries, and the most model calls that learning can take."""
        entries = said = 0
        for room in self.export.rooms:
            async for entry in room.read():
                entries += 1
                said += isinstance(entry, Talk)
                if entries % BATCH_ENTRIES == 0:
                    progress(entries)
                    await asyncio.sleep(0)  # or Ctrl-C would wait for the end
        return ImportEstimate(entries, said // MESSAGES_A_CALL * self.learn, is_ceiling=True)

    async def run(self, progress: Callable[[int], None]) -> ImportResult:
        """Store the export. Raise `TransientError` if the platform cannot be asked for long."""
        result, kinds, opened, kept_closed = self._result, Counter[str](), 0, 0
        for unread in self.export.unread:
            result.skip(unread)
        for room in self.export.rooms:
            kind, was_open = await self._readers_of(room)
            place = Place(room.ref, kind, clean(room.name))
            writer = TalkWriter(self.db, place, was_open, self.policy.team, self.learn, result)
            if await self._store(room, writer, progress):
                is_external = kind is RoomKind.EXTERNAL
                kinds["open" if was_open else "external" if is_external else "closed"] += 1
            await writer.finish()
            opened += await writer.settle() if self.client else 0
            kept_closed += writer.kept_closed
        async with self.db.transaction() as conn:
            await self.jobs.check_rooms(conn, self.platform)
            await self.jobs.index_and_learn(conn)
        if kinds:
            listed = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
            result.notes.append(f"Rooms: {listed}.")
        self.export.note("Messages of an earlier import that now count as open", opened)
        self.export.note("Earlier messages that stay closed, for words taken back", kept_closed)
        result.notes += self.export.notes
        return result

    async def _store(
        self, room: ExportedRoom, writer: TalkWriter, progress: Callable[[int], None]
    ) -> bool:
        """Store a room's messages, and say whether anyone who is listened to wrote there."""
        admitted: dict[AccountRef, bool] = {}
        batch: list[Talk] = []
        async for entry in room.read():
            self._done += 1
            if not isinstance(entry, Talk):
                self._result.skip(entry)
                continue
            if entry.author not in admitted:
                admitted[entry.author] = await self._admits(entry)
            if not admitted[entry.author]:
                self._result.skip(Skip.KEPT_OUT)
            elif not entry.text.strip() or len(entry.text) > TEXT_CHARACTERS:
                self._result.skip(Skip.TOO_LONG if entry.text.strip() else Skip.EMPTY)
            else:
                batch.append(entry)
            if len(batch) == BATCH_ENTRIES:
                await writer.write(batch)
                batch = []
                progress(self._done)
        await writer.write(batch)
        progress(self._done)
        return any(admitted.values())

    async def _admits(self, said: Talk) -> bool:
        """Apply the rules for a live message. Without a client, roles are the export's."""
        clients = {self.platform: self.client} if self.client else {}
        access = AccessControl(self.db, self.policy, clients)
        roles = self.export.roles.get(said.author, frozenset())
        if self.client:
            roles = await access.roles_of(said.author, said.thread.room.space)
        return await access.admits(said.author, said.thread, roles)

    async def _readers_of(self, room: ExportedRoom) -> tuple[RoomKind | None, bool | None]:
        """Find a room's kind, and whether its past counts as open. None means that nobody knows.

        The platform's word goes before the export's, but a private channel's past stays private.
        """
        if self.client is None:
            async with self.db.connection() as conn:
                stored = await rooms.find(conn, room.ref)
            # An earlier lookup has found it not open, or hidden from the bot.
            if stored and (stored.kind or stored.checked_at) and stored.kind is not RoomKind.OPEN:
                return stored.kind, None if room.kind in (None, RoomKind.OPEN) else False
            return room.kind, None if room.kind is None else room.kind is RoomKind.OPEN
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                kind = await self.client.room_kind(room.ref)
            except PermanentError:  # the bot cannot see it, so it may have become private
                return RoomKind.CLOSED, False if room.kind is RoomKind.CLOSED else None
            except TransientError as error:
                if time.monotonic() + error.retry_after > deadline:
                    raise
                await asyncio.sleep(error.retry_after or PAUSE_SECONDS)
            else:
                return kind, kind is RoomKind.OPEN and room.kind is not RoomKind.CLOSED
