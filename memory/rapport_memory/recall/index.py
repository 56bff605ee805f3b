"""Make messages and facts searchable by their terms, and by vectors, which may have to wait."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress

from rapport_memory.db import index_builds, search_index
from rapport_memory.db.database import Database, DatabaseDown
from rapport_memory.db.search_index import Embedding, IndexEntry, SearchTable, TextFeatures
from rapport_memory.ids import FactId, MessageId
from rapport_memory.models.embedder import EmbedderUnavailable, TextRefused
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.item_index import ItemIndex
from rapport_memory.recall.shortlist import EXACT_ROWS
from rapport_memory.recall.terms import roots_of, terms_of
from rapport_memory.recall.text_features import (
    CHUNK_BYTES,
    chunk_bytes,
    chunks_of,
    content_words,
    flags_of,
    hash_terms,
)
from rapport_memory.records import Fact, Message
from rapport_memory.secrets import mask_secrets

log = logging.getLogger(__name__)

BATCH = 128
SHORT_CHUNK_BYTES = 120  # for an endpoint that refuses the usual ones


class Index:
    """Stores each text's search terms first, and then its vectors.

    No method fails because the embedder does. The text is then found by its terms, and `catch_up`
    embeds it later.
    """

    def __init__(self, db: Database, embeddings: Embeddings) -> None:
        self._db, self._embeddings = db, embeddings
        self._in_progress: set[IndexEntry] = set()
        self.items = ItemIndex(db, embeddings)

    async def add(self, *new: Message | Fact) -> None:
        """Index messages that have just got their position, and facts that were just stored."""
        entries = [
            IndexEntry(SearchTable.FACTS, each.id, 0, False, each.text, each.english)
            if isinstance(each, Fact)
            else IndexEntry(SearchTable.MESSAGES, each.id, each.revision, each.from_bot, each.text)
            for each in new
            if isinstance(each, Fact) or not each.thread_only
        ]
        self._in_progress.update(entries)
        try:
            await self._index(entries)
        finally:
            self._in_progress.difference_update(entries)

    async def add_messages(self, ids: Iterable[MessageId]) -> None:
        """Index these messages, but for those that are context only or have no position yet."""
        await self._add_stored(SearchTable.MESSAGES, list(ids))

    async def add_facts(self, ids: Iterable[FactId]) -> None:
        await self._add_stored(SearchTable.FACTS, list(ids))

    async def catch_up(self, limit: int = 512) -> int:
        """Index up to `limit` texts that lack terms or this embedder's vectors.

        Return how many made progress. Zero means that nothing more can be done for now.
        """
        if new := await self._add_new(limit):
            return new
        try:
            embedder = (await self._embeddings.calibration()).id
        except EmbedderUnavailable as error:
            log.warning("Embedding has to wait. %s", error)
            return 0
        async with self._db.connection() as conn:
            waiting = self._not_in_progress(
                await search_index.lacking_vectors(conn, embedder, limit)
            )
        return await self._index(waiting) or await self.items.catch_up(embedder)

    async def catch_up_for(self, seconds: float) -> None:
        """Index all new texts. Spend about so long on those that only wait to be embedded again."""
        while await self._add_new(BATCH):
            pass
        deadline = time.monotonic() + seconds
        while await self.catch_up(BATCH) and time.monotonic() < deadline:
            pass

    @asynccontextmanager
    async def catching_up(self) -> AsyncIterator[None]:
        """Do a worker's indexing for a program that may have none, as after an upgrade.

        One batch is done on entry, and the rest in the background until exit.
        """
        async with self._db.connection() as conn:
            is_behind = await search_index.count_unembedded(conn) > 0

        async def finish() -> None:
            with suppress(DatabaseDown):  # the program's own calls report it
                while is_behind and await self.catch_up(BATCH):
                    pass

        if is_behind:
            await self.catch_up(BATCH)
        task = asyncio.create_task(finish())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def build_indexes(self) -> None:
        """Build the database's indexes for the tables that have outgrown exact search.

        That may take many minutes, during which searches scan.
        """
        try:
            calibration = await self._embeddings.calibration()
        except EmbedderUnavailable:
            return  # `catch_up` reports it
        for table in SearchTable:
            async with self._db.connection() as conn:
                width = calibration.width
                built = await index_builds.build(conn, table, calibration.id, width, EXACT_ROWS)
            for name in built:
                log.info("Built the index %s.", name)

    def _not_in_progress(self, entries: list[IndexEntry]) -> list[IndexEntry]:
        return [entry for entry in entries if entry not in self._in_progress]

    async def _add_new(self, limit: int) -> int:
        async with self._db.connection() as conn:
            new = self._not_in_progress(await search_index.lacking_terms(conn, limit))
        await self._index(new)
        return len(new)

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
            await self._store_features(batch)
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
        text, english = mask_secrets(entry.text), mask_secrets(entry.english)
        terms = hash_terms(self._db.cipher, [*terms_of(text), *roots_of(text), *terms_of(english)])
        return TextFeatures(terms, int(flags_of(text, entry.from_bot)))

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
        for size in (None, SHORT_CHUNK_BYTES):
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
        chunks = await asyncio.to_thread(lambda: [_chunks(entry, size) for entry in batch])
        calibration, vectors = await self._embeddings.embed(
            [chunk for own in chunks for chunk in own]
        )
        embeddings = {}
        for entry, own in zip(batch, chunks, strict=True):
            first, vectors = vectors[: len(own)], vectors[len(own) :]
            preference = 0 if entry.from_bot else calibration.preference.score(first)
            embeddings[entry] = Embedding(calibration.id, first, preference)
        return embeddings


def _chunks(entry: IndexEntry, size: int | None) -> list[str]:
    chunks = chunks_of(mask_secrets(entry.text), size or chunk_bytes(entry.from_bot))
    chunks += chunks_of(mask_secrets(entry.english), size or CHUNK_BYTES) if entry.english else []
    tidy = content_words if entry.from_bot else str.strip
    return [tidy(chunk) or "…" for chunk in chunks]  # endpoints refuse an empty text
