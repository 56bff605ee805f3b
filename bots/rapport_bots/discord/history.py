"""Read the earlier messages of a thread or a channel, page by page."""

from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from rapport_bots.discord import messages
from rapport_bots.discord.renderer import PAGE
from rapport_bots.discord.rest import Json, RestClient
from rapport_bots.platform.client import HistoryMessage, HistoryRange
from rapport_bots.platform.errors import PermanentError
from rapport_bots.platform.retries import with_retries
from rapport_memory.refs import ThreadRef


@dataclass(frozen=True)
class HistoryReader:
    rest: RestClient
    thread: ThreadRef
    longest_wait: float  # seconds, for one rate limit to pass

    async def read(self, wanted: HistoryRange, *, has_content_intent: bool) -> list[HistoryMessage]:
        own = await self.rest.bot_id()
        is_from_start = bool(self.thread.key) and not wanted.after
        root = [each for each in await self.root() if _was_said(each, own)] if is_from_start else []
        latest: list[Json] = []
        async for message in self._newest_first(wanted):
            if len(root) + len(latest) >= wanted.limit:
                break
            if message["id"] != self.thread.key and _was_said(message, own):
                latest.append(message)
        found = root + latest[::-1]
        read = await self.translate(found)
        if len(read) < len(found) and not has_content_intent:
            raise PermanentError("no_content_intent")
        return await self.with_title(read) if read and is_from_start else read

    async def translate(self, shown: list[Json]) -> list[HistoryMessage]:
        """Read the messages that someone other than the bot said, and that are not blank."""
        own = await self.rest.bot_id()
        said = [each for each in shown if _was_said(each, own)]
        return list(filter(None, map((await self._parser(said)).history_message, said)))

    async def _newest_first(self, wanted: HistoryRange) -> AsyncIterator[Json]:
        path = f"/channels/{self.thread.key or self.thread.channel}/messages"
        end, after = int(wanted.before.key), int(wanted.after or 0)
        # Without Read Message History, Discord lists nothing. Asking for the last one too shows it.
        if not (page := await self._get(path, before=end + 1, limit=PAGE)):
            raise PermanentError("no_history")
        while True:
            page.sort(key=lambda each: -int(each["id"]))
            for message in page:
                if after < int(message["id"]) < end:
                    yield message
            if len(page) < PAGE or int(page[-1]["id"]) <= after:
                return
            page = await self._get(path, before=page[-1]["id"], limit=PAGE)

    async def root(self) -> list[Json]:
        """Fetch the message a thread began with: in its channel, or in a forum, inside itself."""
        for channel in (self.thread.channel, self.thread.key):
            with suppress(PermanentError):
                return [await self._get(f"/channels/{channel}/messages/{self.thread.key}")]
        return []

    async def with_title(self, read: list[HistoryMessage]) -> list[HistoryMessage]:
        """Add the thread's name to its first message.

        Not one that the bot gave it: that repeats a question, which may have been forgotten since.
        """
        first, channel = read[0], await self._get(f"/channels/{self.thread.key}")
        own = await self.rest.bot_id()
        if channel.get("owner_id") == own or first.text.startswith(channel["name"]):
            return read
        title = messages.title_of(channel["name"])
        return [replace(first, quotes=(title, *first.quotes)), *read[1:]]

    async def _parser(self, found: list[Json]) -> messages.MessageParser:
        thread, server = self.thread, self.thread.room.space.key

        async def listed(sigil: str, what: str) -> list[Json]:
            is_mentioned = server and any(sigil in str(each) for each in found)
            return list(await self._get(f"/guilds/{server}/{what}")) if is_mentioned else []

        roles = {each["id"]: each["name"] for each in await listed("<@&", "roles")}
        known = {each["id"]: each | {"guild_id": server} for each in await listed("<#", "channels")}
        if thread.key and thread.room.key in known:  # a public thread has its channel's readers
            known[thread.key] = known[thread.room.key] | {"name": ""}
        return messages.MessageParser(await self.rest.bot_id(), None, roles.get, known.get)

    async def _get(self, path: str, **query: str | int) -> Any:
        return await with_retries(partial(self.rest.get, path, **query), self.longest_wait)


def _was_said(message: Json, own: str) -> bool:
    is_content = messages.is_spoken(message) or messages.is_app_output(message)
    return is_content and message["author"]["id"] != own
