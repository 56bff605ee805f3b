"""The stored rows as the rest of the code sees them, with their text decrypted."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, tzinfo
from enum import StrEnum
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from rapport_memory.files import FilePlace
from rapport_memory.ids import AccountId, FactId, MessageId, RoomId, ThreadId
from rapport_memory.refs import AccountRef, MessageRef, Platform, RoomKind, RoomRef, ThreadRef
from rapport_memory.team import NO_TEAM_MEMORY, TeamMemory

QUOTING, WITH_FILE = "[Quoting ", "[With the file: "  # how what a message shows begins


@dataclass(frozen=True)
class Account:
    """One person on one platform, and the namespace of their memories."""

    id: AccountId
    ref: AccountRef
    name: str = field(repr=False)
    time_zone: str | None
    paused: bool
    greeted: bool
    linked_id: AccountId | None
    chosen_zone: str | None = field(default=None, repr=False)  # it goes before the platform's
    told_of_team: bool = False  # a greeting has said that colleagues can hear public words

    @property
    def person(self) -> list[AccountId]:
        """This account and the one linked to it."""
        return [self.id] if self.linked_id is None else [self.id, self.linked_id]

    def zone(self, default: tzinfo = UTC) -> tzinfo:
        name = self.chosen_zone or self.time_zone
        try:
            return ZoneInfo(name) if name else default
        except (ZoneInfoNotFoundError, ValueError):
            return default


@dataclass(frozen=True)
class Room:
    """A DM, or a channel with its threads: a set of readers."""

    id: RoomId
    ref: RoomRef
    name: str = field(repr=False)
    kind: RoomKind | None  # None until it has been looked up, and again after a change
    checked_at: datetime | None


@dataclass(frozen=True)
class Audience:
    """Who is asking, and who will read the answer. `db/audience_rule.py` takes one."""

    speaker: Account
    room: Room
    hears_others: bool = True  # the operator can limit a channel's recall to the speaker's words
    # A lookup has just found the speaker a full member of their DM's space. None: it failed.
    is_member: bool | None = False
    # Only turns and `rapport search` set it. Commands and the store keep to a person's own memory.
    team: TeamMemory = NO_TEAM_MEMORY
    lacks_rooms: bool = False  # some that give to team memory could not be looked up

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
    def hears_team(self) -> bool:
        """Whether what colleagues said in the space's other open rooms may be recalled here."""
        return self.is_inside and self.hears_others and self.team.includes_room(self.room.ref)

    @property
    def reads_history(self) -> bool:
        """Whether all who can read the room are known to be able to read what it said earlier."""
        if self.room.kind is None:  # only Discord can deny a reader that
            return self.room.ref.space.platform is not Platform.DISCORD
        return self.room.kind is not RoomKind.NO_HISTORY


@dataclass(frozen=True)
class Thread:
    """One conversation in a room. Its id is the LangGraph `thread_id`."""

    id: ThreadId
    room_id: RoomId
    ref: ThreadRef
    last_position: int
    erasures: int  # rises with each erasure in it, which tells a turn under way to start again
    has_others: bool  # people may have written in it whose messages are not stored
    read_through: str | None = None  # the key of the message up to which it has been fetched
    has_gap: bool = False  # some of its earlier messages could not be fetched


@dataclass(frozen=True)
class Message:
    """What a person or the bot said. Everything else in memory derives from messages."""

    id: MessageId
    thread_id: ThreadId
    room_id: RoomId
    account_id: AccountId  # the author, or whom the bot answered
    speaker: str = field(repr=False)  # that account's name
    from_bot: bool
    text: str = field(repr=False)
    said_at: datetime
    position: int | None  # in its thread; None until a turn has reached it
    revision: int  # rises whenever its text changes
    was_open: bool | None  # whether its room was open when it was said; None until looked up
    thread_only: bool  # it is context for its own thread, and is never recalled or learned
    parent_id: MessageId | None  # a reply's question, or the message that a file came with
    ref: MessageRef | None
    # What the operator's tools returned on the way to a reply. Only its own thread gets them.
    tool_results: str = field(default="", repr=False)
    declined: bool = False  # the model's provider objected, so its thread's window leaves it out
    file: FilePlace | None = None  # set if it is a passage of a file
    for_team: bool = False  # it was stored while its channel gave to team memory
    is_talk: bool = False  # said to other people, not to the bot, and yet recallable
    room_name: str = field(default="", repr=False, compare=False)  # "" for a DM

    @property
    def is_shown_with_parent(self) -> bool:
        """Say whether this is a quote or a file's name, stored under its message."""
        is_under_one = self.parent_id and not (self.from_bot or self.ref)
        return bool(is_under_one) and self.text.startswith((QUOTING, WITH_FILE))


@dataclass(frozen=True, repr=False)
class Citation:
    """Who said something, where and when, with the address that a link to it is made from."""

    speaker: str
    room_name: str  # "" for a DM
    said_at: datetime
    thread: ThreadRef
    message: MessageRef | None
    file: str = ""  # the name and place, if it is a passage of a file


@dataclass(frozen=True)
class FetchedMessage:
    """A channel's message, read for one turn and not stored. Its secrets are masked."""

    ref: MessageRef
    thread: ThreadRef
    room_id: RoomId
    author: AccountRef
    speaker: str = field(repr=False)
    text: str = field(repr=False)  # with what it quotes, and its files' names
    said_at: datetime
    revision: int | None  # of its stored copy, if there is one
    shows_more: bool = False  # `text` has a quote or a file's name


def by_file(messages: Iterable[Message]) -> list[list[Message]]:
    """Group each file's passages. Any other message is a group by itself."""
    groups: dict[tuple[bool, int], list[Message]] = {}
    for each in messages:
        groups.setdefault((True, each.file.id) if each.file else (False, each.id), []).append(each)
    return list(groups.values())


class FactKind(StrEnum):
    FACT = "fact"
    PREFERENCE = "preference"  # a like, a dislike or a constraint
    NOTE = "note"  # written by a space's admins, for everyone in it
    TEAM = "team"  # about a group's work; anyone who hears it can update it


class Slot(StrEnum):
    """The parts of a profile."""

    NAME = "name"
    CITY = "city"
    OCCUPATION = "occupation"
    TIME_ZONE = "time_zone"  # its text holds the zone's IANA name
    LANGUAGE = "language"
    STYLE = "style"  # a standing instruction, of which there can be many

    @property
    def is_instruction(self) -> bool:
        return self in (Slot.LANGUAGE, Slot.STYLE)


@dataclass(frozen=True)
class Fact:
    """One statement. Repeats share a `claim`, and versions of one thing share a `topic`."""

    id: FactId
    account_id: AccountId
    speaker: str = field(repr=False)
    room_id: RoomId
    message_id: MessageId | None  # None once the source has expired, or where it is withheld
    topic: int
    claim: int
    kind: FactKind
    slot: Slot | None
    text: str = field(repr=False)
    quote: str = field(repr=False)  # "" for an audience that has the fact only through a share
    said_at: datetime
    confidence: float
    pinned: bool
    was_open: bool | None
    english: str = field(default="", repr=False)  # a translation, for search
    ends_on: date | None = None  # the last day on which it holds
    depends_on: tuple[MessageId, ...] = ()  # the messages that a model read to word it
    share_lapsed: bool = False  # it was shared, and has since been learned again
    for_team: bool = False  # as its message, and those that it depends on
    room_name: str = field(default="", repr=False, compare=False)  # withheld with the quote

    def has_ended(self, today: date) -> bool:
        return self.ends_on is not None and self.ends_on < today
