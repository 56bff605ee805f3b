"""One reading of a platform's history, from where it was last heard until now."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count

from rapport_bots.platform.backlog import LOOK_BACK, Backlog, ConversationRef, Gap, Listing
from rapport_bots.platform.errors import PlatformError, TransientError
from rapport_bots.platform.events import EventSink, IncomingMessage
from rapport_memory.db import catch_up, exclusions, messages
from rapport_memory.db.catch_up import Progress
from rapport_memory.db.database import Connection, Database, DatabaseDown
from rapport_memory.refs import MessageRef, Platform, ThreadRef

log = logging.getLogger(__name__)

REACH = timedelta(days=3)  # an older question is left unanswered
OVERLAP = timedelta(minutes=10)  # for events that were still on their way, and clocks that differ
LANDING = timedelta(minutes=1)  # how long after its worker's lease a post can be dated
MAX_THREADS, MAX_MESSAGES = 500, 200  # that are checked for changes; the messages in each thread
MAX_TOP_LEVEL = 5_000  # the same at a channel's top level, which holds much if it is followed
MAX_PEOPLE = 1_000
UNPACED = 20  # steps of each kind that are taken at once, before the backlog's pace applies


class Scan:
    """Reports the messages that were missed, and then the changes to those that are stored.

    It keeps what it has done, so after a failure `run` and `fill` go on from there. A poll looks
    for changes only if it finds that something was missed.
    """

    def __init__(
        self,
        db: Database,
        events: EventSink,
        platform: Platform,
        backlog: Backlog,
        lock: Callable[[ConversationRef], asyncio.Lock],
        started_at: datetime,
        *,
        is_poll: bool,
    ) -> None:
        self._db, self._events, self._platform, self._backlog = db, events, platform, backlog
        self._lock, self._started_at, self._is_poll = lock, started_at, is_poll
        self._created_at = datetime.now(UTC)
        self._progress: Progress | None = None
        self._filled: dict[ConversationRef, Sequence[ConversationRef]] = {}  # with their threads
        self._checked: set[ThreadRef] = set()
        self._failure: TransientError | None = None
        self._channels_read, self._threads_read = count(1), count(1)
        self.unheard = 0  # messages to the bot, from after the last that was heard
        self.is_done = False

    async def run(self) -> None:
        """Read everywhere. If one conversation has to wait, raise after reading the others."""
        gap, self._failure = await self._gap(), None
        async for conversation in self._backlog.conversations(gap):
            number = 0 if conversation in self._filled else next(self._channels_read)
            await self._step(self._fill_below(conversation), number)
        if not self._failure:
            async with self._db.connection() as conn:
                await catch_up.advance(conn, self._platform, None, self._backlog.bookmark)
        if self.unheard:
            log.info("Caught up on %s. Missed messages: %d.", self._platform, self.unheard)
        if self.unheard or not self._is_poll:
            unchecked = (each for each in gap.threads if each not in self._checked)
            for number, thread in enumerate(unchecked, 1):
                await self._step(self._check_alone(thread), number)
        if self._failure:
            raise self._failure
        self.is_done = True

    async def fill(self, conversation: ConversationRef, live: MessageRef | None = None) -> None:
        """Report what a conversation missed, once. A last message that is `live` is left out."""
        if conversation.key:  # its root may be a question that was missed
            await self.fill(ConversationRef(conversation.channel))
        if conversation in self._filled:
            return
        async with self._lock(conversation):
            if conversation in self._filled:
                return
            listing, since = Listing(), await self._since()
            with _skipping(conversation.channel):
                listing = await self._backlog.read(conversation, since)
                missed = await self._missed(conversation, listing, since)
                for message in missed[:-1] if missed and missed[-1].ref == live else missed:
                    await self._report(message)
            self._filled[conversation] = listing.threads

    async def _step(self, work: Awaitable[None], number: int) -> None:
        try:
            await work
        except TransientError as error:
            self._failure = error
        if number >= UNPACED:
            await asyncio.sleep(self._backlog.pace)

    async def _fill_below(self, conversation: ConversationRef) -> None:
        await self.fill(conversation)
        for thread in self._filled[conversation]:
            if thread not in self._filled:
                await self._step(self.fill(thread), next(self._threads_read))

    async def _report(self, message: IncomingMessage) -> None:
        await self._check(message.thread)  # the answer must not repeat what was deleted there
        with _skipping(message.ref.channel):
            await self._events.received(message)
        heard_until = (await self._read_progress()).heard_until
        self.unheard += message.addressed and heard_until < message.said_at < self._created_at

    async def _missed(
        self, conversation: ConversationRef, listing: Listing, since: datetime
    ) -> list[IncomingMessage]:
        """Leave out what is stored, was erased, or has been answered."""
        found = [each for each in listing.messages if each.addressed or each.said_at > since]
        if not found:
            return []
        async with self._db.connection() as conn:
            is_context = await catch_up.settled(conn, [each.ref for each in found])
            unsettled = [
                (each.thread, each)
                for each in found
                if each.ref not in is_context or (is_context[each.ref] and each.addressed)
            ]
            found = await exclusions.allowed(conn, unsettled)
            answered = await _answered_unrecorded(conn, conversation, listing, found)
        return [each for each in found if each.ref not in answered]

    async def _check_alone(self, thread: ThreadRef) -> None:
        async with self._lock(ConversationRef.of(thread)):
            await self._check(thread)

    async def _check(self, thread: ThreadRef) -> None:
        """Report the edits and deletions of a thread's latest stored messages, once."""
        if thread in self._checked:
            return
        since = (await self._read_progress()).heard_until - OVERLAP
        period = self._created_at - LOOK_BACK, self._created_at
        most = MAX_MESSAGES if thread.key or thread.room.is_direct else MAX_TOP_LEVEL
        async with self._db.connection() as conn:
            has_files = await catch_up.latest_stored(conn, thread, *period, most)
        with _skipping(thread.channel):
            states = await self._backlog.look_up(thread, has_files, since) if has_files else {}
            if gone := [ref for ref, state in states.items() if state is None]:
                await self._events.deleted(gone)
            for ref, state in states.items():
                if state and has_files[ref]:
                    await self._events.files_changed(ref, state.attachments)
                if state and state.edited:
                    await self._events.edited(ref, state.edited.text)
                    if state.edited.addressed:
                        await self._events.received(state.edited)
        self._checked.add(thread)

    async def _gap(self) -> Gap:
        progress, since = await self._read_progress(), await self._since()
        if progress.heard_until < since:
            log.warning(
                "%s was last heard on %s. What was written over %d days ago is not fetched.",
                self._platform.title(),
                progress.heard_until.date(),
                REACH.days,
            )
        async with self._db.connection() as conn:
            threads = await catch_up.recent_threads(conn, self._platform, LOOK_BACK, MAX_THREADS)
            threads += await catch_up.followed_threads(conn, self._platform, LOOK_BACK, MAX_THREADS)
            people = await catch_up.direct_channels(conn, self._platform, MAX_PEOPLE)
        return Gap(since, list(dict.fromkeys(threads)), people, progress.bookmark)

    async def _since(self) -> datetime:
        progress = await self._read_progress()
        return max(progress.heard_until - OVERLAP, progress.first_heard, datetime.now(UTC) - REACH)

    async def _read_progress(self) -> Progress:
        if self._progress is None:
            async with self._db.connection() as conn:
                self._progress = await catch_up.progress(conn, self._platform, self._started_at)
        return self._progress


