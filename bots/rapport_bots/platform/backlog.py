"""What an adapter can show of a time when nothing listened. `rapport_bots.catch_up` uses it."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Protocol, Self

from rapport_bots.platform.events import Attachment, IncomingMessage
from rapport_memory.refs import AccountRef, MessageRef, ThreadRef

LOOK_BACK = timedelta(days=30)  # for changes to stored messages, and for the roots of threads


@dataclass(frozen=True)
class ConversationRef:
    """A thread, or the top level of a channel or DM: a `ThreadRef` whose room is not yet known."""

    channel: str
    key: str = ""

    @classmethod
    def of(cls, thread: ThreadRef) -> Self:
        return cls(thread.channel, thread.key)


@dataclass(frozen=True)
class Gap:
    """When events may have begun to go unheard, and where the bot is known to take part."""

    since: datetime
    threads: Sequence[ThreadRef]  # those used lately, the latest first
    people: Mapping[AccountRef, str | None]  # who has talked with it, and their DM if known
    bookmark: str = field(repr=False)  # the last `Backlog.bookmark` that was saved


@dataclass(frozen=True)
class Listing:
    """What one conversation shows of a gap."""

    messages: Sequence[IncomingMessage] = ()  # people's, written or edited in it, oldest first
    threads: Sequence[ConversationRef] = ()  # those that hang from here and may have grown
    # The bot has posted in each of these, here or below, no earlier than the time given.
    posts: Mapping[ConversationRef, datetime] = field(default_factory=dict)


@dataclass(frozen=True)
class MessageState:
    """A stored message as its platform has it now."""

    edited: IncomingMessage | None  # if a person edited it in the gap
    attachments: Sequence[Attachment]


class Backlog(Protocol):
    """Reads a platform's history. Calls wait out rate limits, and fail with a `PlatformError`."""

    @property
    def pace(self) -> float:
        """Seconds between two conversations of a long catch-up, to leave calls for live work."""

    @property
    def may_fall_silent(self) -> bool:
        """Whether the platform can stop sending events to a listener that seems connected."""

    @property
    def bookmark(self) -> str:
        """Anything that would help a later listener to go on from here."""

    def conversations(self, gap: Gap) -> AsyncIterator[ConversationRef]:
        """List where something may have been written, the likeliest places first."""

    async def read(self, conversation: ConversationRef, since: datetime) -> Listing: ...

    async def look_up(
        self, thread: ThreadRef, refs: Collection[MessageRef], since: datetime
    ) -> Mapping[MessageRef, MessageState | None]:
        """Fetch a thread's messages again. None means deleted; leave out what is in doubt."""
