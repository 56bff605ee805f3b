"""What an adapter reads from the export of a whole workspace or server."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field

from rapport_memory.db.talk import Talk
from rapport_memory.refs import AccountRef, RoomKind, RoomRef
from rapport_memory.transfer.results import Skip, Unread

ExportEntry = Talk | Skip | Unread
# What a message of the wrong shape makes the readers of live messages raise.
WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError, ArithmeticError, RecursionError)


@dataclass(frozen=True)
class ExportedRoom:
    """A channel with its public threads, or a private thread."""

    ref: RoomRef
    name: str = field(repr=False)
    kind: RoomKind | None  # as the export shows it, if it does
    read: Callable[[], AsyncIterator[ExportEntry]]  # its messages, under their live addresses


@dataclass
class WorkspaceExport:
    rooms: list[ExportedRoom] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # sentences for the operator
    unread: list[Unread] = field(default_factory=list)
    roles: dict[AccountRef, frozenset[str]] = field(default_factory=dict)  # of the authors read

    def note(self, what: str, count: int) -> None:
        if count:
            self.notes.append(f"{what}: {count:,}.")
