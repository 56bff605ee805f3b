"""Group messages into sessions: runs of one thread's messages with no long silence between."""

from datetime import UTC, datetime

import numpy as np

from rapport_memory.db.candidates import Floats, Integers, MessageCandidates
from rapport_memory.recall.dates import Period

PAUSE_SECONDS = 6 * 3600  # a longer silence ends a session, as a DM is one endless thread
REACH = 2


def last_session(messages: MessageCandidates) -> Period:
    """Give the time of the session that the newest of some messages belongs to."""
    session = Sessions(messages).session
    times = messages.said_at[session == session[messages.said_at.argmax()]]
    return Period(*(datetime.fromtimestamp(at, UTC) for at in (times.min() - 1, times.max() + 1)))


class Sessions:
    """Each candidate's session and neighbours. A hidden message is nobody's neighbour."""

    def __init__(self, messages: MessageCandidates) -> None:
        order = np.lexsort((messages.position, messages.thread))
        thread, position = messages.thread[order], messages.position[order]
        rank = np.empty_like(order)
        rank[order] = np.arange(len(order))

        self._neighbours: dict[int, Integers] = {}
        for step in range(1, REACH + 1):
            adjacent = (thread[step:] == thread[:-step]) & (
                position[step:] - position[:-step] == step
            )
            earlier, later = order[:-step][adjacent], order[step:][adjacent]
            for offset, rows, others in ((step, earlier, later), (-step, later, earlier)):
                self._neighbours[offset] = np.full(len(order), -1)
                self._neighbours[offset][rows] = others

        opens = np.ones(len(order), np.bool_)
        opens[1:] = (np.diff(thread) != 0) | (np.diff(messages.said_at[order]) > PAUSE_SECONDS)
        self._order, self._openings = order, np.flatnonzero(opens)
        self.session: Integers = (np.cumsum(opens) - 1)[rank]
        self.place_in_session: Integers = messages.position - position[self._openings][self.session]

    def neighbour(self, offset: int) -> Integers:
        """Give the row so many places later in each message's thread, or -1."""
        return self._neighbours[offset]

    def at(self, offset: int, values: Floats) -> Floats:
        """Give each message its neighbour's value, or 0."""
        return np.append(values, 0)[self._neighbours[offset]]

    def best_nearby(self, values: Floats) -> Floats:
        """Give each message the best of its own and its neighbours' values, which are 0 or more."""
        best = np.append(values, 0)
        rows = np.flatnonzero(values > 0)
        for neighbours in self._neighbours.values():
            near = neighbours[rows]
            best[near] = np.maximum(best[near], values[rows])
        return best[:-1]

    def best_in_session(self, values: Floats) -> Floats:
        """Give each message the highest value in its session."""
        return np.maximum.reduceat(values[self._order], self._openings)[self.session]

    def rank_in_session(self, values: Floats) -> Integers:
        """Count, for each message, those of its session that have a higher value."""
        order = np.lexsort((-values, self.session))
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order)) - self._openings[self.session[order]]
        return ranks
