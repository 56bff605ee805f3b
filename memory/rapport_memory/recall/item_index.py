"""Vectors for the store's items. Only the store searches them: the bot's prompts hold none."""

import asyncio
import logging
from collections.abc import Sequence
from typing import Any

from langgraph.store.base import get_text_at_path

from rapport_memory.db import store_search
from rapport_memory.db.database import Database
from rapport_memory.db.store_items import StoredItem
from rapport_memory.db.store_search import ItemScope
from rapport_memory.db.vectors import QueryVector
from rapport_memory.models.embedder import EmbedderUnavailable, TextRefused
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.text_features import CHUNK_BYTES, chunks_of
from rapport_memory.secrets import mask_secrets
from rapport_memory.text import clean, unescaped

log = logging.getLogger(__name__)

BATCH = 32
QUERY_CHARACTERS = 2_000  # more than the default embedder reads
EVERYONES = ItemScope()


def chunks_at(value: Any, paths: Sequence[str]) -> list[str]:
    """List the distinct texts at these paths, with secrets masked and long ones cut up."""
    texts = dict.fromkeys(text for path in paths for text in get_text_at_path(value, path))
    masked = (mask_secrets(clean(unescaped(text))) for text in texts)
    chunks = (chunk.strip() for text in masked for chunk in chunks_of(text, CHUNK_BYTES))
    return list(dict.fromkeys(filter(None, chunks)))


class ItemIndex:
    """Embeds items and queries. No method fails because the embedder does."""

    def __init__(self, db: Database, embeddings: Embeddings) -> None:
        self._db, self._embeddings = db, embeddings

    async def add(self, items: Sequence[StoredItem]) -> bool:
        """Give these items their vectors. Return false if that has to wait."""
        try:
            await self._embed(items)
        except EmbedderUnavailable as error:
            log.warning("Embedding has to wait. %s", error)
            return False
        return True

    async def catch_up(self, embedder: int, scope: ItemScope = EVERYONES) -> int:
        """Embed a batch of the items that lack this embedder's vectors, and count them."""
        async with self._db.connection() as conn:
            waiting = await store_search.lacking_vectors(conn, scope, embedder, BATCH)
        return len(waiting) if waiting and await self.add(waiting) else 0

    async def embed_query(self, text: str) -> QueryVector | None:
        try:
            asked = mask_secrets(clean(text))[:QUERY_CHARACTERS]
            calibration, [vector] = await self._embeddings.embed([asked])
        except EmbedderUnavailable as error:
            log.warning("Items are ranked by their words alone. %s", error)
            return None
        return QueryVector(calibration.id, vector)

    async def _embed(self, items: Sequence[StoredItem]) -> None:
        chunks = await asyncio.to_thread(lambda: [chunks_at(i.value, i.paths) for i in items])
        try:
            calibration, rows = await self._embeddings.embed([c for own in chunks for c in own])
            vectors = list(rows)
        except TextRefused as error:
            if len(items) > 1:  # one refused text must not hold up the others
                for item in items:
                    await self._embed([item])
                return
            calibration, vectors = await self._embeddings.calibration(), []
            log.warning("An item was not embedded, and is found by its words alone. %s", error)
        for item, own in zip(items, chunks, strict=True):
            first, vectors = vectors[: len(own)], vectors[len(own) :]
            async with self._db.transaction() as conn:
                await store_search.store_vectors(conn, item, calibration.id, first)
