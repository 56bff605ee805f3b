"""Choose which rows of a large scope to rank: the nearest in meaning, the richest in the query's
terms, the newest, and the neighbours of all those. A small scope is ranked whole.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil, sqrt

import numpy as np

from rapport_memory.db import index_builds, shortlist
from rapport_memory.db.candidates import Shortlist, TermCounts
from rapport_memory.db.database import Connection
from rapport_memory.db.search_index import TERM_BYTES
from rapport_memory.db.search_scope import SearchScope
from rapport_memory.db.shortlist import Sample
from rapport_memory.db.vectors import QueryVector
from rapport_memory.recall.sessions import PAUSE_SECONDS
from rapport_memory.recall.similarity import rarity_of

EXACT_ROWS = 5_000  # about where reading all rows takes as long as making a shortlist
BEST = 150  # rows taken by meaning, and again by terms
NEWEST = 30
MOST_OF_A_SCOPE = 0.8  # a part as large as this is served by the search of the whole
RARE_IN_SAMPLE = 5  # a term that the sample has less often is counted exactly
INDEXED_TERMS = 8  # the rarest of a query
MATCHES = 1_000  # how many rows the inverted index should yield


async def make_shortlist(
    conn: Connection,
    scope: SearchScope,
    wanted: SearchScope,
    favoured: Sequence[SearchScope],
    vector: QueryVector | None,
    terms: Sequence[bytes],
    also: Sequence[int] = (),
    at_least: int = 0,
) -> Shortlist | None:
    """List the rows to rank, or return None if that is all of `scope`.

    The best are taken from `wanted`, and apart from each of `favoured`: the parts of it that the
    ranking gives a head start, such as a named person's messages. `also` are taken in any case.
    """
    if await shortlist.count(conn, scope, EXACT_ROWS + 1) <= EXACT_ROWS:
        return None
    sample = await shortlist.sample(conn, scope, [wanted, *favoured])
    ready = [name for name, ok in (await index_builds.existing(conn, scope.table)).items() if ok]
    search = _Search(conn, sample, ready, max(BEST, at_least))
    in_scope, in_wanted, *in_favoured = sample.in_scopes
    counts = await search.count_terms(scope, in_scope, terms)
    shares = counts.having / counts.texts
    rarity = rarity_of(counts.having, counts.texts)
    weighted = {term: _Term(rarity[at], shares[at]) for at, term in enumerate(terms) if shares[at]}

    ids = {*also, *await shortlist.newest(conn, wanted, max(NEWEST, at_least))}
    for part, sampled in zip([wanted, *favoured], [in_wanted, *in_favoured], strict=True):
        if part is wanted or sampled < MOST_OF_A_SCOPE * in_wanted or not in_wanted:
            ids.update(await search.by_meaning(part, sampled, vector) if vector else ())
            ids.update(await search.by_terms(part, sampled, weighted) if weighted else ())
    return Shortlist(
        await shortlist.with_neighbours(conn, scope.table, list(ids), PAUSE_SECONDS), counts
    )


@dataclass(frozen=True)
class _Term:
    rarity: float
    share: float  # of the texts that have it


@dataclass(frozen=True)
class _Search:
    """Searches parts of one table. Each method is told how many rows of the sample its part has."""

    conn: Connection
    sample: Sample
    indexes: list[str]
    limit: int

    async def count_terms(
        self, scope: SearchScope, sampled: int, terms: Sequence[bytes]
    ) -> TermCounts:
        occurring = np.frombuffer(self.sample.terms, np.uint32)
        hashes = np.frombuffer(b"".join(terms), np.uint32)
        seen = np.array([np.count_nonzero(occurring == each) for each in hashes], np.float64)
        having = seen * self.sample.step
        if len(rare := np.flatnonzero(seen < RARE_IN_SAMPLE)):
            having[rare] = await shortlist.count_having(
                self.conn,
                scope,
                [terms[at] for at in rare.tolist()],
                ceil(2 * RARE_IN_SAMPLE * self.sample.step),
                index_builds.terms_index(scope.table) in self.indexes,
            )
        texts = max(sampled * self.sample.step, EXACT_ROWS, having.max(initial=0))
        mean_length = len(self.sample.terms) / TERM_BYTES / max(sampled, 1)
        return TermCounts(texts, texts * mean_length, having)

    async def by_meaning(self, part: SearchScope, sampled: int, vector: QueryVector) -> list[int]:
        if self._suits(index_builds.vector_index(part.table, vector.embedder), sampled):
            found = await shortlist.nearest(self.conn, part, vector, self.limit, by_index=True)
            if len(found) > self.limit // 2:
                return found
        return await shortlist.nearest(self.conn, part, vector, self.limit, by_index=False)

    async def by_terms(
        self, part: SearchScope, sampled: int, terms: Mapping[bytes, _Term]
    ) -> list[int]:
        weights = {term: each.rarity for term, each in terms.items()}
        if not self._suits(index_builds.terms_index(part.table), sampled):
            return (await shortlist.best_by_terms(self.conn, part, weights, self.limit, None))[0]
        ids: list[int] = []
        most = 4 * max(MATCHES, self.limit)
        # Terms that go together match more than expected. Then the best may be among the unread.
        for expected in (MATCHES, MATCHES / 10, 0):
            among = _tsquery(terms, expected / (sampled * self.sample.step)), most
            best, read = await shortlist.best_by_terms(self.conn, part, weights, self.limit, among)
            ids += best
            if read < most:
                break
        return ids

    def _suits(self, index: str, sampled: int) -> bool:
        """Say whether an index is ready, and quicker than a scan of a part.

        A scan's time grows with the part's rows. An index's grows as their share of the table
        falls, since it passes over all the others.
        """
        rows, all_rows = sampled * self.sample.step, self.sample.rows * self.sample.step
        return index in self.indexes and rows > sqrt(EXACT_ROWS * all_rows) / 2


def _tsquery(terms: Mapping[bytes, _Term], share: float) -> str:
    """Ask for about so large a share of the texts: those whose terms are together the rarest.

    A rare term is enough by itself, and a common one only with others.
    """
    rarest = sorted(terms, key=lambda term: -terms[term].rarity)[:INDEXED_TERMS]
    shares = np.array([terms[term].share for term in rarest])
    subsets = np.array(list(product([True, False], repeat=len(rarest))))[:-1]
    weights = subsets @ np.array([terms[term].rarity for term in rarest])
    order = np.argsort(-weights)
    reached = np.where(subsets, shares, 1 - shares).prod(axis=1)[order].cumsum()
    least = weights[order[max(int(np.searchsorted(reached, share)) - 1, 0)]] - 1e-6

    def weighing(needed: float, start: int) -> str:
        ways = []
        for at, term in enumerate(rarest[start:], start):
            if (missing := needed - terms[term].rarity) <= 0:
                ways.append(term.hex())
            elif rest := weighing(missing, at + 1):
                ways.append(f"{term.hex()} & ({rest})")
        return " | ".join(ways)

    return weighing(least, 0)
