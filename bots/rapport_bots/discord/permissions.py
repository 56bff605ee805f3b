"""What the members of a Discord server can read in a channel, whichever roles they hold."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_

from discord import ChannelType, Permissions

from rapport_bots.discord.rest import Json

_VIEW, _CONNECT = Permissions.view_channel.flag, Permissions.connect.flag
_HISTORY, _ADMIN = Permissions.read_message_history.flag, Permissions.administrator.flag
_VOICE = (ChannelType.voice.value, ChannelType.stage_voice.value)
_MEMBER_OVERWRITE = 1

Overwrite = tuple[int, int]  # the bits allowed, and those denied
_NONE: Overwrite = (0, 0)


class ChannelAccess:
    """Discord's sum of permissions, for anyone who might exist: the bot cannot list members."""

    def __init__(self, everyone: str, channel: Json, roles: Sequence[Json]) -> None:
        self._everyone = everyone
        self._to_read = _VIEW | (_CONNECT if channel["type"] in _VOICE else 0)
        self._granted = {role["id"]: int(role["permissions"]) for role in roles}
        self._bots = {role["id"] for role in roles if "bot_id" in (role.get("tags") or {})}
        self._of_roles: dict[str, Overwrite] = {}
        self._of_members: dict[str, Overwrite] = {}
        for each in channel.get("permission_overwrites", []):
            bits = int(each["allow"]), int(each["deny"])
            if each["type"] == _MEMBER_OVERWRITE:
                self._of_members[each["id"]] = bits
            else:
                self._of_roles[each["id"]] = bits

    def admits(self, member: str, held: Iterable[str]) -> bool:
        """Say whether one member, who holds these roles, can read the channel and its history."""
        held, needed = list(held), self._to_read | _HISTORY
        if any(self._granted.get(role, 0) & _ADMIN for role in (self._everyone, *held)):
            return True
        return _apply(self._sum(held, 0), [self._of_members.get(member, _NONE)]) & needed == needed

    def admits_all(self, role: str) -> bool:
        """Say whether every holder of a role can read the channel and its history."""
        needed = self._to_read | _HISTORY
        holdings = ([role, other] for other in [role, *self._of_roles])
        return all(bits & needed == needed for bits in self._sums(holdings))

    def hides_history(self, usual_role: str) -> bool:
        """Say whether someone could read new messages there, and not earlier ones.

        That takes at most one role that lets them in and one that denies the history. All are
        taken to have what `usual_role` grants across the server.
        """
        people = [r for r, bits in self._granted.items() if not (r in self._bots or bits & _ADMIN)]
        denying = [r for r in people if self._of_roles.get(r, _NONE)[1] & _HISTORY]
        holdings = ([role, other] for role in people for other in [role, *denying])
        sums = self._sums(holdings, self._granted.get(usual_role, 0))
        return any(bits & (self._to_read | _HISTORY) == self._to_read for bits in sums)

    def _sums(self, holdings: Iterable[list[str]], granted: int = 0) -> set[int]:
        """Work out the permissions for each list of roles, under each member's own overwrite."""
        by_roles = {self._sum(held, granted) & (self._to_read | _HISTORY) for held in holdings}
        owns = {_NONE, *self._of_members.values()}
        return {_apply(bits, [own]) for bits in by_roles for own in owns}

    def _sum(self, held: list[str], granted: int) -> int:
        bits = reduce(or_, (self._granted.get(r, 0) for r in (self._everyone, *held)), granted)
        bits = _apply(bits, [self._of_roles.get(self._everyone, _NONE)])
        return _apply(bits, [self._of_roles.get(r, _NONE) for r in held if r != self._everyone])


def _apply(bits: int, overwrites: Sequence[Overwrite]) -> int:
    """Apply one layer of overwrites, in which any allow beats every deny."""
    for _, denied in overwrites:
        bits &= ~denied
    for allowed, _ in overwrites:
        bits |= allowed
    return bits
