"""The accounts, rooms and threads that one import writes to, each looked up once."""

from datetime import UTC, datetime

from rapport_memory.db import accounts, rooms, shares, threads
from rapport_memory.db.database import Connection
from rapport_memory.errors import RapportError
from rapport_memory.records import Account, Room, Thread
from rapport_memory.refs import AccountRef, RoomRef, SpaceRef
from rapport_memory.transfer.entries import FactEntry, MessageEntry, Place
from rapport_memory.transfer.results import ImportResult

THREADS_KEPT = 1000


class ImportTargets:
    """Finds or creates accounts, rooms and threads, and caches them for one transaction."""

    def __init__(self, conn: Connection) -> None:
        self._conn = conn
        self.accounts: dict[AccountRef, Account] = {}
        self._rooms: dict[RoomRef, Room] = {}
        self._threads: dict[tuple[RoomRef, str, str], Thread] = {}
        self._sharing_all: dict[AccountRef, set[SpaceRef]] = {}

    async def account(self, ref: AccountRef) -> Account:
        if ref not in self.accounts:
            self.accounts[ref] = await accounts.ensure(self._conn, ref)
        return self.accounts[ref]

    async def room(self, place: Place) -> Room:
        """Find a room as it is now. Only a new one takes its name and kind from the file."""
        if place.room not in self._rooms:
            known = await rooms.find(self._conn, place.room)
            room = known or await rooms.ensure(self._conn, place.room, place.name, place.kind)
            self._rooms[place.room] = room
        return self._rooms[place.room]

    async def thread(self, place: Place, channel: str, key: str) -> Thread:
        name = (place.room, channel, key)
        if name not in self._threads:
            if len(self._threads) == THREADS_KEPT:
                self._threads.clear()
            room = await self.room(place)
            self._threads[name] = await threads.ensure(self._conn, room, channel, key)
        return self._threads[name]

    async def sharing_all(self, ref: AccountRef) -> set[SpaceRef]:
        """Name the spaces that may use every fact of an account's DM."""
        if ref not in self._sharing_all:
            shared = await shares.of(self._conn, (await self.account(ref)).id)
            self._sharing_all[ref] = {space for space, fact in shared if fact is None}
        return self._sharing_all[ref]

    async def refuse_widening(self, entry: MessageEntry | FactEntry) -> None:
        """Raise `RapportError` if `share all` would show an entry's facts to a new space."""
        if entry.place.room.is_direct and await self.sharing_all(entry.owner) - entry.may_reach:
            raise RapportError(
                "All facts in this DM are shared with a space, so the file's would be too. "
                "Nothing was imported. Run /memory unshare, then import it again."
            )


def not_after_now(time: datetime, result: ImportResult) -> datetime:
    """Hold a date to the present: one from the future would outrank every later correction."""
    now = datetime.now(UTC)
    result.redated += time > now
    return min(time, now)
