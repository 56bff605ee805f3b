"""One embedding for two uses: a question or a new fact is searched with, and also indexed."""

import asyncio
from collections.abc import Sequence

from memory.models.embedder import Embedder, Vectors

SECONDS = 2  # no longer: a vector tells of its text, which may be erased


class SharingEmbedder:
    """Gives calls for the same text one result, if they overlap or follow closely."""

    def __init__(self, embedder: Embedder) -> None:
        self.name = embedder.name
        self._embedder = embedder
        self._calls: dict[str, asyncio.Task[Vectors]] = {}

    async def embed(self, texts: Sequence[str]) -> Vectors:
        if len(texts) != 1:
            return await self._embedder.embed(texts)
        [text] = texts
        if text not in self._calls:
            self._calls[text] = asyncio.create_task(self._embedder.embed(texts))
            self._calls[text].add_done_callback(lambda call: self._expire(text, call))
        return await asyncio.shield(self._calls[text])

    def _expire(self, text: str, call: asyncio.Task[Vectors]) -> None:
        if call.cancelled() or call.exception():
            del self._calls[text]
        else:
            call.get_loop().call_later(SECONDS, self._calls.pop, text)
