"""Where every adapter's events arrive. `message_intake.py` stores the new messages."""

import asyncio
import time
from collections.abc import Callable, Sequence

from rapport_bots.access.control import AccessControl
from rapport_bots.access.policy import Policy
from rapport_bots.catch_up import CatchUp
from rapport_bots.message_intake import MessageIntake
from rapport_bots.platform.backlog import Backlog
from rapport_bots.platform.cards import Card
from rapport_bots.platform.events import Attachment, IncomingMessage
from rapport_bots.steering import Steering
from rapport_bots.turns.payload import TurnPayload
from rapport_memory.db import (
    follows,
    memberships,
    messages,
    rooms,
    stops,
    threads,
    turns,
)
from rapport_memory.db.database import Database, DatabaseDown
from rapport_memory.forgetting import Forgetter
from rapport_memory.jobs import Jobs
from rapport_memory.refs import (
    AccountRef,
    MessageRef,
    Platform,
    RoomRef,
    SpaceRef,
    ThreadRef,
)
from rapport_memory.text import clean

HOLD_SECONDS = 120


class Inbox:
    """The `EventSink` of every adapter. That interface gives each method's contract."""

    def __init__(
        self,
        db: Database,
        jobs: Jobs,
        forgetter: Forgetter,
        access: AccessControl,
        policy: Policy,
        is_subcommand: Callable[[str], bool],
    ) -> None:
        self._db, self._jobs, self._forgetter, self._policy = db, jobs, forgetter, policy
        self.steering = Steering(db, access, takes_votes=policy.feedback)
        self._intake = MessageIntake(db, jobs, access, policy, is_subcommand, self.steering)

    async def received(self, message: IncomingMessage) -> None:
        """Wait out a database outage: a message that is sent again would lose its place in line."""
        patience = 0 if message.thread.platform is Platform.LOCAL else HOLD_SECONDS
        deadline = time.monotonic() + patience
        while True:
            try:
                return await self._intake.store(message)
            except DatabaseDown:
                if time.monotonic() >= deadline:
                    raise
            await asyncio.sleep(0.5)

    async def overheard(self, message: IncomingMessage) -> bool:
        """Keep talk that the bot has no part in, if its channel is followed. Say whether it was."""
        return await self._intake.store_talk(message)

    async def edited(self, message: MessageRef, text: str) -> None:
        team, text = self._policy.team, clean(text)
        async with self._db.connection() as conn:
            await follows.note_edit(conn, message)
            stored = await messages.find(conn, message)
            if stored and stored.text != text:  # new words get no wider audience than is due now
                await messages.narrow_to_room(conn, stored.id)
                thread = await threads.get(conn, stored.thread_id)
                if stored.for_team and thread and not team.includes(thread.ref):
                    await messages.keep_from_team(conn, stored.id)
        await self._forgetter.edited(message, text)

    async def deleted(self, messages: Sequence[MessageRef]) -> None:
        await self._forgetter.deleted(messages)

    async def pressed(self, account: AccountRef, thread: ThreadRef, action: str) -> Card | None:
        return await self.steering.press(account, thread, action)

    async def interrupted(self, account: AccountRef, thread: ThreadRef) -> None:
        async with self._db.connection() as conn:
            await stops.interrupt(conn, thread, account)

    async def file_deleted(self, key: str) -> None:
        await self._forgetter.file_deleted(key)

    async def files_changed(self, message: MessageRef, files: Sequence[Attachment]) -> None:
        async with self._db.connection() as conn:
            pending = map(TurnPayload.load, await turns.payloads_for(conn, message))
        unread = [file.key for payload in pending for file in payload.attachments]
        kept = {file.key: clean(file.name) for file in files}
        await self._forgetter.files_changed(message, kept, unread)

    async def channel_deleted(self, space: SpaceRef, channel: str) -> None:
        await self._forgetter.channel_deleted(space, channel)

    async def channel_moved(self, space: SpaceRef, old: str, new: str) -> None:
        async with self._db.erasing() as conn:
            await rooms.move(conn, space, old, new)
        await self.readers_changed(RoomRef(space, new))

    async def readers_changed(self, place: RoomRef | SpaceRef) -> None:
        platform = (place.space if isinstance(place, RoomRef) else place).platform
        async with self._db.transaction() as conn:
            if await rooms.invalidate(conn, place):
                await self._jobs.check_rooms(conn, platform)

    async def membership_changed(
        self, space: SpaceRef, account: AccountRef, among: Sequence[RoomRef] | None = None
    ) -> None:
        async with self._db.connection() as conn:
            await memberships.note_change(conn, space, account)
        places: Sequence[RoomRef | SpaceRef] = [space] if among is None else among
        for place in places:
            await self.readers_changed(place)

    async def left(self, who: SpaceRef | AccountRef) -> None:
        await self._forgetter.left(who)

    async def returned(self, who: SpaceRef | AccountRef) -> None:
        await self._forgetter.returned(who)

    async def spaces(self, platform: Platform) -> list[SpaceRef]:
        async with self._db.connection() as conn:
            return await rooms.spaces(conn, platform)

    def catch_up(self, platform: Platform, backlog: Backlog) -> CatchUp:
        return CatchUp(self._db, self, platform, backlog)
