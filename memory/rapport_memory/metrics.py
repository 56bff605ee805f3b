"""What one process counts. Labels are fixed words, never anyone's text or id."""

from prometheus_client import CollectorRegistry, Counter, Histogram

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)
SHARES = (0, 0.1, 0.25, 0.5, 0.75, 1)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.turn_seconds = self._histogram("turn_seconds", "From event to final text", SECONDS)
        self.recall_seconds = self._histogram("recall_seconds", "Recall for one turn", SECONDS)
        self.recalled = self._histogram(
            "memories_recalled", "Memories in one prompt", (0, 1, 2, 5, 10, 20, 50)
        )
        self.recall_scores = self._histogram(
            "memory_score", "Score of a recalled memory", (0.25, 0.5, 1, 2, 4, 6, 8, 12, 16, 24)
        )
        self.drawn_on = self._histogram(
            "memories_drawn_on_share", "Share of a prompt's memories that its answer echoes", SHARES
        )
        self.tokens = self._counter("tokens", "Model tokens", "purpose", "direction")
        self.cached_tokens = self._counter(
            "cached_tokens", "Input tokens that the provider read from its cache", "purpose"
        )
        self.facts = self._counter("facts", "Facts learned, refused and erased", "outcome")
        self.errors = self._counter("errors", "Errors", "kind")
        # A series that first appears at 1 shows no increase, so an alert would miss it.
        for outcome in ("learned", "refused", "erased"):
            self.facts.labels(outcome)
        for kind in ("model", "learning", "database", "abandoned_turn"):
            self.errors.labels(kind)

    def _histogram(self, name: str, about: str, buckets: tuple[float, ...]) -> Histogram:
        return Histogram(name, about, namespace="rapport", buckets=buckets, registry=self.registry)

    def _counter(self, name: str, about: str, *labels: str) -> Counter:
        return Counter(name, about, labels, namespace="rapport", registry=self.registry)
