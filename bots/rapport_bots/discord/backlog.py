"""What Discord's history shows of a time when no gateway session was open."""

import math
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import groupby, islice
from typing import Any

import discord
from discord.utils import time_snowflake

from rapport_bots.discord import messages, translation
from rapport_bots.discord.gateway import Gateway
from rapport_bots.discord.pages import archived_threads
from rapport_bots.discord.renderer import PAGE, is_answer
from rapport_bots.discord.rest import ErrorCode, Json, RestClient
from rapport_bots.platform.backlog import ConversationRef, Gap, Listing, MessageState
from rapport_bots.platform.errors import PermanentError
from rapport_bots.platform.events import EventSink, IncomingMessage
from rapport_memory.refs import MessageRef, ThreadRef

SOONEST_ARCHIVED = timedelta(hours=1)  # of quiet, after which Discord may archive a thread
MAX_OPENED = 100  # DMs in one scan; Discord refuses a bot that opens many


class DiscordBacklog:
    """Discord's `Backlog`. A server says where there is news, but a bot cannot list its DMs."""

    pace = 0.1  # 10 of the 50 requests a second
    may_fall_silent = False

    def __init__(self, rest: RestClient, gateway: Gateway, events: EventSink) -> None:
        self._rest, self._gateway, self._events = rest, gateway, events
        self._callers: dict[str, None] = {}  # who was found calling the bot in a server

    @property
    def bookmark(self) -> str:
        return self._gateway.bookmark

    async def conversations(self, gap: Gap) -> AsyncIterator[ConversationRef]:
        """A first DM is found by resuming the last session, or by opening its writer's DM."""
        cache = await self._gateway.loaded_cache()
        for channel in await self._gateway.direct_channels_after(gap.bookmark):
            yield ConversationRef(channel)
        for guild in list(cache.guilds):
            async for conversation in self._in_server(guild, gap.since):
                yield conversation
        for channel in filter(None, gap.people.values()):
            yield ConversationRef(channel)
        known = {person.user: channel for person, channel in gap.people.items()}
        others = (user for user in self._callers | known if user.isdigit() and not known.get(user))
        for user in list(islice(others, MAX_OPENED)):
            try:
                body = {"recipient_id": user}
                opened = await self._rest.call(
                    "POST", "/users/@me/channels", body, max_wait=math.inf
                )
            except PermanentError as refusal:
                if str(refusal) == ErrorCode.TOO_MANY_DMS:
                    break
                continue
            if _is_after(opened.get("last_message_id"), gap.since):
                yield ConversationRef(opened["id"])
        self._callers.clear()

    async def read(self, conversation: ConversationRef, since: datetime) -> Listing:
        key, cache = conversation.key or conversation.channel, await self._gateway.cache()
        if isinstance(cache.get_channel(int(key)), discord.ForumChannel):
            return Listing()  # it has only threads
        shown: list[Json] = []
        while len(shown) % PAGE == 0 and not (shown and messages.said_at(shown[-1]) < since):
            end = {"before": shown[-1]["id"]} if shown else {}
            if not (page := await self._get(f"/channels/{key}/messages", limit=PAGE, **end)):
                break
            shown += sorted(page, key=lambda each: -int(each["id"]))
        bot, threads, posts = await self._rest.bot_id(), [], {}
        for message in reversed(shown):
            is_own = message["author"]["id"] == bot
            if is_own and is_answer(message, in_thread=bool(conversation.key)):
                posts[conversation] = messages.said_at(message)
            if thread := message.get("thread"):
                below = ConversationRef(key, thread["id"])
                threads += [below] if _is_after(thread.get("last_message_id"), since) else []
                if thread.get("owner_id") == bot:
                    posts[below] = messages.said_at(message)
        recent = [m for m in shown if (messages.edited_at(m) or messages.said_at(m)) > since]
        found = await self._translate(key, recent[::-1])
        self._callers |= {
            each.author.user: None
            for each in found
            if each.addressed and not each.thread.room.is_direct
        }
        return Listing(found, threads, posts)

    async def look_up(
        self, thread: ThreadRef, refs: Collection[MessageRef], since: datetime
    ) -> Mapping[MessageRef, MessageState | None]:
        """A thread's root, and a reply for which no thread could be opened, are in its channel."""
        states: dict[MessageRef, MessageState | None] = {}
        in_order = sorted(refs, key=lambda ref: (ref.channel, int(ref.key)))
        for channel, group in groupby(in_order, lambda ref: ref.channel):
            try:
                shown = await self._fetch(channel, [int(ref.key) for ref in group])
            except PermanentError as refusal:
                if str(refusal) == ErrorCode.UNKNOWN_CHANNEL and not thread.room.is_direct:
                    await self._events.channel_deleted(thread.room.space, channel)
                continue  # otherwise the bot may no longer look
            changed = [m for m in shown.values() if m and (messages.edited_at(m) or since) > since]
            edits = {each.ref: each for each in await self._translate(channel, changed)}
            for key, message in shown.items():
                ref = MessageRef(channel, str(key))
                files = messages.attachments_of(message) if message else ()
                states[ref] = MessageState(edits.get(ref), files) if message else None
        return states

    async def _in_server(
        self, guild: discord.Guild, since: datetime
    ) -> AsyncIterator[ConversationRef]:
        readable = {each.id: each for each in guild.channels if _can_read(each)}
        for channel in readable.values():
            if _is_after(getattr(channel, "last_message_id", None), since):
                yield ConversationRef(str(channel.id))
        for thread in guild.threads:
            if thread.parent_id in readable and _is_after(thread.last_message_id, since):
                yield ConversationRef(str(thread.parent_id), str(thread.id))
        if datetime.now(UTC) - since < SOONEST_ARCHIVED:
            return
        for channel in readable.values():
            if isinstance(channel, discord.TextChannel | discord.ForumChannel):
                for archived in await self._archived(channel, since):
                    if _is_after(archived.get("last_message_id"), since):
                        yield ConversationRef(str(channel.id), archived["id"])

    async def _archived(self, channel: discord.abc.GuildChannel, since: datetime) -> list[Json]:
        """List the public threads archived since a time, and the bot's latest private ones."""
        found: list[Json] = []
        path, before = f"/channels/{channel.id}", ""
        with suppress(PermanentError):
            while True:
                listed, before = await archived_threads(self._get, channel.id, since, before)
                found += listed
                if not before:
                    break
            if channel.type is discord.ChannelType.text:
                page = await self._get(f"{path}/users/@me/threads/archived/private", limit=PAGE)
                found += page["threads"]
        return found

    async def _fetch(self, channel: str, keys: list[int]) -> dict[int, Json | None]:
        """Fetch messages by their ids, in rising order. None stands for one that was deleted."""
        path, shown, reached = f"/channels/{channel}/messages", {}, -1.0
        found: dict[int, Json | None] = {}
        for key in keys:
            if key > reached:
                page = await self._get(path, after=key - 1, limit=PAGE)
                shown = {int(each["id"]): each for each in page}
                reached = max(shown) if len(shown) == PAGE else math.inf
            try:
                # Absence proves nothing: without Read Message History, every page is empty.
                found[key] = shown.get(key) or await self._get(f"{path}/{key}")
            except PermanentError as refusal:
                if str(refusal) != ErrorCode.UNKNOWN_MESSAGE:
                    raise
                found[key] = None
        return found

    async def _translate(self, key: str, shown: list[Json]) -> list[IncomingMessage]:
        if not (said := list(filter(messages.is_from_person, shown))):
            return []
        cache = await self._gateway.cache()
        channel = await translation.channel_of(cache, self._rest, key)
        return [*filter(None, (translation.incoming(cache, each, channel) for each in said))]

    async def _get(self, path: str, **query: str | int) -> Any:
        return await self._rest.call("GET", path, query=query, max_wait=math.inf)


def _can_read(channel: discord.abc.GuildChannel) -> bool:
    """Asking where it may not would count towards Discord's limit of refused requests."""
    granted = channel.permissions_for(channel.guild.me)
    needs_connect = isinstance(channel, discord.VoiceChannel | discord.StageChannel)
    may_read = granted.view_channel and granted.read_message_history
    return may_read and (granted.connect or not needs_connect)


def _is_after(message_id: str | int | None, since: datetime) -> bool:
    return int(message_id or 0) >= time_snowflake(since)
