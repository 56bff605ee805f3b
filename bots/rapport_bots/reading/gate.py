"""Finds the channel that a turn asks for, and looks up what the audience rule needs to know."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

from rapport_bots.access.control import AccessControl
from rapport_bots.access.room_kinds import RoomKinds
from rapport_bots.platform.client import PlatformClient
from rapport_bots.platform.errors import PlatformError
from rapport_bots.platform.pages import ChannelSource, NamedChannel
from rapport_bots.reading.stored import StoredChannels
from rapport_memory.db import rooms
from rapport_memory.db.audience_rule import may_read_channel
from rapport_memory.db.database import Database
from rapport_memory.records import Audience
from rapport_memory.refs import TERMINAL, Platform, RoomRef, ThreadRef

log = logging.getLogger(__name__)


def top_level(room: RoomRef) -> ThreadRef:
    return ThreadRef(room, TERMINAL if room.space.platform is Platform.LOCAL else room.key)


def whole_room(thread: ThreadRef) -> ThreadRef:
    """Name where the reading of a thread's room begins. A private thread is a room by itself."""
    return thread if thread.key == thread.room.key else replace(thread, key="")


@dataclass(frozen=True)
class ChannelGate:
    db: Database
    clients: Mapping[Platform, PlatformClient]
    access: AccessControl
    room_kinds: RoomKinds

    def source(self, platform: Platform) -> ChannelSource:
        return StoredChannels(self.db) if platform is Platform.LOCAL else self.clients[platform]

    async def find(self, audience: Audience, here: ThreadRef, name: str) -> list[NamedChannel]:
        """List the channels of a name or id that an audience may have read to it."""
        source, space = self.source(here.platform), here.room.space
        named = await source.find_channels(space, audience.speaker.ref, name)
        return [each for each in named if await self.allows(audience, top_level(each.room))]

    async def allows(self, audience: Audience, channel: ThreadRef) -> bool:
        """Ask afresh. A lookup that fails is a no: any other answer would betray the channel."""
        if channel.room == audience.room.ref:
            return may_read_channel(audience, audience.room, speaker_can_read=True)
        speaker, ref = audience.speaker.ref, channel.room
        try:
            roles = await self.access.roles_of(speaker, ref.space)
            if not await self.access.admits(speaker, channel, roles):
                return False
            async with self.db.connection() as conn:
                room = await rooms.ensure(conn, ref)
            if not audience.is_direct:
                room = await self.room_kinds.for_turn(room, force=channel.channel != TERMINAL)
                return may_read_channel(audience, room, speaker_can_read=False)
            can_read = await self.source(channel.platform).can_read(ref, speaker)
        except PlatformError as error:
            log.warning("Channel %s is not read, as a lookup failed: %s", ref.key, error)
            return False
        return may_read_channel(audience, room, speaker_can_read=can_read)
