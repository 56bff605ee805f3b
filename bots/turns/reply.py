"""The end of a turn: its answer is recorded behind the fence, then sent, then no longer owed."""

from datetime import UTC, datetime

from bots.platform import Canvas
from bots.turns.lease import Lease
from bots.turns.posts import Posts
from bots.turns.writer import Writer
from graph.turn import Answer
from memory.db import fence, messages, turns
from memory.db.database import Database
from memory.db.turns import OwedTurn
from memory.jobs import Jobs
from memory.records import Fact, Message, Thread


class Erased(Exception):
    """Something that this turn read has been erased or edited since."""


class Reply:
    def __init__(
        self, db: Database, jobs: Jobs, lease: Lease, owed: OwedTurn, canvas: Canvas
    ) -> None:
        self._db, self._jobs, self._lease, self._owed = db, jobs, lease, owed
        self._canvas, self._posts = canvas, Posts(db, lease, owed, canvas)
        self.writer = Writer(canvas, self._posts)
        self.is_sent = False

    async def record(self, thread: Thread, question: Message, answer: Answer) -> Message:
        """Store an answer, unless anything that it was made from has been erased since."""
        sources = answer.sources
        recalled = [source for source in sources if isinstance(source, Message)]
        new = messages.NewMessage(
            thread,
            question.account_id,
            answer.text,
            max(datetime.now(UTC), question.said_at),
            from_bot=True,
            thread_only=question.thread_only,
            parent_id=question.id,
            recalled_messages=sorted({message.id for message in recalled}),
            recalled_facts=sorted({source.id for source in sources if isinstance(source, Fact)}),
            recalls_elsewhere=any(message.thread_id != thread.id for message in recalled),
            tool_results=answer.tool_results,
        )
        async with self._db.connection() as conn:
            if added := await messages.add_reply(
                conn, new, [question, *recalled], self._lease.holder
            ):
                return added
            await self._lease.renew(conn)  # raises if that was the cause
        raise Erased

    async def send(self, text: str, recorded: Message | None = None) -> None:
        """End the turn with an answer, a notice, or no text, which takes back what was posted.

        Raise `Erased` if the recorded answer is erased while the platform keeps it waiting.
        """

        async def check() -> None:
            if recorded is None:
                return
            async with self._db.connection() as conn:
                if not await fence.is_intact(conn, said=[recorded]):
                    raise Erased

        if not await self.writer.finish(text, check) and text and self._posts.ids:
            await self.writer.finish("", check)  # half an answer must not pass for the whole
        post = self._canvas.ref(self._posts.ids[0]) if self._posts.ids else None
        self.is_sent = True
        async with self._db.connection() as conn:
            await turns.finish(conn, self._owed, recorded.id if recorded else None, post)
            await self._jobs.digest(conn)
