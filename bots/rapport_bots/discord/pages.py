"""One page of a period of a channel or thread.

A channel's pages are its messages, then its active threads, then its archived ones. So a cursor is
a message's id, `THREADS`, or `ARCHIVED` with the time to go back from.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from discord.utils import snowflake_time, time_snowflake

from rapport_bots.discord import channels
from rapport_bots.discord.directory import DiscordDirectory
from rapport_bots.discord.history import HistoryReader
from rapport_bots.discord.renderer import PAGE
from rapport_bots.discord.rest import ErrorCode, Json
from rapport_bots.platform.errors import PermanentError, suppress_codes
from rapport_bots.platform.pages import ActiveThread, ChannelPeriod, HistoryPage
from rapport_memory.refs import ThreadRef

THREADS, ARCHIVED = "threads", "archived:"


async def archived_threads(
    get: Callable[..., Awaitable[Any]], channel: str | int, since: datetime, before: str = ""
) -> tuple[list[Json], str]:
    """List some public threads, the last archived first, and the next `before`, if any."""
    end = {"before": before} if before else {}
    page = await get(f"/channels/{channel}/threads/archived/public", limit=PAGE, **end)
    if not (page["has_more"] and page["threads"]):
        return page["threads"], ""
    before = page["threads"][-1]["thread_metadata"]["archive_timestamp"]
    return page["threads"], "" if datetime.fromisoformat(before) < since else before


@dataclass(frozen=True)
class DiscordPages:
    directory: DiscordDirectory
    thread: ThreadRef
    period: ChannelPeriod

    async def read(self, cursor: str) -> HistoryPage:
        if self.thread.key:
            with suppress_codes(ErrorCode.UNKNOWN_CHANNEL):
                return await self._messages(cursor, afterwards=None)
            return HistoryPage(self.thread)
        rest, channel = self.directory.rest, self.thread.channel
        if cursor.isdigit():
            return await self._messages(cursor, afterwards=THREADS)
        if cursor.startswith(ARCHIVED):
            before = cursor.removeprefix(ARCHIVED)
            found, before = await archived_threads(rest.get, channel, self.period.since, before)
            return self._threads(found, ARCHIVED + before if before else None)
        if not cursor:
            described = await rest.get(f"/channels/{channel}")
            if not channels.is_forum(described):
                has_threads = channels.has_threads(described)
                return await self._messages("", afterwards=THREADS if has_threads else None)
        active = await rest.get(f"/guilds/{self.thread.room.space.key}/threads/active")
        return self._threads(active["threads"], ARCHIVED)

    async def _messages(self, cursor: str, afterwards: str | None) -> HistoryPage:
        rest, thread = self.directory.rest, self.thread
        start, end = time_snowflake(self.period.since), time_snowflake(self.period.until, high=True)
        path = f"/channels/{thread.key or thread.channel}/messages"
        size = min(self.period.page_size or PAGE, PAGE)
        shown = await rest.get(path, before=cursor or end, limit=size)
        # Without Read Message History, Discord lists nothing, as if nothing had been said.
        if not (shown or await self.directory.can_read(thread.room, await rest.bot_id())):
            raise PermanentError("no_history")
        shown.sort(key=lambda each: int(each["id"]))
        has_more = len(shown) == size and int(shown[0]["id"]) > start
        reader = HistoryReader(rest, thread, longest_wait=0)
        is_older = thread.key and not cursor and int(thread.key) < start
        earlier = await reader.translate(await reader.root()) if is_older else []
        said = await reader.translate([each for each in shown if int(each["id"]) >= start])
        if earlier and earlier[0].ref.channel == thread.key:  # a forum's post
            earlier = await reader.with_title(earlier)
        elif said and said[0].ref.key == thread.key:
            said = await reader.with_title(said)
        return HistoryPage(
            thread,
            said,
            shown[0]["id"] if has_more else afterwards,
            reached=snowflake_time(int(shown[0]["id"])) if has_more else self.period.since,
            root=next(iter(earlier), None),
        )

    def _threads(self, listed: Sequence[Json], cursor: str | None) -> HistoryPage:
        """Pick this channel's public threads: a server's list has private ones too."""
        found = [
            ActiveThread(each["id"], snowflake_time(int(each.get("last_message_id") or 0)))
            for each in listed
            if each["parent_id"] == self.thread.channel and not channels.is_private_thread(each)
            if snowflake_time(int(each["id"])) <= self.period.until
        ]
        active = [each for each in found if each.last_said_at >= self.period.since]
        return HistoryPage(self.thread, (), cursor, active, self.period.since)
