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
from rapport_memory.recall.text_features import Trait

COVERAGE_WORTH = 0.4
CHANCE = 0.095  # the spread of an unrelated text's evidence
LEAST_BAR, HIGHEST_BAR = 0.2, 0.36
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
    topics: dict[int, float]
    preferences: list[Exchange]
    episodes: list[Exchange]
    followed: list[FactId]  # stated in those messages, and since repeated or replaced


def select(survey: ScoredCandidates) -> Selection:
    messages, facts, sessions = survey.messages, survey.facts, survey.sessions
    asking = survey.asking

    relevant = _is_relevant(asking, messages, survey.message_match)
    if asking.question.asks_of_self:  # the facts answer, and what no fact was learned from
        relevant &= _has(messages, Trait.TELLS_OF_SELF)
        relevant[survey.sources[survey.sources >= 0]] = False
    if relevant.any() and asking.question.has_subject:
        relevant |= _evidence(survey.message_match) >= SUPPORTING
    asks = _has(messages, Trait.ASKS)
    relevant |= sessions.at(-1, (relevant & asks).astype(np.float64)) > 0
    relevant_facts = _is_relevant(asking, facts, survey.fact_match)
    best = max(
        survey.message_scores[relevant].max(initial=-np.inf),
        survey.fact_scores[relevant_facts].max(initial=-np.inf),
    )
    relevant &= survey.message_scores >= best - SPREAD
    relevant_facts &= survey.fact_scores >= best - SPREAD

    # Where a preference was learned, the fact speaks for it: the message may be out of date.
    replaced = survey.replaced_facts()
    stated = np.maximum(
        messages.preference * ~_has(messages, Trait.ONLY_ASKS),
        0.5 * _has(messages, Trait.TELLS_TASTE),
    )
    heeded = _is_heeded(asking, messages, survey.message_match, stated)
    heeded[survey.sources[(survey.sources >= 0) & ((facts.preference > 0) | replaced)]] = False
    heeded_facts = _is_heeded(asking, facts, survey.fact_match, facts.preference)
    preferences = best_first(_only(heeded, survey.message_scores), MAX_PREFERENCES)
    relevant[preferences] = False
    episodes = best_first(_only(relevant, survey.message_scores), MAX_EPISODES)

    # What a recalled message said may have changed since, so its facts' topics come along.
    tastes = [_exchange(survey, row, asks, with_reply=False) for row in preferences]
    exchanges = [_exchange(survey, row, asks, with_reply=True) for row in episodes]
    followed = replaced & np.isin(facts.source, [id for e in tastes + exchanges for id in e.ids])
    topics = {
        **best_of_each_topic(facts, _only(followed, survey.fact_scores), len(followed)),
        **best_of_each_topic(facts, _only(heeded_facts, survey.fact_scores), MAX_PREFERENCES),
        **best_of_each_topic(facts, _only(relevant_facts, survey.fact_scores), MAX_FACTS),
    }
    return Selection(
        {topic: float(survey.fact_scores[row]) for topic, row in topics.items()},
        tastes,
        exchanges,
        facts.id[followed].tolist(),
    )


def _has(messages: MessageCandidates, trait: Trait) -> Flags:
    return (messages.traits & trait.value) > 0


def _is_relevant(asking: ScoringContext, rows: Candidates, match: Match) -> Flags:
    question = asking.question
    dated = within(question.periods, rows.said_at)
    if question.has_subject:
        return _evidence(match) >= np.where(dated, _bar(dated.sum()), _bar(len(dated)))
    of_named = np.isin(rows.account, question.named) | (not question.named)
    return (dated | (not question.periods)) & of_named & question.wants_recap


def _bar(texts: int) -> float:
    """Ask for more evidence than the best of so many unrelated texts would have by chance."""
    return min(max(CHANCE * sqrt(2 * log(texts + 1)), LEAST_BAR), HIGHEST_BAR)


def _is_heeded(asking: ScoringContext, rows: Candidates, match: Match, preference: Floats) -> Flags:
    """Find the asker's own preferences that bear on a request for advice."""
    near = (_evidence(match) >= RELEVANT_PREFERENCE) & (asking.advice >= 0.5)
    return near & (preference >= 0.5) & np.isin(rows.account, asking.person)


def _evidence(match: Match) -> Floats:
    return np.maximum(match.closeness, 0) + COVERAGE_WORTH * match.coverage


def _only(wanted: Flags, scores: Floats) -> Floats:
    return np.where(wanted, scores, -np.inf)


def _exchange(survey: ScoredCandidates, row: int, asks: Flags, with_reply: bool) -> Exchange:
    """Put a message after what it answers, and a person's message before its own answer."""
    messages = survey.messages
    before, after = survey.sessions.neighbour(-1)[row], survey.sessions.neighbour(1)[row]
    from_bot = messages.traits[row] & Trait.FROM_BOT.value
    rows = [row]
    if before >= 0 and (from_bot or asks[before]):
        rows.insert(0, before)
    if after >= 0 and with_reply and not from_bot:
        rows.append(after)
    score = float(survey.message_scores[row])
    return Exchange(score, int(messages.id[row]), messages.id[rows].tolist())
