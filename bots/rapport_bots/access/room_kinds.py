"""Looks up who can read each room, which is its kind, and keeps that current."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from rapport_bots.platform.client import PlatformClient
from rapport_bots.platform.errors import PlatformError, TransientError
from rapport_memory.db import rooms
from rapport_memory.db.database import Database
from rapport_memory.local import LOCAL_SPACE
from rapport_memory.records import Room
from rapport_memory.refs import Platform

log = logging.getLogger(__name__)

FRESH_FOR_A_TURN = timedelta(minutes=1)
FRESH_OTHERWISE = timedelta(hours=1)  # events report most changes at once; this catches the rest
ROOMS_AT_ONCE = 40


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

    async def for_turn(self, room: Room, *, force: bool) -> Room:
        """Return a room with its kind now, which is unknown for this turn if the lookup fails."""
        if is_fresh(room) and not force:
            return room
        try:
            return await self._look_up(room)
        except PlatformError as error:
            log.warning("Room %d counts as external for this turn: %s", room.id, error)
            return replace(room, kind=None)

    async def refresh(self, platform: Platform) -> None:
        """Look up some of the rooms whose kind is unknown or old."""
        async with self._db.connection() as conn:
            due = await rooms.unchecked(conn, platform, FRESH_OTHERWISE, ROOMS_AT_ONCE)
        for room in due:
            try:
                await self._look_up(room)
            except TransientError:
                return
            except PlatformError:  # the bot can no longer see it, so it may have become private
                async with self._db.connection() as conn:
                    await rooms.set_unknown(conn, room.id)

    async def _look_up(self, room: Room) -> Room:
        kind = await self._clients[room.ref.space.platform].room_kind(room.ref)
        async with self._db.connection() as conn:
            await rooms.set_kind(conn, room.id, kind)
        return replace(room, kind=kind)
