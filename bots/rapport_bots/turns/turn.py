"""One try at answering a question, from reading it to the follow_ups that follow the reply."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from rapport_bots.access.control import AccessControl
from rapport_bots.access.limits import RateLimits
from rapport_bots.access.policy import Policy
from rapport_bots.access.room_kinds import RoomKinds
from rapport_bots.concurrency import race
from rapport_bots.platform.client import PlatformClient
from rapport_bots.turns import thread_context
from rapport_bots.turns.attachments import Attachments, UnreadFile, read_attachments
from rapport_bots.turns.follow_ups import FollowUps
from rapport_bots.turns.payload import TurnPayload
from rapport_bots.turns.reply_sink import ReplySink, SourceChanged
from rapport_graph.assistant import Assistant
from rapport_graph.turn import Answer, Turn
from rapport_memory.audience import Audience
from rapport_memory.db import messages, turns
from rapport_memory.db.database import Database, DatabaseDown
from rapport_memory.db.turn_context import TurnContext
from rapport_memory.db.turns import PendingTurn
from rapport_memory.forgetting import Forgetter
from rapport_memory.metrics import Metrics
from rapport_memory.models.errors import RequestRefused
from rapport_memory.recall.index import Index
from rapport_memory.records import Message
from rapport_memory.refs import Platform

log = logging.getLogger(__name__)

WATCH_SECONDS = 1
INDEXING_SECONDS = 1
NO_IMAGES = "my model does not accept images"


@dataclass(frozen=True)
class TurnDeps:
    """What answering takes."""

    db: Database
    assistant: Assistant
    index: Index
    forgetter: Forgetter
    clients: Mapping[Platform, PlatformClient]
    policy: Policy
    access: AccessControl
    limits: RateLimits
    room_kinds: RoomKinds
    follow_ups: FollowUps
    metrics: Metrics


class Attempt:
    """Runs the graph for a question, and records and sends its answer."""

    def __init__(
        self, deps: TurnDeps, pending: PendingTurn, reply: ReplySink, context: TurnContext
    ) -> None:
        self._deps, self._pending, self._reply = deps, pending, reply
        self._speaker, self._room, self._thread = context.speaker, context.room, context.thread
        self._attached = Attachments()
        self._indexing: list[asyncio.Task[None]] = []

    async def give(self, question: Message) -> None:
        """Raise `SourceChanged` if something changed meanwhile, and `ModelError` if the model fails."""
        deps = self._deps
        if question.position is None and (
            refusal := await deps.limits.admit(self._speaker, self._thread.ref, question.said_at)
        ):
            async with deps.db.connection() as conn:
                await messages.keep_to_thread(conn, question.id)
            log.info("A limit refused the message.")
            return await self._reply.send(refusal.notice)
        if question.position is None and self._speaker.paused and not question.thread_only:
            async with deps.db.connection() as conn:  # the pause was still queued on its arrival
                await messages.keep_to_thread(conn, question.id)
        self._reply.streamer.begin()
        self._turn = await self._prepare(question)
        self._index(self._turn.question)
        try:
            await race(self._answer(), self._watch())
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
        waited = datetime.now(UTC) - self._pending.queued_at
        self._deps.metrics.turn_seconds.observe(waited.total_seconds())
        log.info(
            "Answered message %s of channel %s in %.2f s. Memories in the prompt: %d.",
            self._pending.ref.key,
            self._pending.ref.channel,
            waited.total_seconds(),
            len(answer.sources),
        )
        await self._deps.follow_ups.follow(self._turn, answer, self._attached.unread)

    def _index(self, message: Message) -> None:
        self._indexing.append(asyncio.create_task(self._deps.index.add(message)))

    async def _await_indexing(self) -> None:
        """Wait a moment only: what a slow embedder leaves is caught up on later."""
        if under_way := [task for task in self._indexing if not task.done()]:
            await asyncio.wait(under_way, timeout=INDEXING_SECONDS)

    async def _prepare(self, question: Message) -> Turn:
        deps, pending, thread = self._deps, self._pending, self._thread
        client, extras = deps.clients[thread.ref.platform], TurnPayload.load(pending.extras)
        room = await deps.room_kinds.for_turn(self._room, force=question.was_open is None)
        self._attached = await read_attachments(
            client, pending.ref, extras.attachments, images=deps.policy.images
        )
        if question.position is None:
            earlier = []
            if extras.reads_thread:
                earlier = await thread_context.read_earlier(
                    deps.db, client, deps.access, thread, self._speaker, pending.ref
                )
            entered = await thread_context.enter_question(
                deps.db, thread, question, earlier, self._attached
            )
        else:
            async with deps.db.connection() as conn:
                entered = await messages.get(conn, question.id)
        if entered is None:
            raise SourceChanged
        hears_others = room.ref.is_direct or deps.policy.rules(thread.ref.channel).hears_others
        return Turn(
            Audience(self._speaker, room, hears_others),
            thread,
            entered,
            self._speaker.zone(deps.policy.zone),
            thread_context.quotes_of(extras.quotes, self._attached),
            thread_context.image_urls(self._attached),
            await thread_context.root_elsewhere(deps.db, thread),
        )

    async def _run_graph(self) -> Answer:
        try:
            return await self._deps.assistant.answer(self._turn, self._reply.streamer.show)
        except RequestRefused:
            if not self._attached.images:
                raise
            unseen = tuple(UnreadFile(image.name, NO_IMAGES) for image in self._attached.images)
            self._attached = Attachments(unread=self._attached.unread + unseen)
            quotes = thread_context.quotes_of(
                TurnPayload.load(self._pending.extras).quotes, self._attached
            )
            self._turn = replace(self._turn, quotes=quotes, image_urls=())
            return await self._deps.assistant.answer(self._turn, self._reply.streamer.show)

    async def _watch(self) -> None:
        """Stop the answer soon after its question is deleted."""
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            with suppress(DatabaseDown):  # the lease decides how long an outage may last
                async with self._deps.db.connection() as conn:
                    if not (await turns.is_asked(conn, self._pending.id) or self._reply.is_sent):
                        raise SourceChanged
