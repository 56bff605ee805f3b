"""The terminal's channels. They have no platform, so a room's stored messages are its history."""

from dataclasses import dataclass

from rapport_bots.platform.client import HistoryMessage
from rapport_bots.platform.pages import ChannelPeriod, HistoryPage, NamedChannel
from rapport_memory.db import fetched, rooms
from rapport_memory.db.database import Database
from rapport_memory.local import LOCAL_SPACE, kind_of
from rapport_memory.refs import AccountRef, RoomKind, RoomRef, SpaceRef, ThreadRef

PAGE = 1_000
KINDS = (RoomKind.OPEN, RoomKind.CLOSED, RoomKind.EXTERNAL)


@dataclass(frozen=True)
class StoredChannels:
    """A `ChannelSource`. The members of a room that is not open are those who wrote in it."""

    db: Database

    async def find_channels(
        self, space: SpaceRef, account: AccountRef, name: str
    ) -> list[NamedChannel]:
        if space != LOCAL_SPACE:  # the operator is acting as someone of a platform
            return []
        async with self.db.connection() as conn:
            keys = (name, *(f"{kind}:{name}" for kind in KINDS))
            found = [await rooms.find(conn, RoomRef(space, key)) for key in keys]
        channels = (room for room in found if room and room.kind in KINDS)
        return [NamedChannel(room.ref, room.name) for room in channels]

    async def can_read(self, room: RoomRef, account: AccountRef) -> bool:
        async with self.db.connection() as conn:
            is_open = kind_of(room.key) is RoomKind.OPEN
            return is_open or await fetched.has_written_in(conn, account, room)

    async def read_page(
        self, thread: ThreadRef, period: ChannelPeriod, cursor: str = ""
    ) -> HistoryPage:
        skip = int(cursor or 0)
        async with self.db.connection() as conn:
            if (room := await rooms.find(conn, thread.room)) is None:
                return HistoryPage(thread)
            said = await fetched.said_in(conn, room.id, period.since, period.until, skip, PAGE)
        messages = [
            HistoryMessage(
                fetched.ref_of(each), author, each.speaker, each.text, each.said_at, False
            )
            for each, author in reversed(said)
        ]
        if len(said) < PAGE:
            return HistoryPage(thread, messages, reached=period.since)
        return HistoryPage(thread, messages, str(skip + PAGE), reached=messages[0].said_at)
