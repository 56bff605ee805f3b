"""Storing a turn's reply behind the fence, with what it was made from: whole, or as stopped."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from rapport_bots.turns.citations import CitationWriter
from rapport_bots.turns.labels import finished_part
from rapport_bots.turns.lease import Lease
from rapport_bots.turns.stop import STOPPED, StopState
from rapport_graph.turn import Answer, ChannelReading, Source, SourceChanged, Sources, Turn
from rapport_memory.db import citations, fence, fetched, messages
from rapport_memory.db.citations import CitationMark
from rapport_memory.db.database import Database
from rapport_memory.db.turn_context import TurnContext
from rapport_memory.forgetting.fetched import sentences_by_source
from rapport_memory.ids import TurnId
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


class ReplyRecorder:
    """Stores one turn's drafts and its reply, while the lease and the turn's sources hold."""

    def __init__(
        self,
        db: Database,
        lease: Lease,
        turn_id: TurnId,
        citation_writer: CitationWriter,
        stop: StopState,
    ) -> None:
        self._db, self._lease, self._turn_id = db, lease, turn_id
        self._citations, self._stop = citation_writer, stop
        self._unsaved: _Shown | None = None

    async def save_draft(self, turn: Turn, sources: list[Sources], written: str) -> None:
        """Keep interim text that has just been shown, in case the turn is stopped."""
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
            await self._stop.save_draft(turn, text, marks, seen)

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
            await citations.record(conn, self._turn_id, reply.id, marks)
            if repeated:
                await fetched.add_sources(conn, reply.id, repeated, cited)
        return reply

    async def record_stopped(self, context: TurnContext) -> tuple[str, Message | None]:
        """Store what has been shown as the reply. Return the text to send, and the reply if any."""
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
                    and await self._stop.write_draft(
                        conn, shown.turn, shown.text, shown.marks, shown.seen
                    )
                )
                reply = await self._stop.record(conn, context.thread, question)
                if shown and is_saved:
                    await fetched.add_sources(conn, reply.id, repeated, shown.cited)
        text = reply.text if reply else STOPPED if question else ""
        return text, reply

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
