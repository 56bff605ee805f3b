"""The parts of memory, put together."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import Self

from memory.db.database import Database
from memory.forgetting import Forgetter
from memory.ids import AccountId
from memory.jobs import Jobs
from memory.learning import Learner
from memory.metrics import Metrics
from memory.models.chat import ChatModel
from memory.models.embedder import Embedder
from memory.recall.index import Index
from memory.recall.meaning import Meaning
from memory.recall.recall import DEFAULT_HALF_LIFE_DAYS, Recall
from memory.store import MemoryStore


@dataclass(frozen=True)
class Memory:
    db: Database
    jobs: Jobs
    metrics: Metrics
    index: Index
    recall: Recall
    learner: Learner
    forgetter: Forgetter
    store: MemoryStore

    @classmethod
    def assemble(
        cls,
        db: Database,
        jobs: Jobs,
        metrics: Metrics,
        embedder: Embedder,
        chat: ChatModel,
        *,
        half_life_days: float = DEFAULT_HALF_LIFE_DAYS,
        zone: tzinfo = UTC,
        may_spend: Callable[[AccountId], Awaitable[bool]] | None = None,
    ) -> Self:
        meaning = Meaning(embedder)
        index, recall = Index(db, meaning), Recall(db, meaning, half_life_days)
        learner = Learner(db, chat, index, recall, metrics, zone=zone, may_spend=may_spend)
        forgetter = Forgetter(db, jobs, metrics)
        store = MemoryStore(db, recall, learner, forgetter, index)
        return cls(db, jobs, metrics, index, recall, learner, forgetter, store)
