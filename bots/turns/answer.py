"""One try at answering a question, from reading it to the asides that follow the reply."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from bots.access import Access
from bots.attachments import Attached, Unread, read_attachments
from bots.extras import Extras
from bots.limits import Limits
from bots.platform import Client
from bots.policy import Policy
from bots.racing import first_to_end
from bots.readers import Readers
from bots.turns import context
from bots.turns.asides import Asides
from bots.turns.reply import Erased, Reply
from graph.assistant import Assistant
from graph.turn import Answer, Turn
from memory.audience import Audience
from memory.db import messages, turns
from memory.db.database import Database, DatabaseDown
from memory.db.scenes import Scene
from memory.db.turns import OwedTurn
from memory.forgetting import Forgetter
from memory.metrics import Metrics
from memory.models.errors import RequestRefused
from memory.recall.index import Index
from memory.records import Message
from memory.refs import Platform

log = logging.getLogger(__name__)

WATCH_SECONDS = 1
INDEXING_SECONDS = 1
NO_IMAGES = "my model does not accept images"


@dataclass(frozen=True)
class Means:
    """What answering takes."""

    db: Database
    assistant: Assistant
    index: Index
    forgetter: Forgetter
    clients: Mapping[Platform, Client]
    policy: Policy
    access: Access
    limits: Limits
    readers: Readers
    asides: Asides
    metrics: Metrics


class Attempt:
    """Runs the graph for a question, and records and sends its answer."""

    def __init__(self, means: Means, owed: OwedTurn, reply: Reply, scene: Scene) -> None:
        self._means, self._owed, self._reply = means, owed, reply
        self._speaker, self._room, self._thread = scene.speaker, scene.room, scene.thread
        self._attached = Attached()
        self._indexing: list[asyncio.Task[None]] = []

    async def give(self, question: Message) -> None:
        """Raise `Erased` if something changed meanwhile, and `ModelError` if the model fails."""
        means = self._means
        if question.position is None and (
            refusal := await means.limits.admit(self._speaker, self._thread.ref, question.said_at)
        ):
            async with means.db.connection() as conn:
                await messages.keep_to_thread(conn, question.id)
            log.info("A limit refused the message.")
            return await self._reply.send(refusal.notice)
        if question.position is None and self._speaker.paused and not question.thread_only:
            async with means.db.connection() as conn:  # the pause was still queued on its arrival
                await messages.keep_to_thread(conn, question.id)
        self._reply.writer.begin()
        self._turn = await self._prepare(question)
        self._index(self._turn.question)
        try:
            await first_to_end(self._answer(), self._watch())
            return await self._await_indexing()
        finally:
            for task in self._indexing:
                task.cancel()
            await asyncio.gather(*self._indexing, return_exceptions=True)

    async def _answer(self) -> None:
        answer = await self._run_graph()
        recorded = await self._reply.record(self._thread, self._turn.question, answer)
        await self._await_indexing()  # the question is recallable by the time its answer is read
        self._index(recorded)
        await self._reply.send(answer.text, recorded)
        waited = datetime.now(UTC) - self._owed.queued_at
        self._means.metrics.turn_seconds.observe(waited.total_seconds())
        log.info(
            "Answered message %s of channel %s in %.2f s. Memories in the prompt: %d.",
            self._owed.ref.key,
            self._owed.ref.channel,
            waited.total_seconds(),
            len(answer.sources),
        )
        await self._means.asides.follow(self._turn, answer, self._attached.unread)

    def _index(self, message: Message) -> None:
        self._indexing.append(asyncio.create_task(self._means.index.add(message)))

    async def _await_indexing(self) -> None:
        """Wait a moment only: what a slow embedder leaves is caught up on later."""
        if under_way := [task for task in self._indexing if not task.done()]:
            await asyncio.wait(under_way, timeout=INDEXING_SECONDS)

    async def _prepare(self, question: Message) -> Turn:
        means, owed, thread = self._means, self._owed, self._thread
        client, extras = means.clients[thread.ref.platform], Extras.load(owed.extras)
        room = await means.readers.for_turn(self._room, force=question.was_open is None)
        self._attached = await read_attachments(
            client, owed.ref, extras.attachments, images=means.policy.images
        )
        if question.position is None:
            earlier = []
            if extras.reads_thread:
                earlier = await context.read_earlier(
                    means.db, client, means.access, thread, self._speaker, owed.ref
                )
            entered = await context.enter_question(
                means.db, thread, question, earlier, self._attached
            )
        else:
            async with means.db.connection() as conn:
                entered = await messages.get(conn, question.id)
        if entered is None:
            raise Erased
        hears_others = room.ref.is_direct or means.policy.rules(thread.ref.channel).hears_others
        return Turn(
            Audience(self._speaker, room, hears_others),
            thread,
            entered,
            self._speaker.zone(means.policy.zone),
            context.quotes_of(extras.quotes, self._attached),
            context.image_urls(self._attached),
            await context.root_elsewhere(means.db, thread),
        )

    async def _run_graph(self) -> Answer:
        try:
            return await self._means.assistant.answer(self._turn, self._reply.writer.show)
        except RequestRefused:
            if not self._attached.images:
                raise
            unseen = tuple(Unread(image.name, NO_IMAGES) for image in self._attached.images)
            self._attached = Attached(unread=self._attached.unread + unseen)
            quotes = context.quotes_of(Extras.load(self._owed.extras).quotes, self._attached)
            self._turn = replace(self._turn, quotes=quotes, image_urls=())
            return await self._means.assistant.answer(self._turn, self._reply.writer.show)

    async def _watch(self) -> None:
        """Stop the answer soon after its question is deleted."""
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            with suppress(DatabaseDown):  # the lease decides how long an outage may last
                async with self._means.db.connection() as conn:
                    if not (await turns.is_asked(conn, self._owed.id) or self._reply.is_sent):
                        raise Erased
