"""Show on Slack that an answer is under way."""

import time
from contextlib import suppress

from rapport_bots.platform.errors import PermanentError
from rapport_bots.slack.api import SlackApi
from rapport_bots.slack.directory import SlackDirectory
from rapport_memory.refs import MessageRef, ThreadRef

STATUS_SECONDS = 60  # Slack drops a status after two minutes
TYPING_REACTION = "eyes"


class SlackStatus:
    """Sets a thread's status or, where Slack has none, reacts to the question.

    An agent's session is also marked as processing, which gives the thread Slack's stop button.
    """

    def __init__(
        self,
        api: SlackApi,
        directory: SlackDirectory,
        thread: ThreadRef,
        question: MessageRef | None,
    ) -> None:
        self._api, self._directory = api, directory
        self._channel, self._root = thread.channel, thread.key
        self._question = question if question and question.channel == thread.channel else None
        self.has_line = bool(thread.key)  # until Slack refuses one
        self.needs_clearing = False
        self._text, self._set_at = "", 0.0
        self._is_processing = self._has_reacted = False

    async def show(self, doing: str) -> None:
        """Show something like "Reading a file", or with "", nothing."""
        text = doing and f"is {doing[0].lower()}{doing[1:]}…"
        if text == self._text and (not text or time.monotonic() - self._set_at < STATUS_SECONDS):
            return
        self.needs_clearing = True
        await self._set_line(text)
        if text and not (self.has_line or self._has_reacted):
            await self._react(True)
        self._text, self._set_at = text, time.monotonic()
        if text and not self._is_processing:
            await self._set_session(True)

    def note_post(self) -> None:
        """Slack clears the status when the app posts."""
        self._text = ""

    async def clear(self) -> None:
        if self.needs_clearing:
            await self._set_session(False)  # first: left alone, it would last an hour
            await self._set_line("")
            if not self.has_line:
                await self._react(False)
            self.needs_clearing, self._text = False, ""

    async def _set_line(self, text: str) -> None:
        if self.has_line:
            try:
                await self._api.assistant_threads_setStatus(
                    channel_id=self._channel, thread_ts=self._root, status=text
                )
            except PermanentError:
                self.has_line = False

    async def _react(self, shown: bool) -> None:
        if self._question:
            react = self._api.reactions_add if shown else self._api.reactions_remove
            with suppress(PermanentError):  # no reply should fail for want of a sign
                await react(
                    channel=self._channel, timestamp=self._question.key, name=TYPING_REACTION
                )
        self._has_reacted = shown

    async def _set_session(self, is_processing: bool) -> None:
        if self._root and (await self._directory.identity()).is_agent:
            with suppress(PermanentError):
                await self._api.agents_sessions_setStatus(
                    channel_id=self._channel,
                    thread_ts=self._root,
                    status="processing" if is_processing else "active",
                )
        self._is_processing = is_processing
