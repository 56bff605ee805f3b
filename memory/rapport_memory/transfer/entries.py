"""The entries that every file format is read into, each with its owner and room decided."""

import hashlib
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Self
from uuid import UUID

from rapport_memory.db.reminders import Task
from rapport_memory.db.store_items import NewItem
from rapport_memory.files import Image
from rapport_memory.records import FactKind, Slot
from rapport_memory.refs import AccountRef, MessageRef, RoomKind, RoomRef, SpaceRef
from rapport_memory.transfer.results import Skip, Unread

IMPORTED = "import:"  # the prefix of a channel id that exists on no platform


@dataclass(frozen=True)
class Place:
    """The room that an entry goes into, with the kind and name to give it if it is new."""

    room: RoomRef
    kind: RoomKind | None
    name: str = field(default="", repr=False)

    @classmethod
    def direct(cls, account: AccountRef) -> Self:
        return cls(RoomRef.direct(account), RoomKind.DIRECT)

    def channel(self, *within: object) -> str:
        """Derive a channel id that is unique to this room, and the same on any installation."""
        scope = ascii([str(part) for part in (self.room.space, self.room.key, *within)])
        return IMPORTED + hashlib.sha256(scope.encode()).hexdigest()[:24]


@dataclass(frozen=True)
class FileEntry:
    """What makes a message a passage of a file."""

    number: int  # the export's own
    came_with: UUID | None
    key: str | None  # the platform's id for it
    message: MessageRef | None  # where the platform has it
    image: Image | None


@dataclass(frozen=True)
class MessageEntry:
    line: int | None  # None in another product's export, where a fault only skips the message
    owner: AccountRef  # the author, or whom the assistant answered
    place: Place
    thread: tuple[str, str]  # channel and key
    ref: MessageRef | None
    text: str = field(repr=False)
    said_at: datetime
    from_bot: bool
    was_open: bool = False
    thread_only: bool = False
    learned: bool = False
    uid: UUID | None = None
    key: str | None = field(default=None, repr=False)  # in the store
    may_reach: frozenset[SpaceRef] = frozenset()  # where its facts could be used until now
    tool_results: str = field(default="", repr=False)
    file: FileEntry | None = None
    shown_with: UUID | None = None  # the message that shows it, if it is a quote or a file's name
    for_team: bool = True  # False if its file says that it was kept out of team memory
    is_talk: bool = False
    is_followed: bool = False


@dataclass(frozen=True)
class FactEntry:
    uid: UUID
    owner: AccountRef
    place: Place
    source: UUID | None
    topic: int  # the file's own numbers
    claim: int
    kind: FactKind
    slot: Slot | None
    text: str = field(repr=False)
    quote: str = field(repr=False)
    said_at: datetime
    confidence: float
    pinned: bool
    was_open: bool
    shared_with: tuple[SpaceRef, ...]
    may_reach: frozenset[SpaceRef]
    key: str | None = field(repr=False)
    english: str = field(default="", repr=False)
    ends_on: date | None = None
    depends_on: tuple[UUID, ...] = ()


@dataclass(frozen=True)
class RecallEntry:
    """The memories in a reply's prompt. Forgetting needs them to find replies that repeat one."""

    owner: AccountRef
    reply: UUID
    sources: tuple[UUID, ...]


@dataclass(frozen=True)
class ReminderEntry:
    owner: AccountRef
    source: UUID
    task: Task = field(repr=False)
    thread: tuple[str, str] | None  # channel and key, in its source's room. None: the DM.
    room_kind: RoomKind | None


@dataclass(frozen=True)
class ItemEntry:
    uid: UUID
    owner: AccountRef
    item: NewItem


@dataclass(frozen=True)
class SettingsEntry:
    """The account's settings, from an export's header."""

    uid: UUID  # of the export
    owner: AccountRef
    name: str = field(repr=False)
    time_zone: str | None
    paused: bool
    shares_all_with: tuple[SpaceRef, ...]


Entry = (
    MessageEntry
    | FactEntry
    | ItemEntry
    | RecallEntry
    | ReminderEntry
    | SettingsEntry
    | Skip
    | Unread
)
