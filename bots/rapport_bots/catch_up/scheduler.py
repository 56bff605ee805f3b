"""When to scan a platform's history, and the record of how far it has been heard."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime, timedelta
from typing import Never
from weakref import WeakValueDictionary

from rapport_bots.catch_up.scan import OVERLAP, Scan, describe
from rapport_bots.concurrency import race
from rapport_bots.platform.backlog import Backlog, ConversationRef
from rapport_bots.platform.errors import TransientError
from rapport_bots.platform.events import EventSink
from rapport_memory.db import catch_up
from rapport_memory.db.database import Database, DatabaseDown
from rapport_memory.refs import MessageRef, Platform

log = logging.getLogger(__name__)

TICK_SECONDS = 60.0  # the record is written at most this often, and only if an event came
SILENCE = timedelta(hours=1)
WAIT_SECONDS = 30.0  # of a live event, for what its conversation missed
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 900.0


class CatchUp:
    """One listener's catching up. Any number can run at once, since storing is safe to repeat.

    The record of how far a platform was heard moves only on evidence: a finished scan, or an event
    that came while none was due. So a listener that is killed leaves its whole gap to the next.
    """

    def __init__(
        self, db: Database, events: EventSink, platform: Platform, backlog: Backlog
    ) -> None:
        self._db, self._events, self._platform, self._backlog = db, events, platform, backlog
        self._started_at = datetime.now(UTC)
        self._locks: WeakValueDictionary[ConversationRef, asyncio.Lock] = WeakValueDictionary()
        self._scan = self._new_scan()  # of the latest gap
        self._connected = asyncio.Event()
        self._heard_at: datetime | None = None
        self._is_in_doubt = False  # an event may have been lost, or taken out of its order
        self._overtaken: set[str] = set()  # whole channels, since their events wait in one line

    def connected(self) -> None:
        """Note that events flow from now on, and that earlier ones may have been missed."""
        self._scan, self._heard_at = self._new_scan(), None
        self._connected.set()

    async def run(self) -> Never:
        """Scan after each gap, until cancelled."""
        await self._connected.wait()
        while True:
            self._connected.clear()
            await race(self._connected.wait(), self._keep_up())

    @asynccontextmanager
    async def live(
        self,
        conversation: ConversationRef,
        new: MessageRef | None = None,
        *,
        is_listed: bool = True,
    ) -> AsyncIterator[None]:
        """Report an event inside this, so that it follows what its conversation missed.

        `new` is the message that it brings. A conversation that the backlog may be unable to list
        is read now, even if the scan has ended.
        """
        async with AsyncExitStack() as stack:
            if conversation.channel not in self._overtaken:
                try:
                    async with asyncio.timeout(WAIT_SECONDS) as patience:
                        if not (self._scan.is_done and is_listed):
                            await self._fill(conversation, new, patience)
                        await stack.enter_async_context(self._lock(conversation))
                except TimeoutError:
                    log.warning("Events in %s go ahead of any missed there.", conversation.channel)
                    self._overtaken.add(conversation.channel)
            self._is_in_doubt |= conversation.channel in self._overtaken
            try:
                yield
            except Exception:
                self._is_in_doubt = True
                raise
        self._heard_at = datetime.now(UTC)

    async def _fill(
        self, conversation: ConversationRef, new: MessageRef | None, patience: asyncio.Timeout
    ) -> None:
        while True:
            try:
                return await self._scan.fill(conversation, new)
            except DatabaseDown:  # the event could not be stored either
                patience.reschedule(asyncio.get_running_loop().time() + WAIT_SECONDS)
                await asyncio.sleep(FIRST_PAUSE)
            except TransientError as error:
                await asyncio.sleep(max(FIRST_PAUSE, error.retry_after))

    async def _keep_up(self) -> Never:
        """Finish the gap's scan. Then record what is heard, and scan again when in doubt."""
        checked_at, is_heard = await self._complete(self._scan), False
        while True:
            await asyncio.sleep(TICK_SECONDS)
            heard_at, self._heard_at = self._heard_at, None
            if self._is_in_doubt:
                checked_at = await self._complete(self._new_scan())
            elif self._may_have_been_deaf(checked_at, heard_at, is_heard):
                scan = self._new_scan(is_poll=True)
                checked_at, is_heard = await self._complete(scan), bool(heard_at)
                if scan.unheard:
                    log.warning(
                        "%d messages came with no event. Are the %s app's events switched off?",
                        scan.unheard,
                        self._platform.title(),
                    )
            elif heard_at:
                checked_at, is_heard = heard_at, True
                await self._record(heard_at)

    def _may_have_been_deaf(
        self, checked_at: datetime, heard_at: datetime | None, is_heard: bool
    ) -> bool:
        """Doubt a long silence, and the time between a scan and the first event after it."""
        if not self._backlog.may_fall_silent:
            return False
        if heard_at:
            return not is_heard and heard_at - checked_at > OVERLAP
        return datetime.now(UTC) - checked_at > SILENCE

    async def _complete(self, scan: Scan) -> datetime:
        """Try a scan until it is done, and return the time up to which it has read."""
        began_at, pause = datetime.now(UTC), FIRST_PAUSE
        self._is_in_doubt = False
        while True:
            try:
                await scan.run()
                break
            except Exception as error:
                name = self._platform.title()
                log.warning("Catching up on %s has to wait: %s", name, describe(error))
                await asyncio.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE)
        self._overtaken.clear()
        await self._record(began_at)
        return began_at

    async def _record(self, heard_until: datetime) -> None:
        try:
            async with self._db.connection() as conn:
                await catch_up.advance(conn, self._platform, heard_until, self._backlog.bookmark)
        except DatabaseDown:  # the next scan then only reads further back
            log.warning("Could not record how far %s has been heard.", self._platform.title())

    def _new_scan(self, *, is_poll: bool = False) -> Scan:
        return Scan(
            self._db,
            self._events,
            self._platform,
            self._backlog,
            self._lock,
            self._started_at,
            is_poll=is_poll,
        )

    def _lock(self, conversation: ConversationRef) -> asyncio.Lock:
        """Keep a live edit from being undone by a scan that read the message just before it."""
        return self._locks.setdefault(conversation, asyncio.Lock())
