"""What a worker needs from a platform. All of it works over REST, with no socket open."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, NewType, Protocol

from rapport_bots.platform.cards import Card
from rapport_bots.platform.events import Attachment
from rapport_memory.refs import AccountRef, MessageRef, RoomKind, RoomRef, SpaceRef, ThreadRef

if TYPE_CHECKING:
    from aiohttp.web import RouteDef

PostId = NewType("PostId", str)  # the adapter's own name for a message that the bot posted


@dataclass(frozen=True)
class ReplyTarget:
    """The message that a reply answers."""

    ref: MessageRef
    thread: ThreadRef  # where the reply goes; on Discord the thread may still need opening
    asker: AccountRef
    title: str  # for a thread that the reply opens


@dataclass(frozen=True)
class HistoryMessage:
    """A message written in a thread before the bot was called in."""

    ref: MessageRef
    author: AccountRef
    author_name: str
    text: str
    said_at: datetime
    is_bot: bool


class ReplyRenderer(Protocol):
    """The platform messages of one reply. One writer calls it, one call at a time.

    The writer owns pacing, retries and the record of what was posted. A renderer never sends a
    post twice by itself: when it cannot tell what happened it raises `TransientError`.
    """

    @property
    def pace(self) -> float:
        """Seconds between two interim updates."""

    def parts(self, markdown: str) -> list[str]:
        """Draw Markdown as messages that each fit, stand alone and can ping nobody."""

    async def signal(self) -> None:
        """Show a sign of life. Called at once, then every few seconds until text appears."""

    async def post(self, index: int, text: str, *, final: bool) -> PostId:
        """Post part `index`. Unless `final`, updates will follow."""

    async def update(self, post: PostId, text: str, *, final: bool) -> None:
        """Make a post read `text`, even one that a worker which has died left half written."""

    async def find(self, index: int, after: PostId | None) -> PostId | None:
        """Find part `index` if an unrecorded `post` got through.

        `after` is the last post recorded in this thread, for this reply or an earlier one.
        """

    async def delete(self, post: PostId) -> None: ...

    def ref(self, post: PostId) -> MessageRef:
        """Name a post as the platform's events do."""

    async def close(self) -> None:
        """Take the sign of life away."""


class PlatformClient(Protocol):
    """One platform's REST side. Calls fail only with a `PlatformError`."""

    def renderer(self, question: ReplyTarget) -> ReplyRenderer: ...

    async def room_kind(self, room: RoomRef) -> RoomKind: ...

    async def roles_in(self, space: SpaceRef, account: AccountRef) -> frozenset[str] | None:
        """List a member's roles, or return None for anyone who is no full member."""

    async def history(
        self, thread: ThreadRef, before: MessageRef, limit: int
    ) -> list[HistoryMessage]:
        """Read a thread's root and its latest messages before one, oldest first.

        Leave out the bot's own, which may repeat something that has been forgotten since.
        """

    async def download(self, message: MessageRef | None, file: Attachment, limit: int) -> bytes:
        """Fetch a file from the platform's own hosts. Refuse one of more than `limit` bytes."""

    async def mark_learned(self, message: MessageRef, emoji: str) -> None: ...

    async def send_ephemeral(self, thread: ThreadRef, account: AccountRef, card: Card) -> None:
        """Show a card to one person: in the thread if the platform can, else in their DM."""

    async def direct_thread(self, account: AccountRef) -> ThreadRef:
        """Open the running thread of a person's DM."""

    async def send_file(self, account: AccountRef, name: str, content: bytes) -> None:
        """Send a file to a person's DM."""

    def link(self, thread: ThreadRef, message: MessageRef) -> str | None: ...


class Listener(Protocol):
    """One platform's receiving side."""

    @property
    def connected(self) -> bool: ...

    def routes(self) -> list["RouteDef"]:
        """List the HTTP routes to serve on `PORT`, if the platform sends its events that way."""

    async def run(self) -> None:
        """Report events until cancelled, reconnecting as needed.

        Raise `RapportError` for a fault in the setup.
        """
