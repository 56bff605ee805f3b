"""How well each text matches a question by itself, in meaning and in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from memory.db.candidates import Candidates, Floats
from memory.recall.meaning import Space

SATURATION = 1.0  # BM25's k1
LENGTH_PENALTY = 0.5  # BM25's b
UNSEEN_TEXTS = 30  # counted beside the real ones, so that a word can be rare in a short history
CLOSENESS_OF_FULL_MATCH = 0.6  # stands in for a vector that is missing


@dataclass(frozen=True)
class Match:
    closeness: Floats  # near 0 for an unrelated text, 1 for the same
    terms: Floats  # BM25, with a row for each of the question's terms that occurs
    coverage: Floats  # the share of the question's terms that it has, weighted by their rarity

    @property
    def keywords(self) -> Floats:
        return np.asarray(self.terms.sum(axis=0))

    def __getitem__(self, rows: slice | NDArray[np.int64]) -> Self:
        return type(self)(self.closeness[rows], self.terms[:, rows], self.coverage[rows])


def match(pools: Sequence[Candidates], terms: NDArray[np.uint32], space: Space | None) -> Match:
    """Match the rows of several pools, end to end, under one set of statistics."""
    lengths = np.concatenate([pool.term_count for pool in pools])
    counts = np.concatenate([_count(pool, terms) for pool in pools], axis=1)
    present = counts > 0
    texts_with = present.sum(axis=1)
    rarity = np.log1p((len(lengths) + UNSEEN_TEXTS - texts_with + 0.5) / (texts_with + 0.5))
    coverage = rarity @ present / max(rarity.sum(), 1e-9)

    mean_length = max(lengths.sum() / max(len(lengths), 1), 1)
    damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * lengths / mean_length)
    counts, rarity = counts[texts_with > 0], rarity[texts_with > 0]
    bm25 = rarity[:, None] * counts * (SATURATION + 1) / (counts + damping)

    similarity = np.concatenate([pool.similarity for pool in pools])
    closeness = space.closeness(similarity) if space else similarity
    closeness = np.where(np.isnan(closeness), CLOSENESS_OF_FULL_MATCH * coverage, closeness)
    return Match(closeness, bm25, coverage)


def _count(pool: Candidates, terms: NDArray[np.uint32]) -> NDArray[np.float32]:
    """Count each term in each row."""
    ends = np.cumsum(pool.term_count)
    counts = np.zeros((len(terms), len(ends)), np.float32)
    for own, term in zip(counts, terms, strict=True):
        np.add.at(own, np.searchsorted(ends, np.flatnonzero(pool.terms == term), side="right"), 1)
    return counts
