"""Who is asking, and who will read the answer. The rule itself is in `db/audience_rule.py`."""

from dataclasses import dataclass

from rapport_memory.records import Account, Room
from rapport_memory.refs import Platform, RoomKind


@dataclass(frozen=True)
class Audience:
    speaker: Account
    room: Room
    hears_others: bool = True  # the operator can limit a channel's recall to the speaker's words
    # A lookup has just found the speaker a full member of their DM's space. None: it failed.
    is_member: bool | None = False

    @property
    def lookup_failed(self) -> bool:
        """Whether things are withheld only because the platform did not say who the readers are."""
        return self.room.kind is None or self.is_member is None

    @property
    def kind(self) -> RoomKind:
        """A room whose readers are not known counts as external."""
        return self.room.kind or RoomKind.EXTERNAL

    @property
    def is_direct(self) -> bool:
        return self.kind is RoomKind.DIRECT

    @property
    def is_inside(self) -> bool:
        """Whether all who can read the room are known to be full members of its space."""
        if self.is_direct:
            return bool(self.is_member) or self.room.ref.space.platform is Platform.LOCAL
        return self.kind is not RoomKind.EXTERNAL

    @property
    def reads_history(self) -> bool:
        """Whether all who can read the room are known to be able to read what it said earlier."""
        if self.room.kind is None:  # only Discord can deny a reader that
            return self.room.ref.space.platform is not Platform.DISCORD
        return self.room.kind is not RoomKind.NO_HISTORY