async def _answered_unrecorded(
    conn: Connection, conversation: ConversationRef, listing: Listing, found: list[IncomingMessage]
) -> set[MessageRef]:
    """Pick the messages that precede a post of which this database knows nothing.

    It has then been restored from a backup. They get tombstones, as that evidence does not last.
    """
    answered = []
    for place, posted_at in listing.posts.items():
        before = [
            each
            for each in found
            if (each.said_at < posted_at if place == conversation else each.ref.key == place.key)
        ]
        if before:
            held_at = await catch_up.last_worked_on(conn, place.channel, place.key)
            answered += before if held_at is None or posted_at > held_at + LANDING else []
    if questions := [each.ref for each in answered if each.addressed or each.thread.key]:
        await messages.tombstone(conn, questions)
    return {each.ref for each in answered}


@contextmanager
def _skipping(channel: str) -> Iterator[None]:
    """Log and pass over a failure that trying again would not mend."""
    try:
        yield
    except (TransientError, DatabaseDown):
        raise
    except Exception as error:
        log.warning("Could not catch up on all of channel %s: %s", channel, describe(error))


def describe(error: Exception) -> str:
    """Name an error for the log. Only a platform's code is known to hold nobody's text."""
    return str(error) if isinstance(error, PlatformError) else type(error).__name__
