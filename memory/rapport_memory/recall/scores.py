"""Score every candidate: a weighted sum of signals, less a bounded amount for age.

A point of score is about a factor of e in the odds that a message holds the answer.
`python -m benchmarks.recall.weights` fits the weights, and shows what each signal adds.
"""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from rapport_memory.db.candidates import (
    Candidates,
    FactCandidates,
    Flags,
    Floats,
    MessageCandidates,
)
from rapport_memory.ids import AccountId
from rapport_memory.recall.dates import Period
from rapport_memory.recall.query_parser import ParsedQuery
from rapport_memory.recall.sessions import Sessions
from rapport_memory.recall.similarity import Match
from rapport_memory.recall.text_features import TextFlag, has_flag

DAY = 86_400
TOLD_FOR = timedelta(days=7)  # for about so long, people tell of a day
WEIGHTS = {
    "closeness": 4.33,
    "coverage": 2.31,
    "keywords nearby": 0.17,
    "answers a match": 0.42,
    "follows a match": 0.17,
    "precedes a match": 0.07,
    "session": 0.47,
    "opens session": 1.27,
    "asks": -0.31,
    "substance": 0.28,
    "speaker named": 2.1,
    "date named": 2.8,
    "tells time": 0.12,
    "tells when": 1.47,
    "preference": 3.1,
    "close preference": 2.16,
    "taste words": 1.14,
}
FULL_SUBSTANCE = 30  # terms
MAX_DECAY = 1.0
ONLY_DATE = 20.0  # "What did we discuss on Monday?" has nothing else to go by


@dataclass(frozen=True)
class ScoringContext:
    """A question, with who asks it and when."""

    question: ParsedQuery
    person: list[AccountId]
    advice: float  # from 0 to 1: how much it asks for a suggestion
    breadth: float  # from 0 to 1: how much it asks for an overview
    now: float
    half_life_days: float | None


def message_signals(
    context: ScoringContext, messages: MessageCandidates, match: Match, sessions: Sessions
) -> dict[str, Floats]:
    """Compute each signal of `WEIGHTS` for every message."""

    def has(flag: TextFlag) -> Floats:
        return has_flag(messages, flag).astype(np.float64)

    strength = _strength(match)
    advised = context.advice * np.isin(messages.account, context.person)
    return _own_signals(context, messages, match) | {
        "keywords nearby": sum(map(sessions.best_nearby, match.terms), np.zeros(len(strength))),
        "answers a match": sessions.at(-1, strength * has(TextFlag.ASKS)),
        "follows a match": sessions.at(-2, strength),
        "session": sessions.best_in_session(strength),
        "opens session": 1 / (1 + sessions.place_in_session / 4),
        "asks": has(TextFlag.ASKS),
        "tells when": has(TextFlag.MENTIONS_TIME) * context.question.asks_when,
        "taste words": has(TextFlag.STATES_PREFERENCE) * advised,
        "precedes a match": sessions.at(1, strength),
        "substance": np.log1p(np.minimum(messages.term_count, FULL_SUBSTANCE)),
        "tells time": has(TextFlag.MENTIONS_TIME),
    }


def score_messages(
    context: ScoringContext, messages: MessageCandidates, match: Match, sessions: Sessions
) -> Floats:
    scores = _weigh(message_signals(context, messages, match, sessions))
    return scores + _time_adjustment(context, messages, match, lasting=False)


def score_facts(context: ScoringContext, facts: FactCandidates, match: Match) -> Floats:
    """Score a fact as a message of substance that is a session by itself."""
    signals = _own_signals(context, facts, match)
    signals |= {
        "keywords nearby": match.keywords,
        "session": _strength(match),
        "opens session": np.full(len(facts.id), 0.5),
        "substance": np.full(len(facts.id), np.log1p(FULL_SUBSTANCE)),
        "taste words": signals["preference"],
    }
    return _weigh(signals) + _time_adjustment(context, facts, match, facts.lasting)


def within(periods: list[Period], said_at: Floats) -> Flags:
    """Mark the times that fall in any of the periods."""
    inside = np.zeros(len(said_at), np.bool_)
    for period in periods:
        inside |= (period.start.timestamp() <= said_at) & (said_at < period.end.timestamp())
    return inside


def _own_signals(context: ScoringContext, rows: Candidates, match: Match) -> dict[str, Floats]:
    preference = context.advice * rows.preference * np.isin(rows.account, context.person)
    return {
        "closeness": match.closeness,
        "coverage": match.coverage,
        "speaker named": np.isin(rows.account, context.question.named).astype(np.float64),
        "date named": _near(context.question.periods, rows.said_at),
        "preference": preference,
        "close preference": preference * match.closeness,
    }


def _strength(match: Match) -> Floats:
    """Reduce a match to one number, from which the neighbouring messages' signals derive."""
    return np.maximum(5 * match.closeness + 0.25 * match.keywords - 1, 0)


def _near(periods: list[Period], said_at: Floats) -> Floats:
    """Give 1 inside a period and less around it."""
    nearness = np.zeros(len(said_at))
    for period in periods:
        early = (period.start.timestamp() - said_at) / (2 * DAY)
        late = (said_at - period.end.timestamp()) / TOLD_FOR.total_seconds()
        nearness = np.maximum(nearness, np.exp(-np.maximum(early, late).clip(0, 50)))
    return nearness


def _time_adjustment(
    context: ScoringContext, rows: Candidates, match: Match, lasting: Flags | bool
) -> Floats:
    """Fade what is old, unless it lasts, has all the question's words or is asked for by date.

    Nothing fades for an overview.
    """
    question = context.question
    dated = within(question.periods, rows.said_at)
    bonus = ONLY_DATE * dated * question.wants_recap
    if not context.half_life_days:
        return bonus
    half_lives = np.maximum(context.now - rows.said_at, 0) / (context.half_life_days * DAY)
    faded = (1 - np.exp2(-half_lives.clip(max=50))) * (1 - match.coverage) * ~(dated | lasting)
    return np.asarray(bonus - MAX_DECAY * faded * (1 - context.breadth))


def _weigh(signals: dict[str, Floats]) -> Floats:
    return np.asarray(sum(WEIGHTS[name] * values for name, values in signals.items()))
