"""A turn's side of being stopped: noticing it, and making the reply out of what was shown."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from typing import Never

from rapport_graph.turn import Source, Turn
from rapport_memory.db import citations, drafts, erasure, fence, messages, stops
from rapport_memory.db.citations import CitationMark
from rapport_memory.db.database import Connection, Database, DatabaseDown
from rapport_memory.db.drafts import Draft
from rapport_memory.db.private_words import NEWEST
from rapport_memory.ids import TurnId
from rapport_memory.private_words import PrivateWords
from rapport_memory.records import Fact, Message, Thread
from rapport_memory.text import close_fence

STOPPED = "*Stopped.*"
EVENT_SECONDS = 2.0  # to wait for the event that says who pressed a platform's stop button
POLL_SECONDS = 0.1


class Stopped(Exception):
    """The asker has stopped this turn."""


class StopState:
    """It is all in the database, so a worker that takes over ends the turn in the same way."""

    def __init__(self, db: Database, turn_id: TurnId) -> None:
        self._db, self._turn_id = db, turn_id

    async def check(self) -> None:
        """Raise `Stopped` if the turn has been."""
        if await self._state():
            raise Stopped

    async def watch(self, seconds: float) -> Never:
        while True:
            await asyncio.sleep(seconds)
            with suppress(DatabaseDown):  # the lease decides how long an outage may last
                await self.check()

    async def on_interruption(self) -> bool:
        """Say whether it was the asker who pressed the platform's stop button.

        The platform streams to the asker, so it is taken to be unless an event names another.
        """
        for _ in range(round(EVENT_SECONDS / POLL_SECONDS)):
            if (is_asker := await self._state()) is not None:
                return is_asker
            await asyncio.sleep(POLL_SECONDS)
        async with self._db.connection() as conn:
            return await stops.assume(conn, self._turn_id)

    async def save_draft(
        self, turn: Turn, text: str, marks: list[CitationMark], sources: list[Source]
    ) -> None:
        """Store what has just been shown, unless something that it was made from has changed."""
        places = {turn.thread.room_id, *(each.room_id for each in sources)}
        with suppress(DatabaseDown):
            async with self._db.fenced(*places) as conn:
                await self.write_draft(conn, turn, text, marks, sources)

    async def write_draft(
        self,
        conn: Connection,
        turn: Turn,
        text: str,
        marks: list[CitationMark],
        sources: list[Source],
    ) -> bool:
        """Do the same behind the fence, and say whether it was stored."""
        recalled = [source for source in sources if isinstance(source, Message)]
        facts = sorted({source.id for source in sources if isinstance(source, Fact)})
        draft = Draft(text, sorted({message.id for message in recalled}), facts, marks)
        thread, said = turn.thread, [turn.question, *recalled]
        if is_intact := await fence.is_intact(conn, thread, said=said, fact_ids=facts):
            await drafts.save(conn, self._turn_id, draft)
        return is_intact

    async def record(self, conn: Connection, thread: Thread, question: Message) -> Message:
        """Store the draft as the reply, in place of any whole one. Call it behind the fence.

        Half an answer is context for its own thread, and is never recalled.
        """
        draft = await drafts.get(conn, self._turn_id)
        text = f"{close_fence(draft.text.rstrip())}\n\n{STOPPED}".lstrip("\n")
        if whole := await messages.reply_to(conn, question.id):
            await messages.keep_to_thread(conn, whole.id)
            if whole.text != text:
                await erasure.rewrite(conn, {whole.id: text}, {})
        else:
            reply = messages.NewMessage(
                thread,
                question.account_id,
                text,
                max(datetime.now(UTC), question.said_at),
                from_bot=True,
                thread_only=True,
                parent_id=question.id,
                recalled_messages=draft.recalled_messages,
                recalled_facts=draft.recalled_facts,
            )
            await messages.append(conn, [reply])
            await _keep_in_if_secret(conn, question)
        recorded = await messages.reply_to(conn, question.id)
        assert recorded
        await citations.record(conn, self._turn_id, recorded.id, list(draft.marks))
        return recorded

    async def _state(self) -> bool | None:
        async with self._db.connection() as conn:
            return await stops.state(conn, self._turn_id)


async def _keep_in_if_secret(conn: Connection, question: Message) -> None:
    """Do what recording a whole answer does for a question that repeats a secret of its thread."""
    assert question.position
    window = range(max(question.position - NEWEST, 0), question.position + 1)
    private = await PrivateWords.of_turn(conn, question, window, "", None, ())
    if private.has_bare_secret(question.text, with_digits=True):
        await messages.keep_to_thread(conn, question.id)
