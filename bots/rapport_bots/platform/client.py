"""What an adapter implements: a client that sends, with no socket open, and a listener."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, NewType, Protocol

from rapport_bots.platform.cards import Card
from rapport_bots.platform.events import Attachment, Quote
from rapport_bots.platform.footer import NO_FOOTER, Footer
from rapport_bots.platform.pages import ChannelSource
from rapport_memory.records import Citation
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
    from aiohttp.web import RouteDef

PostId = NewType("PostId", str)  # the adapter's own name for a message that the bot posted
CLOCK_SKEW = timedelta(seconds=10)  # how far this clock may be ahead of a platform's


@dataclass(frozen=True)
class ReplyTarget:
    """The message that a reply answers, and the thread that the reply goes to."""

    ref: MessageRef
    thread: ThreadRef  # where the reply goes; on Discord the thread may still need opening
    asker: AccountRef
    title: str  # for a thread that the reply opens


@dataclass(frozen=True)
class NoticeTarget:
    """Where to post a message that answers no question, such as a reminder.

    Store all of it before the first attempt: `ReplyRenderer.find` needs the same values after a
    crash. Take turns with the thread's replies, and finish each before the next begins, since
    not every platform can tell a notice from a reply.
    """

    thread: ThreadRef  # an existing thread, a channel's top level, or a `direct_thread`
    key: str  # unique to this notice. Members may see it, so it holds ids and no text
    created_at: datetime
    pings: AccountRef | None = None  # the first part begins with a mention of them

    @property
    def earliest(self) -> datetime:
        """The earliest time that the platform can have given one of its posts."""
        return self.created_at - CLOCK_SKEW


@dataclass(frozen=True)
class HistoryRange:
    """Which of a thread's messages to read. Both ends are left out."""

    before: MessageRef
    limit: int  # past this, the oldest but for the root are left out
    after: str | None = None  # a message's key. None reads from the root on.
    longest_wait: float = 60  # seconds, for one rate limit to pass


@dataclass(frozen=True)
class HistoryMessage:
    """An earlier message of a thread, read as an `IncomingMessage` is."""

    ref: MessageRef
    author: AccountRef
    author_name: str
    text: str
    said_at: datetime
    is_bot: bool
    attachments: tuple[Attachment, ...] = ()
    quotes: tuple[Quote, ...] = ()

    @property
    def shown(self) -> str:
        """What it shows beside its own words: its quotes and the names of its files."""
        return "\n".join([*(q.text for q in self.quotes), *(f.name for f in self.attachments)])


class ReplyRenderer(Protocol):
    """Posts and edits the platform messages of one reply or notice, which are called its parts.

    The caller makes one call at a time, and owns pacing, retries and the record of what was posted.
    A renderer never sends a post twice by itself: when it cannot tell what happened it raises
    `TransientError`. To post exactly once, record the intent, then `post`, then record the id.
    Where an intent has no id, `find` before posting again.
    """

    @property
    def pace(self) -> float:
        """Seconds between two interim updates."""

    @property
    def has_status_line(self) -> bool:
        """Whether `set_status` shows a status. If not, it goes in a post's footer."""

    def parts(self, markdown: str) -> list[str]:
        """Split Markdown into messages in the platform's format that fit.

        They ping nobody, but for the person whom a `NoticeTarget` names.
        """

    def use_plain_text(self) -> bool:
        """Do without formatting from now on, or return False if that is never why a post fails."""

    async def signal(self) -> None:
        """Show a typing indicator. Called at once, then every few seconds until text appears."""

    async def set_status(self, status: str) -> None:
        """Say what is being done, or with "", stop saying it. It is repeated as `signal` is."""

    async def post(
        self, index: int, text: str, *, final: bool, footer: Footer = NO_FOOTER
    ) -> PostId:
        """Post part `index`. Unless `final`, updates will follow. With a status, text may be ""."""

    async def update(
        self, post: PostId, text: str, *, final: bool, footer: Footer = NO_FOOTER
    ) -> None:
        """Replace a post's text and footer, even if a worker that has died left it half written.

        Raise `StreamStopped`, once for a post, if the platform's own stop button has ended it.
        """

    async def find(self, index: int, after: PostId | None) -> PostId | None:
        """Return part `index` if a `post` got through whose id was never recorded.

        `after` is the last post recorded in this thread, for this reply or notice or an earlier
        one.
        """

    async def delete(self, post: PostId) -> None:
        """Delete a post. It is no error if it is already gone."""

    def ref(self, post: PostId) -> MessageRef:
        """Return the reference by which the platform's events name this post."""

    async def close(self) -> None:
        """Remove the typing indicator and the status."""


class PlatformClient(ChannelSource, Protocol):
    """One platform's sending side. Calls fail only with a `PlatformError`."""

    def renderer(self, target: ReplyTarget | NoticeTarget) -> ReplyRenderer:
        """Make the renderer of one reply or notice. Nothing is sent until it is called."""

    async def room_kind(self, room: RoomRef) -> RoomKind:
        """Look up, afresh, who can read a room."""

    async def roles_in(self, space: SpaceRef, account: AccountRef) -> frozenset[str] | None:
        """List a member's roles, or return None for anyone who is no full member.

        It is asked afresh, and `room_kind` goes by what it found.
        """

    async def is_deactivated(self, account: AccountRef) -> bool:
        """Say whether the platform shows an account as closed."""

    async def can_be_pinged(self, room: RoomRef, account: AccountRef) -> bool:
        """Say whether a mention in a channel is known to reach someone now."""

    async def history(self, thread: ThreadRef, wanted: HistoryRange) -> list[HistoryMessage]:
        """Read a thread's earlier messages, oldest first: all that are wanted, or else fail.

        Leave out the bot's own, which may repeat something that has been forgotten since.
        """

    async def download(self, message: MessageRef | None, file: Attachment, limit: int) -> bytes:
        """Fetch a file from the platform's own hosts. Refuse one of more than `limit` bytes.

        `message` is the one that brought it. A file that names its own is fetched from there.
        """

    async def transcript(self, clip: Attachment) -> str | None:
        """Fetch the platform's own transcript of a voice message, if it makes a whole one."""

    async def mark_learned(self, message: MessageRef, emoji: str) -> None:
        """React to a message, to show that a fact was learned from it."""

    async def send_ephemeral(self, thread: ThreadRef, account: AccountRef, card: Card) -> None:
        """Show a card to one person: in the thread if the platform can, else in their DM."""

    async def direct_thread(self, account: AccountRef) -> ThreadRef:
        """Open a person's DM, and return its top-level conversation."""

    async def send_file(self, account: AccountRef, name: str, content: bytes) -> None:
        """Send a file to a person's DM."""

    def link(self, thread: ThreadRef, message: MessageRef) -> str | None:
        """Return a permalink to a message, or None if it has none."""


def link_to(cited: Citation, clients: Mapping[Platform, PlatformClient]) -> str | None:
    """Make a permalink, if the message has one and its platform is connected."""
    client = clients.get(cited.thread.platform)
    return client.link(cited.thread, cited.message) if client and cited.message else None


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
