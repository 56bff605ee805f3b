"""Restore an export's facts with their history, pins and shares, and the account's settings."""

from collections.abc import Sequence
from dataclasses import replace

from rapport_memory.db import (
    accounts,
    external_ids,
    facts,
    fence,
    imports,
    messages,
    shares,
    store_keys,
)
from rapport_memory.db.database import Connection
from rapport_memory.db.external_ids import ExternalId
from rapport_memory.db.facts import NewFact
from rapport_memory.ids import FactId, MessageId
from rapport_memory.records import Account, Message, Slot
from rapport_memory.transfer.entries import FactEntry, SettingsEntry
from rapport_memory.transfer.results import ImportResult, Skip
from rapport_memory.transfer.targets import ImportTargets, not_after_now


class FactWriter:
    """Stores one import's facts and settings in its transaction, and counts them in `result`."""

    def __init__(
        self, conn: Connection, targets: ImportTargets, result: ImportResult, after: MessageId
    ) -> None:
        """`after` is the last message that was stored before this import began."""
        self._conn = conn
        self._targets = targets
        self._result = result
        self._after = after
        self._topics: dict[int, int] = {}  # from the file's numbers to the database's
        self._claims: dict[int, int] = {}
        self._older_sources: list[Message] = []
        self._known: set[FactId] = set()

    async def apply(self, settings: SettingsEntry) -> None:
        """Apply an export's settings, once. `share all` is restored only to an empty account."""
        conn, owner = self._conn, await self._targets.account(settings.owner)
        is_blank = await imports.is_blank(conn, owner.id)
        if not await external_ids.record(conn, owner.id, {settings.uid: ExternalId()}):
            return
        name = settings.name if is_blank else ""
        await accounts.ensure(conn, owner.ref, name, owner.time_zone or settings.time_zone)
        if settings.paused and not owner.paused:
            self._result.paused = True
            await accounts.set_paused(conn, owner.id, True)
            self._targets.accounts[owner.ref] = replace(owner, paused=True)
        if is_blank:
            for space in settings.shares_all_with:
                await shares.add(conn, owner.id, space, [None])
            return
        shared = await self._targets.sharing_all(owner.ref)
        if withheld := set(settings.shares_all_with) - shared:
            self._result.skipped[Skip.NOT_SHARED] += len(withheld)

    async def write(self, batch: Sequence[FactEntry]) -> None:
        """Store one owner's facts, but for those that are here already or were erased here."""
        conn, owner = self._conn, await self._targets.account(batch[0].owner)
        uids = [
            uid for entry in batch for uid in (entry.uid, entry.source, *entry.depends_on) if uid
        ]
        known_ids = await external_ids.find(conn, owner.ref, uids)
        for entry in batch:
            if entry.uid in known_ids:
                await self._note_existing(entry, known_ids[entry.uid].fact_id)
                continue
            source = known_ids.get(entry.source) if entry.source else None
            read = [known_ids[uid].message_id for uid in entry.depends_on if uid in known_ids]
            is_intact = all([await self._still_says(each) for each in read])
            if not is_intact or (
                source and not await self._still_says(source.message_id, entry.quote)
            ):
                self._result.skipped[Skip.ERASED] += 1
                continue
            await self._targets.refuse_widening(entry)
            fact_id = await self._add(owner, entry, source.message_id if source else None, read)
            known_ids[entry.uid] = ExternalId(fact_id=fact_id)
            await external_ids.record(conn, owner.id, {entry.uid: known_ids[entry.uid]})

    async def sources_are_intact(self) -> bool:
        """Say whether the older rows that the import built on are unchanged. Call it fenced."""
        return await fence.is_intact(self._conn, said=self._older_sources, fact_ids=self._known)

    async def _note_existing(self, entry: FactEntry, fact_id: FactId | None) -> None:
        """Note where a fact that is here already belongs, so that newer versions can join it."""
        here = await facts.get_many(self._conn, [fact_id]) if fact_id else []
        if not here:
            self._result.skipped[Skip.ERASED] += 1
        for fact in here:
            self._result.known += 1
            self._known.add(fact.id)
            self._topics.setdefault(entry.topic, fact.topic)
            self._claims.setdefault(entry.claim, fact.claim)

    async def _still_says(self, message_id: MessageId | None, quote: str | None = None) -> bool:
        """Say whether a message is unchanged, or else still holds the `quote`."""
        if message_id and message_id > self._after:
            return True
        source = await messages.get(self._conn, message_id) if message_id else None
        if source is None:
            return False
        self._older_sources.append(source)
        return source.revision == 0 or (quote is not None and quote in source.text)

    async def _add(
        self,
        owner: Account,
        entry: FactEntry,
        source: MessageId | None,
        read: Sequence[MessageId | None],
    ) -> FactId:
        conn = self._conn
        if entry.topic not in self._topics:
            slot = None if entry.slot is Slot.STYLE else entry.slot  # instructions are no rivals
            held = await imports.slot_topic(conn, owner.id, slot) if slot else None
            self._topics[entry.topic] = held or await imports.new_group(conn)
        if entry.claim not in self._claims:
            self._claims[entry.claim] = await imports.new_group(conn)
        new = NewFact(
            owner.id,
            (await self._targets.room(entry.place)).id,
            source,
            entry.text,
            entry.quote,
            not_after_now(entry.said_at, self._result),
            entry.was_open,
            entry.kind,
            entry.slot,
            entry.confidence,
            entry.pinned,
            self._topics[entry.topic],
            self._claims[entry.claim],
            entry.english,
            entry.ends_on,
            list(filter(None, read)),
        )
        fact_id = (await facts.add(conn, new)).id
        for space in entry.shared_with:
            await shares.add(conn, owner.id, space, [fact_id])
        if entry.key is not None:
            await store_keys.assign(conn, owner.id, entry.key, "fact", fact_id)
        self._result.facts += 1
        return fact_id
