"""What adapters translate platform events into, and where they hand them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Protocol

from rapport_memory.refs import (
    AccountRef,
    MessageRef,
    Platform,
    RoomKind,
    RoomRef,
    SpaceRef,
    ThreadRef,
)

if TYPE_CHECKING:
    from rapport_bots.catch_up import CatchUp
    from rapport_bots.platform.backlog import Backlog
    from rapport_bots.platform.cards import Card


@dataclass(frozen=True)
class Attachment:
    """A file on a message. `PlatformClient.download` fetches its content."""

    name: str
    media_type: str
    size: int
    key: str  # the platform's id for the file; its URL may have expired by the time it is read
    message: MessageRef | None = None  # the quoted or earlier message that holds it, where known
    is_voice: bool = False  # a voice message, which is transcribed and not read as a file


@dataclass(frozen=True)
class Quote:
    """What a message shows beside its author's words: context, never evidence.

    That is a message that it replies to or forwards, a link's preview, or its thread's title.
    """

    speaker: str
    text: str
    attachments: tuple[Attachment, ...] = ()
    # It stays in the thread, and goes with the message that shows it. Not so a person's message
    # that is only replied to: its author could not erase the copy.
    is_kept: bool = False
    clip: str | None = None  # the key of the voice message that it is the transcript of
    author: AccountRef | None = None  # the person who is replied to. Its files stay theirs.


@dataclass(frozen=True)
class IncomingMessage:
    """A person's new message. Adapters drop every bot's."""

    ref: MessageRef
    thread: ThreadRef  # where it was written: the key is "" at a channel's top level
    author: AccountRef
    author_name: str
    text: str  # Markdown: mentions are names, and the one that calls the bot is gone
    said_at: datetime
    addressed: bool  # a DM, a mention of the bot, or a reply to it
    room_name: str = ""
    room_kind: RoomKind | None = None  # what the event suggests; a change forces a lookup
    may_open_thread: bool = True
    roles: frozenset[str] | None = frozenset()  # None: they would have to be looked up
    edited_at: datetime | None = None
    time_zone: str | None = None
    quotes: tuple[Quote, ...] = ()
    attachments: tuple[Attachment, ...] = ()


class EventSink(Protocol):
    """Everything that an adapter reports.

    Each call is safe to repeat and has stored its effect when it returns, so acknowledge an
    event only afterwards. Report one channel's events in the order they arrived.
    """

    async def received(self, message: IncomingMessage) -> None:
        """A person wrote a message, or edited one that now calls the bot."""

    async def edited(self, message: MessageRef, text: str) -> None:
        """A person changed a message. `text` is the whole of its new text."""

    async def deleted(self, messages: Sequence[MessageRef]) -> None: ...

    async def pressed(self, account: AccountRef, thread: ThreadRef, action: str) -> "Card | None":
        """Someone pressed a button in an answer's `Footer`.

        Show them alone the card, if there is one, and never in place of the answer.
        """

    async def interrupted(self, account: AccountRef, thread: ThreadRef) -> None:
        """Someone pressed the platform's own stop button in a thread."""

    async def file_deleted(self, key: str) -> None:
        """A file is gone from every message that had it."""

    async def files_changed(self, message: MessageRef, files: Sequence[Attachment]) -> None:
        """A message may have lost files. These are all that it has now."""

    async def channel_deleted(self, space: SpaceRef, channel: str) -> None:
        """A channel, or a thread that has an id of its own, is gone with everything in it."""

    async def channel_moved(self, space: SpaceRef, old: str, new: str) -> None:
        """A channel has a new id."""

    async def readers_changed(self, place: RoomRef | SpaceRef) -> None:
        """Who can read this room, or any room of this space, may have changed."""

    async def membership_changed(
        self, space: SpaceRef, account: AccountRef, among: Sequence[RoomRef] | None = None
    ) -> None:
        """Someone may have become a guest in this space, or ceased to be one.

        It changes the readers of the rooms `among`, or if those are not known, of any.
        """

    async def left(self, who: SpaceRef | AccountRef) -> None:
        """The bot was removed from a space, or an account was deactivated."""

    async def returned(self, who: SpaceRef | AccountRef) -> None:
        """The bot is in this space, or this account is active."""

    async def spaces(self, platform: Platform) -> list[SpaceRef]:
        """List the spaces with stored rooms, to notice a removal that happened while down."""

    def catch_up(self, platform: Platform, backlog: "Backlog") -> "CatchUp":
        """Make what fetches missed messages. A listener runs one, and reports through it."""
