"""Where a turn's text goes: shown as it grows, recorded, and then sent, which ends the turn."""

from collections.abc import Awaitable, Callable
from functools import partial

from rapport_bots.platform.cards import Card
from rapport_bots.platform.client import ReplyRenderer
from rapport_bots.platform.footer import NO_FOOTER, Footer
from rapport_bots.turns.citations import CitationWriter
from rapport_bots.turns.lease import Lease
from rapport_bots.turns.posts import Posts
from rapport_bots.turns.preamble import Preamble
from rapport_bots.turns.reply_recorder import ReplyRecorder
from rapport_bots.turns.stop import StopState
from rapport_bots.turns.streamer import ReplyStreamer
from rapport_graph.turn import Answer, SourceChanged, Sources, Turn
from rapport_memory.db import citations, fence, turns
from rapport_memory.db.database import Database
from rapport_memory.db.turn_context import TurnContext
from rapport_memory.db.turns import PendingTurn
from rapport_memory.jobs import Jobs
from rapport_memory.records import Message


class ReplySink:
    """Takes one turn's text: interim text through `show`, and the final one through `send`."""

    def __init__(
        self,
        db: Database,
        jobs: Jobs,
        lease: Lease,
        pending: PendingTurn,
        renderer: ReplyRenderer,
        preamble: Preamble,
        tell_asker: Callable[[Card], Awaitable[None]],
        citation_writer: CitationWriter,
        has_thumbs: bool,
        when_posted: Callable[[bool], Awaitable[None]],
    ) -> None:
        """`when_posted` is told whether the text was a whole answer. A crash may repeat it."""
        self._db, self._jobs, self._lease, self._pending = db, jobs, lease, pending
        self._renderer, self._posts = renderer, Posts(db, lease, pending, renderer, preamble)
        self._tell_asker, self._has_thumbs = tell_asker, has_thumbs
        self._citations, self._when_posted = citation_writer, when_posted
        self.stop = StopState(db, pending.id)
        self._recorder = ReplyRecorder(db, lease, pending.id, citation_writer, self.stop)
        self.streamer = ReplyStreamer(
            renderer, self._posts, Footer.while_writing(pending.id), self.stop.on_interruption
        )

    def show(self, turn: Turn, sources: list[Sources], written: str) -> None:
        """Take what the model has written so far."""
        save_draft = partial(self._recorder.save_draft, turn, sources, written)
        self.streamer.show(written, partial(self._citations.interim, turn.citations), save_draft)

    async def record(self, turn: Turn, answer: Answer) -> Message:
        """Store an answer. Raise `SourceChanged` if anything that it was made from has changed."""
        return await self._recorder.record(turn, answer)

    async def send(self, text: str, recorded: Message | None = None) -> None:
        """End the turn with an answer, a notice, or no text, which takes back what was posted.

        Raise `SourceChanged` if the recorded answer is erased while the platform keeps it waiting,
        and `Stopped` if the asker stops it before it is sent.
        """
        if recorded:
            await self.streamer.end_interim()
            await self.stop.check()
        footer = Footer.with_thumbs(recorded.id) if recorded and self._has_thumbs else NO_FOOTER
        await self._end(text, recorded, footer, can_stop=True)

    async def send_stopped(self, context: TurnContext) -> None:
        """End the turn with what has been shown, marked as stopped. Raise `SourceChanged`."""
        await self.streamer.end_interim()
        text, reply = await self._recorder.record_stopped(context)
        await self._end(text, reply, NO_FOOTER, can_stop=False)

    async def _end(
        self, text: str, recorded: Message | None, footer: Footer, *, can_stop: bool
    ) -> None:
        async def check() -> None:
            if recorded is None:
                return
            if can_stop:
                await self.stop.check()
            async with self._db.fenced(recorded.room_id) as conn:
                if not await fence.is_intact(conn, said=[recorded]):
                    raise SourceChanged

        if recorded and not recorded.revision:  # an erasure has moved what follows its cuts
            async with self._db.connection() as conn:
                marks = await citations.marks_of(conn, self._pending.id)
            text = await self._citations.final(text, marks)
        if notice := await self.streamer.finish(text, check, footer):
            async with self._db.connection() as conn:
                is_awaited = await turns.is_asked(conn, self._pending.id)
            if is_awaited:
                await self._tell_asker(Card(notice))
        await self._when_posted(recorded is not None and can_stop)
        post = self._renderer.ref(self._posts.ids[0]) if self._posts.ids else None
        async with self._db.fenced(*([recorded.room_id] if recorded else [])) as conn:
            await turns.finish(conn, self._pending, recorded.id if recorded else None, post)
            await self._jobs.index_and_learn(conn)
