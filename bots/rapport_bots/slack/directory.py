"""Cached lookups of the bot itself, people, channels and who can read them."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeVar

from rapport_bots.platform.errors import PlatformError, TransientError
from rapport_bots.slack.api import Json, SlackApi, paginate
from rapport_bots.slack.manifest import AGENT_SCOPE
from rapport_bots.slack.roster import Roster
from rapport_memory.refs import AccountRef, Platform, RoomKind, SpaceRef

NAME_SECONDS = 600
MAX_SINGLE_LOOKUPS = 50  # of a channel's members, while the roster is being listed
CACHE_SIZE = 10_000
LISTING_PATIENCE = 5  # seconds, where someone waits for an answer
LABEL_TIMEOUT = 2  # Slack waits three seconds for an acknowledgement
CHANNELS_TIMEOUT = 1  # a new guest's channels count as open meanwhile
SHARED_FLAGS = ("is_shared", "is_ext_shared", "is_org_shared", "is_pending_ext_shared")
CLOSED_FLAGS = ("is_private", "is_mpim", "is_im")
SYSTEM_USERS = ("USLACKBOT", "USLACK")  # Slack's own, which it does not mark as bots

T = TypeVar("T")


@dataclass(frozen=True)
class BotIdentity:
    """The bot, and the one workspace that its token is for."""

    team: str
    user: str
    bot: str
    url: str
    is_agent: bool = False  # the app is declared as one, so its threads can have a stop button

    @property
    def space(self) -> SpaceRef:
        return SpaceRef(Platform.SLACK, self.team)

    def account(self, user: str) -> AccountRef:
        """Name a person as this workspace knows them, whichever organisation is their home."""
        return AccountRef(Platform.SLACK, self.team, user)


@dataclass(frozen=True)
class SlackUser:
    name: str
    home: str | None = None
    time_zone: str | None = None
    is_admin: bool = False
    is_outsider: bool = False  # a guest, or of another organisation
    is_active: bool = True
    is_bot: bool = False

    @classmethod
    def read(cls, user: Json, team: str) -> Self:
        """Read Slack's user object, as seen from the workspace `team`."""
        profile = user.get("profile") or {}
        teams = {user.get("team_id"), *(user.get("enterprise_user") or {}).get("teams", ())}
        is_guest = user.get("is_restricted") or user.get("is_ultra_restricted")
        is_outsider = bool(is_guest or team not in teams)
        name = profile.get("display_name") or profile.get("real_name") or user.get("name")
        return cls(
            name=name or user["id"],
            home=user.get("team_id"),
            time_zone=user.get("tz"),
            is_admin=bool(user.get("is_admin") or user.get("is_owner")) and not is_outsider,
            is_outsider=is_outsider,
            is_active=not user.get("deleted"),
            is_bot=bool(user.get("is_bot")) or user["id"] in SYSTEM_USERS,
        )


class Names(Protocol):
    """What writing a message's text takes: a `SlackDirectory`, or the lists of an export."""

    async def identity(self) -> BotIdentity: ...

    async def person(self, user: str) -> SlackUser: ...

    async def channel_label(self, channel: str) -> Json: ...


