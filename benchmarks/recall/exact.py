"""The ranking with no shortlist: the product's own scores, for every message that is visible."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rapport_memory.db import candidates
from rapport_memory.db.candidates import Integers, MessageCandidates
from rapport_memory.db.database import Database
from rapport_memory.db.search_scope import SearchScope
from rapport_memory.recall.results import Query
from rapport_memory.recall.scored_candidates import best_first, score_candidates
from rapport_memory.recall.scorer import Scorer
from rapport_memory.records import Audience

BATCH = 50_000


@dataclass(frozen=True)
class ExactRanking:
    """An audience's messages and vectors, read once for all questions."""

    messages: MessageCandidates
    vectors: NDArray[np.float32]
    rows: Integers  # each vector's among the messages

    @classmethod
    async def of(cls, db: Database, audience: Audience) -> Self:
        vectors, ids = [], []
        async with db.connection() as conn:
            messages = await candidates.messages_in(conn, SearchScope.of_messages(audience), None)
            for start in range(0, len(messages.id), BATCH):
                [row] = await conn.rows(
                    """SELECT array_agg(id) AS ids, string_agg(halfvec_send(vector), '') AS vectors
                    FROM message_chunks WHERE id = ANY(%s::bigint[])""",
                    [messages.id[start : start + BATCH].tolist()],
                )
                ids += row["ids"]
                sent = np.frombuffer(row["vectors"], ">f2").reshape(len(row["ids"]), -1)
                vectors.append(sent[:, 2:].astype(np.float32))  # after its width
        order = np.argsort(messages.id)
        rows = order[np.searchsorted(messages.id, ids, sorter=order)]
        return cls(messages, np.concatenate(vectors), rows)

    async def first_ten(self, scorer: Scorer, query: Query) -> tuple[set[int], set[int]]:
        """Give the first ten of the shortlist, and of all."""
        short = await scorer.score(query)
        question = short.context.question
        embedded = await scorer.embed(question.text)
        assert embedded
        similarity = np.full(len(self.messages.id), -1, np.float32)
        np.maximum.at(similarity, self.rows, self.vectors @ embedded.vector.vector)
        messages = replace(self.messages, similarity=similarity.astype(np.float64))
        terms = scorer.hashed(question.terms, question.roots)
        whole = score_candidates(short.context, messages, short.facts, terms, embedded)
        found, exact = (
            set(each.messages.id[best_first(each.message_scores, 10)].tolist())
            for each in (short, whole)
        )
        return found, exact
