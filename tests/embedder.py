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
        if new := sorted(set(texts) - self._known.keys(), key=len):
            self._known.update(zip(new, await asyncio.to_thread(self._run, new), strict=True))
        return np.array([self._known[text] for text in texts], dtype=np.float32)


default_embedder = cache(RememberingEmbedder)
