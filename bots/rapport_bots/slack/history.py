"""Read the earlier messages of a thread or a channel, page by page."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from slack_sdk.web.async_slack_response import AsyncSlackResponse

from rapport_bots.platform.client import HistoryMessage, HistoryRange
from rapport_bots.platform.retries import with_retries
from rapport_bots.slack import messages
from rapport_bots.slack.api import Json, SlackApi, paginate
from rapport_bots.slack.directory import SlackDirectory
from rapport_bots.slack.files import with_file_info
from rapport_memory.refs import ThreadRef


async def read_history(
    api: SlackApi, directory: SlackDirectory, thread: ThreadRef, wanted: HistoryRange
) -> list[HistoryMessage]:
    own = (await directory.identity()).bot
    found: dict[str, Json] = {}  # by key, as Slack repeats the root on every page
    async for message in _listed(api, thread, wanted):
        is_wanted = (wanted.after or "") < message["ts"] < wanted.before.key
        if is_wanted and message.get("bot_id") != own and messages.was_said(message):
            found[message["ts"]] = message
        if not thread.key and len(found) >= wanted.limit:  # a channel lists its newest first
            break
    newest_first = sorted(found, key=lambda key: (key == thread.key, key), reverse=True)
    kept = [await with_file_info(api, found[key]) for key in sorted(newest_first[: wanted.limit])]
    return [await messages.history_message(each, thread.channel, directory) for each in kept]


def _listed(api: SlackApi, thread: ThreadRef, wanted: HistoryRange) -> AsyncIterator[Json]:
    async def page(**arguments: Any) -> AsyncSlackResponse:
        return await with_retries(partial(method, **arguments), wanted.longest_wait)

    method = (
        partial(api.conversations_replies, ts=thread.key)
        if thread.key
        else partial(api.conversations_history)
    )
    span: Json = {"latest": wanted.before.key, "oldest": wanted.after}
    return paginate(page, "messages", patience=0, channel=thread.channel, **span)
