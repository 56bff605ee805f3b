"""Streams a reply: a status, interim text at the platform's pace, and the final text."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Self

from rapport_bots.platform.client import ReplyRenderer
from rapport_bots.platform.errors import (
    PermanentError,
    PlatformError,
    StreamStopped,
    TransientError,
)
from rapport_bots.platform.footer import NO_FOOTER, Footer
from rapport_bots.turns.posts import Posts
from rapport_memory.models.errors import ModelError

log = logging.getLogger(__name__)

SIGNAL_SECONDS = 7
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.25, 15
REFUSED = "I wrote an answer, but was not allowed to post it (error: {})."
THINKING = "Thinking"

Callback = Callable[[], Awaitable[None]]
Rewrite = Callable[[str], Awaitable[str]]


class ReplyStreamer:
    """Makes one platform call at a time. Interim text may be skipped; the final one never."""

    def __init__(
        self,
        renderer: ReplyRenderer,
        posts: Posts,
        while_writing: Footer,
        on_interruption: Callable[[], Awaitable[bool]],
    ) -> None:
        """`on_interruption` says whether a press of the platform's stop button is to be obeyed."""
        self._renderer, self._posts = renderer, posts
        self._while_writing, self._on_interruption = while_writing, on_interruption
        self._text = self._status = ""
        self._rewrite: Rewrite | None = None
        self._when_shown: Callback | None = None
        self._changed, self._ended = asyncio.Event(), asyncio.Event()
        self._interim: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        if self._interim:
            self._interim.cancel()
            await asyncio.gather(self._interim, return_exceptions=True)
        if isinstance(error, ModelError):  # the terminal prints it, with no final text
            await self._renderer.close()

    def begin(self) -> None:
        """Show a sign of life, and then whatever `show` is given."""
        self._interim = self._interim or asyncio.create_task(self._stream())

    def show(self, text: str, rewrite: Rewrite, when_shown: Callback) -> None:
        """Take the answer so far, which ends any status. It is rewritten and drawn at the pace."""
        if text and text != self._text:
            self._text, self._status = text, ""
            self._rewrite, self._when_shown = rewrite, when_shown
            self._changed.set()

    def set_status(self, status: str) -> None:
        self._status = status
        self._changed.set()

    async def end_interim(self) -> None:
        """Draw no more interim text. A post in flight has to land, or it would be made twice."""
        self._ended.set()
        self._changed.set()
        if self._interim:
            await self._interim

    async def finish(
        self, text: str, before_retry: Callback, footer: Footer = NO_FOOTER
    ) -> str | None:
        """Deliver the final text, however long that takes. No text takes the reply away.

        A refused text is sent without its footer, as plain text, or else replaced by a notice. If
        that is refused too, the reply is taken away, and the notice is returned for the asker to
        get some other way.
        """
        await self.end_interim()
        try:
            if footer != NO_FOOTER and not await self._offer(text, before_retry, footer):
                return None
            refusal = await self.offer_in_any_form(text, before_retry)
            if not (refusal and text):
                return None
            if not await self._offer(notice := REFUSED.format(refusal), before_retry):
                return None
            await self._offer("", before_retry)  # half an answer must not pass for the whole
            return notice
        finally:
            with suppress(PlatformError):
                await self._renderer.close()

    async def offer_in_any_form(self, text: str, before_retry: Callback) -> str | None:
        """Deliver a text, if need be as plain text, or return the code that it is refused with."""
        refusal = await self._offer(text, before_retry)
        if refusal and text and self._posts.use_plain_text():
            return await self._offer(text, before_retry)
        return refusal

    async def _offer(
        self, text: str, before_retry: Callback, footer: Footer = NO_FOOTER
    ) -> str | None:
        """Deliver a text, or return the code with which the platform refuses it for good."""
        wait = FIRST_RETRY_SECONDS
        while True:
            try:
                await self._posts.draw(text, final=True, footer=footer)
                return None
            except PermanentError as refusal:
                log.warning("The platform refused a reply: %s", refusal)
                return str(refusal)
            except StreamStopped:
                await self._on_interruption()
            except TransientError as error:
                log.warning("A reply has to wait: %s", error)
                await asyncio.sleep(max(wait, error.retry_after))
                wait = min(2 * wait, LONGEST_RETRY_SECONDS)
            await before_retry()

    async def _stream(self) -> None:
        while not (self._text or self._status or self._ended.is_set()):
            with suppress(PlatformError):
                await self._renderer.signal()
            await _wait(self._changed, SIGNAL_SECONDS)
            if not (self._changed.is_set() or self._renderer.has_status_line):
                self._status = THINKING  # so that a slow model has a Stop button too
        while not self._ended.is_set():
            self._changed.clear()
            pause = self._renderer.pace
            try:
                await self._draw()
            except StreamStopped:
                if await self._on_interruption():
                    return
                self._changed.set()
            except TransientError as error:
                pause = max(pause, error.retry_after)
                self._changed.set()
            except PermanentError:
                return
            await _wait(self._ended, pause)
            await _wait(self._changed, SIGNAL_SECONDS)

    async def _draw(self) -> None:
        text, status, when_shown = self._text, self._status, self._when_shown
        text = await self._rewrite(text) if self._rewrite else text
        footer = self._while_writing
        if not self._renderer.has_status_line:
            footer = replace(footer, status=status)
        if await self._posts.draw(text, final=False, footer=footer) and when_shown:
            await when_shown()
            if self._when_shown is when_shown:
                self._when_shown = None
        with suppress(PlatformError):
            await self._renderer.set_status(status)  # last, since a post may clear it


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):  # `wait_for` can lose a cancellation
            await event.wait()
