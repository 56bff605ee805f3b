"""Who asks for an import, and where they want it."""

from dataclasses import dataclass, field

from rapport_memory.errors import RapportError
from rapport_memory.local import LOCAL_SPACE, kind_of
from rapport_memory.refs import AccountRef, RoomKind, RoomRef
from rapport_memory.transfer import limits
from rapport_memory.transfer.entries import Place


@dataclass(frozen=True)
class ImportRequest:
    """An import's options. Only the operator may import for others or into a shared room."""

    user: AccountRef | None
    room: str
    learn: bool
    by_operator: bool
    user_name: str = field(default="", repr=False)  # as their platform shows it

    def __post_init__(self) -> None:
        is_direct = kind_of(self.room) is RoomKind.DIRECT
        if not self.by_operator and not (self.user and is_direct):
            raise RapportError("Only the operator can import for others or into a shared room.")

    @property
    def max_bytes(self) -> int:
        return limits.FILE_BYTES if self.by_operator else limits.OWN_FILE_BYTES

    @property
    def is_private(self) -> bool:
        return self.room == "dm"

    def place(self, author: AccountRef) -> Place:
        if self.is_private:
            return Place.direct(author)
        name = self.room.partition(":")[2]
        return Place(RoomRef(LOCAL_SPACE, self.room), kind_of(self.room), name)

    def check_count(self, records: int) -> None:
        if not self.by_operator and records > limits.OWN_RECORDS:
            raise RapportError(
                f"The file holds more than {limits.OWN_RECORDS:,} messages and facts. Split it, or "
                "ask the operator to import it."
            )

    def refuse_room(self) -> None:
        """Raise `RapportError` if a shared room was asked for. For formats that allow none."""
        if not self.is_private:
            raise RapportError("An export cannot be moved into a shared room. Leave out --room.")
