"""The cut-off: which of the ranked messages and facts are worth a place in a prompt.

Scores only order. Relevance is judged on the match itself, whatever its age, so the best of a bad
lot is left out and an old exact match is not.
"""

from dataclasses import dataclass
from math import log, sqrt

import numpy as np

from rapport_memory.db.candidates import Candidates, Flags, Floats, MessageCandidates
from rapport_memory.ids import FactId
from rapport_memory.recall.scored_candidates import ScoredCandidates, best_first, best_of_each_topic
from rapport_memory.recall.scores import ScoringContext, within
from rapport_memory.recall.similarity import Match
from rapport_memory.recall.text_features import TextFlag

COVERAGE_WEIGHT = 0.4
CHANCE = 0.095  # the spread of an unrelated text's evidence
MIN_THRESHOLD, MAX_THRESHOLD = 0.2, 0.36
SUPPORTING = 0.15  # enough beside something that is clearly relevant
RELEVANT_PREFERENCE = 0.04  # a request seldom names what it should heed, and a miss is costly
SPREAD = 6.0  # how far below the best score a memory may be
MAX_EPISODES = 30
MAX_FACTS = 20
MAX_PREFERENCES = 5  # of facts, and of messages


@dataclass(frozen=True)
class Exchange:
    """A message that was found, and the ids of those to show with it, its own too, in order."""

    score: float
    found: int
    ids: list[int]


@dataclass(frozen=True)
class Selection:
    """What passed the cut-off, as ids. `topics` maps each chosen topic of facts to its score."""

    topics: dict[int, float]
    preferences: list[Exchange]
    episodes: list[Exchange]
    superseded: list[FactId]  # stated in those messages, and since repeated or replaced


def select(scored: ScoredCandidates) -> Selection:
    """Choose the relevant facts, preferences and messages. All three may be empty."""
    messages, facts, sessions = scored.messages, scored.facts, scored.sessions
    context = scored.context

    relevant = _is_relevant(context, messages, scored.message_match)
    if context.question.asks_of_self:  # facts answer this, with the messages that gave no fact
        relevant &= _has(messages, TextFlag.ABOUT_SELF)
        relevant[scored.sources[scored.sources >= 0]] = False
    if relevant.any() and context.question.has_subject:
        relevant |= _evidence(scored.message_match) >= SUPPORTING
    # The message after a relevant question is relevant too, as its answer.
    asks = _has(messages, TextFlag.ASKS)
    relevant |= sessions.at(-1, (relevant & asks).astype(np.float64)) > 0
    relevant_facts = _is_relevant(context, facts, scored.fact_match)
    best = max(
        scored.message_scores[relevant].max(initial=-np.inf),
        scored.fact_scores[relevant_facts].max(initial=-np.inf),
    )
    relevant &= scored.message_scores >= best - SPREAD
    relevant_facts &= scored.fact_scores >= best - SPREAD

    # Where a preference was learned, the fact is used instead: the message may be out of date.
    replaced = scored.replaced_facts()
    stated = np.maximum(
        messages.preference * ~_has(messages, TextFlag.ONLY_ASKS),
        0.5 * _has(messages, TextFlag.STATES_PREFERENCE),
    )
    applicable = _is_applicable_preference(context, messages, scored.message_match, stated)
    applicable[scored.sources[(scored.sources >= 0) & ((facts.preference > 0) | replaced)]] = False
    applicable_facts = _is_applicable_preference(
        context, facts, scored.fact_match, facts.preference
    )
    preferences = best_first(_only(applicable, scored.message_scores), MAX_PREFERENCES)
    relevant[preferences] = False
    episodes = best_first(_only(relevant, scored.message_scores), MAX_EPISODES)

    # What a recalled message said may have changed since, so its facts' topics come along.
    tastes = [_exchange(scored, row, asks, with_reply=False) for row in preferences]
    exchanges = [_exchange(scored, row, asks, with_reply=True) for row in episodes]
    superseded = replaced & np.isin(facts.source, [id for e in tastes + exchanges for id in e.ids])
    topics = {
        **best_of_each_topic(facts, _only(superseded, scored.fact_scores), len(superseded)),
        **best_of_each_topic(facts, _only(applicable_facts, scored.fact_scores), MAX_PREFERENCES),
        **best_of_each_topic(facts, _only(relevant_facts, scored.fact_scores), MAX_FACTS),
    }
    return Selection(
        {topic: float(scored.fact_scores[row]) for topic, row in topics.items()},
        tastes,
        exchanges,
        facts.id[superseded].tolist(),
    )


def _has(messages: MessageCandidates, flag: TextFlag) -> Flags:
    return (messages.traits & flag.value) > 0


def _is_relevant(context: ScoringContext, rows: Candidates, match: Match) -> Flags:
    question = context.question
    dated = within(question.periods, rows.said_at)
    if question.has_subject:
        return _evidence(match) >= np.where(dated, _threshold(dated.sum()), _threshold(len(dated)))
    of_named = np.isin(rows.account, question.named) | (not question.named)
    return (dated | (not question.periods)) & of_named & question.wants_recap


def _threshold(texts: int) -> float:
    """Give the evidence that the best of this many unrelated texts would reach by chance."""
    return min(max(CHANCE * sqrt(2 * log(texts + 1)), MIN_THRESHOLD), MAX_THRESHOLD)


def _is_applicable_preference(
    context: ScoringContext, rows: Candidates, match: Match, preference: Floats
) -> Flags:
    """Find the asker's own preferences that bear on a request for advice."""
    near = (_evidence(match) >= RELEVANT_PREFERENCE) & (context.advice >= 0.5)
    return near & (preference >= 0.5) & np.isin(rows.account, context.person)


def _evidence(match: Match) -> Floats:
    return np.maximum(match.closeness, 0) + COVERAGE_WEIGHT * match.coverage


def _only(wanted: Flags, scores: Floats) -> Floats:
    return np.where(wanted, scores, -np.inf)


def _exchange(scored: ScoredCandidates, row: int, asks: Flags, with_reply: bool) -> Exchange:
    """Put a message after what it answers, and a person's message before its own answer."""
    messages = scored.messages
    before, after = scored.sessions.neighbour(-1)[row], scored.sessions.neighbour(1)[row]
    from_bot = messages.traits[row] & TextFlag.FROM_BOT.value
    rows = [row]
    if before >= 0 and (from_bot or asks[before]):
        rows.insert(0, before)
    if after >= 0 and with_reply and not from_bot:
        rows.append(after)
    score = float(scored.message_scores[row])
    return Exchange(score, int(messages.id[row]), messages.id[rows].tolist())
