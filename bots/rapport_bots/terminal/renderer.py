"""Print answers and cards. Nothing else stays on standard output."""

import re
import sys

from rich.console import Console, Group
from rich.live import Live
from rich.markdown import Markdown
from rich.spinner import Spinner
from rich.text import Text

from rapport_bots.platform.cards import Card
from rapport_bots.platform.client import NoticeTarget, PostId, ReplyTarget
from rapport_bots.platform.footer import NO_FOOTER, Footer
from rapport_memory.refs import TERMINAL, MessageRef

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Remove control characters, which a terminal would obey instead of showing."""
    return _CONTROL.sub("", text)


def draw_card(card: Card) -> str:
    lines = [card.text]
    for item in card.items:
        lines += [
            item.heading,
            f"  {item.text}",
            *(f"     {small}" for small in (item.detail, item.link) if small),
        ]
    return printable("\n".join(filter(None, [*lines, card.footer])))


class TerminalRenderer:
    """Streams into a live area where there is a screen, and prints the final text once.

    A status is in the live area too, or else a line on standard error.
    """

    pace = 0.1
    has_status_line = True

    def __init__(self, console: Console, target: ReplyTarget | NoticeTarget) -> None:
        key = target.ref.key if isinstance(target, ReplyTarget) else target.key
        self._console, self._post = console, PostId(f"{key}:reply")
        self._live = Live(console=console, transient=True) if console.is_terminal else None
        self._text = self._status = ""

    def parts(self, markdown: str) -> list[str]:
        return [printable(markdown)] if markdown else []

    def use_plain_text(self) -> bool:
        return False

    async def signal(self) -> None:
        self._preview()

    async def set_status(self, status: str) -> None:
        if status != self._status:
            self._status = status
            self._preview()
            if status and not self._live:
                print(f"{printable(status)}…", file=sys.stderr, flush=True)

    async def post(
        self, index: int, text: str, *, final: bool, footer: Footer = NO_FOOTER
    ) -> PostId:
        await self.update(self._post, text, final=final)
        return self._post

    async def update(
        self, post: PostId, text: str, *, final: bool, footer: Footer = NO_FOOTER
    ) -> None:
        if not final:
            self._text = text
            self._preview()
        elif self._live:
            await self.close()
            self._console.print(Markdown(text, hyperlinks=False))
        else:
            print(text, file=self._console.file, flush=True)

    async def find(self, index: int, after: PostId | None) -> PostId | None:
        return None

    async def delete(self, post: PostId) -> None:
        await self.close()

    def ref(self, post: PostId) -> MessageRef:
        return MessageRef(TERMINAL, post)

    async def close(self) -> None:
        if self._live:
            self._live.stop()

    def _preview(self) -> None:
        if self._live:
            text = [Markdown(self._text, hyperlinks=False)] if self._text else []
            status = Text(self._status and f"{printable(self._status)}…", "dim")
            spinner = [Spinner("dots", status)] if self._status or not text else []
            self._live.update(Group(*text, *spinner))
            self._live.start()
