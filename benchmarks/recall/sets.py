"""The public conversations, and storing them as the product does."""

import json
import secrets
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from rapport_memory.db import accounts, facts, messages, rooms, threads
from rapport_memory.db.database import Database
from rapport_memory.db.facts import NewFact
from rapport_memory.db.messages import NewMessage
from rapport_memory.db.startup import open_database
from rapport_memory.ids import MessageId
from rapport_memory.models.embedder import DEFAULT_MODEL, Embedder, LocalEmbedder
from rapport_memory.recall.index import Index
from rapport_memory.records import Audience
from rapport_memory.refs import AccountRef, MessageRef, Platform, RoomKind, RoomRef, SpaceRef
from rapport_service.embedded.home import cache_folder
from rapport_service.embedded.postgres import EmbeddedPostgres

Record = dict[str, Any]

SETS = ("beam", "locomo", "assistant")
TUNING_CONVERSATIONS = ("conv-26", "conv-43", "conv-49", "chat-2", "chat-9", "chat-12")


@dataclass(frozen=True)
class Conversation:
    set: str
    name: str
    messages: list[Record]
    questions: list[Record]
    facts: list[Record]

    @property
    def is_dm(self) -> bool:
        return len({message["author"] for message in self.messages}) == 1

    @cached_property
    def end(self) -> datetime:
        return max(datetime.fromisoformat(record["time"]) for record in self.messages)

    def is_tuned_on(self, question_number: int) -> bool:
        """Say whether recall was tuned on a question, or it was held out."""
        if self.set == self.name:
            return question_number % 2 == 0
        return self.name in TUNING_CONVERSATIONS


@dataclass(frozen=True)
class Stored:
    conversation: Conversation
    audience: Audience
    ids: dict[str, MessageId]

    def evidence(self, question: Record) -> frozenset[MessageId]:
        return frozenset(self.ids[key] for key in question["evidence"])


def read_conversations(
    data: Path, sets: Sequence[str] = ("locomo", "assistant")
) -> list[Conversation]:
    """Read sets, each of which is one conversation or a folder of them."""
    conversations = []
    for name in sets:
        if not (files := sorted((data / name).rglob("messages.jsonl"))):
            raise SystemExit(f"{data / name} has no messages.jsonl. See docs/benchmarks.md.")
        for file in files:
            parts = (_records(file.with_stem(part)) for part in ("messages", "questions", "facts"))
            conversations.append(Conversation(name, file.parent.name, *parts))
    return conversations


def default_embedder() -> Embedder:
    return LocalEmbedder(DEFAULT_MODEL, cache_folder() / "embedders")


@asynccontextmanager
async def throwaway_database(settings: Mapping[str, str] | None = None) -> AsyncIterator[Database]:
    with tempfile.TemporaryDirectory(prefix="rapport-bench-") as home:
        async with (
            EmbeddedPostgres(Path(home), settings) as server,
            open_database(server.url, secrets.token_hex()) as db,
        ):
            yield db


async def store(
    db: Database,
    index: Index,
    conversation: Conversation,
    room_name: str = "",
    kind: RoomKind = RoomKind.CLOSED,
) -> Stored:
    """Store and index a conversation: one person's in their DM, two people's in a channel."""
    name, records = conversation.name, conversation.messages
    async with db.fenced() as conn:
        people = {
            author: await accounts.ensure(conn, AccountRef(Platform.LOCAL, name, author))
            for author in dict.fromkeys(record["author"] for record in records)
        }
        asker = next(iter(people.values()))
        shared = RoomRef(SpaceRef(Platform.LOCAL), room_name or name)
        place = RoomRef.direct(asker.ref) if conversation.is_dm else shared
        room = await rooms.ensure(conn, place, kind=kind)
        batch = [
            NewMessage(
                await threads.ensure(conn, room, name, record["thread"]),
                people[record["author"]].id,
                record["text"],
                datetime.fromisoformat(record["time"]),
                MessageRef(name, record["id"]),
                from_bot=record.get("role") == "assistant",
                was_open=room.kind is RoomKind.OPEN,
                for_team=True,
            )
            for record in records
        ]
        ids = [id for id in await messages.append(conn, batch) if id]
    await index.add_messages(ids)
    keys = [record["id"] for record in records]
    return Stored(conversation, Audience(asker, room), dict(zip(keys, ids, strict=True)))


async def store_facts(db: Database, index: Index, stored: Stored) -> None:
    """Store a set's own facts, each as learned from the first message that it cites."""
    ids = []
    async with db.fenced() as conn:
        sources = {each.id: each for each in await messages.get_many(conn, stored.ids.values())}
        for record in stored.conversation.facts:
            source = sources[stored.ids[record["evidence"][0]]]
            new = NewFact(
                source.account_id,
                source.room_id,
                source.id,
                record["fact"],
                source.text,
                source.said_at,
            )
            ids.append((await facts.add(conn, new)).id)
    await index.add_facts(ids)


def _records(file: Path) -> list[Record]:
    return list(map(json.loads, file.read_bytes().splitlines())) if file.exists() else []
