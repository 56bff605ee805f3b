"""How well each text matches a question by itself, in meaning and in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rapport_memory.db.candidates import Candidates, Floats, TermCounts
from rapport_memory.recall.embeddings import Calibration

SATURATION = 1.0  # BM25's k1
LENGTH_PENALTY = 0.5  # BM25's b
UNSEEN_TEXTS = 30  # counted beside the real ones, so that a word can be rare in a short history
CLOSENESS_OF_FULL_MATCH = 0.6  # stands in for a vector that is missing


@dataclass(frozen=True)
class Match:
    """How well each text matches one query. Indexing it selects texts."""

    closeness: Floats  # near 0 for an unrelated text, 1 for the same
    terms: Floats  # BM25 that counts a term once, with a row for each of the question's terms
    coverage: Floats  # the share of the question's terms that it has, weighted by their rarity

    @cached_property
    def keywords(self) -> Floats:
        return np.asarray(self.terms.sum(axis=0))

    def __getitem__(self, rows: slice | NDArray[np.int64]) -> Self:
        return type(self)(self.closeness[rows], self.terms[:, rows], self.coverage[rows])


def rarity_of(having: Floats, texts: float) -> Floats:
    """Give BM25's weight to terms that so many of some texts have."""
    return np.log1p((texts + UNSEEN_TEXTS - having + 0.5) / (having + 0.5))


def match(
    pools: Sequence[Candidates], terms: NDArray[np.uint32], calibration: Calibration | None
) -> Match:
    """Match the rows of all pools, concatenated, against a query's hashed terms and vector."""
    lengths = np.concatenate([pool.term_count for pool in pools])
    ends, occurring = np.cumsum(lengths), np.concatenate([pool.terms for pool in pools])
    places = [np.flatnonzero(occurring == term) for term in terms]
    counts = np.fromiter(map(len, places), np.int64)
    totals = [pool.counts or _count(pool, terms) for pool in pools]
    texts = sum(each.texts for each in totals)
    mean_length = max(sum(each.terms for each in totals) / max(texts, 1), 1)
    rarity = rarity_of(np.sum([each.having for each in totals], axis=0), texts)

    # For each occurrence, its term and its row.
    which = np.repeat(np.arange(len(terms)), counts)
    rows = np.searchsorted(ends, np.concatenate(places or [which]), side="right")
    damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * lengths[rows] / mean_length)
    bm25 = np.zeros((len(terms), len(lengths)))
    bm25[which, rows] = rarity[which] * (SATURATION + 1) / (1 + damping)
    coverage = np.bincount(rows, rarity[which], len(lengths)) / (rarity.sum() + 1e-9)

    similarity = np.concatenate([pool.similarity for pool in pools])
    closeness = calibration.closeness(similarity) if calibration else similarity
    closeness = np.where(np.isnan(closeness), CLOSENESS_OF_FULL_MATCH * coverage, closeness)
    return Match(closeness, bm25, coverage)


def _count(pool: Candidates, terms: NDArray[np.uint32]) -> TermCounts:
    having = np.array([np.count_nonzero(pool.terms == term) for term in terms], np.float64)
    return TermCounts(len(pool.id), len(pool.terms), having)