class TtlCache(Generic[T]):
    """Keeps each value for `NAME_SECONDS`, and drops the oldest when it is full."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[float, T]] = {}

    def get(self, key: str) -> T | None:
        expiry, value = self._entries.get(key, (0, None))
        return value if time.monotonic() < expiry else None

    def put(self, key: str, value: T) -> T:
        self._entries.pop(key, None)
        self._entries[key] = (time.monotonic() + NAME_SECONDS, value)
        if len(self._entries) > CACHE_SIZE:
            del self._entries[next(iter(self._entries))]
        return value


class SlackDirectory:
    """Looks up users and channels.

    Names and labels may be minutes old. What decides who may read or do something is asked afresh.
    """

    def __init__(self, api: SlackApi) -> None:
        self._api = api
        self.me: BotIdentity | None = None
        self.people = TtlCache[SlackUser]()
        self._channels = TtlCache[Json]()
        self.roster = Roster(api, self._widens_audience)
        self._identity_lock = asyncio.Lock()

    async def identity(self) -> BotIdentity:
        async with self._identity_lock:
            if self.me is None:
                me = await self._api.auth_test()
                is_agent = AGENT_SCOPE in me.headers.get("x-oauth-scopes", "")
                self.me = BotIdentity(
                    me["team_id"], me["user_id"], me["bot_id"], me["url"], is_agent
                )
        return self.me

    async def fetch_person(self, user: str) -> SlackUser:
        """Describe someone afresh, bypassing the cache."""
        return await self.update_person((await self._api.users_info(user=user))["user"])

    async def find_person(self, user: str) -> SlackUser:
        """Describe someone from the cache, or else from Slack. Fail if Slack cannot say."""
        return self.people.get(user) or await self.fetch_person(user)

    async def update_person(self, user: Json) -> SlackUser:
        """Cache a user object that Slack has just sent, and return it parsed."""
        person = SlackUser.read(user, (await self.identity()).team)
        await self.roster.put(user)
        return self.people.put(user["id"], person)

    async def person(self, user: str) -> SlackUser:
        """Describe someone, by their id alone if Slack is slow to say more."""
        with suppress(PlatformError, TimeoutError):
            async with asyncio.timeout(LABEL_TIMEOUT):
                return await self.find_person(user)
        return SlackUser(user)

    async def channel(self, channel: str) -> Json:
        """Return Slack's conversation object, which may come from the cache."""
        return self._channels.get(channel) or await self._fetch_channel(channel)

    async def channel_label(self, channel: str) -> Json:
        """Describe a channel, or return nothing if Slack is slow to."""
        with suppress(PlatformError, TimeoutError):
            async with asyncio.timeout(LABEL_TIMEOUT):
                return await self.channel(channel)
        return {}

    async def channel_kind(self, channel: str) -> RoomKind:
        """Look up who can read a channel. One guest among its members makes it external."""
        info = await self._fetch_channel(channel)
        if any(map(info.get, SHARED_FLAGS)) or await self._has_outsider(channel):
            return RoomKind.EXTERNAL
        return RoomKind.CLOSED if any(map(info.get, CLOSED_FLAGS)) else RoomKind.OPEN

    async def is_public(self, channel: str) -> bool:
        """Look up, afresh, whether any full member can read a channel without having joined it."""
        return not any(map((await self._fetch_channel(channel)).get, CLOSED_FLAGS))

    async def has_member(self, channel: str, user: str) -> bool:
        members = self._api.conversations_members
        listed = paginate(members, "members", patience=LISTING_PATIENCE, channel=channel)
        return user in [each async for each in listed]

    async def channels_named(self, name_or_id: str) -> list[Json]:
        """Look among the channels that the bot is in, since it can read no others."""
        joined, types = self._api.users_conversations, "public_channel,private_channel"
        return [
            each
            async for each in paginate(joined, "channels", patience=LISTING_PATIENCE, types=types)
            if name_or_id.casefold() in (each["id"].casefold(), each["name"].casefold())
        ]

    async def channels_of(self, user: str) -> list[str] | None:
        """List someone's channels, of those that the bot can see, unless Slack is slow to."""
        joined, types = self._api.users_conversations, "public_channel,private_channel"
        with suppress(PlatformError, TimeoutError):
            async with asyncio.timeout(CHANNELS_TIMEOUT):
                listed = paginate(joined, "channels", patience=0, user=user, types=types)
                return [each["id"] async for each in listed]
        return None

    async def _fetch_channel(self, channel: str) -> Json:
        info = (await self._api.conversations_info(channel=channel))["channel"]
        return self._channels.put(channel, info)

    async def _has_outsider(self, channel: str) -> bool:
        await self.roster.refresh()
        unknown = []
        async for user in paginate(self._api.conversations_members, "members", channel=channel):
            if is_outsider := self.roster.get(user):
                return True
            if is_outsider is None:
                unknown.append(user)
        if len(unknown) > MAX_SINGLE_LOOKUPS and self.roster.is_listing:
            raise TransientError("still_listing_members")
        for user in unknown:
            await self.fetch_person(user)
            if self.roster.get(user) is not False:
                return True
        return False

    async def _widens_audience(self, user: Json) -> bool:
        person = SlackUser.read(user, (self.me or await self.identity()).team)
        self.people.put(user["id"], person)  # or a busy channel's authors would take a call each
        return person.is_outsider and person.is_active and not person.is_bot
