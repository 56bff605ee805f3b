"""Complete a message with what discord.py's cache, or else the API, knows of its channel."""

from dataclasses import replace
from functools import partial

import discord

from rapport_bots.discord import channels, messages
from rapport_bots.discord.rest import Json, RestClient
from rapport_bots.platform.backlog import ConversationRef
from rapport_bots.platform.events import IncomingMessage


async def channel_of(cache: discord.Client, rest: RestClient, key: str) -> Json:
    """Describe a channel, thread or DM. Only a DM has no `guild_id`."""
    described: Json = _cached(cache, key) or await rest.get(f"/channels/{key}")
    return described


def _cached(cache: discord.Client, key: str) -> Json | None:
    known = cache.get_channel(int(key or 0))
    if not isinstance(known, discord.Thread | discord.abc.GuildChannel):
        return None
    parent = str(known.parent_id) if isinstance(known, discord.Thread) else None
    details = {"type": known.type.value, "name": known.name, "parent_id": parent}
    return {"id": key, "guild_id": str(known.guild.id), **details}


def _with_overwrites(guild: discord.Guild, cache: discord.Client, key: str) -> Json | None:
    known = guild.get_channel_or_thread(int(key or 0))
    if not (known and (described := _cached(cache, key))):
        return None
    given = {} if isinstance(known, discord.Thread) else known.overwrites
    pairs = ((str(whom.id), *each.pair()) for whom, each in given.items())
    listed = [{"id": id, "allow": allow.value, "deny": deny.value} for id, allow, deny in pairs]
    return described | {"permission_overwrites": listed}


def conversation_of(channel: Json) -> ConversationRef:
    if guild := channel.get("guild_id"):
        return ConversationRef.of(channels.thread_of(guild, channel))
    return ConversationRef(channel["id"])


def incoming(cache: discord.Client, message: Json, channel: Json) -> IncomingMessage | None:
    """Translate a person's message, from the gateway or from the API."""
    guild = channel.get("guild_id")
    parser = parser_for(cache, guild)
    if guild:
        thread = channels.thread_of(guild, channel)
        name = (_cached(cache, thread.room.key) or channel)["name"]
        may_open_thread = _may_open_thread(cache, channel["id"])
        found = parser.incoming(message, thread, name, may_open_thread, channel["name"])
    else:
        thread = channels.direct_thread(channels.account_of(message["author"]), channel["id"])
        found = parser.incoming(message, thread)
    if found and guild and "member" not in message:  # the API leaves it out
        found = replace(found, roles=None)
    return found and replace(found, edited_at=messages.edited_at(message))


def parser_for(cache: discord.Client, guild_id: str | None) -> messages.MessageParser:
    bot = str(cache.user and cache.user.id)
    guild = cache.get_guild(int(guild_id or 0))
    if guild is None:
        return messages.MessageParser(bot)

    def role_name(key: str) -> str | None:
        return role.name if (role := guild.get_role(int(key))) else None

    own_role = str(guild.self_role.id) if guild.self_role else None
    return messages.MessageParser(bot, own_role, role_name, partial(_with_overwrites, guild, cache))


def _may_open_thread(cache: discord.Client, key: str) -> bool:
    channel = cache.get_channel(int(key))
    if not isinstance(channel, discord.TextChannel):
        return False
    granted = channel.permissions_for(channel.guild.me)
    return granted.create_public_threads and granted.send_messages_in_threads
