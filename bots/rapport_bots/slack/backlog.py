"""What Slack's history shows of a time when no events were heard."""

import math
from collections.abc import AsyncIterator, Collection, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from itertools import zip_longest

from rapport_bots.platform.backlog import LOOK_BACK, ConversationRef, Gap, Listing, MessageState
from rapport_bots.platform.errors import PermanentError
from rapport_bots.platform.events import IncomingMessage
from rapport_bots.slack import messages
from rapport_bots.slack.api import Json, SlackApi, paginate
from rapport_bots.slack.directory import SlackDirectory
from rapport_bots.slack.events import translate, with_transcripts
from rapport_bots.slack.messages import time_of, ts_of
from rapport_bots.slack.renderer import is_answer
from rapport_memory.refs import MessageRef, ThreadRef

TYPES = "public_channel,private_channel,mpim,im"


class SlackBacklog:
    """Slack's `Backlog`. Nothing says where there is news, so it reads every conversation."""

    pace = 2.0  # 30 of the 50 calls a minute
    may_fall_silent = True  # Slack switches an app's events off when too many fail
    bookmark = ""

    def __init__(self, api: SlackApi, directory: SlackDirectory) -> None:
        self._api, self._directory = api, directory

    async def conversations(self, gap: Gap) -> AsyncIterator[ConversationRef]:
        listed = paginate(
            self._api.users_conversations,
            "channels",
            patience=math.inf,
            types=TYPES,
            exclude_archived=True,
        )
        channels = {channel["id"]: channel async for channel in listed}
        used = {thread.channel: rank for rank, thread in reversed(list(enumerate(gap.threads)))}

        def urgency(key: str) -> tuple[bool, float, bool]:
            is_new = channels[key].get("created", 0) >= int(gap.since.timestamp())
            return not is_new, used.get(key, math.inf), bool(channels[key].get("is_im"))

        for key in sorted(channels, key=urgency):
            yield ConversationRef(key)
        oldest_root = ts_of(datetime.now(UTC) - LOOK_BACK)
        for thread in gap.threads:
            if thread.channel in channels and "" < thread.key < oldest_root:
                yield ConversationRef.of(thread)

    async def read(self, conversation: ConversationRef, since: datetime) -> Listing:
        """Read far back at a top level: a thread's news shows only on its root."""
        channel, root, oldest = conversation.channel, conversation.key, ts_of(since)
        shown = await self._list(channel, root, ts_of(datetime.now(UTC) - LOOK_BACK))
        bot = (await self._directory.identity()).user
        found, threads, posts = [], [], {}
        for ts, message in sorted(shown.items()):
            thread = ConversationRef(channel, message.get("thread_ts", ""))
            if not root and max(message.get("latest_reply", ""), ts) > oldest and thread.key:
                threads.append(thread)
            if not root and bot in message.get("reply_users", ()):
                posts[thread] = time_of(ts)
            if (thread.key if thread.key != ts else "") != root:
                continue  # a thread's own root, or a reply that was also sent to the channel
            if message.get("user") == bot and is_answer(message):
                posts[conversation] = time_of(ts)
            elif max(ts, _edited(message)) > oldest:
                found.append(await self._translate(channel, message))
        return Listing([*filter(None, found)], [*dict.fromkeys(reversed(threads))], posts)

    async def look_up(
        self, thread: ThreadRef, refs: Collection[MessageRef], since: datetime
    ) -> Mapping[MessageRef, MessageState | None]:
        """Slack's retention and its free plan also hide messages, but always the oldest.

        So one that is absent was deleted only if something older is there, or the very next one.
        A thread is as old as its root, without which Slack may show none of it.
        """
        stored = sorted(refs, key=lambda ref: ref.key)
        shown = await self._list(thread.channel, thread.key, stored[0].key)
        absent = [ref for ref in stored if ref.key not in shown]
        states: dict[MessageRef, MessageState | None] = {}
        oldest = min(shown, default="~")
        if absent and await self._reaches_before(thread.channel, thread.key or absent[0].key):
            oldest = ""
        for ref, following in zip_longest(stored, stored[1:]):
            if (message := shown.get(ref.key)) and message.get("subtype") != "tombstone":
                is_edited = _edited(message) > ts_of(since)
                edited = await self._translate(thread.channel, message) if is_edited else None
                if edited:
                    text = await with_transcripts(edited.text, message, self._api)
                    files = tuple(file for file in edited.attachments if not file.is_voice)
                    edited = replace(edited, text=text, attachments=files)
                states[ref] = MessageState(edited, messages.attachments_of(message))
            elif message or oldest < ref.key or (following and following.key in shown):
                states[ref] = None
        return states

    async def _reaches_before(self, channel: str, ts: str) -> bool:
        page = await self._api.conversations_history(channel=channel, latest=ts, limit=1)
        return bool(page["messages"])

    async def _list(self, channel: str, root: str, oldest: str = "0") -> dict[str, Json]:
        """Fetch a whole thread, or a top level from a time on. Deletions show only as absence."""
        span: Json = {"channel": channel, "include_all_metadata": True, "patience": math.inf}
        if root:
            listed = paginate(self._api.conversations_replies, "messages", ts=root, **span)
        else:
            span |= {"oldest": oldest, "inclusive": True}
            listed = paginate(self._api.conversations_history, "messages", **span)
        try:
            return {message["ts"]: message async for message in listed}
        except PermanentError as refusal:
            if str(refusal) != "thread_not_found":
                raise
            return {}

    async def _translate(self, channel: str, message: Json) -> IncomingMessage | None:
        """Add what an event would have said of the channel, or a DM would be taken for one."""
        if not await messages.is_from_person(message, self._directory):
            return None
        info = await self._directory.channel(channel)
        kind = "im" if info.get("is_im") else "group" if info.get("is_private") else "channel"
        event = message | {"channel": channel, "channel_type": kind}
        is_shared = bool(info.get("is_ext_shared"))
        return await translate(event, self._api, self._directory, is_shared=is_shared)


def _edited(message: Json) -> str:
    return str(message.get("edited", {}).get("ts", ""))
