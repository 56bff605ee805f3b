"""Embedding for search, with a calibration that makes scores comparable between embedders."""

import asyncio
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rapport_memory.db.candidates import Floats
from rapport_memory.models.embedder import Embedder, EmbedderUnavailable, Vectors
from rapport_memory.recall.examples import OTHERS, PREFERENCES, REQUESTS

RIDGE = 0.5
SLOW_FAILURE_SECONDS = 5
BACKOFF_SECONDS = 60


@dataclass(frozen=True)
class Calibration:
    """What `examples.py` shows of one embedder: its baseline similarity, and two classifiers."""

    id: int  # a hash of the model's name and width, and never 0
    unrelated: float  # the usual similarity of texts that have nothing in common
    centre: Floats
    directions: Floats  # a column for preferences and one for requests
    base_rates: Floats

    @classmethod
    def fit(cls, model: str, examples: Vectors) -> Self:
        """Fit a ridge regression from a vector to its kind of sentence."""
        kinds = np.repeat(np.eye(3), [len(PREFERENCES), len(REQUESTS), len(OTHERS)], axis=0)[:, :2]
        centre, base_rates = examples.mean(axis=0, dtype=np.float64), kinds.mean(axis=0)
        spread = examples - centre
        gram = spread @ spread.T
        penalty = (RIDGE * gram.diagonal().mean() + 1e-9) * np.eye(len(gram))
        directions = spread.T @ np.linalg.solve(gram + penalty, kinds - base_rates)
        unrelated = min(float(np.median(examples @ examples.T)), 0.99)
        id = zlib.crc32(f"{model}/{len(centre)}/halfvec".encode()) // 2 or 1
        return cls(id, unrelated, centre, directions, base_rates)

    def closeness(self, similarity: Floats) -> Floats:
        """Rescale so that, with any embedder, unrelated texts are near 0 and equal ones 1."""
        return (similarity - self.unrelated) / (1 - self.unrelated)

    def states_preference(self, vectors: Vectors) -> float:
        """Score from 0 to 1 how much any chunk of a text reads like a standing preference."""
        return float(self._kinds(vectors)[:, 0].max())

    def asks_advice(self, vectors: Vectors) -> float:
        """Score from 0 to 1 how much a query reads like a request for a suggestion."""
        return float(self._kinds(vectors)[:, 1].max())

    def _kinds(self, vectors: Vectors) -> Floats:
        raw = (vectors - self.centre) @ self.directions + self.base_rates
        return np.asarray(np.clip((raw - 0.3) / 0.4, 0, 1))  # undecided at 0.5


class Embeddings:
    """Wraps an embedder, calibrates it on first use, and backs off from it after a slow failure."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._calibration: Calibration | None = None
        self._calibrating = asyncio.Lock()
        self._backoff_until = 0.0

    async def calibration(self) -> Calibration:
        """Return the calibration, fitting it if need be. May raise `EmbedderUnavailable`."""
        async with self._calibrating:
            if self._calibration is None:
                examples = await self._embed([*PREFERENCES, *REQUESTS, *OTHERS])
                self._calibration = Calibration.fit(self._embedder.name, examples)
            return self._calibration

    async def embed(self, texts: Sequence[str]) -> tuple[Calibration, Vectors]:
        """Embed texts, or raise `EmbedderUnavailable`."""
        calibration = await self.calibration()
        vectors = await self._embed(texts)
        if vectors.shape[1] != len(calibration.centre):  # the name now serves another model
            self._calibration = None
            calibration = await self.calibration()
        if vectors.shape[1] != len(calibration.centre):
            raise EmbedderUnavailable("The embedder's vectors vary in width. Serve one model.")
        return calibration, vectors

    def back_off(self) -> None:
        """Fail every call at once for a while, so that a hanging embedder delays few replies."""
        self._backoff_until = time.monotonic() + BACKOFF_SECONDS

    async def _embed(self, texts: Sequence[str]) -> Vectors:
        started = time.monotonic()
        if started < self._backoff_until:
            raise EmbedderUnavailable("The embedder did not answer in time. Check that it is up.")
        try:
            return await self._embedder.embed(texts)
        except EmbedderUnavailable:
            if time.monotonic() - started > SLOW_FAILURE_SECONDS:
                self.back_off()
            raise
