"""How well each text matches a question by itself, in meaning and in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rapport_memory.db.candidates import Candidates, Floats, TermCounts
from rapport_memory.recall.embeddings import EmbeddedQuery

SATURATION = 1.0  # BM25's k1
LENGTH_PENALTY = 0.5  # BM25's b
UNSEEN_TEXTS = 30  # counted beside the real ones, so that a word can be rare in a short history
CLOSENESS_OF_FULL_MATCH = 0.6  # stands in for a vector that is missing
COVERAGE_WEIGHT = 0.4
NEAREST_FEW = 10  # in a language that the embedder does not know, only so many can stand out


@dataclass(frozen=True)
class QueryTerms:
    """A query's hashed terms, followed by its words' roots."""

    hashes: NDArray[np.uint32]
    first_root: int


@dataclass(frozen=True)
class Match:
    """How well each text matches one query. Indexing it selects texts."""

    closeness: Floats  # near 0 for an unrelated text, 1 for the same
    terms: Floats  # BM25 that counts a term once, with a row for each of the question's terms
    coverage: Floats  # the share of the question's terms that it has, weighted by their rarity

    @cached_property
    def keywords(self) -> Floats:
        return np.asarray(self.terms.sum(axis=0))

    @cached_property
    def evidence(self) -> Floats:
        """Sum up meaning and words, to judge whether a text is relevant at all."""
        return np.maximum(self.closeness, 0) + COVERAGE_WEIGHT * self.coverage

    def __getitem__(self, rows: slice | NDArray[np.int64]) -> Self:
        return type(self)(self.closeness[rows], self.terms[:, rows], self.coverage[rows])


def rarity_of(having: Floats, texts: float) -> Floats:
    """Give BM25's weight to terms that so many of some texts have."""
    return np.log1p((texts + UNSEEN_TEXTS - having + 0.5) / (having + 0.5))


def match(pools: Sequence[Candidates], asked: QueryTerms, embedded: EmbeddedQuery | None) -> Match:
    """Match the rows of all pools, concatenated, against a query's hashed terms and vector."""
    terms = asked.hashes
    lengths = np.concatenate([pool.term_count for pool in pools])
    ends, occurring = np.cumsum(lengths), np.concatenate([pool.terms for pool in pools])
    places = [np.flatnonzero(occurring == term) for term in terms]
    counts = np.fromiter(map(len, places), np.int64)
    totals = [pool.counts or _count(pool, terms) for pool in pools]
    texts = sum(each.texts for each in totals)
    mean_length = max(sum(each.terms for each in totals) / max(texts, 1), 1)
    having = np.sum([each.having for each in totals], axis=0)
    rarity = rarity_of(having, texts)
    rarity[asked.first_root :] *= having[asked.first_root :] > 0  # a root can only help

    # For each occurrence, its term and its row.
    which = np.repeat(np.arange(len(terms)), counts)
    rows = np.searchsorted(ends, np.concatenate(places or [which]), side="right")
    damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * lengths[rows] / mean_length)
    bm25 = np.zeros((len(terms), len(lengths)))
    bm25[which, rows] = rarity[which] * (SATURATION + 1) / (1 + damping)
    coverage = np.bincount(rows, rarity[which], len(lengths)) / (rarity.sum() + 1e-9)

    similarity = np.concatenate([pool.similarity for pool in pools])
    by_words = CLOSENESS_OF_FULL_MATCH * coverage
    closeness = _closeness(similarity, by_words, embedded) if embedded else by_words
    return Match(np.where(np.isnan(similarity), by_words, closeness), bm25, coverage)


def _closeness(similarity: Floats, by_words: Floats, embedded: EmbeddedQuery) -> Floats:
    """Rescale so that, with any embedder, unrelated texts are near 0 and equal ones 1.

    An embedder finds all texts alike in a language that it does not know. Then only what stands
    out from the nearest few counts, and words count for as much.
    """
    if not embedded.is_foreign:
        return (similarity - embedded.unrelated) / (1 - embedded.unrelated)
    nearest = np.sort(similarity[~np.isnan(similarity)])[::-1]
    usual = min(nearest[NEAREST_FEW:].max(initial=embedded.unrelated), 0.99)
    return np.asarray((np.maximum(similarity - usual, 0) / (1 - usual) + by_words) / 2)


def _count(pool: Candidates, terms: NDArray[np.uint32]) -> TermCounts:
    having = np.array([np.count_nonzero(pool.terms == term) for term in terms], np.float64)
    return TermCounts(len(pool.id), len(pool.terms), having)
