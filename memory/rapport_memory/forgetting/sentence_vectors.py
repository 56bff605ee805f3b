"""Closeness in meaning between sentences, for as many of them as one erasure may embed."""

import asyncio
import logging
import re
from collections.abc import Iterable

import numpy as np

from rapport_memory.models.embedder import EmbedderUnavailable, Vectors
from rapport_memory.recall.embeddings import Calibration, Embeddings
from rapport_memory.secrets import mask_secrets

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 30
LONGEST_CHARACTERS = 500
UNREADABLE = 0.35  # a sentence that is this close to gibberish in its script was not understood


class SentenceVectors:
    """Embeds sentences in batches: `reserve` them, `load` them, and then compare them."""

    def __init__(self, embeddings: Embeddings | None) -> None:
        self._embeddings = embeddings
        self._calibration: Calibration | None = None
        self._vectors: dict[str, Vectors | None] = {}
        self.waiting: list[str] = []

    def reserve(self, texts: Iterable[str], limit: int) -> bool:
        """Queue texts for `load`, unless the erasure would then have embedded over `limit`."""
        new = [text for text in dict.fromkeys(texts) if text not in self._vectors]
        if new and len(self._vectors) + len(new) > limit:
            return False
        self._vectors |= dict.fromkeys(new)
        if self._embeddings:
            self.waiting += new
        return True

    async def load(self) -> None:
        """Embed what is queued. If the embedder fails, the erasure goes on without it."""
        texts, self.waiting = self.waiting, []
        if not (texts and self._embeddings):
            return
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                masked = await asyncio.to_thread(lambda: list(map(_for_embedding, texts)))
                self._calibration, vectors = await self._embeddings.embed(masked)
        except (EmbedderUnavailable, TimeoutError):
            log.warning("The embedder is unavailable, so an erasure judges replies by words alone.")
            self._embeddings = None
        else:
            self._vectors |= zip(texts, vectors, strict=True)

    def closeness(self, one: str, other: str) -> float | None:
        """Score from about 0, for unrelated texts, to 1. None means that either has no vector."""
        first, second = self._vectors.get(one), self._vectors.get(other)
        if first is None or second is None or not self._calibration or len(first) != len(second):
            return None
        return float(self._calibration.closeness(np.asarray(first @ second, np.float64)))


def gibberish(sentence: str) -> str:
    """Write a sentence backwards, with other Han characters. One in ASCII gives no text.

    An embedder that does not know a script finds all that is written in it alike, gibberish too.
    """
    if 2 * len(sentence.encode("ascii", "ignore").replace(b" ", b"")) >= len(sentence):
        return ""
    return re.sub("[\u4e00-\u9fff]", lambda found: chr(ord(found[0]) ^ 3), sentence[::-1])


def _for_embedding(text: str) -> str:
    return mask_secrets(text)[:LONGEST_CHARACTERS]
