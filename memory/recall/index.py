"""Make messages and facts searchable by their terms, and by vectors, which may have to wait."""

import asyncio
import logging
from collections.abc import Iterable, Mapping, Sequence

from memory.db import search
from memory.db.database import Connection, Database
from memory.db.grouping import GroupedWrites
from memory.db.search import Embedding, Entry, Source, Wording
from memory.ids import FactId, MessageId
from memory.models.embedder import SHORT_CALL_CHARACTERS, EmbedderUnavailable, TextRefused
from memory.recall.meaning import Meaning
from memory.recall.terms import terms_of
from memory.recall.wording import gist_of, hash_terms, piece_bytes, pieces_of, traits_of
from memory.records import Fact, Message
from memory.secrets import mask_secrets

log = logging.getLogger(__name__)

BATCH = 128
SHORT_PIECE_BYTES = 120  # for an endpoint that refuses the usual ones
TERMS_WAIT_SECONDS = 0.5  # for the vectors, so that both take one write


class Index:
    """No method fails because the embedder does: `catch_up` embeds later what had to wait."""

    def __init__(self, db: Database, meaning: Meaning) -> None:
        self._db, self._meaning = db, meaning
        self._writes = GroupedWrites(db, _store_together)
        self._under_way: set[Entry] = set()

    async def add(self, *new: Message | Fact) -> None:
        """Index messages that have just got their position, and facts that were just stored."""
        entries = [
            Entry(Source.FACTS, each.id, 0, False, each.text)
            if isinstance(each, Fact)
            else Entry(Source.MESSAGES, each.id, each.revision, each.from_bot, each.text)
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
        await self._add_stored(Source.MESSAGES, list(ids))

    async def add_facts(self, ids: Iterable[FactId]) -> None:
        await self._add_stored(Source.FACTS, list(ids))

    async def catch_up(self, limit: int = 512) -> int:
        """Take up whatever lacks terms or this embedder's vectors, and count what got further.

        Zero means that nothing more can be done for now.
        """
        async with self._db.connection() as conn:
            new = self._unattended(await search.lacking_terms(conn, limit))
        if new:
            await self._index(new)
            return len(new)
        try:
            embedder = (await self._meaning.space()).id
        except EmbedderUnavailable as error:
            log.warning("Embedding has to wait. %s", error)
            return 0
        async with self._db.connection() as conn:
            waiting = self._unattended(await search.lacking_vectors(conn, embedder, limit))
        return await self._index(waiting)

    def _unattended(self, entries: list[Entry]) -> list[Entry]:
        return [entry for entry in entries if entry not in self._under_way]

    async def _add_stored(self, source: Source, ids: Sequence[int]) -> None:
        async with self._db.connection() as conn:
            entries = await search.entries(conn, source, ids)
        await self._index(entries)

    async def _index(self, entries: Sequence[Entry]) -> int:
        """Index texts, and count those that the embedder dealt with."""
        embedded = 0
        for start in range(0, len(entries), BATCH):
            batch = entries[start : start + BATCH]
            if embedded < start:  # the embedder has failed
                await self._store(await self._wordings(batch), {})
            elif await self._index_batch(batch):
                embedded += len(batch)
        return embedded

    async def _index_batch(self, batch: Sequence[Entry]) -> bool:
        embedding = asyncio.create_task(self._embeddings(batch))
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
        self, wordings: Mapping[Entry, Wording], embeddings: Mapping[Entry, Embedding]
    ) -> None:
        if wordings or embeddings:
            await self._writes.add((wordings, embeddings))

    async def _wordings(self, batch: Sequence[Entry]) -> dict[Entry, Wording]:
        def read() -> dict[Entry, Wording]:
            return {entry: self._wording(entry) for entry in batch if not entry.has_terms}

        return read() if _is_short(batch) else await asyncio.to_thread(read)

    def _wording(self, entry: Entry) -> Wording:
        text = mask_secrets(entry.text)
        terms = hash_terms(self._db.sealer, terms_of(text))
        return Wording(terms, int(traits_of(text, entry.from_bot)))

    async def _embeddings(self, batch: Sequence[Entry]) -> dict[Entry, Embedding] | None:
        """Embed what needs it, or return None if the embedder is unavailable."""
        try:
            embedder = (await self._meaning.space()).id
            batch = [entry for entry in batch if entry.embedder != embedder]
            try:
                return await self._embed(batch) if batch else {}
            except TextRefused:
                alone = [await self._embed_alone(entry) for entry in batch]
                return {entry: own for each in alone for entry, own in each.items()}
        except EmbedderUnavailable as error:
            log.warning("Embedding has to wait. %s", error)
            return None

    async def _embed_alone(self, entry: Entry) -> dict[Entry, Embedding]:
        """Keep one refused text from holding up the others."""
        for size in (None, SHORT_PIECE_BYTES):
            try:
                return await self._embed([entry], size)
            except TextRefused as error:
                log.warning("A text was not embedded. %s", error)
        async with self._db.connection() as conn:
            await search.postpone(conn, entry)
        return {}

    async def _embed(
        self, batch: Sequence[Entry], size: int | None = None
    ) -> dict[Entry, Embedding]:
        def cut() -> list[list[str]]:
            return [_pieces(entry, size) for entry in batch]

        pieces = cut() if _is_short(batch) else await asyncio.to_thread(cut)
        space, vectors = await self._meaning.embed([piece for own in pieces for piece in own])
        embeddings = {}
        for entry, own in zip(batch, pieces, strict=True):
            first, vectors = vectors[: len(own)], vectors[len(own) :]
            preference = 0 if entry.from_bot else space.states_preference(first)
            embeddings[entry] = Embedding(space.id, first, preference)
        return embeddings


async def _store_together(
    conn: Connection, results: list[tuple[Mapping[Entry, Wording], Mapping[Entry, Embedding]]]
) -> None:
    wordings = {entry: each for own, _ in results for entry, each in own.items()}
    embeddings = {entry: each for _, own in results for entry, each in own.items()}
    await search.store(conn, wordings, embeddings)


def _is_short(batch: Sequence[Entry]) -> bool:
    """Say whether reading these takes less than handing them to a thread would."""
    return sum(len(entry.text) for entry in batch) <= SHORT_CALL_CHARACTERS


def _pieces(entry: Entry, size: int | None) -> list[str]:
    pieces = pieces_of(mask_secrets(entry.text), size or piece_bytes(entry.from_bot))
    tidy = gist_of if entry.from_bot else str.strip
    return [tidy(piece) or "…" for piece in pieces]  # endpoints refuse an empty text
