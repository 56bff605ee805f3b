"""Reading a period of a channel with its threads, a page at a time.

`ChannelSource.read_page` reads one page. `ChannelPosition` goes through all of them, and can be
stored between two.
"""

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Protocol, Self

from rapport_bots.platform.backlog import LOOK_BACK
from rapport_memory.refs import AccountRef, RoomRef, SpaceRef, ThreadRef

if TYPE_CHECKING:
    from rapport_bots.platform.client import HistoryMessage


@dataclass(frozen=True)
class ChannelPeriod:
    """Which of a channel's messages to read. Keep it the same from page to page."""

    since: datetime
    until: datetime
    # Slack shows a thread's news only on its root, so roots are looked for this long before.
    look_back: timedelta = LOOK_BACK
    page_size: int | None = None  # if fewer will do than the platform gives at once


@dataclass(frozen=True)
class ActiveThread:
    """A public thread that may have messages in the period."""

    key: str
    last_said_at: datetime


@dataclass(frozen=True)
class HistoryPage:
    """Some of a period's messages, oldest first, without the bot's own. It may have none."""

    thread: ThreadRef  # where all of them were written, as in an `IncomingMessage`
    messages: Sequence["HistoryMessage"] = ()
    cursor: str | None = None  # for the next page, or None after the last. It never expires.
    # A top level is read from the newest back, and names its threads on the way.
    threads: Sequence[ActiveThread] = ()
    reached: datetime | None = None  # it has been read back to here, which may precede the period
    root: "HistoryMessage | None" = None  # on a thread's first page, if older than the period


@dataclass(frozen=True)
class NamedChannel:
    room: RoomRef
    name: str
    place: str = ""  # such as its server and category, to tell it from others of its name


class ChannelSource(Protocol):
    """The part of a `PlatformClient` that reads channels. It applies no audience rule."""

    async def find_channels(
        self, space: SpaceRef, account: AccountRef, name: str
    ) -> list[NamedChannel]:
        """List the bot's channels that have a name, in any case, or an id.

        Where DMs belong to no space, a DM's `space` stands for all that `account` is a member of.
        """

    async def can_read(self, room: RoomRef, account: AccountRef) -> bool:
        """Look up, afresh, whether someone can read a channel and its history. In doubt, say no."""

    async def read_page(
        self, thread: ThreadRef, period: ChannelPeriod, cursor: str = ""
    ) -> HistoryPage:
        """Read one page of a period, of a channel's top level or of a thread.

        A rate limit of more than a few seconds is a `TransientError` with its `retry_after`. A
        history that the bot may not read is a `PermanentError`, and a deleted thread is empty.
        """


@dataclass(frozen=True)
class ChannelPosition:
    """How far a period has been read. It holds ids and times, and nobody's words."""

    cursor: str | None = ""  # of the top level
    threads: tuple[str, ...] = ()  # those that its last page named, and that are still unread
    thread_cursor: str = ""  # of the first of them

    @property
    def is_at_end(self) -> bool:
        return self.cursor is None and not self.threads

    def dump(self) -> str:
        return json.dumps(astuple(self))

    @classmethod
    def load(cls, stored: str) -> Self:
        cursor, threads, thread_cursor = json.loads(stored)
        return cls(cursor, tuple(threads), thread_cursor)

    async def read(
        self, client: ChannelSource, top: ThreadRef, period: ChannelPeriod
    ) -> tuple[HistoryPage, Self]:
        """Read the page that comes next, and return it with the position after it.

        `top` is a channel's top level, or a private thread that is a room of its own. After a
        `TransientError`, wait for its `retry_after` and read from this position again. A message
        can come twice.
        """
        if not self.threads:
            assert self.cursor is not None
            page = await client.read_page(top, period, self.cursor)
            return page, type(self)(page.cursor, tuple(each.key for each in page.threads))
        page = await client.read_page(replace(top, key=self.threads[0]), period, self.thread_cursor)
        unread = self.threads if page.cursor else self.threads[1:]
        return page, type(self)(self.cursor, unread, page.cursor or "")
