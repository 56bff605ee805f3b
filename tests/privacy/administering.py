"""What admins and the operator add. Each takes who, where and a number to choose by."""

from unittest.mock import patch
from uuid import uuid4

from rapport_bots.access.control import AccessControl
from rapport_bots.following import backfill
from rapport_bots.platform.exports import ExportedRoom, WorkspaceExport
from rapport_bots.workspace_import import WorkspaceImport
from rapport_memory.db import follows
from rapport_memory.db.talk import Talk
from rapport_memory.refs import AccountRef, RoomRef, ThreadRef
from tests.privacy.talking import WORKSPACE, newest
from tests.privacy.words import NOTES, Conversation, Form, Post, markers_of


def admin_of(space):
    return AccountRef(space.platform, space.key * (space == WORKSPACE), "admin")


async def as_admin(stage, room, text, also=frozenset()):
    place = ThreadRef(room, room.key)
    return await stage.run(admin_of(room.space), text, place, as_admin=True, also=also)


class Admin:
    def __init__(self, talk):
        self._talk, self._stage, self._ledger = talk, talk.stage, talk.ledger

    async def add_note(self, who, place, pick):
        room = self._talk.channel(who, place)
        post = self._typed(RoomRef(room.space, NOTES))
        self._ledger.hear(post)
        await as_admin(self._stage, room, f"note add {post.text}", markers_of(post.sentences))

    async def remove_note(self, who, place, pick):
        if note := newest([w for w in self._ledger.of(Form.FACT) if w.room.key == NOTES], pick):
            room = next(each for each in self._ledger.channels if each.space == note.room.space)
            await as_admin(self._stage, room, f"note remove {note.topic}", note.markers)
            self._ledger.erase_posts({note.post})

    async def instruct(self, who, place, pick):
        """Replace a channel's instructions or its space's. Earlier replies keep the old ones."""
        ledger, room, is_everywhere = self._ledger, self._talk.channel(who, place), pick % 2
        post = self._typed(RoomRef(room.space, NOTES) if is_everywhere else room)
        old = [words for words in ledger.of(Form.INSTRUCTION) if words.room == post.room]
        for words in old:
            ledger.lose(words)
        new = ledger.add(Form.INSTRUCTION, markers_of(post.sentences), post)
        text = f"instruct {'everywhere ' * is_everywhere}{post.text}"
        await as_admin(self._stage, room, text, markers_of([*old, new]))

    async def follow(self, who, place, pick):
        """Follow a channel, and unless `pick` is 0, fetch its past."""
        stage, room = self._stage, self._talk.channel(who, place)
        await as_admin(stage, room, "follow 9" if pick else "follow")
        if stage.jobs.threads:  # its notice
            self._ledger.followed.add(room)
            await stage.answer()
            await self._backfill(room)

    async def import_history(self, who, place, pick):
        """Import a channel's export. If `pick` is even, it is older than the deletions."""
        stage, ledger, room = self._stage, self._ledger, self._talk.channel(who, place)
        if room in ledger.failing:
            return
        posts = [post for post in ledger.posts if post.room == room and not post.is_withheld]
        posts = [post for post in posts if not (post.is_deleted and pick % 2)]

        async def read():
            for p in posts:
                yield Talk(p.ref, p.written_in, p.author, p.author.user, p.text, p.said_at)

        export = WorkspaceExport([ExportedRoom(room, room.key, None, read)])
        parts = stage.db, stage.jobs, stage.policy, who.platform, stage.clients[who.platform]
        await WorkspaceImport(*parts, export, learn=True).run(lambda done: None)
        stage.tally["imported"] += sum(map(ledger.hear_in_import, posts))

    async def learn_batches(self, who, place, pick):
        stage = self._stage
        stage.step.is_batch = True
        await stage.bots.room_kinds.refresh(who.platform)
        await stage.tables.make_batches_due()
        for _ in range(3):
            if not await stage.memory.batch_learner.learn_next():
                break
        await stage.memory.index.catch_up()

    async def _backfill(self, room):
        stage, holder = self._stage, uuid4()
        async with stage.db.connection() as conn:
            due = await follows.claim_backfills(conn, [room.space.platform], holder, backfill.LEASE)
        access = AccessControl(stage.db, stage.policy, stage.clients)
        parts = stage.db, stage.jobs, stage.clients, stage.policy, access, stage.bots.room_kinds
        with patch.object(backfill, "pause_between_pages", return_value=0):
            for follow in due:
                await backfill.BackfillRun(backfill.BackfillDeps(*parts), follow, holder).run()

    def _typed(self, room):
        author = AccountRef(room.space.platform, room.space.key, NOTES)
        return Post(
            author, Conversation.apart(room, NOTES), None, [self._stage.sentences.chatter()]
        )
