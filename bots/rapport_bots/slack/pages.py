"""One page of a period of a channel or thread. Its cursor is a `ts`, since Slack's own expire."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial

from slack_sdk.web.async_slack_response import AsyncSlackResponse

from rapport_bots.platform.client import HistoryMessage
from rapport_bots.platform.errors import suppress_codes
from rapport_bots.platform.pages import ActiveThread, ChannelPeriod, HistoryPage
from rapport_bots.slack import messages
from rapport_bots.slack.api import PAGE, Json, SlackApi, next_cursor
from rapport_bots.slack.directory import SlackDirectory
from rapport_bots.slack.messages import time_of, ts_of
from rapport_memory.refs import ThreadRef


@dataclass(frozen=True)
class SlackPages:
    api: SlackApi
    directory: SlackDirectory
    thread: ThreadRef
    period: ChannelPeriod

    async def read(self, cursor: str) -> HistoryPage:
        if not self.thread.key:
            return await self._top_level(cursor)
        with suppress_codes("thread_not_found"):
            return await self._replies(cursor)
        return HistoryPage(self.thread)

    async def _top_level(self, cursor: str) -> HistoryPage:
        start = self.period.since - self.period.look_back
        since, oldest = ts_of(self.period.since), ts_of(start)
        span: Json = {"oldest": oldest, "latest": cursor or ts_of(self.period.until)}
        shown, has_more = await self._list(partial(self.api.conversations_history, **span))
        said, latest_replies = [], {}
        for ts, message in sorted(shown.items()):
            if (root := message.get("thread_ts", ts)) == ts:
                said += [message] * (ts >= since)
                latest_replies[ts] = message.get("latest_reply", "")
            elif root <= oldest:  # a reply that was also sent here betrays a root out of reach
                latest_replies[root] = ts
        return HistoryPage(
            self.thread,
            await self._translate(said),
            min(shown) if has_more else None,
            [ActiveThread(key, time_of(ts)) for key, ts in latest_replies.items() if ts >= since],
            time_of(min(shown)) if has_more else start,
        )

    async def _replies(self, cursor: str) -> HistoryPage:
        key, since = self.thread.key, ts_of(self.period.since)
        span: Json = {"ts": key, "oldest": cursor or since, "latest": ts_of(self.period.until)}
        shown, has_more = await self._list(partial(self.api.conversations_replies, **span))
        root = shown.pop(key, None)  # Slack repeats it on every page
        earlier = await self._translate([root] if root and key < since and not cursor else [])
        said = await self._translate(shown[ts] for ts in sorted(shown))
        following = max(shown) if has_more else None
        return HistoryPage(self.thread, said, following, root=next(iter(earlier), None))

    async def _list(
        self, method: Callable[..., Awaitable[AsyncSlackResponse]]
    ) -> tuple[dict[str, Json], bool]:
        """Fetch the first page that has something to go on from, and say whether more follow."""
        cursor, size = None, self.period.page_size or PAGE
        while True:
            page = await method(channel=self.thread.channel, limit=size, cursor=cursor)
            shown = {message["ts"]: message for message in page["messages"]}
            if not (cursor := next_cursor(page)) or shown.keys() - {self.thread.key}:
                return shown, bool(cursor)

    async def _translate(self, shown: Iterable[Json]) -> list[HistoryMessage]:
        own = (await self.directory.identity()).bot
        return [
            await messages.history_message(each, self.thread.channel, self.directory)
            for each in shown
            if each.get("bot_id") != own and messages.was_said(each)
        ]
