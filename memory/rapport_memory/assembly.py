"""The parts of memory, put together."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import Self

from rapport_memory.db.database import Database
from rapport_memory.forgetting import Forgetter
from rapport_memory.ids import AccountId
from rapport_memory.jobs import Jobs
from rapport_memory.learning import Learner
from rapport_memory.learning.batch_learner import BatchLearner
from rapport_memory.metrics import Metrics
from rapport_memory.models.chat import ChatModel
from rapport_memory.models.embedder import Embedder
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.index import Index
from rapport_memory.recall.recall import DEFAULT_HALF_LIFE_DAYS, Recall
from rapport_memory.store import MemoryStore


@dataclass(frozen=True)
class Memory:
    """Everything that the packages above need of this one."""

    db: Database
    jobs: Jobs
    metrics: Metrics
    index: Index
    recall: Recall
    learner: Learner
    forgetter: Forgetter
    store: MemoryStore
    batch_learner: BatchLearner
    may_spend: Callable[[AccountId], Awaitable[bool]] | None = None  # today, on more calls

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
        verbatim: bool = False,
    ) -> Self:
        embeddings = Embeddings(embedder)
        index, recall = Index(db, embeddings), Recall(db, embeddings, half_life_days)
        learner = Learner(
            db, chat, index, recall, metrics, zone=zone, may_spend=may_spend, verbatim=verbatim
        )
        forgetter = Forgetter(db, jobs, metrics, embeddings=embeddings)
        store = MemoryStore(db, recall, learner, forgetter, index)
        batches = BatchLearner(
            db, chat, index, recall, metrics, zone=zone, may_spend=may_spend, verbatim=verbatim
        )
        return cls(db, jobs, metrics, index, recall, learner, forgetter, store, batches, may_spend)
