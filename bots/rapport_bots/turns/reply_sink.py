"""The end of a turn: its answer is recorded behind the fence, and then sent."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from rapport_bots.platform.cards import Card
from rapport_bots.platform.client import ReplyRenderer
from rapport_bots.platform.footer import NO_FOOTER, Footer
from rapport_bots.turns.citations import CitationWriter
from rapport_bots.turns.labels import finished_part
from rapport_bots.turns.lease import Lease
from rapport_bots.turns.posts import Posts
from rapport_bots.turns.preamble import Preamble
from rapport_bots.turns.stop import STOPPED, StopState
from rapport_bots.turns.streamer import ReplyStreamer
from rapport_graph.turn import Answer, ChannelReading, Source, SourceChanged, Sources, Turn
from rapport_memory.db import citations, fence, fetched, messages, turns
from rapport_memory.db.citations import CitationMark
from rapport_memory.db.database import Database
from rapport_memory.db.turn_context import TurnContext
from rapport_memory.db.turns import PendingTurn
from rapport_memory.forgetting.fetched import sentences_by_source
from rapport_memory.jobs import Jobs
from rapport_memory.private_words import PrivateWords
from rapport_memory.records import Fact, FetchedMessage, Message
from rapport_memory.refs import MessageRef


@dataclass(frozen=True, repr=False)
class _Shown:
    """Interim text that may repeat fetched messages. It is stored only if it is stopped."""

    turn: Turn
    text: str
    marks: list[CitationMark]
    seen: list[Source]
    readings: list[ChannelReading]
    cited: dict[MessageRef, fetched.SourceLink]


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
        self._unsaved: _Shown | None = None
        self.stop = StopState(db, pending.id)
        self.streamer = ReplyStreamer(
            renderer, self._posts, Footer.while_writing(pending.id), self.stop.on_interruption
        )

    def show(self, turn: Turn, sources: list[Sources], written: str) -> None:
        """Take what the model has written so far."""

        async def save_draft() -> None:
            text, marks = self._citations.split(whole := finished_part(written), turn.citations)
            seen = [source for each in sources for source in each.seen]
            talk = [*filter(None, [turn.preceding])]
            read = [one for each in sources[-1:] for one in each.readings if one.messages]
            # A draft has no trail by which erasing a fetched message could reach it.
            if read or await self._repeated(turn, talk, [text]):
                cited = self._citations.unstored(whole, turn.citations)
                self._unsaved = _Shown(turn, text, marks, seen, talk + read, cited)
            else:
                self._unsaved = None
                await self.stop.save_draft(turn, text, marks, seen)

        self.streamer.show(written, partial(self._citations.interim, turn.citations), save_draft)

    async def record(self, turn: Turn, answer: Answer) -> Message:
        """Store an answer. Raise `SourceChanged` if anything that it was made from has changed.

        It is stored without labels or links, so that no later prompt has a stale one.
        """
        text, marks = self._citations.split(answer.text, turn.citations)
        cited = self._citations.unstored(answer.text, turn.citations)
        answer = replace(answer, text=text if text.strip() else f"{text}…")  # no text is no reply
        thread, question, sources = turn.thread, turn.question, answer.sources
        recalled = [source for source in sources if isinstance(source, Message)]
        written = [answer.text, answer.tool_results]
        repeated = await self._repeated(turn, answer.readings, written, cited)
        # What another channel said was allowed for this turn, and must not be recalled in others.
        read_elsewhere = any(
            e.messages and e.channel.room != thread.ref.room for e in answer.readings
        )
        new = messages.NewMessage(
            thread,
            question.account_id,
            answer.text,
            max(datetime.now(UTC), question.said_at),
            from_bot=True,
            thread_only=question.thread_only
            or await self._repeats_private_words(turn, answer)
            or read_elsewhere,
            parent_id=question.id,
            recalled_messages=sorted({message.id for message in recalled}),
            recalled_facts=sorted({source.id for source in sources if isinstance(source, Fact)}),
            recalls_elsewhere=any(message.thread_id != thread.id for message in recalled),
            tool_results=answer.tool_results,
        )
        places = {each.room_id for each in sources} | {each.room_id for each in repeated}
        channels = {each.ref.channel for each in repeated}  # all that a deletion names
        async with self._db.fenced(thread.room_id, *places, *channels) as conn:
            await self._lease.renew(conn)  # raises if another worker has taken over
            said = [question, *recalled]
            if not await fence.is_intact(conn, thread, said=said, fact_ids=new.recalled_facts):
                raise SourceChanged
            if not await fetched.are_intact(conn, repeated):
                raise SourceChanged
            [reply] = await messages.get_many(
                conn, filter(None, await messages.append(conn, [new]))
            )
            if marks:
                await citations.record(conn, self._pending.id, reply.id, marks)
            if repeated:
                await fetched.add_sources(conn, reply.id, repeated, cited)
        return reply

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
        reply, repeated = None, {}
        if shown := self._unsaved:
            repeated = await self._repeated(shown.turn, shown.readings, [shown.text], shown.cited)
        async with self._db.fenced() as conn:  # a draft's sources may be in any room
            await self._lease.renew(conn)
            question = context.question and await messages.get(conn, context.question.id)
            if question and question.position is None:  # it has not been read, nor counted
                await messages.keep_as_context(conn, question.id)
            elif question:
                is_saved = (
                    shown is not None
                    and await fetched.are_intact(conn, repeated)
                    and await self.stop.write_draft(
                        conn, shown.turn, shown.text, shown.marks, shown.seen
                    )
                )
                reply = await self.stop.record(conn, context.thread, question)
                if shown and is_saved:
                    await fetched.add_sources(conn, reply.id, repeated, shown.cited)
        text = reply.text if reply else STOPPED if question else ""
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

    async def _repeated(
        self,
        turn: Turn,
        readings: Sequence[ChannelReading],
        said: Sequence[str],
        cited: Collection[MessageRef] = (),
    ) -> dict[FetchedMessage, bytes]:
        """Find the fetched messages that an answer cites or may repeat, with its sentences."""
        # One that was fetched twice counts once, as it was last read.
        if not (read := [*{one.ref: one for each in readings for one in each.messages}.values()]):
            return {}
        asked = turn.question.text
        found = await asyncio.to_thread(sentences_by_source, self._db.cipher, said, asked, read)
        return {each: b"" for each in read if each.ref in cited} | found

    async def _repeats_private_words(self, turn: Turn, answer: Answer) -> bool:
        """Say whether an answer must stay in its thread. So must a question with a bare secret."""
        question = turn.question
        others = [*(text for _, text in turn.quotes), answer.tool_results]
        async with self._db.connection() as conn:
            private = await PrivateWords.of_turn(
                conn, question, answer.window, answer.summary, turn.root, others
            )
            if private.has_bare_secret(question.text, with_digits=True):
                await messages.keep_to_thread(conn, question.id)
        said = f"{answer.text}\n{answer.tool_results}"
        return private.has_bare_secret(said) or private.repeats_paused(said, question.text)
