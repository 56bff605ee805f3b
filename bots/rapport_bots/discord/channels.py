"""Map Discord's servers, channels and threads to spaces, rooms and threads."""

from collections.abc import Callable, Sequence

from discord import ChannelType, Permissions

from rapport_bots.discord.permissions import ChannelAccess
from rapport_bots.discord.rest import Json
from rapport_memory.refs import AccountRef, Platform, RoomKind, RoomRef, SpaceRef, ThreadRef

_THREADS = (ChannelType.public_thread.value, ChannelType.news_thread.value)
_OBFUSCATED = 1 << 17
_FORUMS = (ChannelType.forum.value, ChannelType.media.value)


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
    if is_private_thread(channel):
        return ThreadRef(RoomRef(space, channel["id"]), channel["parent_id"], channel["id"])
    return ThreadRef(RoomRef(space, channel["id"]), channel["id"])


def room_kind(guild: str, channel: Json, roles: Sequence[Json], open_role: str | None) -> RoomKind:
    """Call a channel open if every member can read all of it, or every holder of `open_role`.

    One member or role that is shut out closes it, and so does an age restriction: what is said in
    an open room may be used in front of anyone in the server.
    """
    # Names need not be unique, so every role of that name has to pass.
    usual = (roles_named(open_role, roles) if open_role else []) or [guild]
    access = ChannelAccess(guild, channel, roles)
    if any(map(access.hides_history, usual)):
        return RoomKind.NO_HISTORY
    is_open = all(map(access.admits_all, usual)) and not channel.get("nsfw")
    return RoomKind.OPEN if is_open else RoomKind.CLOSED


def name_in(here: str, mentioned: str, described: Callable[[str], Json | None]) -> str | None:
    """Give a mentioned channel's name, unless it is hidden from some of those who are `here`."""
    if not (channel := described(mentioned)):
        return None
    there, present = _let_in(mentioned, described), _let_in(here, described)
    return channel["name"] if there is None or (present is not None and present <= there) else None


def _let_in(key: str, described: Callable[[str], Json | None]) -> set[str] | None:
    """List the roles and members that a private channel lets in. None: it is not private."""
    channel = described(key) or {"type": None}
    if channel["type"] in _THREADS:
        return _let_in(channel["parent_id"], described)
    if is_private_thread(channel) or (overwrites := channel.get("permission_overwrites")) is None:
        return {key}  # who is in it is not known
    view = Permissions.view_channel.flag
    if not any(
        each["id"] == channel["guild_id"] and int(each["deny"]) & view for each in overwrites
    ):
        return None
    return {each["id"] for each in overwrites if int(each["allow"]) & view} or {key}


def is_private_thread(channel: Json) -> bool:
    return bool(channel["type"] == ChannelType.private_thread.value)


def is_forum(channel: Json) -> bool:
    """Say whether a channel has only threads, and no messages of its own."""
    return channel["type"] in _FORUMS


def is_readable(channel: Json) -> bool:
    """Tell a listed channel from a category, and from one that is hidden from the bot."""
    is_hidden = (channel.get("flags") or 0) & _OBFUSCATED
    return not is_hidden and channel["type"] != ChannelType.category.value


def has_threads(channel: Json) -> bool:
    return channel["type"] in (ChannelType.text.value, ChannelType.news.value, *_FORUMS)


def roles_named(name_or_id: str, roles: Sequence[Json]) -> list[str]:
    return [role["id"] for role in roles if name_or_id in (role["id"], role["name"])]
