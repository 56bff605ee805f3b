"""Counts every model call's tokens, for limits, statistics and metrics."""

from memory.db import token_use
from memory.db.database import Database
from memory.db.grouping import GroupedWrites
from memory.ids import AccountId
from memory.metrics import Metrics


class TokenMeter:
    def __init__(self, db: Database, metrics: Metrics) -> None:
        self._calls = GroupedWrites[token_use.Call](db, token_use.add)
        self._metrics = metrics

    async def __call__(
        self, account_id: AccountId | None, purpose: str, read: int, written: int
    ) -> None:
        self._metrics.tokens.labels(purpose, "input").inc(read)
        self._metrics.tokens.labels(purpose, "output").inc(written)
        await self._calls.add(token_use.Call(account_id, purpose, read + written))
