"""Embedding for search, with a calibration that makes scores comparable between embedders."""

import asyncio
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rapport_memory.db.candidates import Floats
from rapport_memory.db.vectors import QueryVector
from rapport_memory.models.embedder import Embedder, EmbedderUnavailable, Vectors
from rapport_memory.recall.examples import (
    DETAILS,
    LANGUAGES,
    OTHERS,
    OVERVIEWS,
    PREFERENCES,
    REQUESTS,
    SMALL_TALK,
)
from rapport_memory.recall.terms import looks_english

RIDGE = 0.5
SLOW_FAILURE_SECONDS = 5
BACKOFF_SECONDS = 60
VARYING_WIDTH = "The embedder's vectors vary in width. Serve one model."
KINDS = PREFERENCES, REQUESTS, OTHERS, OVERVIEWS, DETAILS, SMALL_TALK
LIKE_SMALL_TALK = 0.75  # closeness to any of its examples
NARROW_TO_BROAD = 0.4, 0.6
FOREIGN = 0.2  # so close to unrelated texts in some language, a text is alike only in language


@dataclass(frozen=True)
class Classifier:
    """A ridge regression from a vector to whether its text is of some kind."""

    centre: Floats
    direction: Floats
    base_rate: float

    @classmethod
    def fit(cls, of_the_kind: Vectors, *others: Vectors) -> Self:
        examples = np.concatenate([of_the_kind, *others])
        labels = np.arange(len(examples)) < len(of_the_kind)
        centre = examples.mean(axis=0, dtype=np.float64)
        spread = examples - centre
        gram = spread @ spread.T
        penalty = (RIDGE * gram.diagonal().mean() + 1e-9) * np.eye(len(gram))
        direction = spread.T @ np.linalg.solve(gram + penalty, labels - labels.mean())
        return cls(centre, direction, float(labels.mean()))

    def score(self, vectors: Vectors, doubtful: tuple[float, float] = (0.3, 0.7)) -> float:
        """Score the likeliest of some chunks: 0 below the doubtful range, and 1 above it."""
        raw = (vectors - self.centre) @ self.direction + self.base_rate
        return float(np.interp(raw.max(), doubtful, (0, 1)))


@dataclass(frozen=True)
class Calibration:
    """What `examples.py` shows of one embedder: its baseline similarity, and three classifiers."""

    id: int  # a hash of the model's name and width, and never 0
    width: int
    unrelated: float  # the usual similarity of texts that have nothing in common
    preference: Classifier  # a standing like, dislike or constraint
    request: Classifier  # for a suggestion
    overview: Classifier  # a question whose answer is spread over a history
    small_talk: Vectors

    @classmethod
    def fit(cls, model: str, examples: Vectors) -> Self:
        """Take the vectors of `KINDS`, in order."""
        ends = np.cumsum(list(map(len, KINDS)))
        preferences, requests, others, overviews, details, small_talk = np.split(
            examples, ends[:-1]
        )
        varied, width = examples[: ends[2]], examples.shape[1]
        return cls(
            zlib.crc32(f"{model}/{width}/halfvec".encode()) // 2 or 1,
            width,
            min(float(np.median(varied @ varied.T)), 0.99),
            Classifier.fit(preferences, requests, others),
            Classifier.fit(requests, preferences, others),
            Classifier.fit(overviews, details, requests, others),
            small_talk,
        )

    def closeness(self, similarity: Floats) -> Floats:
        """Rescale so that, with any embedder, unrelated texts are near 0 and equal ones 1."""
        return (similarity - self.unrelated) / (1 - self.unrelated)


@dataclass(frozen=True)
class EmbeddedQuery:
    """A query's vector, and what it shows."""

    vector: QueryVector
    unrelated: float  # its usual similarity to a text with which it has nothing in common
    is_foreign: bool  # the embedder does not know its language
    advice: float
    breadth: float
    is_small_talk: bool = False


class Embeddings:
    """Wraps an embedder, calibrates it on first use, and backs off from it after a slow failure."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._calibration: Calibration | None = None
        self._calibrating = asyncio.Lock()
        self._backoff_until = 0.0
        self._languages: dict[int, Vectors] = {}  # by calibration

    async def calibration(self) -> Calibration:
        """Return the calibration, fitting it if need be. May raise `EmbedderUnavailable`."""
        async with self._calibrating:
            if self._calibration is None:
                examples = await self._embed([text for kind in KINDS for text in kind])
                self._calibration = Calibration.fit(self._embedder.name, examples)
            return self._calibration

    async def embed(self, texts: Sequence[str]) -> tuple[Calibration, Vectors]:
        """Embed texts, or raise `EmbedderUnavailable`."""
        calibration = await self.calibration()
        vectors = await self._embed(texts)
        if vectors.shape[1] != calibration.width:  # the name now serves another model
            self._calibration = None
            calibration = await self.calibration()
        if vectors.shape[1] != calibration.width:
            raise EmbedderUnavailable(VARYING_WIDTH)
        return calibration, vectors

    async def embed_query(self, text: str) -> EmbeddedQuery:
        """Embed a query, or raise `EmbedderUnavailable`."""
        calibration, vectors = await self.embed([text])
        query = QueryVector(calibration.id, vectors[0])
        if not looks_english(text) and (level := (await self.foreign_levels(vectors))[0]):
            return EmbeddedQuery(query, level, is_foreign=True, advice=0, breadth=0)
        advice = calibration.request.score(vectors)
        breadth = calibration.overview.score(vectors, NARROW_TO_BROAD)
        likeness = calibration.closeness((calibration.small_talk @ vectors[0]).astype(np.float64))
        is_small_talk = bool(likeness.max() >= LIKE_SMALL_TALK)
        return EmbeddedQuery(query, calibration.unrelated, False, advice, breadth, is_small_talk)

    async def foreign_levels(self, vectors: Vectors) -> Floats:
        """Give 0 for each text in a language that the embedder knows.

        For any other, give its similarity to unrelated texts in that language, or in one like it.
        """
        calibration = await self.calibration()
        if (examples := self._languages.get(calibration.id)) is None:
            _, examples = await self.embed([text for own in LANGUAGES.values() for text in own])
            self._languages = {calibration.id: examples}
        if examples.shape[1] != vectors.shape[1]:
            raise EmbedderUnavailable(VARYING_WIDTH)
        similarity = (vectors @ examples.T).reshape(len(vectors), len(LANGUAGES), -1)
        levels = np.median(similarity, axis=2).max(axis=1).astype(np.float64)
        return np.where(calibration.closeness(levels) >= FOREIGN, levels, 0)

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
