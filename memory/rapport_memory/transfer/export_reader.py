"""Read Rapport's own export.

Its rooms and shares are trusted only when the operator imports it for its own account. Otherwise
everything goes into the person's DM, unshared.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from zoneinfo import available_timezones

from langgraph.store.base import GetOp, InvalidNamespaceError, validate_op_namespace

from rapport_memory.db.reminders import Task
from rapport_memory.errors import RapportError
from rapport_memory.files import Image
from rapport_memory.records import FactKind
from rapport_memory.refs import MessageRef, RoomKind, RoomRef, SpaceRef
from rapport_memory.store import namespaces
from rapport_memory.store.item_values import new_item
from rapport_memory.transfer import format, limits
from rapport_memory.transfer.entries import (
    Entry,
    FactEntry,
    FileEntry,
    ItemEntry,
    MessageEntry,
    Place,
    RecallEntry,
    ReminderEntry,
    SettingsEntry,
)
from rapport_memory.transfer.fields import account_ref, validated
from rapport_memory.transfer.json_stream import BadLine, Values
from rapport_memory.transfer.request import ImportRequest
from rapport_memory.transfer.results import Skip


def read(values: Values, request: ImportRequest) -> Iterator[Entry]:
    request.refuse_room()
    line, value = next(values)
    if str(value.get("version")) != str(format.VERSION):
        fault = f"this Rapport reads version {format.VERSION} of the export format only; upgrade it"
        raise BadLine(line, fault)
    export = _Export(line, validated(format.HeaderRecord, line, value), request)
    yield from export.settings()
    for line, value in values:
        if isinstance(value, dict) and value.get("type") == "end":
            break
        yield from export.entries(line, value)
    else:
        raise BadLine(line, "the export is cut short after this line; export it again")
    for line, _ in values:
        raise BadLine(line, "something follows the export's end; import each file by itself")


class _Export:
    def __init__(self, line: int, header: format.HeaderRecord, request: ImportRequest) -> None:
        claimed = account_ref(line, header.account)
        self._header = header
        self._owner = request.user or claimed
        self._is_trusted = request.by_operator and self._owner == claimed
        self._dm = Place.direct(self._owner)
        self._rooms: dict[int, Place] = {}

    def settings(self) -> Iterator[Entry]:
        header = self._header
        yield from self._withheld(header.shares_all_with)
        yield SettingsEntry(
            header.id,
            self._owner,
            header.name if self._is_trusted else "",
            header.time_zone if header.time_zone in available_timezones() else None,
            header.paused,
            self._granted(header.shares_all_with),
        )

    def entries(self, line: int, value: Any) -> Iterator[Entry]:
        match value:
            case {"type": "room"}:
                room = validated(format.RoomRecord, line, value)
                ref = RoomRef(SpaceRef.parse(room.space), room.key)
                self._rooms[room.number] = Place(ref, room.kind, room.name)
                if len(self._rooms) > limits.ROOMS:
                    raise BadLine(line, f"an export has at most {limits.ROOMS:,} rooms; split it")
            case {"type": "message"}:
                yield self._message(line, validated(format.MessageRecord, line, value))
            case {"type": "fact"}:
                yield from self._fact(line, validated(format.FactRecord, line, value))
            case {"type": "reminder"}:
                yield self._reminder(validated(format.ReminderRecord, line, value))
            case {"type": "item"}:
                yield self._item(line, validated(format.ItemRecord, line, value))
            case {"type": "recall"}:
                recall = validated(format.RecallRecord, line, value)
                yield RecallEntry(self._owner, recall.reply, (*recall.messages, *recall.facts))
            case {"type": "tool_call"}:
                pass  # a file must not be able to make a tool run
            case {"type": "usage" | "vote"}:
                pass  # limits and statistics belong to the installation
            case _:
                raise BadLine(line, 'its "type" is not one that an export has; export it again')

    def _message(self, line: int, message: format.MessageRecord) -> MessageEntry:
        place, address = self._place(line, message.room), message.address
        is_talk = message.is_talk and place != self._dm
        return MessageEntry(
            line,
            self._owner,
            place,
            (self._channel(message.thread.channel), message.thread.key),
            MessageRef(self._channel(address.channel), address.key) if address else None,
            message.text,
            message.time,
            from_bot=message.role == "assistant",
            was_open=message.was_open and place.kind is RoomKind.OPEN,
            for_team=message.for_team,
            thread_only=message.thread_only,
            is_talk=is_talk,
            is_followed=is_talk and message.is_followed,
            learned=message.learned or is_talk != message.is_talk,  # it teaches no personal facts
            uid=message.id,
            key=message.key,
            may_reach=self._reach(message.room, message.was_open),
            tool_results=message.tool_results or "",
            file=self._file(message.file) if message.file and message.role == "user" else None,
            shown_with=message.shown_with if message.role == "user" else None,
        )

    def _reminder(self, record: format.ReminderRecord) -> ReminderEntry:
        task = Task(text=record.text, schedule=record.schedule, is_routine=record.is_routine)
        at = record.thread if self._is_trusted else None
        thread = (at.channel, at.key) if at else None
        return ReminderEntry(self._owner, record.source, task, thread, record.room_kind)

    def _item(self, line: int, record: format.ItemRecord) -> ItemEntry:
        """Check an item as `put` would, in a namespace of the importing account's."""
        wrong = BadLine(line, '"namespace" is not one that holds items; export it again')
        try:
            namespace = namespaces.with_owner(tuple(record.namespace), self._owner)
            validate_op_namespace(GetOp(namespace, record.key))
            is_own = namespaces.owner_of(namespace) == self._owner
            item = new_item(namespace, record.key, record.value, record.index, record.ttl_minutes)
        except InvalidNamespaceError:
            raise wrong from None
        except RapportError as error:
            raise BadLine(line, f"the item is refused ({str(error).rstrip('.')})") from None
        if not is_own or namespaces.kind_of(namespace):
            raise wrong
        if item.value is None:
            raise BadLine(line, '"value" is null; remove the line')
        times = record.model_dump(include={"created_at", "updated_at", "expires_at"})
        return ItemEntry(record.id, self._owner, replace(item, **times))

    def _file(self, file: format.FileRecord) -> FileEntry:
        # Erasing a file tombstones its id, so an untrusted export must not name anyone else's.
        at = file.address if self._is_trusted else None
        return FileEntry(
            file.number,
            file.came_with,
            file.key if at else None,
            MessageRef(at.channel, at.key) if at else None,
            Image(**vars(file.image)) if file.image else None,
        )

    def _fact(self, line: int, fact: format.FactRecord) -> Iterator[Entry]:
        place = self._place(line, fact.room)
        if fact.kind is FactKind.NOTE and not self._is_trusted:
            yield Skip.NOT_SHARED
            return
        yield from self._withheld(fact.shared_with)
        yield FactEntry(
            fact.id,
            self._owner,
            place,
            fact.source,
            fact.topic,
            fact.claim,
            fact.kind,
            fact.slot,
            fact.text,
            fact.quote,
            fact.time,
            fact.confidence,
            fact.pinned,
            was_open=fact.was_open and place.kind is RoomKind.OPEN,
            shared_with=self._granted(fact.shared_with),
            may_reach=self._reach(fact.room, fact.was_open).union(
                map(SpaceRef.parse, fact.shared_with)
            ),
            key=fact.key,
            english=fact.english or "",
            ends_on=fact.ends_on,
            depends_on=tuple(fact.depends_on),
        )

    def _place(self, line: int, number: int) -> Place:
        if (place := self._rooms.get(number)) is None:
            raise BadLine(line, 'no earlier line describes its "room"; export it again')
        is_direct = place.room.is_direct or place.kind is RoomKind.DIRECT
        return place if self._is_trusted and not is_direct else self._dm

    def _reach(self, number: int, was_open: bool) -> frozenset[SpaceRef]:
        """Name the spaces that could use what was said in a room, before it travelled."""
        origin = self._rooms[number]
        if origin.room.is_direct:
            return frozenset(map(SpaceRef.parse, self._header.shares_all_with))
        return frozenset([origin.room.space] if was_open and origin.kind is RoomKind.OPEN else [])

    def _channel(self, claimed: str) -> str:
        """Keep a file from taking an address that belongs, or will belong, to another message."""
        is_own = claimed in (self._dm.channel(), self._dm.channel(self._owner))
        return claimed if self._is_trusted or is_own else self._dm.channel("moved", claimed)

    def _granted(self, spaces: list[str]) -> tuple[SpaceRef, ...]:
        return tuple(map(SpaceRef.parse, spaces)) if self._is_trusted else ()

    def _withheld(self, spaces: list[str]) -> list[Skip]:
        return [] if self._is_trusted else [Skip.NOT_SHARED] * len(spaces)
