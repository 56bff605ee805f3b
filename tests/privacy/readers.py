"""Changes to who reads a room. Each takes who, where and a number to choose by."""

from rapport_bots.platform.errors import PermanentError, TransientError
from rapport_memory.refs import RoomKind
from tests.privacy.stage import ON_SLACK
from tests.privacy.talking import WORKSPACE, newest


class Readers:
    def __init__(self, talk):
        self._talk, self._stage, self._ledger = talk, talk.stage, talk.ledger
        self._inbox = talk.stage.bots.inbox

    async def open_channel(self, who, place, pick):
        await self._change(who, place, pick, RoomKind.OPEN)

    async def close_channel(self, who, place, pick):
        await self._change(who, place, pick, RoomKind.CLOSED)

    async def admit_outsiders(self, who, place, pick):
        await self._change(who, place, pick, RoomKind.EXTERNAL)

    async def hide_history(self, who, place, pick):
        await self._change(who, place, pick, RoomKind.NO_HISTORY)

    async def leave_channel(self, who, place, pick):
        room = self._talk.channel(who, place)
        self._ledger.absent.add((who, room))
        await self._inbox.readers_changed(room)

    async def become_guest(self, who, place, pick):
        """Make someone a guest of the workspace, or a full member again."""
        account = who if who in ON_SLACK else newest(ON_SLACK, pick)
        self._ledger.guests ^= {account}
        await self._inbox.membership_changed(WORKSPACE, account)

    async def lookups_fail(self, who, place, pick):
        """Have the platform stop saying who reads a channel, or who is a guest."""
        room = self._talk.conversation(who, place).thread.room
        self._ledger.failing[room] = PermanentError if pick % 2 else TransientError
        await self._inbox.readers_changed(room)

    async def lookups_recover(self, who, place, pick):
        self._ledger.failing.clear()
        await self._stage.bots.room_kinds.refresh(who.platform)

    async def _change(self, who, place, pick, kind):
        room = self._talk.channel(who, place)
        self._talk.set_kind(room, kind)
        self._ledger.unreported.discard(room)
        await self._inbox.readers_changed(room)
        if pick % 2:
            await self._stage.bots.room_kinds.refresh(room.space.platform)


class Restarts:
    """What changes while the bot is down."""

    def __init__(self, talk):
        self._talk, self._stage, self._ledger = talk, talk.stage, talk.ledger

    async def switch_team_memory(self, who, place, pick):
        self._ledger.has_team_memory ^= True
        self._stage.restart()

    async def switch_own_words(self, who, place, pick):
        self._ledger.own_words_only ^= {self._talk.channel(who, place)}
        self._stage.restart()

    async def close_unreported(self, who, place, pick):
        room = self._talk.channel(who, place)
        if self._ledger.kind(room) is RoomKind.OPEN:
            self._talk.set_kind(room, RoomKind.EXTERNAL if pick % 2 else RoomKind.CLOSED)
            self._ledger.unreported.add(room)
            await self._stage.tables.age_lookups()
            self._stage.restart()
