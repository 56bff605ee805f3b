"""Metrics on what recall gave a turn, and how much of it the answer used."""

from graph.state import Draft
from memory.metrics import Metrics
from memory.recall.terms import terms_of

ECHOED_TERMS = 2


def observe_answer(metrics: Metrics, draft: Draft, question: str) -> None:
    """Count a memory as drawn on if the answer has words of it that the question lacks."""
    found = draft.recollection
    for scored in (*found.facts, *found.preferences, *found.episodes):
        metrics.recall_scores.observe(scored.score)
    texts = {source.text for source in draft.sources}
    metrics.recalled.observe(len(texts))
    if texts:
        asked, answered = set(terms_of(question)), set(terms_of(draft.reply.text))
        news = [set(terms_of(text)) - asked for text in texts]
        echoed = [new for new in news if len(new & answered) >= min(ECHOED_TERMS, len(new) / 2) > 0]
        metrics.drawn_on.observe(len(echoed) / len(texts))
