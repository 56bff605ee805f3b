"""When a subject comes up again: earlier askings of a question, and later words on its answer."""

import numpy as np

from rapport_memory.db.candidates import Flags, Floats, Integers, MessageCandidates
from rapport_memory.recall.scored_candidates import ScoredCandidates, best_first
from rapport_memory.recall.similarity import rarity_of
from rapport_memory.recall.text_features import TextFlag, has_flag

REWORDED, SAME = 0.8, 0.95  # closeness
POSSIBLY_REWORDED = 0.4  # closeness or coverage
MOST_TERMS = 0.8  # coverage
NEARLY_AS_GOOD = 0.7  # of the best message's evidence
SHARED_TERMS = 0.2  # of the best message's terms, by their rarity
LATER_WORDS = 3


def earlier_askings(scored: ScoredCandidates) -> tuple[Flags, Flags]:
    """Mark the questions that are like this one, and those that are copies, with the bot's answers.

    A question that is only alike may still tell something, as "Can you book it for July 31?" does.
    One that a person answered is left unmarked, since it leads to their answer.
    """
    messages, match, context = scored.messages, scored.message_match, scored.context
    from_bot = has_flag(messages, TextFlag.FROM_BOT)
    only_asks = has_flag(messages, TextFlag.ONLY_ASKS)
    is_short = messages.term_count <= 2 * len(match.terms) + 4
    adds_nothing = (match.coverage >= MOST_TERMS) & (
        messages.term_count <= np.count_nonzero(match.terms, axis=0) + 1
    )
    # An order such as "Sum up the week" has no question mark.
    requests = has_flag(messages, TextFlag.ASKS) | (max(context.breadth, context.advice) >= 0.5)
    copies = only_asks & (adds_nothing | (match.closeness >= REWORDED))
    copies |= requests & (match.closeness >= SAME)
    alike = copies | only_asks | (match.closeness >= REWORDED)

    after = scored.sessions.neighbour(1)
    by_another = (after >= 0) & ~from_bot[after] & (messages.account[after] != messages.account)

    def with_answers(marked: Flags) -> Flags:
        asked = marked & is_short & ~from_bot & ~by_another
        return np.asarray(asked | from_bot & (scored.sessions.at(-1, asked.astype(np.float64)) > 0))

    return with_answers(alike), with_answers(copies)


def possible_askings(scored: ScoredCandidates) -> Flags:
    """Mark the short, close messages that the bot answered, with its answers.

    Each may be a statement, or this question in other words, as "I need to know when it is" is.
    """
    messages, match, sessions = scored.messages, scored.message_match, scored.sessions
    from_bot = has_flag(messages, TextFlag.FROM_BOT)
    is_short = messages.term_count <= 2 * len(match.terms) + 8
    is_close = np.maximum(match.closeness, match.coverage) >= POSSIBLY_REWORDED
    asked = is_short & is_close & ~from_bot & (sessions.at(1, from_bot.astype(np.float64)) > 0)
    return np.asarray(asked | from_bot & (sessions.at(-1, asked.astype(np.float64)) > 0))


def later_words(scored: ScoredCandidates, best: Integers, allowed: Flags) -> Integers:
    """List the newest of the messages that may have changed what the best one says, newest first.

    They match the question nearly as well, or share its rarer terms, or are its author's next.
    """
    if not len(best) or not scored.context.question.has_subject:
        return best[:0]
    messages, evidence, [row] = scored.messages, scored.message_match.evidence, best
    alike = (evidence >= NEARLY_AS_GOOD * evidence[row]) | (_shared(messages, row) >= SHARED_TERMS)
    is_later = messages.said_at > messages.said_at[row]
    newest = best_first(
        np.where(allowed & alike & is_later, messages.said_at, -np.inf), LATER_WORDS
    )
    following = (scored.sessions.neighbour(step)[row] for step in (1, 2))
    own = [
        each
        for each in following
        if each >= 0
        and allowed[each]
        and messages.account[each] == messages.account[row]
        and scored.sessions.session[each] == scored.sessions.session[row]
    ]
    return np.array([*newest, *own[:1]], np.int64)


def _shared(messages: MessageCandidates, row: int) -> Floats:
    """Give the share of one message's terms, weighted by rarity, that each message has."""
    rows = np.repeat(np.arange(len(messages.id)), messages.term_count)
    found = np.isin(messages.terms, messages.terms[rows == row])
    _, which, having = np.unique(messages.terms[found], return_inverse=True, return_counts=True)
    rarity = rarity_of(having.astype(np.float64), len(messages.id))
    shared = np.bincount(rows[found], rarity[which], len(messages.id))
    return np.asarray(shared / (rarity.sum() + 1e-9))
