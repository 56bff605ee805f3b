"""Translate the gateway's events into calls on an `EventSink`."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime, timedelta
from functools import partial

import discord
from aiohttp.web import RouteDef

from rapport_bots.concurrency import race
from rapport_bots.discord import channels, messages, translation
from rapport_bots.discord.backlog import DiscordBacklog
from rapport_bots.discord.client import DiscordClient
from rapport_bots.discord.commands import DiscordCommands
from rapport_bots.discord.config import DiscordConfig
from rapport_bots.discord.gateway import Gateway
from rapport_bots.discord.keyed_queue import Job, KeyedQueue
from rapport_bots.discord.rest import Json
from rapport_bots.platform.cards import CommandHandler
from rapport_bots.platform.events import EventSink
from rapport_memory.refs import MessageRef, Platform, RoomRef, SpaceRef

GRACE_SECONDS = 5
JUST_EDITED = timedelta(minutes=10)  # pinning a message also updates it, with its old edit's time
_SERVERS = "servers"  # one queue key, so that joining and leaving keep their order


class DiscordListener:
    """Discord's `Listener`. `_route` lists the events that it handles."""

    def __init__(
        self,
        config: DiscordConfig,
        client: DiscordClient,
        events: EventSink,
        commands: Sequence[CommandHandler],
    ) -> None:
        self._rest = client.rest
        self._events = events
        self._commands = DiscordCommands(client.rest, commands, events)
        self._gateway = Gateway(config, client.rest, self._route)
        self._queue = KeyedQueue(probe=partial(events.spaces, Platform.DISCORD))
        backlog = DiscordBacklog(client.rest, self._gateway, events)
        self._catch_up = events.catch_up(Platform.DISCORD, backlog)

    @property
    def connected(self) -> bool:
        return self._gateway.connected

    def routes(self) -> list[RouteDef]:
        return []

    async def run(self) -> None:
        try:
            await race(self._gateway.run(), self._catch_up.run())
        finally:
            await self._queue.close(GRACE_SECONDS)

    def _route(self, cache: discord.Client, event: str, data: Json) -> None:
        """Queue what an event calls for. Nothing here waits, so events keep their order."""
        add, events = self._queue.add, self._events
        space = channels.space_of(data.get("guild_id") or "")
        # Removing a file need not mark its message as edited.
        if event == "MESSAGE_UPDATE" and "attachments" in data and messages.is_from_person(data):
            left = messages.ref_of(data), messages.attachments_of(data)
            self._add_for_channel(cache, data, partial(events.files_changed, *left))
        match event:
            case "READY":
                self._catch_up.connected()
                add("commands", partial(self._commands.register, data["application"]["id"]))
                add(_SERVERS, partial(self._report_removals, data["guilds"]))
            case "INTERACTION_CREATE":
                add(data["id"], partial(self._commands.answer, data))
            case "MESSAGE_CREATE" if messages.is_from_person(data):
                self._add_for_channel(cache, data, partial(self._receive, cache, data))
            case "MESSAGE_UPDATE" if data.get("edited_timestamp") and messages.is_from_person(data):
                # A link's preview also updates its message, but does not mark it as edited.
                is_fresh = datetime.now(UTC) - JUST_EDITED < (
                    messages.edited_at(data) or messages.said_at(data)
                )
                self._add_for_channel(cache, data, partial(self._edit, cache, data, is_fresh))
            case "MESSAGE_DELETE" | "MESSAGE_DELETE_BULK":
                keys = data["ids"] if "ids" in data else [data["id"]]
                refs = [MessageRef(data["channel_id"], key) for key in keys]
                self._add_for_channel(cache, data, partial(events.deleted, refs))
            case "CHANNEL_DELETE" | "THREAD_DELETE" if space.key:
                queue_key = channels.thread_of(space.key, data).channel
                add(queue_key, partial(events.channel_deleted, space, data["id"]))
            case "CHANNEL_UPDATE" if space.key:
                add(data["id"], partial(events.readers_changed, RoomRef(space, data["id"])))
            case "GUILD_ROLE_CREATE" | "GUILD_ROLE_UPDATE" | "GUILD_ROLE_DELETE":
                add(_SERVERS, partial(events.readers_changed, space))
            case "GUILD_CREATE" if not data.get("unavailable"):
                add(_SERVERS, partial(self._report_joined, channels.space_of(data["id"])))
            case "GUILD_DELETE" if not data.get("unavailable"):  # else it is only an outage
                add(_SERVERS, partial(events.left, channels.space_of(data["id"])))

    def _add_for_channel(self, cache: discord.Client, data: Json, job: Job) -> None:
        """Queue a job behind its channel's others. A thread shares its channel's queue."""
        channel = data["channel_id"]
        known = cache.get_channel(int(channel))
        self._queue.add(str(known.parent_id) if isinstance(known, discord.Thread) else channel, job)

    async def _report_removals(self, guilds: list[Json]) -> None:
        present = {guild["id"] for guild in guilds}
        for space in await self._events.spaces(Platform.DISCORD):
            if space.key and space.key not in present:
                await self._events.left(space)

    async def _report_joined(self, space: SpaceRef) -> None:
        await self._events.returned(space)
        await self._events.readers_changed(space)  # changes made while away were never sent

    async def _receive(self, cache: discord.Client, message: Json) -> None:
        channel = await self._channel_of(cache, message)
        async with self._in_order(channel, messages.ref_of(message)):
            if incoming := translation.incoming(cache, message, channel):
                await self._events.received(incoming)

    async def _edit(self, cache: discord.Client, message: Json, is_fresh: bool) -> None:
        channel = await self._channel_of(cache, message)
        text = translation.parser_for(cache, message.get("guild_id")).text(message)
        async with self._in_order(channel):
            await self._events.edited(messages.ref_of(message), text)
            incoming = translation.incoming(cache, message, channel) if is_fresh else None
            if incoming and incoming.addressed:
                await self._events.received(incoming)

    async def _channel_of(self, cache: discord.Client, message: Json) -> Json:
        key = message["channel_id"]
        if not (guild := message.get("guild_id")):
            return {"id": key}
        return await translation.channel_of(cache, self._rest, key) | {"guild_id": guild}

    def _in_order(
        self, channel: Json, new: MessageRef | None = None
    ) -> AbstractAsyncContextManager[None]:
        conversation = translation.conversation_of(channel)
        return self._catch_up.live(conversation, new, is_listed="guild_id" in channel)
