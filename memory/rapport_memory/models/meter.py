"""Counts every model call's tokens, for limits, statistics and metrics."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple, Self

from langchain_core.messages import AIMessage, BaseMessage

from rapport_memory.db import token_use
from rapport_memory.db.database import Database
from rapport_memory.ids import AccountId, RoomId
from rapport_memory.metrics import Metrics
from rapport_memory.text import count_tokens

Purpose = Literal["answer", "learn", "summarize", "transcribe", "check"]

SMALLEST_WINDOW = 1_000  # tokens; no server shortens a prompt to less

_room: ContextVar[RoomId | None] = ContextVar("spending_room", default=None)


@contextmanager
def spending_in(room_id: RoomId) -> Iterator[None]:
    """Count towards a room the calls that are made in this block, and in tasks that it starts."""
    token = _room.set(room_id)
    try:
        yield
    finally:
        _room.reset(token)


class TokenUsage(NamedTuple):
    input: int
    output: int
    cached: int = 0  # the part of the input that the provider read from its cache

    @classmethod
    def of(cls, prompt: Sequence[BaseMessage], reply: AIMessage) -> Self:
        """Read what the endpoint reported, or estimate it if it reported nothing."""
        if not (used := reply.usage_metadata):
            return cls(sum(count_tokens(each.text) for each in prompt), count_tokens(reply.text))
        # LangChain puts OpenAI's service tier before the name, as in `flex_cache_read`.
        details = used.get("input_token_details", {})
        cached = [count for name, count in details.items() if name.endswith("cache_read")]
        return cls(used["input_tokens"], used["output_tokens"], sum(map(_as_count, cached)))

    @classmethod
    def of_unfinished(cls, prompt: Sequence[BaseMessage], received: AIMessage) -> Self:
        """Estimate a call that broke off. Some providers report the input at the start."""
        reported = cls.of(prompt, received)
        read = reported.input or sum(count_tokens(each.text) for each in prompt)
        return cls(read, max(reported.output, count_tokens(received.text)), reported.cached)


def _as_count(value: object) -> int:
    return value if isinstance(value, int) else 0


Meter = Callable[[AccountId | None, Purpose, TokenUsage], Awaitable[None]]


def was_shortened(prompt: Sequence[BaseMessage], reply: AIMessage) -> bool:
    """Say whether the endpoint counted fewer tokens than the prompt has words."""
    read = reply.usage_metadata["input_tokens"] if reply.usage_metadata else 0
    return SMALLEST_WINDOW <= read < 0.9 * sum(len(each.text.split()) for each in prompt)


class TokenMeter:
    def __init__(self, db: Database, metrics: Metrics) -> None:
        self._db, self._metrics = db, metrics

    async def __call__(
        self, account_id: AccountId | None, purpose: Purpose, usage: TokenUsage
    ) -> None:
        self._metrics.tokens.labels(purpose, "input").inc(usage.input)
        self._metrics.tokens.labels(purpose, "output").inc(usage.output)
        self._metrics.cached_tokens.labels(purpose).inc(usage.cached)
        kinds = usage.input - usage.cached, usage.cached, usage.output
        async with self._db.connection() as conn:
            await token_use.add(conn, token_use.Call(account_id, _room.get(), purpose, *kinds))
