"""Which channels Discord has, and who may read them. All of it is asked afresh."""

from dataclasses import dataclass

from rapport_bots.discord import channels
from rapport_bots.discord.permissions import ChannelAccess
from rapport_bots.discord.rest import ErrorCode, Json, RestClient
from rapport_bots.platform.errors import suppress_codes
from rapport_memory.refs import RoomRef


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

    async def governing(self, room: RoomRef) -> Json:
        """Fetch the channel whose permissions hold in a room. A private thread has its parent's."""
        channel: Json = await self.rest.get(f"/channels/{room.key}")
        if channels.is_private_thread(channel):
            channel = await self.rest.get(f"/channels/{channel['parent_id']}")
        return channel
