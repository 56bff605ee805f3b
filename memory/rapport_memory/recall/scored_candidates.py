"""The candidates of a search, scored for one question."""

from dataclasses import dataclass, replace

import numpy as np

from rapport_memory.db.candidates import FactCandidates, Flags, Floats, Integers, MessageCandidates
from rapport_memory.db.vectors import QueryVector
from rapport_memory.recall.embeddings import EmbeddedQuery
from rapport_memory.recall.scores import ScoringContext, score_facts, score_messages
from rapport_memory.recall.sessions import Sessions
from rapport_memory.recall.similarity import Match, QueryTerms, match


@dataclass(frozen=True)
class ScoredCandidates:
    """Parallel arrays, with a row for each candidate message and for each candidate fact."""

    context: ScoringContext
    messages: MessageCandidates
    sessions: Sessions
    message_match: Match  # its own, or that of a fact learned from it
    message_scores: Floats
    facts: FactCandidates
    sources: Integers  # each fact's row among the messages, or -1
    fact_match: Match
    fact_scores: Floats
    vector: QueryVector | None

    def replaced_facts(self) -> Flags:
        """Mark the facts whose topic has a newer statement."""
        topics, topic_of = np.unique(self.facts.topic, return_inverse=True)
        newest = np.full(len(topics), -np.inf)
        np.maximum.at(newest, topic_of, self.facts.said_at)
        return self.facts.said_at < newest[topic_of]

    def fact_scores_among_messages(self) -> Floats:
        """Score facts for a list that has their sources too, so that nothing is in it twice.

        A fact gets its source's score where it is the better match, or where the source is out of
        date. Otherwise it gets minus infinity, and the source is listed instead.
        """
        scores = self.fact_scores.copy()
        sourced = self.sources >= 0
        sources = self.sources[sourced]
        is_better = self.fact_match.closeness[sourced] >= self.message_match.closeness[sources]
        is_needed = is_better | self.replaced_facts()[sourced]
        scores[sourced] = np.where(is_needed, self.message_scores[sources], -np.inf)
        return scores


def score_candidates(
    context: ScoringContext,
    messages: MessageCandidates,
    facts: FactCandidates,
    terms: QueryTerms,
    embedded: EmbeddedQuery | None,
) -> ScoredCandidates:
    both = match([messages, facts], terms, embedded)
    fact_match = both[len(messages.id) :]
    sources = _rows(messages.id, facts.source)
    message_match = _boost_sources(fact_match, sources, both[: len(messages.id)])
    sessions = Sessions(messages)
    return ScoredCandidates(
        context,
        messages,
        sessions,
        message_match,
        score_messages(context, messages, message_match, sessions),
        facts,
        sources,
        fact_match,
        score_facts(context, facts, fact_match),
        embedded.vector if embedded else None,
    )


def best_first(scores: Floats, limit: int) -> Integers:
    """List the rows with the highest scores, leaving out those at minus infinity."""
    rows = np.flatnonzero(np.isfinite(scores))
    if len(rows) > limit:
        rows = np.sort(rows[np.argpartition(-scores[rows], limit)[:limit]])
    return rows[np.argsort(-scores[rows], kind="stable")]


def best_of_each_topic(facts: FactCandidates, scores: Floats, limit: int) -> dict[int, int]:
    """Map the best topics to their best rows. An old wording thus finds the current one."""
    best: dict[int, int] = {}
    for row in best_first(scores, len(scores)):
        if len(best) >= limit:
            break
        best.setdefault(int(facts.topic[row]), int(row))
    return best


def _rows(ids: Integers, wanted: Integers) -> Integers:
    if not len(ids) or not len(wanted):
        return np.full(len(wanted), -1)
    order = np.argsort(ids)
    rows = order[np.searchsorted(ids, wanted, sorter=order).clip(max=len(ids) - 1)]
    return np.where(ids[rows] == wanted, rows, -1)


def _boost_sources(facts: Match, sources: Integers, messages: Match) -> Match:
    """Let a message match as well as its facts do: they spell out what it only implies."""
    sourced = sources >= 0
    if not sourced.any():
        return messages

    def boosted(theirs: Floats, own: Floats) -> Floats:
        best = own.copy()
        np.maximum.at(best.T, sources[sourced], theirs.T[sourced])
        return best

    return replace(
        messages,
        closeness=boosted(facts.closeness, messages.closeness),
        terms=boosted(facts.terms, messages.terms),
        coverage=boosted(facts.coverage, messages.coverage),
    )
