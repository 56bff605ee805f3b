"""Looks up who can read each room, which is its kind, and keeps that current."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from rapport_bots.platform.client import CLOCK_SKEW, PlatformClient
from rapport_bots.platform.errors import PermanentError, PlatformError, TransientError
from rapport_memory.db import memberships, rooms
from rapport_memory.db.database import Database
from rapport_memory.local import LOCAL_SPACE
from rapport_memory.records import Account, Room
from rapport_memory.refs import AccountRef, Platform, SpaceRef

log = logging.getLogger(__name__)

FRESH_FOR_A_TURN = timedelta(minutes=1)
FRESH_OTHERWISE = timedelta(hours=1)  # events report most changes at once; this catches the rest
ROOMS_AT_ONCE = 40
TRIES = 3  # of a lookup that a change of readers overtakes
MEMBER_SECONDS = 5


def is_fresh(room: Room) -> bool:
    """Say whether a turn can rely on a room's stored kind."""
    if room.ref.is_direct or room.ref.space == LOCAL_SPACE:
        return True  # their kinds never change
    return bool(
        room.kind and room.checked_at and datetime.now(UTC) - room.checked_at < FRESH_FOR_A_TURN
    )


class RoomKinds:
    def __init__(self, db: Database, clients: Mapping[Platform, PlatformClient]) -> None:
        self._db, self._clients = db, clients
        self._started = datetime.now(UTC) - CLOCK_SKEW  # the clients cache nothing from before
        self._heeded: dict[SpaceRef, set[tuple[AccountRef, datetime]]] = {}

    async def for_turn(self, room: Room, *, force: bool) -> Room:
        """Return a room with its kind now, which is unknown for this turn if the lookup fails."""
        if is_fresh(room) and not force:
            return room
        try:
            return await self.look_up(room)
        except PlatformError as error:
            log.warning("Room %d counts as external for this turn: %s", room.id, error)
            return replace(room, kind=None)

    async def for_command(self, room: Room) -> Room:
        """Do the same where the platform may not be connected, as in the terminal."""
        is_connected = room.ref.space.platform in self._clients
        return await self.for_turn(room, force=False) if is_connected else room

    async def is_member(self, speaker: Account, room: Room) -> bool | None:
        """Ask whether a DM's one reader is a full member of its space. None means no answer."""
        space = room.ref.space
        client = self._clients.get(space.platform)
        if not (room.ref.is_direct and space.key and client):
            return False
        try:
            async with asyncio.timeout(MEMBER_SECONDS):
                return await client.roles_in(space, speaker.ref) is not None
        except (PlatformError, TimeoutError) as error:
            log.warning("Room %d counts as a guest's for this turn: %r", room.id, error)
            return None

    async def refresh(self, platform: Platform) -> None:
        """Look up some of the rooms whose kind is unknown or old."""
        async with self._db.connection() as conn:
            due = await rooms.unchecked(conn, platform, FRESH_OTHERWISE, ROOMS_AT_ONCE)
        for room in due:
            try:
                await self.look_up(room)
            except TransientError:
                return
            except PlatformError:
                continue

    async def look_up(self, room: Room) -> Room:
        """Find a room's kind and store it, unless its readers have changed meanwhile."""
        for _ in range(TRIES):
            async with self._db.connection() as conn:
                changes = await rooms.count_changes(conn, room.id)
            await self._heed_membership_changes(room.ref.space)
            try:
                kind = await self._clients[room.ref.space.platform].room_kind(room.ref)
            except PermanentError:  # the bot can no longer see it, so it may have become private
                async with self._db.connection() as conn:
                    await rooms.set_unknown(conn, room.id)
                raise
            async with self._db.connection() as conn:
                if await rooms.set_kind(conn, room.id, kind, changes):
                    return replace(room, kind=kind)
        raise TransientError("readers_keep_changing")

    async def _heed_membership_changes(self, space: SpaceRef) -> None:
        """Bring this process's client up to date: the listener that was told may be another."""
        async with self._db.connection() as conn:
            changes = await memberships.changes(conn, space, self._started)
        heeded = self._heeded[space] = self._heeded.get(space, set()) & changes
        for account, changed_at in changes - heeded:
            await self._clients[space.platform].roles_in(space, account)
            heeded.add((account, changed_at))
