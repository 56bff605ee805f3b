"""Whom the bot listens to. Anyone may still use `/memory`, to see and erase what is theirs."""

from collections.abc import Mapping

from rapport_bots.access.policy import Policy
from rapport_bots.platform.cards import Caller
from rapport_bots.platform.client import PlatformClient
from rapport_bots.platform.errors import PermanentError
from rapport_bots.registry import traits_of
from rapport_memory.db import access
from rapport_memory.db.database import Database
from rapport_memory.refs import AccountRef, Platform, SpaceRef, ThreadRef

Roles = frozenset[str]


class AccessControl:
    """Applies the operator's allow and block lists, and the blocks that a space's admins set."""

    def __init__(
        self, db: Database, policy: Policy, clients: Mapping[Platform, PlatformClient]
    ) -> None:
        self._db, self._policy, self._clients = db, policy, clients

    async def admits(self, account: AccountRef, thread: ThreadRef, roles: Roles) -> bool:
        """Say whether to answer someone here. A block wins, and each allow list must be met."""
        if thread.platform is Platform.LOCAL:
            return True
        allowed, room = self._policy.allowed, thread.room
        channels = {room.key, thread.channel}
        if channels & self._policy.blocked.channels:
            return False
        if await self._is_denied(account, room.space, roles):
            return False
        if room.is_direct:
            return self._policy.direct_messages and await self._is_allowed_anywhere(account)
        return (
            (not allowed.spaces or room.space.key in allowed.spaces)
            and (not allowed.channels or bool(channels & allowed.channels))
            and self._is_allowed_person(account, roles)
        )

    async def roles_of(self, account: AccountRef, space: SpaceRef) -> Roles:
        """Look up the roles that a message came without, if any rule names a role."""
        if not (self._policy.allowed.roles or self._policy.blocked.roles):
            return frozenset()
        return await self._clients[account.platform].roles_in(space, account) or frozenset()

    async def may_add_fact(self, caller: Caller) -> bool:
        """Say whether someone may store a fact. It is private, so any channel will do."""
        if await self.admits(caller.account, caller.thread, caller.roles):
            return True
        if await self.is_blocked(caller.account, caller.thread.room.space):
            return False
        return await self._is_allowed_anywhere(caller.account)

    async def may_add_note(self, caller: Caller) -> bool:
        """Say whether an admin may store a note. On some platforms anyone can own a space."""
        allowed, blocked = self._policy.allowed, self._policy.blocked
        space = caller.thread.room.space
        if space.platform is Platform.LOCAL:
            return True
        if blocked.names(caller.account) or space.key in blocked.spaces:
            return False
        if allowed.spaces:
            return space.key in allowed.spaces
        if not allowed or not traits_of(space.platform).anyone_can_own_a_space:
            return True
        return await self.admits(caller.account, caller.thread, caller.roles)

    async def is_blocked(self, account: AccountRef, space: SpaceRef) -> bool:
        if self._policy.blocked.names(account):
            return True
        async with self._db.connection() as conn:
            return await access.is_blocked(conn, space, account)

    async def shuts_out(self, account: AccountRef, space: SpaceRef) -> bool:
        """Say whether someone is blocked, by name or by role, so that no fetch may read them."""
        if space.platform is Platform.LOCAL:
            return False
        if await self.is_blocked(account, space):
            return True
        blocked = self._policy.blocked.roles
        return bool(blocked and blocked & await self.roles_of(account, space))

    async def _is_denied(self, account: AccountRef, space: SpaceRef, roles: Roles) -> bool:
        blocked = self._policy.blocked
        return (
            space.key in blocked.spaces
            or bool(roles & blocked.roles)
            or await self.is_blocked(account, space)
        )

    def _is_allowed_person(self, account: AccountRef, roles: Roles) -> bool:
        allowed = self._policy.allowed
        has_list = allowed.people or (allowed.roles and traits_of(account.platform).has_roles)
        return not has_list or allowed.names(account) or bool(roles & allowed.roles)

    async def _is_allowed_anywhere(self, account: AccountRef) -> bool:
        """Say whether the lists admit someone by name, or as a member of a listed space."""
        allowed = self._policy.allowed
        if not allowed or allowed.names(account):
            return True
        if not (allowed.spaces or allowed.channels):
            return self._is_allowed_person(
                account, frozenset()
            )  # no server is known to ask for roles
        async with self._db.connection() as conn:
            keys = allowed.spaces or await access.spaces_of(
                conn, account.platform, allowed.channels
            )
        for key in sorted(keys):
            if await self._is_allowed_in(SpaceRef(account.platform, key), account):
                return True
        return False

    async def _is_allowed_in(self, space: SpaceRef, account: AccountRef) -> bool:
        try:
            roles = await self._clients[account.platform].roles_in(space, account)
        except PermanentError:  # such as the other platform's id
            return False
        return (
            roles is not None
            and self._is_allowed_person(account, roles)
            and not await self._is_denied(account, space, roles)
        )
