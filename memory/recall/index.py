"""Make messages and facts searchable: terms first, then vectors, which may have to wait."""

import asyncio
import logging
from collections.abc import Iterable, Sequence

import numpy as np

from memory.db import search
from memory.db.database import Database
from memory.db.search import Entry, Source
from memory.ids import FactId, MessageId
from memory.models.embedder import Embedder, EmbedderUnavailable, TextRefused, Vectors
from memory.recall.meaning import Meaning, Space
from memory.recall.terms import terms_of
from memory.recall.wording import hash_terms, piece_bytes, pieces_of, traits_of
from memory.secrets import mask_secrets

log = logging.getLogger(__name__)

BATCH = 128
SHORT_PIECE_BYTES = 120  # for an endpoint that refuses the usual ones


class Index:
    """No method fails because the embedder does: `catch_up` embeds later what had to wait."""

    def __init__(self, db: Database, embedder: Embedder) -> None:
        self._db = db
        self._meaning = Meaning(embedder)

    async def add_messages(self, ids: Iterable[MessageId]) -> None:
        """Index these messages, but for those that are context only or have no position yet."""
        await self._add(Source.MESSAGES, list(ids))

    async def add_facts(self, ids: Iterable[FactId]) -> None:
        await self._add(Source.FACTS, list(ids))

    async def catch_up(self, limit: int = 512) -> int:
        """Take up whatever lacks terms or this embedder's vectors, and count what got further.

        Zero means that nothing more can be done for now.
        """
        done = 0
        for source in Source:
            async with self._db.connection() as conn:
                ids = await search.lacking_terms(conn, source, limit - done)
            await self._add(source, ids)
            done += len(ids)
        try:
            embedder = (await self._meaning.space()).name
        except EmbedderUnavailable as error:
            log.warning("Embedding has to wait. %s", error)
            return done
        for source in Source:
            async with self._db.connection() as conn:
                ids = await search.lacking_vectors(conn, source, embedder, limit - done)
            done += await self._add(source, ids)
        return done

    async def _add(self, source: Source, ids: Sequence[int]) -> int:
        """Index texts, and count those that the embedder dealt with."""
        embedded = 0
        embedder_is_up = True
        for start in range(0, len(ids), BATCH):
            async with self._db.connection() as conn:
                entries = await search.entries(conn, source, ids[start : start + BATCH])
            await self._add_terms(source, [entry for entry in entries if not entry.has_terms])
            try:
                if entries and embedder_is_up:
                    embedded += await self._add_vectors(source, entries)
            except EmbedderUnavailable as error:
                log.warning("Embedding has to wait. %s", error)
                embedder_is_up = False
        return embedded

    async def _add_terms(self, source: Source, entries: list[Entry]) -> None:
        if entries:
            rows = await asyncio.to_thread(lambda: list(map(self._read, entries)))
            async with self._db.fenced() as conn:
                await search.set_terms(conn, source, rows)

    def _read(self, entry: Entry) -> tuple[Entry, bytes, int]:
        text = mask_secrets(entry.text)
        terms = hash_terms(self._db.sealer, terms_of(text))
        return entry, terms, int(traits_of(text, entry.from_bot))

    async def _add_vectors(self, source: Source, entries: list[Entry]) -> int:
        embedder = (await self._meaning.space()).name
        entries = [entry for entry in entries if entry.embedder != embedder]
        try:
            await self._embed(source, entries)
        except TextRefused:
            for entry in entries:
                await self._embed_alone(source, entry)
        return len(entries)

    async def _embed_alone(self, source: Source, entry: Entry) -> None:
        """Keep one refused text from holding up the others."""
        for size in (None, SHORT_PIECE_BYTES):
            try:
                return await self._embed(source, [entry], size)
            except TextRefused as error:
                log.warning("A text was not embedded. %s", error)
        async with self._db.connection() as conn:
            return await search.postpone(conn, source, [entry])

    async def _embed(self, source: Source, entries: list[Entry], size: int | None = None) -> None:
        if not entries:
            return
        pieces = await asyncio.to_thread(lambda: [_pieces(entry, size) for entry in entries])
        space, vectors = await self._meaning.embed([piece for own in pieces for piece in own])
        split = np.split(vectors, np.cumsum([len(own) for own in pieces])[:-1])
        rows = [
            (entry, own, _preference(space, entry, own))
            for entry, own in zip(entries, split, strict=True)
        ]
        async with self._db.fenced() as conn:
            await search.set_vectors(conn, source, space.name, rows)


def _pieces(entry: Entry, size: int | None) -> list[str]:
    pieces = pieces_of(mask_secrets(entry.text), size or piece_bytes(entry.from_bot))
    return [piece.strip() or "…" for piece in pieces]  # endpoints refuse an empty text


def _preference(space: Space, entry: Entry, vectors: Vectors) -> float:
    return 0 if entry.from_bot else space.states_preference(vectors)
