"""The cut-off: which of the ranked messages and facts are worth a place in a prompt, and in what
order they get room.

Whether anything is relevant is judged on the match itself, whatever its age, so the best of a bad
lot is left out. How much comes along follows from the scores: little where one stands out, and
much where many are alike or the question asks for an overview.
"""

from dataclasses import dataclass
from math import log, sqrt

import numpy as np

from rapport_memory.db.candidates import Candidates, Flags, Floats, Integers, MessageCandidates
from rapport_memory.ids import FactId
from rapport_memory.recall.repeats import earlier_askings, later_words, possible_askings
from rapport_memory.recall.scored_candidates import ScoredCandidates, best_first, best_of_each_topic
from rapport_memory.recall.scores import ScoringContext, within
from rapport_memory.recall.similarity import Match
from rapport_memory.recall.text_features import TextFlag, has_flag

CHANCE = 0.095  # the spread of an unrelated text's evidence
MIN_THRESHOLD, MAX_THRESHOLD = 0.2, 0.33
SUPPORTING = 0.05  # enough beside something that is clearly relevant
RELEVANT_PREFERENCE = 0.04  # a request seldom names what it should heed, and a miss is costly
REPLY_PENALTY = 2.0  # the bot's replies repeat people's words, and are long enough to match much
# Each pair is for a narrow question and a broad one.
SPREAD = 7.0, 10.0  # how far below the best score a memory may be
REPLY_SPREAD = 4.0, 10.0
ABOVE_MEDIAN = 0.2, 0.0  # the least for a weak match, from the median (0) to the best (1)
MAX_EPISODES = 150, 300  # more than a prompt holds
CROWDING = 0.0, 0.5  # how much a session's best messages hold back its others
LONG_TERMS, FRAME_TERMS = 80, 7  # the length of an excerpt, and of a line's date and name
WITH_REPLIES = 2  # of the best messages
MAX_FACTS = 20
MAX_PREFERENCES = 10  # of facts, and of messages


@dataclass(frozen=True)
class Exchange:
    """A message that was found, and the ids of those to show with it, its own too, in order."""

    score: float
    found: int
    ids: list[int]


@dataclass(frozen=True)
class ChosenMemories:
    """What passed the cut-off, as ids. `topics` maps each chosen topic of facts to its score."""

    topics: dict[int, float]
    preferences: list[Exchange]
    episodes: list[Exchange]
    superseded: list[FactId]  # stated in those messages, and since repeated or replaced
    has_more: bool  # relevant messages or facts were too many to take


def select(scored: ScoredCandidates) -> ChosenMemories:
    """Choose the relevant facts, preferences and messages. All three may be empty."""
    messages, facts, context = scored.messages, scored.facts, scored.context
    from_bot = has_flag(messages, TextFlag.FROM_BOT)
    scores = scored.message_scores - REPLY_PENALTY * from_bot

    relevant = _is_relevant(context, messages, scored.message_match)
    if context.question.asks_of_self:  # facts answer this, with the messages that gave no fact
        relevant &= has_flag(messages, TextFlag.ABOUT_SELF)
        relevant[scored.sources[scored.sources >= 0]] = False
    relevant_facts = _is_relevant(context, facts, scored.fact_match)

    # An earlier asking matches best of all and tells nothing, and its answer may be out of date.
    askings, copies = earlier_askings(scored)
    telling = relevant & ~askings
    if telling.any() or relevant_facts.any():
        sure = telling & ~possible_askings(scored)
        said = _best(scores, sure if sure.any() else telling)
        best = max(said, _best(scored.fact_scores, relevant_facts))
    else:
        best, copies = _best(scores, relevant), np.zeros_like(copies)  # that talk is all there is
    spread = np.where(from_bot, _for(context, REPLY_SPREAD), _for(context, SPREAD))
    relevant |= _is_supporting(scored, relevant, scores, best)
    relevant &= (scores >= best - spread) & ~copies
    relevant_facts &= scored.fact_scores >= best - SPREAD[0]

    preferences, applicable_facts = _preferences(scored, ~copies)
    leading = best_first(_only(relevant & ~askings & ~from_bot, scores), WITH_REPLIES)
    later = later_words(scored, leading[:1], ~askings & ~from_bot)
    demoted = np.where(askings, np.minimum(scores, best - REPLY_PENALTY), scores)
    rest = best_first(_only(relevant, _worth(scored, demoted)), len(scores))
    # The newest word goes first, so that no lack of room leaves it out for an older one.
    rows = dict.fromkeys([*preferences, *later[:1], *leading, *later[1:], *rest])
    episodes = list(rows)[len(preferences) :]
    most = round(_for(context, MAX_EPISODES))

    # What a recalled message said may have changed since, so its facts' topics come along.
    tastes = [_exchange(scored, row, with_reply=False) for row in preferences]
    exchanges = [_exchange(scored, row, row in leading) for row in episodes[:most]]
    shown = [id for exchange in tastes + exchanges for id in exchange.ids]
    superseded = scored.replaced_facts() & np.isin(facts.source, shown)
    stated = best_of_each_topic(facts, _only(relevant_facts, scored.fact_scores), MAX_FACTS + 1)
    topics = {
        **best_of_each_topic(facts, _only(superseded, scored.fact_scores), len(superseded)),
        **best_of_each_topic(facts, _only(applicable_facts, scored.fact_scores), MAX_PREFERENCES),
        **dict(list(stated.items())[:MAX_FACTS]),
    }
    return ChosenMemories(
        {topic: float(scored.fact_scores[row]) for topic, row in topics.items()},
        tastes,
        exchanges,
        facts.id[superseded].tolist(),
        has_more=len(episodes) > most or len(stated) > MAX_FACTS,
    )


