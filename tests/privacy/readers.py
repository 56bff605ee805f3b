"""Notes, and changes to who reads a room. Each takes who, where and a number to choose by."""

from rapport_bots.platform.cards import Caller
from rapport_bots.platform.errors import PermanentError, TransientError
from rapport_memory.refs import AccountRef, RoomRef, ThreadRef
from tests.privacy.ledger import NOTES, Conversation, Form, Post
from tests.privacy.stage import ACCOUNTS
from tests.privacy.talking import WORKSPACE, newest

IN_WORKSPACE = [each for each in ACCOUNTS if each.tenant == WORKSPACE.key]


class Readers:
    def __init__(self, talk):
        self._talk, self._stage, self._ledger = talk, talk.stage, talk.ledger
        self._inbox = talk.stage.bots.inbox

    async def add_note(self, who, place, pick):
        space = self._talk.conversation(who, 2 + place).thread.room.space
        author = AccountRef(space.platform, space.key, NOTES)
        sentence = self._stage.sentences.chatter()
        where = Conversation(ThreadRef(RoomRef(space, NOTES), ""))
        self._ledger.hear(Post(author, where, None, [sentence]))
        await self._as_admin(space, f"note add {sentence.text}")

    async def remove_note(self, who, place, pick):
        if note := newest([w for w in self._ledger.of(Form.FACT) if w.room.key == NOTES], pick):
            await self._as_admin(note.room.space, f"note remove {note.topic}")
            self._ledger.erase_posts({note.post})

    async def become_guest(self, who, place, pick):
        """Make someone a guest of the workspace, or a full member again."""
        account = who if who in IN_WORKSPACE else newest(IN_WORKSPACE, pick)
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

    async def _as_admin(self, space, text):
        admin = AccountRef(space.platform, space.key * (space == WORKSPACE), "admin")
        caller = Caller(
            admin, "admin", ThreadRef(RoomRef(space, "admins"), "admins"), is_admin=True
        )
        [commands] = [each for each in self._stage.bots.handlers if each.name == "rapport"]
        await commands.run(caller, text)
