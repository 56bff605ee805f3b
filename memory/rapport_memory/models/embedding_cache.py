"""One embedding for two uses: a question or a new fact is searched with, and also indexed."""

import asyncio
from collections.abc import Sequence

import numpy as np

from rapport_memory.models.embedder import Embedder, Vectors

SECONDS = 2  # no longer: a vector tells of its text, which may be erased
MOST_TEXTS = 12  # a longer call is bulk work, which has no second use


class CachedEmbedder:
    """Gives calls for the same text one result, if they overlap or follow closely."""

    def __init__(self, embedder: Embedder) -> None:
        self.name = embedder.name
        self._embedder = embedder
        self._calls: dict[str, tuple[asyncio.Task[Vectors], int]] = {}

    async def embed(self, texts: Sequence[str]) -> Vectors:
        if not 0 < len(texts) <= MOST_TEXTS:
            return await self._embedder.embed(texts)
        if new := [text for text in dict.fromkeys(texts) if text not in self._calls]:
            call = asyncio.create_task(self._embedder.embed(new))
            call.add_done_callback(lambda call: self._expire(new, call))
            self._calls |= {text: (call, row) for row, text in enumerate(new)}
        places = [self._calls[text] for text in texts]
        return np.stack([(await asyncio.shield(call))[row] for call, row in places])

    def _expire(self, texts: Sequence[str], call: asyncio.Task[Vectors]) -> None:
        if call.cancelled() or call.exception():
            self._drop(texts)
        else:
            call.get_loop().call_later(SECONDS, self._drop, texts)

    def _drop(self, texts: Sequence[str]) -> None:
        for text in texts:
            del self._calls[text]
