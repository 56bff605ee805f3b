"""What the operator decides about who is answered, where and how much."""

from dataclasses import dataclass
from datetime import UTC, tzinfo

from rapport_memory.refs import AccountRef
from rapport_memory.team import TeamMemory

# The `/memory` subcommands that can be turned off. Seeing and erasing always stay.
OPTIONAL_COMMANDS = frozenset(
    {"why", "remember", "edit", "pin", "unpin", "pause", "resume", "new", "timezone"}
    | {"share", "unshare", "link", "unlink", "export", "import", "remind"}
)


@dataclass(frozen=True)
class ChannelRules:
    in_thread: bool
    needs_mention: bool
    hears_others: bool


@dataclass(frozen=True)
class AccessList:
    """Platform ids. A person can also be named as `slack:TEAM:USER` or `discord:USER`."""

    spaces: frozenset[str] = frozenset()
    channels: frozenset[str] = frozenset()
    roles: frozenset[str] = frozenset()
    people: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.spaces or self.channels or self.roles or self.people)

    def names(self, account: AccountRef) -> bool:
        return not self.people.isdisjoint((account.user, str(account)))


@dataclass(frozen=True)
class Policy:
    allowed: AccessList = AccessList()
    blocked: AccessList = AccessList()
    direct_messages: bool = True
    in_line: frozenset[str] = frozenset()  # channel ids, or "*" for all, as are the next two
    without_mention: frozenset[str] = frozenset()
    own_words_only: frozenset[str] = frozenset()
    team_memory: bool = True
    disabled_commands: frozenset[str] = frozenset()
    linking: bool = False
    messages_per_minute: int = 0  # 0: no limit, here and in the next two
    tokens_per_day: int = 0
    total_tokens_per_day: int = 0
    zone: tzinfo = UTC  # for people whose platform does not tell theirs
    retention_days: float = 0  # 0: for ever
    images: bool = True
    tools_for_everyone: bool = False  # MCP tools serve guests and external rooms too
    feedback: bool = True
    learned_reaction: str | None = None

    @property
    def team(self) -> TeamMemory:
        return TeamMemory(self.team_memory, self.own_words_only)

    def rules(self, channel: str) -> ChannelRules:
        names = (channel, "*")
        return ChannelRules(
            in_thread=self.in_line.isdisjoint(names),
            needs_mention=self.without_mention.isdisjoint(names),
            hears_others=self.own_words_only.isdisjoint(names),
        )
