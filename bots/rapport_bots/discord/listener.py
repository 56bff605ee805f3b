"""Translate the gateway's events into calls on an `EventSink`."""

from collections.abc import Sequence
from functools import partial

import discord
from aiohttp.web import RouteDef

from rapport_bots.discord import channels, messages
from rapport_bots.discord.catch_up import CatchUp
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
        self._commands = DiscordCommands(client.rest, commands)
        self._gateway = Gateway(config, client.rest, self._route)
        self._queue = KeyedQueue(probe=partial(events.spaces, Platform.DISCORD))
        self._catch_up = CatchUp(client.rest, events)

    @property
    def connected(self) -> bool:
        return self._gateway.connected

    def routes(self) -> list[RouteDef]:
        return []

    async def run(self) -> None:
        try:
            await self._gateway.run()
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
                self._catch_up = CatchUp(self._rest, events)
                add("catch-up", self._catch_up_everywhere)
                add("commands", partial(self._commands.register, data["application"]["id"]))
                add(_SERVERS, partial(self._report_removals, data["guilds"]))
            case "INTERACTION_CREATE":
                add(data["id"], partial(self._commands.answer, data))
            case "MESSAGE_CREATE" if messages.is_from_person(data):
                if not space.key:
                    self._catch_up.note_live(data)
                self._add_for_channel(cache, data, partial(self._receive, cache, data))
            case "MESSAGE_UPDATE" if data.get("edited_timestamp") and messages.is_from_person(data):
                # A link's preview also updates its message, but does not mark it as edited.
                text = _parser(cache, data).text(data)
                self._add_for_channel(
                    cache, data, partial(events.edited, messages.ref_of(data), text)
                )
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

        async def after_catching_up() -> None:
            await self._catch_up.fill(channel)
            await job()

        known = cache.get_channel(int(channel))
        queue_key = str(known.parent_id) if isinstance(known, discord.Thread) else channel
        self._queue.add(queue_key, job if data.get("guild_id") else after_catching_up)

    async def _catch_up_everywhere(self) -> None:
        catch_up = self._catch_up
        for channel in await catch_up.gaps():
            self._queue.add(channel, partial(catch_up.fill, channel))

    async def _report_removals(self, guilds: list[Json]) -> None:
        present = {guild["id"] for guild in guilds}
        for space in await self._events.spaces(Platform.DISCORD):
            if space.key and space.key not in present:
                await self._events.left(space)

    async def _report_joined(self, space: SpaceRef) -> None:
        await self._events.returned(space)
        await self._events.readers_changed(space)  # changes made while away were never sent

    async def _receive(self, cache: discord.Client, message: Json) -> None:
        parser, key = _parser(cache, message), message["channel_id"]
        if guild := message.get("guild_id"):
            known = cache.get_channel(int(key))
            channel = _describe(known) or await self._rest.get(f"/channels/{key}")
            thread = channels.thread_of(guild, channel)
            name = parser.look_up(thread.room.key) or channel["name"]
            incoming = parser.incoming(message, thread, name, _may_open_thread(known))
        else:
            thread = channels.direct_thread(channels.account_of(message["author"]), key)
            incoming = parser.incoming(message, thread)
        if incoming:
            await self._events.received(incoming)


def _parser(cache: discord.Client, message: Json) -> messages.MessageParser:
    bot = str(cache.user and cache.user.id)
    guild = cache.get_guild(int(message.get("guild_id") or 0))
    if guild is None:
        return messages.MessageParser(bot)

    def look_up(key: str) -> str | None:
        named = guild.get_role(int(key)) or guild.get_channel_or_thread(int(key))
        return named.name if named else None

    return messages.MessageParser(
        bot, str(guild.self_role.id) if guild.self_role else None, look_up
    )


def _describe(channel: object) -> Json | None:
    if not isinstance(channel, discord.Thread | discord.abc.GuildChannel):
        return None
    parent = str(channel.parent_id) if isinstance(channel, discord.Thread) else None
    details = {"type": channel.type.value, "name": channel.name, "parent_id": parent}
    return {"id": str(channel.id), **details}


def _may_open_thread(channel: object) -> bool:
    if not isinstance(channel, discord.TextChannel):
        return False
    granted = channel.permissions_for(channel.guild.me)
    return granted.create_public_threads and granted.send_messages_in_threads
