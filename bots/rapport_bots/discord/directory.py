"""Which channels Discord has, and who may read them. All of it is asked afresh."""

import asyncio
from dataclasses import dataclass

from rapport_bots.discord import channels
from rapport_bots.discord.permissions import ChannelAccess
from rapport_bots.discord.rest import ErrorCode, Json, RestClient
from rapport_bots.platform.errors import suppress_codes
from rapport_bots.platform.pages import NamedChannel
from rapport_memory.refs import RoomRef

SERVERS_AT_ONCE = 10
MOST_SERVERS = 200  # that a DM's channel is looked for in: one page of Discord's list


@dataclass(frozen=True)
class DiscordDirectory:
    rest: RestClient

    async def roles_in(self, server: str, user: str) -> frozenset[str] | None:
        if not (server.isdigit() and user.isdigit()):
            return None
        with suppress_codes(
            ErrorCode.UNKNOWN_MEMBER, ErrorCode.UNKNOWN_USER, ErrorCode.UNKNOWN_GUILD
        ):
            return frozenset((await self.rest.get(f"/guilds/{server}/members/{user}"))["roles"])
        return None

    async def can_read(self, room: RoomRef, user: str) -> bool:
        """Say whether someone may read a channel's history, or that of a thread's channel."""
        server = room.space.key
        if (held := await self.roles_in(server, user)) is None:
            return False
        guild = await self.rest.get(f"/guilds/{server}")
        access = ChannelAccess(server, await self.governing(room), guild["roles"])
        return user == guild["owner_id"] or access.admits(user, held)

    async def channels_named(self, server: str, user: str, name_or_id: str) -> list[NamedChannel]:
        """Look in a server, or with none, in each one that the bot shares with a user."""
        if server:
            return await self._named_in({"id": server, "name": ""}, name_or_id)
        at_once = asyncio.Semaphore(SERVERS_AT_ONCE)

        async def if_shared(guild: Json) -> list[NamedChannel]:
            async with at_once:
                is_member = await self.roles_in(guild["id"], user) is not None
                return await self._named_in(guild, name_or_id) if is_member else []

        guilds = await self.rest.get("/users/@me/guilds", limit=MOST_SERVERS)
        return [each for found in await asyncio.gather(*map(if_shared, guilds)) for each in found]

    async def _named_in(self, guild: Json, name_or_id: str) -> list[NamedChannel]:
        listed = await self.rest.get(f"/guilds/{guild['id']}/channels")
        names = {each["id"]: each["name"] for each in listed}
        return [
            NamedChannel(
                RoomRef(channels.space_of(guild["id"]), each["id"]),
                each["name"],
                ", ".join(filter(None, [guild["name"], names.get(each.get("parent_id"))])),
            )
            for each in listed
            if name_or_id.casefold() in (each["id"], each["name"].casefold())
            if channels.is_readable(each)
        ]

    async def governing(self, room: RoomRef) -> Json:
        """Fetch the channel whose permissions hold in a room. A private thread has its parent's."""
        channel: Json = await self.rest.get(f"/channels/{room.key}")
        if channels.is_private_thread(channel):
            channel = await self.rest.get(f"/channels/{channel['parent_id']}")
        return channel
