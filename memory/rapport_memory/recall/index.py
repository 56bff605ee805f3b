"""Make messages and facts searchable by their terms, and by vectors, which may have to wait."""

import asyncio
import logging
from collections.abc import Iterable, Sequence

from rapport_memory.db import search_index
from rapport_memory.db.database import Database
from rapport_memory.db.search_index import Embedding, IndexEntry, SearchTable, TextFeatures
from rapport_memory.ids import FactId, MessageId
from rapport_memory.models.embedder import EmbedderUnavailable, TextRefused
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.terms import terms_of
from rapport_memory.recall.text_features import (
    gist_of,
    hash_terms,
    piece_bytes,
    pieces_of,
    traits_of,
)
from rapport_memory.records import Fact, Message
from rapport_memory.secrets import mask_secrets

log = logging.getLogger(__name__)

BATCH = 128
SHORT_PIECE_BYTES = 120  # for an endpoint that refuses the usual ones


class Index:
    """No method fails because the embedder does: `catch_up` embeds later what had to wait."""

    def __init__(self, db: Database, embeddings: Embeddings) -> None:
        self._db, self._embeddings = db, embeddings
        self._under_way: set[IndexEntry] = set()

    async def add(self, *new: Message | Fact) -> None:
        """Index messages that have just got their position, and facts that were just stored."""
        entries = [
            IndexEntry(SearchTable.FACTS, each.id, 0, False, each.text)
            if isinstance(each, Fact)
            else IndexEntry(SearchTable.MESSAGES, each.id, each.revision, each.from_bot, each.text)
            for each in new
            if isinstance(each, Fact) or not each.thread_only
        ]
        self._under_way.update(entries)
        try:
            await self._index(entries)
        finally:
            self._under_way.difference_update(entries)

    async def add_messages(self, ids: Iterable[MessageId]) -> None:
        """Index these messages, but for those that are context only or have no position yet."""
        await self._add_stored(SearchTable.MESSAGES, list(ids))

    async def add_facts(self, ids: Iterable[FactId]) -> None:
        await self._add_stored(SearchTable.FACTS, list(ids))

    async def catch_up(self, limit: int = 512) -> int:
        """Take up whatever lacks terms or this embedder's vectors, and count what got further.

        Zero means that nothing more can be done for now.
        """
        async with self._db.connection() as conn:
            new = self._unattended(await search_index.lacking_terms(conn, limit))
        if new:
            await self._index(new)
            return len(new)
        try:
            embedder = (await self._embeddings.calibration()).id
        except EmbedderUnavailable as error:
            log.warning("Embedding has to wait. %s", error)
            return 0
        async with self._db.connection() as conn:
            waiting = self._unattended(await search_index.lacking_vectors(conn, embedder, limit))
        return await self._index(waiting)

    def _unattended(self, entries: list[IndexEntry]) -> list[IndexEntry]:
        return [entry for entry in entries if entry not in self._under_way]

    async def _add_stored(self, source: SearchTable, ids: Sequence[int]) -> None:
        async with self._db.connection() as conn:
            entries = await search_index.entries(conn, source, ids)
        await self._index(entries)

    async def _index(self, entries: Sequence[IndexEntry]) -> int:
        """Index texts, and count those that the embedder dealt with."""
        # Two workers may index the same rows. In one order, they cannot deadlock.
        entries = sorted(entries, key=lambda entry: (entry.source, entry.id))
        embedded = 0
        for start in range(0, len(entries), BATCH):
            batch = entries[start : start + BATCH]
            await self._store_features([entry for entry in batch if not entry.has_terms])
            # Once the embedder has failed, the remaining batches get only their terms.
            if embedded == start and await self._store_embeddings(batch):
                embedded += len(batch)
        return embedded

    async def _store_features(self, batch: Sequence[IndexEntry]) -> None:
        features = await asyncio.to_thread(lambda: [self._features(entry) for entry in batch])
        async with self._db.fenced() as conn:  # to wait for an erasure, not deadlock with it
            for entry, own in zip(batch, features, strict=True):
                await search_index.store_features(conn, entry, own)

    async def _store_embeddings(self, batch: Sequence[IndexEntry]) -> bool:
        """Embed texts and store their vectors. Return false if the embedder is unavailable."""
        if (embeddings := await self._embed_or_skip(batch)) is None:
            return False
        async with self._db.fenced() as conn:
            for entry, embedding in embeddings.items():
                await search_index.store_embedding(conn, entry, embedding)
        return True

    def _features(self, entry: IndexEntry) -> TextFeatures:
        text = mask_secrets(entry.text)
        terms = hash_terms(self._db.cipher, terms_of(text))
        return TextFeatures(terms, int(traits_of(text, entry.from_bot)))

    async def _embed_or_skip(
        self, batch: Sequence[IndexEntry]
    ) -> dict[IndexEntry, Embedding] | None:
        """Embed what needs it, or return None if the embedder is unavailable."""
        try:
            embedder = (await self._embeddings.calibration()).id
            batch = [entry for entry in batch if entry.embedder != embedder]
            try:
                return await self._embed(batch) if batch else {}
            except TextRefused:
                alone = [await self._embed_alone(entry) for entry in batch]
                return {entry: own for each in alone for entry, own in each.items()}
        except EmbedderUnavailable as error:
            log.warning("Embedding has to wait. %s", error)
            return None

    async def _embed_alone(self, entry: IndexEntry) -> dict[IndexEntry, Embedding]:
        """Keep one refused text from holding up the others."""
        for size in (None, SHORT_PIECE_BYTES):
            try:
                return await self._embed([entry], size)
            except TextRefused as error:
                log.warning("A text was not embedded. %s", error)
        async with self._db.connection() as conn:
            await search_index.postpone(conn, entry)
        return {}

    async def _embed(
        self, batch: Sequence[IndexEntry], size: int | None = None
    ) -> dict[IndexEntry, Embedding]:
        pieces = await asyncio.to_thread(lambda: [_pieces(entry, size) for entry in batch])
        calibration, vectors = await self._embeddings.embed(
            [piece for own in pieces for piece in own]
        )
        embeddings = {}
        for entry, own in zip(batch, pieces, strict=True):
            first, vectors = vectors[: len(own)], vectors[len(own) :]
            preference = 0 if entry.from_bot else calibration.states_preference(first)
            embeddings[entry] = Embedding(calibration.id, first, preference)
        return embeddings


def _pieces(entry: IndexEntry, size: int | None) -> list[str]:
    pieces = pieces_of(mask_secrets(entry.text), size or piece_bytes(entry.from_bot))
    tidy = gist_of if entry.from_bot else str.strip
    return [tidy(piece) or "…" for piece in pieces]  # endpoints refuse an empty text
