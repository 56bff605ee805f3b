"""Fetch a followed channel's past, a page at a time. Each is stored with the position after it."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Never
from uuid import UUID, uuid4

from rapport_bots.access.control import AccessControl
from rapport_bots.access.policy import Policy
from rapport_bots.access.room_kinds import RoomKinds
from rapport_bots.catch_up.scan import describe
from rapport_bots.platform.client import PlatformClient
from rapport_bots.platform.errors import PermanentError, TransientError
from rapport_bots.platform.pages import ChannelPeriod, ChannelPosition, HistoryPage
from rapport_bots.registry import traits_of
from rapport_memory.db import follows, rooms, talk
from rapport_memory.db.database import Database, DatabaseDown
from rapport_memory.db.follows import Follow
from rapport_memory.jobs import Jobs
from rapport_memory.records import Room
from rapport_memory.refs import AccountRef, Platform, RoomKind, ThreadRef

log = logging.getLogger(__name__)

LEASE = timedelta(minutes=2)  # for one page, and so how long a killed worker delays the rest
FIRST_WAIT, LONGEST_WAIT = 5.0, 900.0  # seconds, after a failure that may pass


@dataclass(frozen=True)
class BackfillDeps:
    db: Database
    jobs: Jobs
    clients: Mapping[Platform, PlatformClient]
    policy: Policy
    access: AccessControl
    room_kinds: RoomKinds


class Backfills:
    """Runs the back-fills that are due. Any number of workers can, since each has one holder."""

    def __init__(self, deps: BackfillDeps) -> None:
        self._deps, self._is_due = deps, asyncio.Event()

    def wake(self) -> None:
        self._is_due.set()

    async def run(self, platforms: Sequence[Platform]) -> Never:
        """Take up what is due whenever woken, until cancelled."""
        async with asyncio.TaskGroup() as group:
            while True:
                await self._is_due.wait()
                self._is_due.clear()
                holder, claimed = uuid4(), []
                with suppress(DatabaseDown):
                    async with self._deps.db.connection() as conn:
                        claimed = await follows.claim_backfills(conn, platforms, holder, LEASE)
                for follow in claimed:
                    group.create_task(BackfillRun(self._deps, follow, holder).run())


class BackfillRun:
    """One worker's part of one back-fill. It ends at `unfollow`, or when another takes over."""

    def __init__(self, deps: BackfillDeps, follow: Follow, holder: UUID) -> None:
        assert follow.backfill
        self._deps, self._db, self._holder = deps, deps.db, holder
        self._room_id, room = follow.room.id, follow.room.ref
        self._top = ThreadRef(room, room.key)
        self._period = ChannelPeriod(follow.backfill.since, follow.backfill.until)
        stored = follow.backfill.position
        self._position = ChannelPosition.load(stored) if stored else ChannelPosition()
        self._roles: dict[AccountRef, frozenset[str]] = {}

    async def run(self) -> None:
        """Never fail: the cause is recorded for admins, or the lease lapses and it is resumed."""
        with suppress(DatabaseDown):
            try:
                await self._read_all()
            except asyncio.CancelledError:
                with suppress(DatabaseDown):
                    await self._hold(timedelta())
                raise
            except DatabaseDown:
                raise
            except Exception as error:
                log.error("The back-fill of room %d failed: %s", self._room_id, describe(error))
                await self._hold(None, describe(error))

    async def _read_all(self) -> None:
        backoff = FIRST_WAIT
        while not self._position.is_at_end:
            code = None
            try:
                if not await self._read_page():
                    return
                wait, backoff = pause_between_pages(self._top.platform), FIRST_WAIT
            except TransientError as error:
                code, wait = str(error), max(error.retry_after, backoff)
                backoff = min(2 * backoff, LONGEST_WAIT)
            if self._position.is_at_end:
                break
            if not await self._hold(LEASE + timedelta(seconds=wait), code):
                return
            await asyncio.sleep(wait)
        await self._hold(None)

    async def _read_page(self) -> bool:
        """Fetch and store the next page. Return False if the back-fill is no longer ours."""
        async with self._db.connection() as conn:
            edits_before = await follows.edit_counts(conn)
            room = (await rooms.get_many(conn, [self._room_id])).get(self._room_id)
        if (
            room is None or room.ref != self._top.room
        ):  # it has a new id, and is taken up under that
            return False
        client = self._deps.clients[self._top.platform]
        page, following = await self._position.read(client, self._top, self._period)
        said, is_open = await self._talk_in(page), await self._is_open(room)
        # No erasure anywhere overlaps this, so an edit is either seen here or finds its message.
        async with self._db.fenced() as conn:
            if not await follows.hold_backfill(conn, room.id, self._holder, LEASE):
                return False
            edits = await follows.edit_counts(conn)
            edited = {ref for ref, count in edits.items() if count != edits_before.get(ref)}
            current = [each for each in said if each.ref not in edited]
            if len(current) < len(said):  # the page is read again, for their new words
                following = self._position
            for_team = self._deps.policy.team.includes(self._top)
            added = await talk.add(
                conn, room, current, was_open=is_open, for_team=for_team, is_followed=True
            )
            await follows.advance_backfill(conn, room.id, following.dump(), page.reached, added)
            if added:
                await self._deps.jobs.index_and_learn(conn)
        self._position = following
        return True

    async def _talk_in(self, page: HistoryPage) -> list[talk.Talk]:
        """Pick the messages of people whom the access rules admit, and who can still opt out."""
        access, space = self._deps.access, page.thread.room.space
        said = [each for each in page.messages if not each.is_bot]
        client, authors = self._deps.clients[space.platform], {each.author for each in said}
        people = {who for who in authors if not await client.is_deactivated(who)}
        for who in people - self._roles.keys():
            self._roles[who] = await access.roles_of(who, space)
        heard = {who for who in people if await access.admits(who, page.thread, self._roles[who])}
        return [
            talk.Talk(each.ref, page.thread, each.author, each.author_name, each.text, each.said_at)
            for each in said
            if each.author in heard
        ]

    async def _is_open(self, room: Room) -> bool:
        """Go by the room as it is now: a platform does not tell who could read it earlier."""
        kind = (await self._deps.room_kinds.for_turn(room, force=False)).kind
        if kind is None:
            raise TransientError("readers_unknown")
        if kind is RoomKind.NO_HISTORY:
            raise PermanentError("no_history")
        return kind is RoomKind.OPEN

    async def _hold(self, length: timedelta | None, error: str | None = None) -> bool:
        async with self._db.connection() as conn:
            return await follows.hold_backfill(conn, self._room_id, self._holder, length, error)


def pause_between_pages(platform: Platform) -> float:
    return traits_of(platform).backfill_pace
