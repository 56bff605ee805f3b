"""Reminders, approvals, votes and items. Each takes who, where and a number to choose by."""

from rapport import user_label
from rapport_memory.db import reminders
from rapport_memory.refs import RoomRef
from tests.privacy.markers import markers_in
from tests.privacy.stage import ACCOUNTS
from tests.privacy.talking import newest
from tests.privacy.words import Conversation, Form, Post, Turn, markers_of


class Acts:
    def __init__(self, talk):
        self._talk, self._stage, self._ledger = talk, talk.stage, talk.ledger

    async def remind(self, who, place, pick):
        """What is typed goes with its reminder, and a reply that listed it stays."""
        if who not in self._ledger.paused:
            post = self._stage.step.reminder_from = self._typed(who)
            self._ledger.hear(post)
            self._ledger.untraced |= markers_of(post.sentences)
            here = self._talk.conversation(who, place).thread
            await self._stage.run(who, f"remind every day at 8: {post.text}", here)

    async def fire(self, who, place, pick):
        stage, ledger = self._stage, self._ledger
        if not (task := newest(ledger.of(Form.REMINDER), pick)):
            return
        number, turn = await self._number_of(task), None
        await stage.tables.make_reminder_due(number)
        await stage.bots.firing.fire(number)
        if await stage.tables.has_question_waiting():
            thread = stage.jobs.threads[0].ref
            stage.checks.notice(thread, " ".join(task.markers))
            where = Conversation(thread, self._talk.sessions[thread])
            ledger.add(Form.COPY, task.markers, task.post, where=where, thread_only=True)
            turn = Turn(task.post, where, thread_only=True, is_unprompted=True)
            stage.tally["routines run"] += 1
        await stage.answer(turn)
        task.may_end = True
        async with stage.db.connection() as conn:
            await reminders.drop_ended(conn)

    async def cancel_reminder(self, who, place, pick):
        """Someone else's number cancels nothing."""
        if task := newest(self._ledger.of(Form.REMINDER), pick):
            await self._stage.run(who, f"reminders cancel {await self._number_of(task)}")
            if task.owner == who:
                self._ledger.lose(task)

    async def approve(self, who, place, pick):
        """Someone else presses Run, and then the asker presses it twice, or Cancel."""
        stage, asked = self._stage, [w for w in self._ledger.of(Form.REPLY) if w.call]
        owner = newest(asked, pick).owner if asked else who
        if not (card := await stage.run(owner, "approve")).buttons:
            return
        reply = newest([each for each in asked if each.call == markers_in(repr(card))], 0)
        await stage.press(newest([a for a in ACCOUNTS if a != owner], pick), card.buttons[0])
        stage.checks.expect_none(stage.jobs.threads, "Another's approval started a turn in")
        for button in card.buttons[1:] if pick == 3 else card.buttons[:1] * 2:
            await stage.press(owner, button)
        stage.step.approved = reply.call
        await stage.answer(Turn(reply.post, reply.where, thread_only=True, is_unprompted=True))

    async def vote(self, who, place, pick):
        stage = self._stage
        rooms = {self._talk.conversation(who, each).thread.room for each in range(8)}
        if thumbs := newest([each for each in stage.thumbs if each[0].room in rooms], pick):
            thread, ref, footer = thumbs
            await stage.bots.inbox.pressed(who, thread, footer.down if pick % 2 else footer.up)
            self._ledger.votes.add((who, ref, thread.room))
            stage.has_votes = True

    async def put_item(self, who, place, pick):
        if who not in self._ledger.paused:
            post = self._typed(who)
            self._ledger.add(Form.ITEM, markers := markers_of(post.sentences), post)
            namespace = user_label(str(who)), "things"
            await self._stage.memory.store.aput(namespace, min(markers), {"words": post.text})

    async def _number_of(self, task):
        return (await self._stage.tables.reminders())[min(task.markers)]

    def _typed(self, who):
        where = Conversation.apart(RoomRef.direct(who), "typed")
        return Post(who, where, None, [self._stage.sentences.chatter()], thread_only=True)
