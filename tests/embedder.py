"""The real default embedder, loaded once for a test process and never asked the same text twice."""

import asyncio
from functools import cache

import numpy as np

from rapport_memory.models.embedder import DEFAULT_MODEL, LocalEmbedder
from rapport_service.embedded.home import cache_folder


class RememberingEmbedder(LocalEmbedder):
    def __init__(self):
        super().__init__(DEFAULT_MODEL, cache_folder() / "embedders")
        self._known = {}

    async def embed(self, texts):
        for text in texts:  # one at a time, so that the work stops when its test does
            if text not in self._known:
                await asyncio.to_thread(self._remember, text)
        return np.array([self._known[text] for text in texts], dtype=np.float32)

    def _remember(self, text):
        [self._known[text]] = self._run([text])


default_embedder = cache(RememberingEmbedder)
