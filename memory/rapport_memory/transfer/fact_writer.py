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
from rapport_memory.records import Account, Message
from rapport_memory.transfer.entries import FactEntry, SettingsEntry
from rapport_memory.transfer.results import ImportResult, Skip
from rapport_memory.transfer.targets import ImportTargets, not_after_now


class FactWriter:
    def __init__(
        self, conn: Connection, directory: ImportTargets, result: ImportResult, after: MessageId
    ) -> None:
        """`after` is the last message that was stored before this import began."""
        self._conn = conn
        self._directory = directory
        self._result = result
        self._after = after
        self._topics: dict[int, int] = {}  # from the file's numbers to the database's
        self._claims: dict[int, int] = {}
        self._older_sources: list[Message] = []
        self._known: set[FactId] = set()

    async def apply(self, settings: SettingsEntry) -> None:
        """Apply an export's settings once. Sharing everything needs an account with nothing."""
        conn, owner = self._conn, await self._directory.account(settings.owner)
        is_blank = await imports.is_blank(conn, owner.id)
        if not await external_ids.record(conn, owner.id, {settings.uid: ExternalId()}):
            return
        name = settings.name if is_blank else ""
        await accounts.ensure(conn, owner.ref, name, owner.time_zone or settings.time_zone)
        if settings.paused and not owner.paused:
            self._result.paused = True
            await accounts.set_paused(conn, owner.id, True)
            self._directory.accounts[owner.ref] = replace(owner, paused=True)
        if is_blank:
            for space in settings.shares_all_with:
                await shares.add(conn, owner.id, space, [None])
            return
        shared = await self._directory.sharing_all(owner.ref)
        if withheld := set(settings.shares_all_with) - shared:
            self._result.skipped[Skip.NOT_SHARED] += len(withheld)

    async def write(self, batch: Sequence[FactEntry]) -> None:
        conn, owner = self._conn, await self._directory.account(batch[0].owner)
        uids = [uid for stated in batch for uid in (stated.uid, stated.source) if uid]
        travelled = await external_ids.find(conn, owner.ref, uids)
        for stated in batch:
            if stated.uid in travelled:
                await self._meet(stated, travelled[stated.uid].fact_id)
                continue
            source = travelled.get(stated.source) if stated.source else None
            if source and not await self._still_says(source.message_id, stated.quote):
                self._result.skipped[Skip.ERASED] += 1
                continue
            await self._directory.refuse_widening(stated)
            fact_id = await self._add(owner, stated, source.message_id if source else None)
            travelled[stated.uid] = ExternalId(fact_id=fact_id)
            await external_ids.record(conn, owner.id, {stated.uid: travelled[stated.uid]})

    async def rests_on_nothing_erased(self) -> bool:
        """Ask behind the fence."""
        return await fence.is_intact(self._conn, said=self._older_sources, fact_ids=self._known)

    async def _meet(self, stated: FactEntry, fact_id: FactId | None) -> None:
        """Note where a fact that is here already belongs, so that newer versions can join it."""
        here = await facts.get_many(self._conn, [fact_id]) if fact_id else []
        if not here:
            self._result.skipped[Skip.ERASED] += 1
        for fact in here:
            self._result.known += 1
            self._known.add(fact.id)
            self._topics.setdefault(stated.topic, fact.topic)
            self._claims.setdefault(stated.claim, fact.claim)

    async def _still_says(self, message_id: MessageId | None, quote: str) -> bool:
        if message_id and message_id > self._after:
            return True
        source = await messages.get(self._conn, message_id) if message_id else None
        if source is None:
            return False
        self._older_sources.append(source)
        return source.revision == 0 or quote in source.text

    async def _add(self, owner: Account, stated: FactEntry, source: MessageId | None) -> FactId:
        conn = self._conn
        if stated.topic not in self._topics:
            held = await imports.slot_topic(conn, owner.id, stated.slot) if stated.slot else None
            self._topics[stated.topic] = held or await imports.new_group(conn)
        if stated.claim not in self._claims:
            self._claims[stated.claim] = await imports.new_group(conn)
        new = NewFact(
            owner.id,
            (await self._directory.room(stated.place)).id,
            source,
            stated.text,
            stated.quote,
            not_after_now(stated.said_at, self._result),
            stated.was_open,
            stated.kind,
            stated.slot,
            stated.confidence,
            stated.pinned,
            self._topics[stated.topic],
            self._claims[stated.claim],
        )
        fact_id = (await facts.add(conn, new)).id
        for space in stated.shared_with:
            await shares.add(conn, owner.id, space, [fact_id])
        if stated.key is not None:
            await store_keys.assign(conn, owner.id, stated.key, "fact", fact_id)
        self._result.facts += 1
        return fact_id
