"""How the platforms name people, places and messages."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from rapport_memory.errors import RapportError

TERMINAL = "terminal"  # the channel of every thread held there
UNPROMPTED = "unprompted:"  # begins the key of a turn that no platform message began


class Platform(StrEnum):
    SLACK = "slack"
    DISCORD = "discord"
    LOCAL = "local"


class RoomKind(StrEnum):
    """Who can read a room."""

    DIRECT = "direct"  # one person and the bot
    OPEN = "open"  # every member of the space, its history too
    CLOSED = "closed"  # any other channel, private thread or group DM
    NO_HISTORY = "no_history"  # closed, and some of its readers cannot read what was said earlier
    EXTERNAL = "external"  # has guests, or is shared with another organisation

    @property
    def published(self) -> "RoomKind":
        """The kind as exports and the operator's tools know it."""
        return RoomKind.CLOSED if self is RoomKind.NO_HISTORY else self


@dataclass(frozen=True)
class SpaceRef:
    """A Slack workspace or a Discord server. Discord's DMs and the terminal have the key ""."""

    platform: Platform
    key: str = ""

    def __str__(self) -> str:
        return f"{self.platform}:{self.key}"

    @classmethod
    def parse(cls, name: str) -> Self:
        platform, _, key = name.partition(":")
        return cls(Platform(platform), key)


@dataclass(frozen=True)
class AccountRef:
    """One person on one platform: a memory namespace. Only Slack has tenants."""

    platform: Platform
    tenant: str
    user: str

    def __str__(self) -> str:
        if self.platform is Platform.LOCAL:
            return self.user
        return ":".join(filter(None, (self.platform, self.tenant, self.user)))

    @classmethod
    def parse(cls, name: str) -> Self:
        """Read a local name, `slack:TEAM:USER` or `discord:USER`."""
        match name.split(":"):
            case ["slack", team, user] if team and user:
                return cls(Platform.SLACK, team, user)
            case ["discord", user] if user:
                return cls(Platform.DISCORD, "", user)
            case [first, *rest] if name.strip() and not (rest and first in ("slack", "discord")):
                return cls(Platform.LOCAL, "", name)
        raise RapportError("That is not a user. Give a name, slack:TEAM:USER or discord:USER.")


@dataclass(frozen=True)
class RoomRef:
    """A DM, or a channel with its public threads. A channel's key is its id."""

    space: SpaceRef
    key: str

    @classmethod
    def direct(cls, account: AccountRef) -> Self:
        """Name a DM after its person, so that it is known before any message is sent there."""
        return cls(SpaceRef(account.platform, account.tenant), f"@{account.user}")

    @property
    def is_direct(self) -> bool:
        return self.key.startswith("@")

    @property
    def is_channel(self) -> bool:
        """Whether it is neither a DM nor the room that holds a space's notes."""
        return not self.key.startswith(("@", "#"))


@dataclass(frozen=True)
class ThreadRef:
    """One conversation.

    `channel` is the DM or channel that it hangs from. `key` is Slack's root `ts` or Discord's
    thread id, and "" for the channel's own running conversation.
    """

    room: RoomRef
    channel: str
    key: str = ""

    @property
    def platform(self) -> Platform:
        """Where it takes place. In the terminal, the operator can act as anyone, in their DM."""
        return Platform.LOCAL if self.channel == TERMINAL else self.room.space.platform


@dataclass(frozen=True)
class MessageRef:
    """A message as its platform addresses it. In a Discord thread, `channel` is that thread."""

    channel: str
    key: str

    @property
    def is_unprompted(self) -> bool:
        """Whether it stands for no message of the platform's, and must not be sent there."""
        return self.key.startswith(UNPROMPTED)