def _for(context: ScoringContext, narrow_and_broad: tuple[float, float]) -> float:
    return float(np.interp(context.breadth, (0, 1), narrow_and_broad))


def _is_relevant(context: ScoringContext, rows: Candidates, match: Match) -> Flags:
    question = context.question
    dated = within(question.periods, rows.said_at)
    if question.has_subject:
        # To name someone who is remembered is to ask about memory, however weak the match.
        named = np.isin(rows.account, question.named)
        thresholds = [MIN_THRESHOLD, _threshold(dated.sum())]
        few = named & (match.evidence >= np.max(match.evidence, where=named, initial=0))
        return match.evidence >= np.select([few, dated], thresholds, _threshold(len(dated)))
    of_named = np.isin(rows.account, question.named) | (not question.named)
    return (dated | (not question.periods)) & of_named & question.wants_recap


def _threshold(texts: int) -> float:
    """Give the evidence that the best of this many unrelated texts would reach by chance."""
    return min(max(CHANCE * sqrt(2 * log(texts + 1)), MIN_THRESHOLD), MAX_THRESHOLD)


def _is_supporting(scored: ScoredCandidates, relevant: Flags, scores: Floats, best: float) -> Flags:
    """Find what may come along with relevant messages: their answers, and weaker matches."""
    sessions, evidence = scored.sessions, scored.message_match.evidence
    asks = has_flag(scored.messages, TextFlag.ASKS)
    answers = sessions.at(-1, (relevant & asks).astype(np.float64)) > 0
    if not (relevant.any() and scored.context.question.has_subject):
        return answers
    median = float(np.median(scores))
    stands_out = scores >= median + _for(scored.context, ABOVE_MEDIAN) * (best - median)
    is_near = sessions.best_in_session(evidence) >= MIN_THRESHOLD
    return answers | stands_out & ((evidence >= SUPPORTING) | is_near)


def _worth(scored: ScoredCandidates, scores: Floats) -> Floats:
    """Order by the odds of holding the answer for each token, and spread an overview over time."""
    length = np.minimum(scored.messages.term_count, LONG_TERMS) + FRAME_TERMS
    crowding = _for(scored.context, CROWDING) * np.log1p(scored.sessions.rank_in_session(scores))
    return np.asarray(scores - np.log(length) - crowding)


def _preferences(scored: ScoredCandidates, allowed: Flags) -> tuple[Integers, Flags]:
    """List the messages, and mark the facts, whose preferences bear on a request for advice."""
    messages, facts, context = scored.messages, scored.facts, scored.context
    stated = np.maximum(
        messages.preference * ~has_flag(messages, TextFlag.ONLY_ASKS),
        0.5 * has_flag(messages, TextFlag.STATES_PREFERENCE),
    )
    said = allowed & _is_applicable(context, messages, scored.message_match, stated)
    # Where a preference was learned, the fact is used instead: the message may be out of date.
    is_learned = (scored.sources >= 0) & ((facts.preference > 0) | scored.replaced_facts())
    said[scored.sources[is_learned]] = False
    return (
        best_first(_only(said, scored.message_scores), MAX_PREFERENCES),
        _is_applicable(context, facts, scored.fact_match, facts.preference),
    )


def _is_applicable(
    context: ScoringContext, rows: Candidates, match: Match, preference: Floats
) -> Flags:
    near = (match.evidence >= RELEVANT_PREFERENCE) & (context.advice >= 0.5)
    return near & (preference >= 0.5) & np.isin(rows.account, context.person)


def _best(scores: Floats, among: Flags) -> float:
    return float(scores.max(where=among, initial=-np.inf))


def _only(wanted: Flags, scores: Floats) -> Floats:
    return np.where(wanted, scores, -np.inf)


def _exchange(scored: ScoredCandidates, row: int, with_reply: bool) -> Exchange:
    """Put a message after the question that it answers, and before its own reply if wanted."""
    messages = scored.messages
    before, after = scored.sessions.neighbour(-1)[row], scored.sessions.neighbour(1)[row]
    rows = [row]
    if before >= 0 and _leads_in(messages, before, row):
        rows.insert(0, before)
    if after >= 0 and with_reply:
        rows.append(after)
    score = float(scored.message_scores[row])
    return Exchange(score, int(messages.id[row]), messages.id[rows].tolist())


def _leads_in(messages: MessageCandidates, before: int, row: int) -> bool:
    """A reply needs what it answers, and so does a person's answer of a few words."""
    if messages.traits[row] & TextFlag.FROM_BOT.value:
        return True
    return bool(messages.traits[before] & TextFlag.ASKS.value) and (
        messages.term_count[row] <= FRAME_TERMS
    )
