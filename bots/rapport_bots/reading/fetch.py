"""Reads as much of a channel's period as time and the rate limits allow, and names the rest."""

import asyncio
import logging
from collections import deque
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import partial

from rapport_bots.platform.errors import PermanentError, PlatformError, TransientError
from rapport_bots.platform.pages import ActiveThread, ChannelPeriod, ChannelSource, HistoryPage
from rapport_bots.platform.retries import with_retries
from rapport_bots.reading.screen import Placed
from rapport_graph.channel_lines import counted, moment
from rapport_memory.refs import MessageRef, ThreadRef

log = logging.getLogger(__name__)

MAX_MESSAGES = 10_000
LISTING_PAGES = 6  # beyond the period's own, which only look for threads
THREADS_AT_ONCE = 4


class TooManyMessages(Exception):
    """`MAX_MESSAGES` have been read."""


@dataclass(repr=False)
class ChannelFetch:
    """One fetch: the top level from the newest back, then its threads, the last used first."""

    source: ChannelSource
    top: ThreadRef
    period: ChannelPeriod
    zone: tzinfo
    deadline: float  # by the event loop's clock
    found: dict[MessageRef, Placed] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)  # sentences, for the asker and the model
    _threads: dict[str, ActiveThread] = field(default_factory=dict)  # that are still unread

    async def run(self) -> None:
        """Raise `PlatformError` or `TimeoutError` only if not even one page could be read."""
        await self._read_top_level()
        until = self.period.until
        # Those that went on after the period come last, so that a shorter period reads others.
        by_use = sorted(self._threads.values(), key=lambda each: each.last_said_at, reverse=True)
        waiting = deque(sorted(by_use, key=lambda each: each.last_said_at > until))
        readers = (self._read_threads(waiting) for _ in range(THREADS_AT_ONCE))
        if causes := dict.fromkeys(filter(None, await asyncio.gather(*readers))):
            latest = max(min(each.last_said_at, until) for each in self._threads.values())
            self.gaps.append(
                f"I did not read all replies in {counted(len(self._threads), 'thread')}, last used "
                f"by {moment(latest, self.zone)}: {'; '.join(causes)}. Asking in a minute for the "
                "period up to then reads more of them."
            )

    async def _read_top_level(self) -> None:
        cursor: str | None = ""
        since, reached, listing_pages = self.period.since, self.period.until, 0
        cause = "there are too many to look through"
        try:
            while cursor is not None and listing_pages < LISTING_PAGES:
                listing_pages += reached <= since
                page = await self._page(self.top, cursor, may_wait=reached > since)
                self._threads |= {each.key: each for each in page.threads}
                cursor, reached = page.cursor, page.reached or reached
        except (PlatformError, TimeoutError, TooManyMessages) as error:
            if not cursor:
                raise
            cause = _cause(error)
        if cursor is None:
            return
        end = moment(reached, self.zone)
        if reached > since:
            self.gaps.append(f"I did not read what was said before {end}: {cause}.")
        else:
            which = f"threads begun before {end}" if reached < since else "some threads"
            self.gaps.append(f"I did not look for new replies in {which}: {cause}.")

    async def _read_threads(self, waiting: deque[ActiveThread]) -> str:
        """Read threads until none waits or no more can be, and say why any was not read."""
        cause = ""
        while waiting:
            thread = replace(self.top, key=waiting.popleft().key)
            cursor: str | None = ""
            try:
                while cursor is not None:
                    cursor = (await self._page(thread, cursor)).cursor
                del self._threads[thread.key]
            except PermanentError as error:
                cause = _cause(error)
            except (TransientError, TimeoutError, TooManyMessages) as error:
                return _cause(error)
        return cause

    async def _page(self, thread: ThreadRef, cursor: str, *, may_wait: bool = True) -> HistoryPage:
        if len(self.found) >= MAX_MESSAGES:
            raise TooManyMessages
        left = self.deadline - asyncio.get_running_loop().time()
        async with asyncio.timeout_at(self.deadline):
            read = partial(self.source.read_page, thread, self.period, cursor)
            page = await with_retries(read, left * may_wait)
        if page.root and page.messages:
            self.found[page.root.ref] = page.thread, page.root
        self.found |= {each.ref: (page.thread, each) for each in page.messages}
        return page


def _cause(error: Exception) -> str:
    log.info("A channel was read in part: %r", error)
    match error:
        case TooManyMessages():
            return f"I stop at {MAX_MESSAGES:,} messages"
        case TimeoutError():
            return "time ran out"
        case TransientError() if error.retry_after:
            return "the platform limits how fast I may read"
        case TransientError():
            return "the platform did not answer"
    return "I am not allowed to"
