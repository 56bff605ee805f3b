"""Make messages and facts searchable by their terms, and by vectors, which may have to wait."""

import asyncio
import logging
from collections.abc import Iterable, Mapping, Sequence

from rapport_memory.db import search_index
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.grouping import GroupedWrites
from rapport_memory.db.search_index import Embedding, IndexEntry, SearchTable, TextFeatures
from rapport_memory.ids import FactId, MessageId
from rapport_memory.models.embedder import SHORT_CALL_CHARACTERS, EmbedderUnavailable, TextRefused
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
TERMS_WAIT_SECONDS = 0.5  # for the vectors, so that both take one write


class Index:
    """No method fails because the embedder does: `catch_up` embeds later what had to wait."""

    def __init__(self, db: Database, embeddings: Embeddings) -> None:
        self._db, self._embeddings = db, embeddings
        self._writes = GroupedWrites(db, _store_together)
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
        embedded = 0
        for start in range(0, len(entries), BATCH):
            batch = entries[start : start + BATCH]
            if embedded < start:  # the embedder has failed
                await self._store(await self._wordings(batch), {})
            elif await self._index_batch(batch):
                embedded += len(batch)
        return embedded

    async def _index_batch(self, batch: Sequence[IndexEntry]) -> bool:
        embedding = asyncio.create_task(self._embed_or_skip(batch))
        try:
            await asyncio.sleep(0)  # lets the embedder start
            wordings = await self._wordings(batch)
            await asyncio.wait([embedding], timeout=TERMS_WAIT_SECONDS)
            if not embedding.done():
                await self._store(wordings, {})
                wordings = {}
            embeddings = await embedding
        finally:
            embedding.cancel()
        await self._store(wordings, embeddings or {})
        return embeddings is not None

    async def _store(
        self,
        wordings: Mapping[IndexEntry, TextFeatures],
        embeddings: Mapping[IndexEntry, Embedding],
    ) -> None:
        if wordings or embeddings:
            await self._writes.add((wordings, embeddings))

    async def _wordings(self, batch: Sequence[IndexEntry]) -> dict[IndexEntry, TextFeatures]:
        def read() -> dict[IndexEntry, TextFeatures]:
            return {entry: self._wording(entry) for entry in batch if not entry.has_terms}

        return read() if _is_short(batch) else await asyncio.to_thread(read)

    def _wording(self, entry: IndexEntry) -> TextFeatures:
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
        def cut() -> list[list[str]]:
            return [_pieces(entry, size) for entry in batch]

        pieces = cut() if _is_short(batch) else await asyncio.to_thread(cut)
        calibration, vectors = await self._embeddings.embed(
            [piece for own in pieces for piece in own]
        )
        embeddings = {}
        for entry, own in zip(batch, pieces, strict=True):
            first, vectors = vectors[: len(own)], vectors[len(own) :]
            preference = 0 if entry.from_bot else calibration.states_preference(first)
            embeddings[entry] = Embedding(calibration.id, first, preference)
        return embeddings


async def _store_together(
    conn: Connection,
    results: list[tuple[Mapping[IndexEntry, TextFeatures], Mapping[IndexEntry, Embedding]]],
) -> None:
    wordings = {entry: each for own, _ in results for entry, each in own.items()}
    embeddings = {entry: each for _, own in results for entry, each in own.items()}
    await search_index.store(conn, wordings, embeddings)


def _is_short(batch: Sequence[IndexEntry]) -> bool:
    """Say whether reading these takes less than handing them to a thread would."""
    return sum(len(entry.text) for entry in batch) <= SHORT_CALL_CHARACTERS


def _pieces(entry: IndexEntry, size: int | None) -> list[str]:
    pieces = pieces_of(mask_secrets(entry.text), size or piece_bytes(entry.from_bot))
    tidy = gist_of if entry.from_bot else str.strip
    return [tidy(piece) or "…" for piece in pieces]  # endpoints refuse an empty text
