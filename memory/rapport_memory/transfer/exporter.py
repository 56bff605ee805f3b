"""Write everything that is held about an account, in the format that `format.py` defines."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from datetime import UTC, datetime
from itertools import count
from uuid import uuid4

from pydantic import BaseModel

from rapport_memory.db import (
    accounts,
    exports,
    external_ids,
    facts,
    files,
    messages,
    reminders,
    rooms,
    shares,
    store_items,
    store_keys,
    threads,
    tool_calls,
)
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.external_ids import ExternalId
from rapport_memory.ids import AccountId, FactId, ItemId, MessageId, RoomId
from rapport_memory.records import Account, Message
from rapport_memory.refs import RoomRef, SpaceRef
from rapport_memory.transfer import format

PAGE = 250
ITEM_PAGE = 50


class Exporter:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def export(self, account: Account) -> AsyncIterator[bytes]:
        """Yield the file a page at a time, holding no connection in between."""
        async with self._db.connection() as conn:
            builder = _RecordBuilder(await shares.of(conn, account.id))
            header = await builder.header(conn, account.id)
            dm = await rooms.find(conn, RoomRef.direct(account.ref))
            # Facts first: then the source of each is among the messages.
            fact_ids = await exports.fact_ids(conn, account.id)
            message_ids = await exports.message_ids(conn, account.id, dm.id if dm else None)
            item_ids = (await store_items.ids_of(conn, [account.id]))[::-1]
            usage = [format.UsageRecord(**row) for row in await exports.token_use(conn, account.id)]
            votes = [format.VoteRecord(**row) for row in await exports.votes(conn, account.id)]
            calls = [
                format.ToolCallRecord(
                    tool=call.tool,
                    arguments=call.arguments,
                    sent=call.is_started,
                    result=call.result,
                )
                for call in await tool_calls.of(conn, account.id)
            ]
        yield _lines([header])
        for start in range(0, len(message_ids), PAGE):
            async with self._db.fenced() as conn:
                page = await builder.of_messages(conn, message_ids[start : start + PAGE])
            yield _lines(page)
        for start in range(0, len(fact_ids), PAGE):
            async with self._db.fenced() as conn:
                page = await builder.of_facts(conn, fact_ids[start : start + PAGE])
            yield _lines(page)
        for start in range(0, len(message_ids), PAGE):
            async with self._db.connection() as conn:
                rows = await exports.reply_sources(
                    conn, account.id, message_ids[start : start + PAGE]
                )
            yield _lines(format.RecallRecord(**row) for row in rows)
        async with self._db.fenced() as conn:
            page = await builder.of_reminders(conn, account.id)
        yield _lines(page)
        for start in range(0, len(item_ids), ITEM_PAGE):
            async with self._db.fenced() as conn:
                page = await _item_records(conn, item_ids[start : start + ITEM_PAGE])
            yield _lines(page)
        yield _lines([*calls, *usage, *votes, format.EndRecord()])


class _RecordBuilder:
    """Builds records, numbering rooms, topics and claims afresh to show no database id."""

    def __init__(self, shared: list[tuple[SpaceRef, FactId | None]]) -> None:
        self._shares: dict[FactId | None, list[str]] = {}
        for space, fact_id in sorted(shared, key=str):
            self._shares.setdefault(fact_id, []).append(str(space))
        self._rooms: dict[RoomId, int] = {}
        self._exported: set[MessageId] = set()
        self._topics: dict[int, int] = defaultdict(count(1).__next__)
        self._files: dict[int, int] = defaultdict(count(1).__next__)
        self._claims: dict[int, int] = defaultdict(count(1).__next__)

    async def header(self, conn: Connection, account_id: AccountId) -> format.HeaderRecord:
        account = await accounts.get(conn, account_id)
        linked = await accounts.get(conn, account.linked_id) if account.linked_id else None
        uid = uuid4()
        await external_ids.record(conn, account.id, {uid: ExternalId()})
        return format.HeaderRecord.model_construct(
            version=format.VERSION,
            id=uid,
            exported_at=datetime.now(UTC),
            account=str(account.ref),
            name=account.name,
            time_zone=account.time_zone,
            paused=account.paused,
            linked_to=str(linked.ref) if linked else None,
            shares_all_with=self._shares.get(None, []),
        )

    async def of_messages(self, conn: Connection, ids: list[MessageId]) -> list[BaseModel]:
        read = {message.id: message for message in await messages.get_many(conn, ids)}
        self._exported.update(read)
        details = await exports.message_details(conn, read)
        uids = await external_ids.issue(conn, "message", read)
        keys = await store_keys.of(conn, "message", read)
        passages = await self._of_passages(conn, [each for each in read.values() if each.file])
        shown = {m.id: m.parent_id or 0 for m in read.values() if m.is_shown_with_parent}
        showing = await external_ids.issue(conn, "message", shown.values()) if shown else {}
        page = await self._new_rooms(conn, (message.room_id for message in read.values()))
        for message in filter(None, map(read.get, ids)):
            detail, ref = details[message.id], message.ref
            page.append(
                format.MessageRecord.model_construct(
                    id=uids[message.id],
                    room=self._rooms[message.room_id],
                    thread=_address(detail["channel"], detail["key"]),
                    address=_address(ref.channel, ref.key) if ref else None,
                    role="assistant" if message.from_bot else "user",
                    time=message.said_at.astimezone(UTC),
                    text=message.text,
                    was_open=bool(message.was_open),
                    for_team=message.for_team,
                    thread_only=message.thread_only,
                    is_talk=message.is_talk,
                    is_followed=detail["is_followed"],
                    learned=detail["learned"],
                    key=keys.get(message.id),
                    tool_results=message.tool_results or None,
                    file=passages.get(message.id),
                    shown_with=showing.get(shown.get(message.id, 0)),
                )
            )
        return page

    async def of_facts(self, conn: Connection, ids: list[FactId]) -> list[BaseModel]:
        read = await facts.get_many(conn, ids)
        uids = await external_ids.issue(conn, "fact", ids)
        source_ids = {fact.message_id for fact in read if fact.message_id}
        source_ids |= {each for fact in read for each in fact.depends_on} & self._exported
        sources = await external_ids.issue(conn, "message", source_ids)
        keys = await store_keys.of(conn, "fact", ids)
        return await self._new_rooms(conn, (fact.room_id for fact in read)) + [
            format.FactRecord.model_construct(
                id=uids[fact.id],
                room=self._rooms[fact.room_id],
                source=sources[fact.message_id] if fact.message_id else None,
                topic=self._topics[fact.topic],
                claim=self._claims[fact.claim],
                kind=fact.kind,
                slot=fact.slot,
                time=fact.said_at.astimezone(UTC),
                text=fact.text,
                quote=fact.quote,
                confidence=round(fact.confidence, 6),
                pinned=fact.pinned,
                was_open=bool(fact.was_open),
                shared_with=self._shares.get(fact.id, []),
                key=keys.get(fact.id),
                english=fact.english or None,
                ends_on=fact.ends_on,
                depends_on=[sources[each] for each in fact.depends_on if each in sources],
            )
            for fact in read
        ]

    async def of_reminders(self, conn: Connection, account_id: AccountId) -> list[BaseModel]:
        records: list[BaseModel] = []
        for each in await reminders.of(conn, account_id):
            if each.task and each.message_id and each.message_id in self._exported:
                uids = await external_ids.issue(conn, "message", [each.message_id])
                thread = await threads.get(conn, each.thread_id) if each.thread_id else None
                record = format.ReminderRecord.model_construct(
                    **dict(each.task),
                    source=uids[each.message_id],
                    thread=_address(thread.ref.channel, thread.ref.key) if thread else None,
                    room_kind=each.room_kind,
                )
                records.append(record)
        return records

    async def _of_passages(
        self, conn: Connection, passages: list[Message]
    ) -> dict[MessageId, format.FileRecord]:
        if not (ids := [each.id for each in passages]):
            return {}
        holders = await external_ids.issue(conn, "message", {e.parent_id or 0 for e in passages})
        images, origins = await files.images_of(conn, ids), await files.origins(conn, ids)
        records = {}
        for each in passages:
            assert each.file
            (key, ref), image = origins.get(each.id, (None, None)), images.get(each.id)
            records[each.id] = format.FileRecord.model_construct(
                number=self._files[each.file.id],
                came_with=holders.get(each.parent_id or 0),
                key=key,
                address=_address(ref.channel, ref.key) if ref else None,
                image=format.ImageRecord(**vars(image)) if image else None,
            )
        return records

    async def _new_rooms(self, conn: Connection, ids: Iterable[RoomId]) -> list[BaseModel]:
        described: list[BaseModel] = []
        for _, room in sorted((await rooms.get_many(conn, set(ids) - set(self._rooms))).items()):
            self._rooms[room.id] = len(self._rooms) + 1
            described.append(
                format.RoomRecord.model_construct(
                    number=self._rooms[room.id],
                    space=str(room.ref.space),
                    key=room.ref.key,
                    name=room.name,
                    kind=room.kind and room.kind.published,
                )
            )
        return described


async def _item_records(conn: Connection, ids: list[ItemId]) -> list[BaseModel]:
    items = await store_items.get_many(conn, ids, lock=True)
    uids = await external_ids.issue(conn, "store_item", [item.id for item in items])
    return [
        format.ItemRecord.model_construct(
            id=uids[item.id],
            namespace=list(item.namespace),
            key=item.key,
            value=item.value,
            index=item.paths,
            created_at=item.created_at.astimezone(UTC),
            updated_at=item.updated_at.astimezone(UTC),
            ttl_minutes=item.ttl.total_seconds() / 60 if item.ttl else None,
            expires_at=item.expires_at and item.expires_at.astimezone(UTC),
        )
        for item in items
    ]


def _address(channel: str, key: str) -> format.Address:
    return format.Address.model_construct(channel=channel, key=key)


def _lines(records: Iterable[BaseModel]) -> bytes:
    return b"".join(record.model_dump_json().encode() + b"\n" for record in records)
