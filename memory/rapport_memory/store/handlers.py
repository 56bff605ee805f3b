"""Get, put and delete by key, with one handler for each of the two namespaces."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from rapport_memory.db import facts, messages, store_keys, store_reads, threads
from rapport_memory.db.database import Database
from rapport_memory.errors import RapportError
from rapport_memory.forgetting import Forgetter
from rapport_memory.ids import MessageId
from rapport_memory.learning import Learner
from rapport_memory.learning.statements import LABELS
from rapport_memory.recall.index import Index
from rapport_memory.records import Account, Audience, Fact, Message
from rapport_memory.refs import RoomKind
from rapport_memory.secrets import find_secrets
from rapport_memory.store.values import RESERVED_PREFIX, id_in, validated_text, value_of
from rapport_memory.text import clean

MAX_EPISODE_CHARACTERS = 200_000
EPISODES_THREAD = "store"


class FactHandler:
    """The "facts" namespace. Putting a key again adds a version and keeps the earlier ones."""

    def __init__(self, db: Database, learner: Learner, forgetter: Forgetter) -> None:
        self._db = db
        self._learner = learner
        self._forgetter = forgetter

    async def read(self, audience: Audience, key: str) -> list[Fact]:
        """Read the statements under a key that the audience may have, oldest first."""
        async with self._db.connection() as conn:
            if (topic := id_in(key, "fact")) is not None:
                return await facts.history(conn, audience, topic)
            ids = await store_keys.ids_under(conn, audience.speaker.id, key, "fact")
            topics = {fact.topic for fact in await facts.get_many(conn, ids)}
            visible = [f for topic in topics for f in await facts.history(conn, audience, topic)]
        return sorted((fact for fact in visible if fact.id in ids), key=lambda fact: fact.id)

    async def put(
        self, audience: Audience, key: str, value: Mapping[str, Any], source: Message | None
    ) -> None:
        """Store a fact as written or, given a `source` message, only if that supports it."""
        existing = next(reversed(await self.read(audience, key)), None)
        if source and isinstance(proposed := value.get("text"), str):
            value = {**value, "text": clean(proposed).strip()}  # a proposal is not kept as written
        settable = ("kind", "quote") if source else ("kind",)
        text = validated_text(key, value, value_of(existing) if existing else {}, *settable)
        label = value.get("kind")
        labels = list(LABELS) if source else ["fact", "preference", "team"]
        if label not in (None, *labels):
            raise RapportError(f'"kind" is {" or ".join(map(json.dumps, labels))}.')
        kind = LABELS[label][0] if label else None
        if source:
            fact = await self._propose(source, text, value.get("quote"), label or "fact")
        elif existing and kind not in (None, existing.kind):
            raise RapportError('A fact keeps its "kind". Delete the key first, or use another.')
        elif existing and existing.text == text and await self._is_current(audience, existing):
            return
        else:
            fact = await self._learner.remember(audience, text, replaces=existing, kind=kind)
        if not key.startswith(RESERVED_PREFIX):
            async with self._db.fenced() as conn:
                await store_keys.assign(conn, audience.speaker.id, key, "fact", fact.id)

    async def delete(self, audience: Audience, key: str) -> None:
        """Forget the key's topics, or only its own versions if another key shares a topic."""
        if not (existing := await self.read(audience, key)):
            return
        _require_own(audience, existing[-1])
        speaker, topics = audience.speaker, {fact.topic for fact in existing}
        notes = [] if key.startswith(RESERVED_PREFIX) else await self._notes_behind(existing)
        if notes and await self._would_take_another_key(speaker, existing):
            await self._forgetter.forget(speaker, message_ids=notes)
        else:
            await self._forgetter.forget(speaker, topics)

    async def _would_take_another_key(self, speaker: Account, existing: list[Fact]) -> bool:
        plan = await self._forgetter.preview(speaker, {fact.topic for fact in existing})
        async with self._db.connection() as conn:
            others = plan.facts - {fact.id for fact in existing}
            return bool(await store_keys.of(conn, "fact", others))

    async def _notes_behind(self, existing: list[Fact]) -> list[MessageId]:
        """List the facts' source messages, if each has one that says nothing else."""
        async with self._db.connection() as conn:
            sources = await messages.get_many(conn, filter(None, (f.message_id for f in existing)))
        texts = {source.id: source.text for source in sources}
        are_notes = all(
            fact.message_id and texts.get(fact.message_id) == fact.text for fact in existing
        )
        return list(texts) if are_notes else []

    async def _propose(self, source: Message, text: str, quote: Any, label: str) -> Fact:
        if not isinstance(quote, str):
            raise RapportError('Give a "quote": the words of the message that state the fact.')
        fact = await self._learner.propose(source, text, quote, label)
        if fact is None:
            raise RapportError(
                "The message does not bear that out. Quote its author's own words. What it only "
                "refers to is learned after your reply."
            )
        return fact

    async def _is_current(self, audience: Audience, fact: Fact) -> bool:
        async with self._db.connection() as conn:
            return bool(await facts.current(conn, audience, [fact.id]))


class EpisodeHandler:
    """The "episodes" namespace. Putting a key again erases its earlier text."""

    def __init__(self, db: Database, forgetter: Forgetter, index: Index) -> None:
        self._db = db
        self._forgetter = forgetter
        self._index = index

    async def read(self, audience: Audience, key: str) -> list[Message]:
        async with self._db.connection() as conn:
            if (number := id_in(key, "message")) is not None:
                ids = [MessageId(number)]
            else:
                ids = await store_keys.ids_under(conn, audience.speaker.id, key, "message")
            return await store_reads.visible(conn, audience, ids)

    async def put(
        self, audience: Audience, key: str, value: Mapping[str, Any], source: Message | None
    ) -> None:
        """Store text as the speaker's message, which is recalled but not learned from."""
        if source or key.startswith(RESERVED_PREFIX):
            raise RapportError("What was said in a conversation cannot be added to or rewritten.")
        existing = await self.read(audience, key)
        text = validated_text(key, value, value_of(existing[-1]) if existing else {})
        if len(text) > MAX_EPISODE_CHARACTERS:
            raise RapportError(f"An episode holds at most {MAX_EPISODE_CHARACTERS:,} characters.")
        if find_secrets(text):
            raise RapportError(
                "That holds a password or a key, which is never recalled. Remove it."
            )
        if existing and existing[-1].text == text:
            return
        speaker = audience.speaker
        async with self._db.fenced() as conn:
            thread = await threads.ensure(conn, audience.room, "", EPISODES_THREAD)
            was_open = audience.kind is RoomKind.OPEN
            new = messages.NewMessage(
                thread, speaker.id, text, datetime.now(UTC), was_open=was_open
            )
            added = list(filter(None, await messages.append(conn, [new])))
            await store_keys.assign(conn, speaker.id, key, "message", added[0])
        if existing:
            await self._forgetter.forget(speaker, message_ids=[message.id for message in existing])
        await self._index.add_messages(added)

    async def delete(self, audience: Audience, key: str) -> None:
        if existing := await self.read(audience, key):
            _require_own(audience, existing[-1])
            await self._forgetter.forget(
                audience.speaker, message_ids=[each.id for each in existing]
            )


def _require_own(audience: Audience, memory: Fact | Message) -> None:
    if memory.account_id not in audience.speaker.person:
        raise RapportError("That memory is someone else's. Only they can have it forgotten.")
