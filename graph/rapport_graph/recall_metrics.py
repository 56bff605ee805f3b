"""Metrics on what recall gave a turn, and how much of it the answer used."""

from itertools import cycle

from rapport_graph.state import TurnState
from rapport_memory.metrics import Metrics
from rapport_memory.recall.terms import terms_of

ECHOED_TERMS = 2
ECHOES_SAMPLED_EVERY = 10  # answers: it takes reading all that was recalled once more


class RecallMetrics:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics, self._place = metrics, cycle(range(ECHOES_SAMPLED_EVERY))

    def observe(self, draft: TurnState, question: str) -> None:
        found = draft.recalled
        for scored in (*found.facts, *found.preferences, *found.episodes):
            self._metrics.recall_scores.observe(scored.score)
        texts = {source.text for source in draft.sources}
        self._metrics.recalled.observe(len(texts))
        if texts and next(self._place) == 0:
            self._metrics.drawn_on.observe(_echoed_share(texts, question, draft.text))


def _echoed_share(memories: set[str], question: str, answer: str) -> float:
    """Count a memory as drawn on if the answer has words of it that the question lacks."""
    asked, answered = set(terms_of(question)), set(terms_of(answer))
    news = [set(terms_of(text)) - asked for text in memories]
    echoed = [new for new in news if len(new & answered) >= min(ECHOED_TERMS, len(new) / 2) > 0]
    return len(echoed) / len(news)
