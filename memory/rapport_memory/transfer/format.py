"""Rapport's own export: JSON Lines, each with a "type". docs/import-export.md describes it."""

from datetime import date
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field

from rapport_memory.records import FactKind, Slot
from rapport_memory.refs import Platform, RoomKind
from rapport_memory.schedule import Schedule
from rapport_memory.transfer.fields import FactText, Key, Name, Text, Timestamp
from rapport_memory.transfer.limits import NAME_CHARACTERS, SPACES

VERSION = 1

Space = Annotated[
    str, Field(pattern=rf"^({'|'.join(Platform)}):[\w.-]*$", max_length=NAME_CHARACTERS)
]
Spaces = Annotated[list[Space], Field(max_length=SPACES)]


class HeaderRecord(BaseModel):
    type: Literal["rapport-export"] = "rapport-export"
    version: int
    id: UUID
    exported_at: Timestamp
    account: Name
    name: Text = ""
    time_zone: Name | None = None
    paused: bool = False
    linked_to: Name | None = None
    shares_all_with: Spaces = []


class RoomRecord(BaseModel):
    type: Literal["room"] = "room"
    number: int
    space: Space
    key: Name
    name: Text = ""
    kind: RoomKind | None


class Address(BaseModel):
    channel: Key
    key: Key


class ImageRecord(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    media_type: Literal["image/png", "image/jpeg"]
    width: int = Field(ge=1, le=8_000)
    height: int = Field(ge=1, le=8_000)
    data: bytes


class FileRecord(BaseModel):
    """What makes a message a passage of a file."""

    number: int
    came_with: UUID | None = None
    key: Key | None = None
    address: Address | None = None
    image: ImageRecord | None = None


class MessageRecord(BaseModel):
    type: Literal["message"] = "message"
    id: UUID
    room: int
    thread: Address
    address: Address | None = None
    role: Literal["user", "assistant"]
    time: Timestamp
    text: Text
    was_open: bool = False
    for_team: bool = False
    thread_only: bool = False
    is_talk: bool = False
    is_followed: bool = False
    learned: bool = True
    key: Text | None = None
    tool_results: Text | None = None
    file: FileRecord | None = Field(default=None, exclude_if=lambda file: file is None)
    shown_with: UUID | None = Field(default=None, exclude_if=lambda id: id is None)


class FactRecord(BaseModel):
    type: Literal["fact"] = "fact"
    id: UUID
    room: int
    source: UUID | None = None
    topic: int
    claim: int
    kind: FactKind
    slot: Slot | None = None
    time: Timestamp
    text: FactText
    quote: Text
    confidence: float = Field(default=1, ge=0, le=1)
    pinned: bool = False
    was_open: bool = False
    shared_with: Spaces = []
    key: Text | None = None
    english: FactText | None = None
    ends_on: date | None = None
    depends_on: list[UUID] = Field(default=[], max_length=200)


class RecallRecord(BaseModel):
    type: Literal["recall"] = "recall"
    reply: UUID
    messages: list[UUID] = []
    facts: list[UUID] = []


class RoomUsage(BaseModel):
    space: str | None
    key: str | None
    input_tokens: int
    cached_tokens: int
    output_tokens: int


class ToolCallRecord(BaseModel):
    """A call that waits for approval, or whose result no reply holds yet."""

    type: Literal["tool_call"] = "tool_call"
    tool: str
    arguments: str
    sent: bool
    result: str


class ReminderRecord(BaseModel):
    type: Literal["reminder"] = "reminder"
    source: UUID
    text: Text
    schedule: Schedule
    is_routine: bool = False
    thread: Address | None = None  # in its source's room. None: the DM.
    room_kind: RoomKind | None = None


class ItemRecord(BaseModel):
    """What another program put in the store."""

    type: Literal["item"] = "item"
    id: UUID
    namespace: list[str]
    key: str
    value: Any
    index: list[str] = ["$"]
    created_at: Timestamp
    updated_at: Timestamp
    ttl_minutes: float | None = None
    expires_at: Timestamp | None = None


class UsageRecord(BaseModel):
    type: Literal["usage"] = "usage"
    day: date
    purpose: str
    calls: int
    tokens: int
    cached_tokens: int = 0
    rooms: list[RoomUsage] = []


class VoteRecord(BaseModel):
    type: Literal["vote"] = "vote"
    time: Timestamp
    is_up: bool
    channel: str | None
    key: str | None


class EndRecord(BaseModel):
    type: Literal["end"] = "end"
