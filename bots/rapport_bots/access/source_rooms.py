"""Keeps the kinds of the rooms that memories come from current, for the turns that use them.

Events report most changes at once. This catches those that were missed, by looking up only the
rooms that a prompt draws on. One that cannot be looked up is withheld until it can.
"""

import asyncio
import logging
import time
from collections import defaultdict, deque
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from weakref import WeakValueDictionary

from rapport_bots.access.room_kinds import FRESH_OTHERWISE, RoomKinds
from rapport_bots.platform.errors import PermanentError, PlatformError
from rapport_memory.db import rooms
from rapport_memory.db.database import Database
from rapport_memory.ids import RoomId
from rapport_memory.local import LOCAL_SPACE
from rapport_memory.records import Room
from rapport_memory.refs import RoomKind, SpaceRef

log = logging.getLogger(__name__)

FRESH_FOR_A_SOURCE = timedelta(minutes=5)
TRUSTED_AT_MOST = 2 * FRESH_OTHERWISE  # where the lookups of this minute are spent
LOOKUPS_A_MINUTE = 20  # in one space. Slack allows 50, and turns need some for their own rooms.
UNKNOWN_AT_ONCE = 5
LOOKUP_SECONDS = 3
MINUTE = 60


class SourceRooms:
    def __init__(self, db: Database, room_kinds: RoomKinds) -> None:
        self._db, self._room_kinds = db, room_kinds
        self._looked_up_at: dict[SpaceRef, deque[float]] = defaultdict(deque)
        self._failed_at: dict[SpaceRef, float] = {}
        self._locks = WeakValueDictionary[RoomId, asyncio.Lock]()

    async def look_up_unknown(self, space: SpaceRef) -> bool:
        """Look up the rooms that gave to team memory and await a lookup. Say whether any remain."""
        async with self._db.connection() as conn:
            unknown = await rooms.awaited_by_team(conn, space, UNKNOWN_AT_ONCE)
        has_just_failed = time.monotonic() < self._failed_at.get(space, -MINUTE) + MINUTE
        if not unknown or has_just_failed:
            return bool(unknown)
        await asyncio.gather(*map(self._look_up, unknown))
        async with self._db.connection() as conn:
            return bool(await rooms.awaited_by_team(conn, space, 1))

    async def refresh(self, space: SpaceRef, ids: Collection[RoomId]) -> None:
        """Store what holds now for those of these rooms that are the space's, and may be open."""
        if space == LOCAL_SPACE or not ids:
            return
        async with self._db.connection() as conn:
            found = (await rooms.get_many(conn, ids)).values()
        due = [room for room in found if room.ref.space == space and _is_due(room)]
        await asyncio.gather(*map(self._look_up, due))

    async def _look_up(self, room: Room) -> None:
        space = room.ref.space
        try:
            async with (
                asyncio.timeout(LOOKUP_SECONDS),
                self._locks.setdefault(room.id, asyncio.Lock()),
            ):
                async with self._db.connection() as conn:  # another turn may have been first
                    now = await rooms.find(conn, room.ref)
                    if not (now and _is_due(now)):
                        return None
                    if not self._may_spend(space):
                        return await rooms.withhold(conn, space, TRUSTED_AT_MOST)
                await self._room_kinds.look_up(now)
        except PermanentError as error:  # it is stored as unknown
            log.warning("What was said in room %d is withheld: %s", room.id, error)
        except (PlatformError, TimeoutError) as error:
            log.warning("What was said in room %d is withheld for now: %r", room.id, error)
            self._failed_at[space] = time.monotonic()
            async with self._db.connection() as conn:
                await rooms.withhold(conn, room.ref, FRESH_FOR_A_SOURCE)

    def _may_spend(self, space: SpaceRef) -> bool:
        recent, now = self._looked_up_at[space], time.monotonic()
        while recent and recent[0] < now - MINUTE:
            recent.popleft()
        if has_room := len(recent) < LOOKUPS_A_MINUTE:
            recent.append(now)
        return has_room


def _is_due(room: Room) -> bool:
    if not room.ref.is_channel:
        return False
    if room.checked_at is None:
        return room.kind in (None, RoomKind.OPEN)
    return room.kind is RoomKind.OPEN and datetime.now(UTC) - room.checked_at > FRESH_FOR_A_SOURCE
