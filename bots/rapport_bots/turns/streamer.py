"""Streams a reply: a typing indicator, interim text at the platform's pace, and the final text."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Self

from rapport_bots.platform.client import ReplyRenderer
from rapport_bots.platform.errors import PermanentError, PlatformError, TransientError
from rapport_bots.turns.posts import Posts

log = logging.getLogger(__name__)

SIGNAL_SECONDS = 7
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.25, 15
REFUSED = "I wrote an answer, but was not allowed to post it (error: {})."

Rewrite = Callable[[str], Awaitable[str]]


class ReplyStreamer:
    """Makes one platform call at a time. Interim text may be skipped; the final one never."""

    def __init__(self, renderer: ReplyRenderer, posts: Posts) -> None:
        self._renderer, self._posts = renderer, posts
        self._text = ""
        self._rewrite: Rewrite | None = None
        self._changed, self._ended = asyncio.Event(), asyncio.Event()
        self._interim: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self._interim:
            self._interim.cancel()
            await asyncio.gather(self._interim, return_exceptions=True)

    def begin(self) -> None:
        """Show a sign of life, and then whatever `show` is given."""
        self._interim = self._interim or asyncio.create_task(self._stream())

    def show(self, text: str, rewrite: Rewrite | None = None) -> None:
        """Take the answer so far. It is rewritten and drawn when the pace allows."""
        if text and text != self._text:
            self._text, self._rewrite = text, rewrite
            self._changed.set()

    async def finish(self, text: str, before_retry: Callable[[], Awaitable[None]]) -> str | None:
        """Deliver the final text, however long that takes. No text takes the reply away.

        A refused text is sent as plain text, or else replaced by a notice. If that is refused too,
        the reply is taken away, and the notice is returned for the asker to get some other way.
        """
        self._ended.set()
        self._changed.set()
        if self._interim:
            await self._interim  # a post in flight has to land, or it would be made twice
        try:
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

    async def offer_in_any_form(
        self, text: str, before_retry: Callable[[], Awaitable[None]]
    ) -> str | None:
        """Deliver a text, if need be as plain text, or return the code that it is refused with."""
        refusal = await self._offer(text, before_retry)
        if refusal and text and self._posts.use_plain_text():
            return await self._offer(text, before_retry)
        return refusal

    async def _offer(self, text: str, before_retry: Callable[[], Awaitable[None]]) -> str | None:
        """Deliver a text, or return the code with which the platform refuses it for good."""
        try:
            await self._deliver(text, before_retry)
        except PermanentError as refusal:
            log.warning("The platform refused a reply: %s", refusal)
            return str(refusal)
        return None

    async def _deliver(self, text: str, before_retry: Callable[[], Awaitable[None]]) -> None:
        wait = FIRST_RETRY_SECONDS
        while True:
            try:
                return await self._posts.draw(text, final=True)
            except TransientError as error:
                log.warning("A reply has to wait: %s", error)
                await asyncio.sleep(max(wait, error.retry_after))
                wait = min(2 * wait, LONGEST_RETRY_SECONDS)
            await before_retry()

    async def _stream(self) -> None:
        while not (self._text or self._ended.is_set()):
            with suppress(PlatformError):
                await self._renderer.signal()
            await _wait(self._changed, SIGNAL_SECONDS)
        while not self._ended.is_set():
            self._changed.clear()
            pause = self._renderer.pace
            try:
                text = await self._rewrite(self._text) if self._rewrite else self._text
                await self._posts.draw(text, final=False)
            except TransientError as error:
                pause = max(pause, error.retry_after)
                self._changed.set()
            except PermanentError:
                return
            await _wait(self._ended, pause)
            await self._changed.wait()


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):  # `wait_for` can lose a cancellation
            await event.wait()
