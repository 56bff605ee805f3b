"""Store one room of a workspace's export, a batch at a time. Each batch is safe to repeat."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rapport_memory.db import accounts, exclusions, history, imports, messages, rooms, talk, threads
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.talk import Talk
from rapport_memory.forgetting.pages import PAGE, batches
from rapport_memory.records import Room
from rapport_memory.refs import AccountRef, MessageRef, RoomKind
from rapport_memory.team import TeamMemory
from rapport_memory.transfer.entries import Place
from rapport_memory.transfer.results import ImportResult, Skip
from rapport_memory.transfer.targets import not_after_now


@dataclass
class TalkWriter:
    """Counts what it does in `result`. The room is created with its first new message."""

    db: Database
    place: Place
    was_open: bool | None  # None: nobody could say, so it counts as closed until a later import
    team: TeamMemory
    learn: bool
    result: ImportResult
    kept_closed: int = 0  # by `settle`, for words that an admin has taken back
    _room: Room | None = None
    _named: set[AccountRef] = field(default_factory=set)

    async def write(self, batch: Sequence[Talk]) -> None:
        async with self.db.fenced() as conn:
            new = await self._new_of(conn, batch)
            if not new:
                return
            if (room := await self._current_room(conn, new[0].thread.channel)) is None:
                self._skip(Skip.ERASED, len(new))
                return
            wanted = new
            # The stored kind may be outdated, or only assumed.
            if self.was_open or (self.was_open is None and not room.checked_at):
                wanted = await exclusions.allowed(conn, [(e.thread, e) for e in new], as_open=True)
            added = await talk.add(
                conn,
                room,
                await self._prepared(conn, wanted),
                was_open=bool(self.was_open),
                for_team=self.team.includes(new[0].thread),
                learn=self.learn,
            )
            if self.was_open is None:
                await imports.assume_closed(conn, [each.ref for each in new])
        self.result.messages += added
        self._skip(Skip.EXCLUDED, len(new) - added)

    async def finish(self) -> None:
        """Put the room's threads in order, and let the last of its talk be learned."""
        async with self.db.fenced() as conn:
            if (room := await rooms.find(conn, self.place.room)) is None:
                return
            await imports.hasten_learning(conn, room.id)
            if not await imports.misplaced(conn, room.id):
                return
        async with self.db.erasing(room.id) as conn:  # a turn under way relies on positions
            await threads.invalidate(conn, await imports.put_in_order(conn, room.id))

    async def settle(self) -> int:
        """Apply the platform's word to what earlier imports assumed closed. Count what it opens."""
        async with self.db.connection() as conn:
            room = await rooms.find(conn, self.place.room)
            if not room or self.was_open is None or not await imports.assumed_closed(conn, room.id):
                return 0
        heeded = 0
        while True:  # an admin can take more words back during the search for them
            async with self.db.erasing(room.id) as conn:  # but not between this count and its use
                excluded = await exclusions.count_excluded_words(conn)
                if excluded == heeded or not self.was_open:
                    opened = await imports.settle(conn, room.id, self.was_open) * self.was_open
                    now = await rooms.find(conn, room.ref)
                    if opened and now and now.kind is RoomKind.CLOSED and not now.checked_at:
                        await rooms.set_kind(conn, room.id, RoomKind.OPEN)  # it was assumed too
                    return opened
            await self._keep_forgotten_words_closed(room)
            heeded = excluded

    async def _keep_forgotten_words_closed(self, room: Room) -> None:
        """An admin's `forget` passed over this room while it counted as closed."""
        async with self.db.connection() as conn:
            assumed = await imports.assumed_closed(conn, room.id)
        for ids in batches(assumed, PAGE):
            async with self.db.connection() as conn:
                said = {int(each.id): each for each in await messages.get_many(conn, ids)}
                if said:
                    held = await exclusions.with_excluded_words(conn, room.ref, said, as_open=True)
                    await imports.keep_closed(conn, held)
                    self.kept_closed += len(held)

    def _skip(self, why: Skip, count: int) -> None:
        if count:
            self.result.skipped[why] += count

    async def _new_of(self, conn: Connection, batch: Sequence[Talk]) -> list[Talk]:
        once = {each.ref: each for each in batch}
        stored = await imports.at_addresses(conn, once)
        for ref in await history.only_context(conn, self.place.room, list(once)):
            stored.pop(ref, None)  # `talk.add` makes talk of it
        erased = sum(message is None for message in stored.values())
        self._skip(Skip.ERASED, erased)
        self.result.known += len(batch) - len(once) + len(stored) - erased
        return [each for ref, each in once.items() if ref not in stored]

    async def _current_room(self, conn: Connection, channel: str) -> Room | None:
        """Find the room, or None if it or its channel has been deleted."""
        place = self.place
        if await history.known(conn, [MessageRef(key, "") for key in (place.room.key, channel)]):
            return None
        room = await rooms.find(conn, place.room)
        if not (room or self._room):
            room = await rooms.ensure(conn, place.room, place.name, place.kind or RoomKind.CLOSED)
        self._room = room or self._room
        return room

    async def _prepared(self, conn: Connection, new: Sequence[Talk]) -> list[Talk]:
        """Keep the names that people have here, which are newer than an export's."""
        for author in {each.author for each in new} - self._named:
            account = await accounts.find(conn, author)
            if account and account.name != author.user:
                self._named.add(author)
        return [
            replace(
                each,
                author_name="" if each.author in self._named else each.author_name,
                said_at=not_after_now(each.said_at, self.result),
            )
            for each in new
        ]
