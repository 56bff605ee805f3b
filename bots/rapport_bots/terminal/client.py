"""The terminal as a platform: it has no history or members, and its files are on the disk."""

import asyncio
import mimetypes
import os
from itertools import count
from pathlib import Path
from uuid import uuid4

from rich.console import Console
from rich.text import Text

from rapport_bots.platform.cards import Card
from rapport_bots.platform.client import (
    HistoryMessage,
    HistoryRange,
    NoticeTarget,
    ReplyRenderer,
    ReplyTarget,
)
from rapport_bots.platform.errors import PermanentError
from rapport_bots.platform.events import Attachment
from rapport_bots.platform.pages import ChannelPeriod, HistoryPage, NamedChannel
from rapport_bots.terminal.renderer import TerminalRenderer, draw_card
from rapport_memory.errors import RapportError
from rapport_memory.local import kind_of
from rapport_memory.refs import (
    TERMINAL,
    AccountRef,
    MessageRef,
    RoomKind,
    RoomRef,
    SpaceRef,
    ThreadRef,
)
from rapport_memory.text import clean


class TerminalClient:
    """A `PlatformClient` that prints to `console`, and saves the files it sends in `folder`."""

    def __init__(self, console: Console, folder: Path) -> None:
        self._console, self._folder = console, folder
        self._offered: dict[str, Path] = {}  # by key, which is stored and so must be no path

    def offer(self, name: str) -> Attachment:
        """Let a turn download a file from the disk. Raise `RapportError` if there is none."""
        try:
            path = self._folder / Path(name).expanduser()
            size = path.stat().st_size if path.is_file() else None
        except (OSError, RuntimeError, ValueError):
            size = None
        if size is None:
            raise RapportError(f"There is no file {name}. Give its path from {self._folder}.")
        self._offered[key := uuid4().hex] = path
        return Attachment(clean(path.name), mimetypes.guess_type(path)[0] or "", size, key)

    def renderer(self, target: ReplyTarget | NoticeTarget) -> ReplyRenderer:
        return TerminalRenderer(self._console, target)

    async def room_kind(self, room: RoomRef) -> RoomKind:
        return RoomKind.DIRECT if room.is_direct else kind_of(room.key)

    async def roles_in(self, space: SpaceRef, account: AccountRef) -> frozenset[str] | None:
        return frozenset()

    async def history(self, thread: ThreadRef, wanted: HistoryRange) -> list[HistoryMessage]:
        return []

    async def find_channels(
        self, space: SpaceRef, account: AccountRef, name: str
    ) -> list[NamedChannel]:
        """Find none: `reading.stored` reads the terminal's rooms from the database."""
        return []

    async def can_read(self, room: RoomRef, account: AccountRef) -> bool:
        return False

    async def is_deactivated(self, account: AccountRef) -> bool:
        return False

    async def can_be_pinged(self, room: RoomRef, account: AccountRef) -> bool:
        return True

    async def read_page(
        self, thread: ThreadRef, period: ChannelPeriod, cursor: str = ""
    ) -> HistoryPage:
        return HistoryPage(thread)

    async def download(self, message: MessageRef | None, file: Attachment, limit: int) -> bytes:
        try:
            with self._offered[file.key].open("rb") as opened:
                content = await asyncio.to_thread(opened.read, limit + 1)
        except (KeyError, OSError):
            raise PermanentError("file_not_readable") from None
        if len(content) > limit:
            raise PermanentError("too_large")
        return content

    async def transcript(self, clip: Attachment) -> str | None:
        return None

    async def mark_learned(self, message: MessageRef, emoji: str) -> None:
        """Leave no mark: a printed line cannot take one."""

    async def send_ephemeral(self, thread: ThreadRef, account: AccountRef, card: Card) -> None:
        if self._console.is_terminal:  # which by itself would break lines inside words
            self._console.print(Text(draw_card(card)))
        else:
            print(draw_card(card), file=self._console.file, flush=True)

    async def direct_thread(self, account: AccountRef) -> ThreadRef:
        return ThreadRef(RoomRef.direct(account), TERMINAL)

    async def send_file(self, account: AccountRef, name: str, content: bytes) -> None:
        try:
            path = await asyncio.to_thread(self._save, name, content)
        except OSError:
            raise PermanentError("folder_not_writable") from None
        print(f"Saved {path}", file=self._console.file, flush=True)

    def link(self, thread: ThreadRef, message: MessageRef) -> str | None:
        return None

    def _save(self, name: str, content: bytes) -> Path:
        paths = (self._folder / (f"{number}-{name}" if number else name) for number in count())
        path = next(path for path in paths if not path.exists())
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)
        return path
