"""Whom the bot listens to. Anyone may still use `/memory`, to see and erase what is theirs."""

from collections.abc import Mapping

from bots.platform import Client, Refused
from bots.policy import Policy
from memory.db import access
from memory.db.database import Database
from memory.refs import AccountRef, Platform, SpaceRef, ThreadRef


class Access:
    def __init__(self, db: Database, policy: Policy, clients: Mapping[Platform, Client]) -> None:
        self._db, self._policy, self._clients = db, policy, clients

    async def admits(self, account: AccountRef, thread: ThreadRef, roles: frozenset[str]) -> bool:
        """A block always wins, and each allow list that is set must be met."""
        if thread.platform is Platform.LOCAL:
            return True
        allowed, blocked, room = self._policy.allowed, self._policy.blocked, thread.room
        channels = {room.key, thread.channel}
        if (
            room.space.key in blocked.spaces
            or channels & blocked.channels
            or roles & blocked.roles
            or await self.is_blocked(account, room.space)
        ):
            return False
        if room.is_direct:
            return self._policy.direct_messages and await self._admits_direct(account)
        return (
            (not allowed.spaces or room.space.key in allowed.spaces)
            and (not allowed.channels or bool(channels & allowed.channels))
            and (
                not self._picks_people(account)
                or allowed.names(account)
                or bool(roles & allowed.roles)
            )
        )

    async def is_blocked(self, account: AccountRef, space: SpaceRef) -> bool:
        if self._policy.blocked.names(account):
            return True
        async with self._db.connection() as conn:
            return await access.is_blocked(conn, space, account)

    def _picks_people(self, account: AccountRef) -> bool:
        allowed = self._policy.allowed
        return bool(allowed.people or (allowed.roles and account.platform is Platform.DISCORD))

    async def _admits_direct(self, account: AccountRef) -> bool:
        allowed = self._policy.allowed
        if not allowed or allowed.names(account):
            return True
        if self._picks_people(account) and not (
            allowed.roles and account.platform is Platform.DISCORD
        ):
            return False
        if not (allowed.spaces or allowed.channels):
            return account.platform is Platform.SLACK  # only roles are listed, and a DM shows none
        async with self._db.connection() as conn:
            keys = allowed.spaces or await access.spaces_of(
                conn, account.platform, allowed.channels
            )
        for key in sorted(keys):
            if await self._is_member(SpaceRef(account.platform, key), account):
                return True
        return False

    async def _is_member(self, space: SpaceRef, account: AccountRef) -> bool:
        try:
            is_member = await self._clients[account.platform].is_member(space, account)
        except Refused:  # such as the other platform's id
            return False
        return is_member and not await self.is_blocked(account, space)
