"""Summarise the start of a fetched thread that is too long for one prompt, before the answer."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from rapport_graph.budget import Budget
from rapport_graph.state import State
from rapport_graph.summaries import Summarizer
from rapport_graph.turn import Turn
from rapport_graph.window import overflow
from rapport_memory.ids import AccountId
from rapport_memory.models.errors import ModelError, ModelUnavailable, PromptTooLong

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LongThreads:
    may_spend: Callable[[AccountId], Awaitable[bool]] | None
    summarizer: Summarizer
    seconds: float
    backoff: Sequence[float]

    async def fitted(self, turn: Turn, state: State, budget: Budget) -> State:
        """Fold the oldest lines into the summary, in order, until the rest fits.

        Where time, the asker's tokens or the model fail, the lines stay in the window: the prompt
        names what it has no room for, and the next turn goes on from there.
        """
        waits = list(self.backoff)
        if not overflow(state["window"], budget):
            return state
        try:
            async with asyncio.timeout(self.seconds):
                while (leaving := overflow(state["window"], budget)) and await self._may_spend(
                    turn
                ):
                    try:
                        state = await self.summarizer.summarized(turn, state, leaving, budget)
                        state["saved_through"] = state["window"][-1]["position"]
                    except (ModelUnavailable, PromptTooLong) as error:
                        if not waits:
                            raise
                        await asyncio.sleep(max(waits.pop(0), getattr(error, "retry_after", 0)))
        except (ModelError, TimeoutError) as error:
            log.warning("A long thread was summarised in part. %s", str(error) or "Time ran out.")
        await self.summarizer.check(turn)
        return state

    async def _may_spend(self, turn: Turn) -> bool:
        return not self.may_spend or await self.may_spend(turn.audience.speaker.id)
