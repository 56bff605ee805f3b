"""Who is asking, and who will read the answer. `rapport_memory.db.audience` turns it into SQL."""

from dataclasses import dataclass

from rapport_memory.records import Account, Room
from rapport_memory.refs import RoomKind


@dataclass(frozen=True)
class Audience:
    speaker: Account
    room: Room
    hears_others: bool = True  # the operator can limit a channel's recall to the speaker's words

    @property
    def kind(self) -> RoomKind:
        """A room whose readers are not known counts as external."""
        return self.room.kind or RoomKind.EXTERNAL

    @property
    def is_direct(self) -> bool:
        return self.kind is RoomKind.DIRECT
