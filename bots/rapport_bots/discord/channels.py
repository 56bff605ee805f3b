"""Map Discord's servers, channels and threads to spaces, rooms and threads."""

from collections.abc import Sequence

from discord import ChannelType, Permissions

from rapport_bots.discord.rest import Json
from rapport_memory.refs import AccountRef, Platform, RoomKind, RoomRef, SpaceRef, ThreadRef

_THREADS = (ChannelType.public_thread.value, ChannelType.news_thread.value)
_MEMBER_OVERWRITE = 1


def account_of(user: Json) -> AccountRef:
    return AccountRef(Platform.DISCORD, "", user["id"])


def space_of(guild: str) -> SpaceRef:
    return SpaceRef(Platform.DISCORD, guild)


def direct_thread(account: AccountRef, channel: str) -> ThreadRef:
    return ThreadRef(RoomRef.direct(account), channel)


def thread_of(guild: str, channel: Json) -> ThreadRef:
    """Name the conversation of a server's channel or thread, from its id, type and parent."""
    space = space_of(guild)
    if channel["type"] in _THREADS:
        return ThreadRef(RoomRef(space, channel["parent_id"]), channel["parent_id"], channel["id"])
    if channel["type"] == ChannelType.private_thread.value:
        return ThreadRef(RoomRef(space, channel["id"]), channel["parent_id"], channel["id"])
    return ThreadRef(RoomRef(space, channel["id"]), channel["id"])


def room_kind(guild: str, channel: Json, roles: Sequence[Json], open_role: str | None) -> RoomKind:
    """Call a channel open if every member can see it, or every holder of `open_role`.

    One member or role that is shut out closes it: what is said in an open room may be used in
    front of anyone in the server.
    """
    if channel["type"] == ChannelType.private_thread.value:
        return RoomKind.CLOSED
    named = roles_named(open_role, roles) if open_role else []
    # Names need not be unique, so every role of that name has to pass.
    passes = all(_all_can_see(guild, channel, roles, role) for role in named or [guild])
    return RoomKind.OPEN if passes else RoomKind.CLOSED


def roles_named(name_or_id: str, roles: Sequence[Json]) -> list[str]:
    return [role["id"] for role in roles if name_or_id in (role["id"], role["name"])]


def _all_can_see(everyone: str, channel: Json, roles: Sequence[Json], holding: str) -> bool:
    def sees(bits: str) -> bool:
        return Permissions(int(bits)).view_channel

    overwrites = channel.get("permission_overwrites", [])
    allowed = {each["id"] for each in overwrites if sees(each["allow"])}
    denied = [each for each in overwrites if sees(each["deny"]) and each["id"] not in allowed]
    if any(each["type"] == _MEMBER_OVERWRITE for each in denied):
        return False
    if holding != everyone and holding in allowed:  # one role's allow beats every role's deny
        return True
    granted = any(sees(role["permissions"]) for role in roles if role["id"] in (everyone, holding))
    return not denied and (granted or everyone in allowed)
