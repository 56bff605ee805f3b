"""Works through a thread's pending turns in order, under its lease, and retries those that fail."""

import asyncio
import logging
import math
import time
from contextlib import AsyncExitStack, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import partial

from rapport_bots.access.limits import Refusal
from rapport_bots.concurrency import race
from rapport_bots.platform.cards import Card
from rapport_bots.platform.retries import with_retries
from rapport_bots.turns.citations import CitationWriter
from rapport_bots.turns.deps import TurnDeps
from rapport_bots.turns.lease import LEASE_SECONDS, Lease, LeaseLost
from rapport_bots.turns.notices import LONGEST_WAIT_SECONDS, post_notice, report_failure
from rapport_bots.turns.payload import TurnPayload
from rapport_bots.turns.reply_sink import ReplySink
from rapport_bots.turns.stop import Stopped
from rapport_bots.turns.turn import run_turn
from rapport_bots.turns.turn_input import TurnInput
from rapport_graph.turn import SourceChanged
from rapport_memory.db import messages, threads, turn_context, turns
from rapport_memory.db.database import DatabaseDown
from rapport_memory.db.turn_context import TurnContext
from rapport_memory.db.turns import PendingTurn
from rapport_memory.ids import ThreadId, TurnId
from rapport_memory.models.errors import NOTICE, ModelError
from rapport_memory.models.meter import spending_in
from rapport_memory.records import Message
from rapport_memory.refs import Platform

log = logging.getLogger(__name__)

current_turn: ContextVar[TurnId | None] = ContextVar("current_turn", default=None)

MAX_ATTEMPTS = 4
MAX_RERUNS = 5  # after something that the turn read was erased or edited
NOT_ADMITTED = "I am set not to answer you there."


class TurnRunner:
    """Any number of workers can run one. The lease lets only one of them answer a thread."""

    def __init__(self, deps: TurnDeps, lease_seconds: float = LEASE_SECONDS) -> None:
        self._deps, self._db, self._jobs = deps, deps.db, deps.jobs
        self._lease_seconds = lease_seconds
        self._one_at_a_time = asyncio.Lock()
        self.is_stopping = False

    async def drain(self, thread_id: ThreadId, seconds: float = math.inf) -> None:
        """Answer a thread's pending turns, unless another worker is doing so.

        After so many seconds the rest is queued anew, so that busy threads starve no others.
        """
        lease = Lease(self._db, thread_id, self._lease_seconds)
        deadline = time.monotonic() + seconds
        # Taken again after release: the job of a turn that came just then found it held.
        while not self.is_stopping and await lease.take():
            try:
                await race(self._work_through(lease, deadline), lease.keep())
            except LeaseLost:
                log.warning("Thread %d was left to another worker.", thread_id)
                return
            finally:
                await lease.release()
            if self.is_stopping or time.monotonic() > deadline:
                await self._requeue(thread_id)
                return

    async def _requeue(self, thread_id: ThreadId) -> None:
        async with self._db.connection() as conn:
            thread = await threads.get(conn, thread_id)
            if thread and await turns.any_pending(conn, thread_id):
                await self._jobs.answer(conn, thread)

    async def _work_through(self, lease: Lease, deadline: float) -> None:
        while not self.is_stopping:
            async with self._db.connection() as conn:
                pending = await turns.begin_next(conn, lease.thread_id)
            if pending is None:
                return
            current_turn.set(pending.id)
            log.info("Turn began, at attempt %d.", pending.attempts)
            try:
                await self._attempt(lease, pending)
            except (asyncio.CancelledError, DatabaseDown, LeaseLost):
                with suppress(DatabaseDown):
                    async with self._db.connection() as conn:
                        await turns.hand_back(conn, pending.id)
                raise
            except ModelError:
                raise
            except Exception as error:  # a bug: it uses up an attempt, as a crash would
                self._deps.metrics.errors.labels(type(error).__name__).inc()
                log.exception("Turn failed.")
            else:
                log.info("Turn ended.")
            if time.monotonic() > deadline:
                return

    async def _attempt(self, lease: Lease, pending: PendingTurn) -> None:
        """Run a command, post a notice or answer a question, anew whenever its sources change."""
        if (first := await self._read(pending)) is None:
            return None
        is_command = first.payload.command is not None
        if is_command and pending.attempts <= MAX_ATTEMPTS:
            await self._run_command(first)
        if is_command or pending.attempts > 2 * MAX_ATTEMPTS:
            async with self._db.fenced(first.context.room.id) as conn:
                return await turns.finish(conn, pending)

        renderer = self._deps.clients[first.context.thread.ref.platform].renderer(first.target)
        tell = partial(self._tell_of_refusal, first)
        zone = first.context.speaker.zone(self._deps.policy.zone)
        citing = CitationWriter(self._db, self._deps.clients, first.context.room.ref, zone)
        has_thumbs = self._deps.policy.feedback and not pending.ref.is_unprompted
        sink = ReplySink(
            self._db,
            self._jobs,
            lease,
            pending,
            renderer,
            first.preamble,
            tell,
            citing,
            has_thumbs,
            partial(self._tell_of_calls, first),
        )
        owed: TurnInput | None = first
        async with sink.streamer, AsyncExitStack() as stack:
            if pending.attempts > 2:
                # One at a time, so that a turn which kills its worker takes no others with it.
                await stack.enter_async_context(self._one_at_a_time)
                owed = await self._read(pending)  # the wait may have been long
            for _ in range(MAX_RERUNS):
                if owed is None:
                    return None
                with suppress(SourceChanged), spending_in(owed.context.room.id):
                    try:
                        if owed.payload.notice is None:  # a confirmation outlives a stop
                            await sink.stop.check()
                        return await self._answer(owed, sink)
                    except Stopped:
                        log.info("The asker stopped the answer.")
                        return await sink.send_stopped(owed.context)
                owed = await self._read(pending)
            return await sink.send(NOTICE) if owed else None

    async def _answer(self, owed: TurnInput, sink: ReplySink) -> None:
        """Send a fixed text, the recorded answer, a new one, or the reason why there is none."""
        pending, context, payload = owed.pending, owed.context, owed.payload
        if payload.notice is not None:
            return await post_notice(self._deps, pending, context, sink.streamer, payload.notice)
        question = context.question
        if question is None or owed.is_called_off:
            return await sink.send("")
        if question.position is None and context.thread.has_others and payload.if_alone:
            async with self._db.connection() as conn:
                await messages.keep_as_context(conn, question.id)
            return await sink.send("")
        if question.position is not None:
            async with self._db.connection() as conn:
                recorded = await messages.reply_to(conn, question.id)
            if recorded:
                return await sink.send(recorded.text, recorded)
        if pending.attempts > MAX_ATTEMPTS:
            self._deps.metrics.errors.labels("abandoned_turn").inc()
            log.error("Turn given up after %d attempts.", MAX_ATTEMPTS)
            return await sink.send(NOTICE)
        if pending.ref.is_unprompted and not await self._is_admitted(context):
            await report_failure(self._deps, pending, context, NOT_ADMITTED)
            return await sink.send("")
        if question.position is None and (refusal := await self._count(owed, question)):
            log.info("A limit refused the message.")
            return await sink.send(refusal.reason if pending.ref.is_unprompted else refusal.notice)
        try:
            return await run_turn(self._deps, pending, context, sink)
        except ModelError as error:
            if context.thread.ref.platform is Platform.LOCAL:
                await self._tell_of_calls(owed, is_answered=False)
                raise  # the terminal's user is the operator, who should see the cause
            self._deps.metrics.errors.labels("model").inc()
            log.error("Turn got no answer. %s", error)
            return await sink.send(error.notice)

    async def _is_admitted(self, context: TurnContext) -> bool:
        """Apply the access rules, as the inbox does to a message."""
        access, who, place = self._deps.access, context.speaker.ref, context.thread.ref

        async def ask() -> bool:
            return await access.admits(who, place, await access.roles_of(who, place.room.space))

        return await with_retries(ask, LONGEST_WAIT_SECONDS)

    async def _count(self, owed: TurnInput, question: Message) -> Refusal | None:
        """Count a question against its asker's limits."""
        speaker, asked_at = owed.context.speaker, owed.preamble.due_at or question.said_at
        refusal = await self._deps.limits.admit(speaker, owed.context.thread.ref, asked_at)
        if refusal or speaker.paused:  # a pause may still have been queued when the message arrived
            async with self._db.connection() as conn:
                await messages.keep_to_thread(conn, question.id)
        return refusal

    async def _read(self, pending: PendingTurn) -> TurnInput | None:
        """Read a turn's context, and then its payload, so that the context's fence covers that."""
        async with self._db.connection() as conn:
            context = await turn_context.of_turn(conn, pending)
            stored = await turns.payload(conn, pending.id)
        if context is None:
            return None
        return TurnInput(replace(pending, payload=stored), context, TurnPayload.load(stored))

    async def _run_command(self, owed: TurnInput) -> None:
        caller = replace(owed.asker, attachments=owed.payload.attachments)
        card = await self._deps.commands.run(caller, owed.payload.command or "")
        await self._deps.follow_ups.send_ephemeral(caller, card)

    async def _tell_of_calls(self, owed: TurnInput, is_answered: bool) -> None:
        mcp, question, platform = self._deps.mcp, owed.context.question, owed.asker.thread.platform
        if not (mcp and question):
            return
        if card := await mcp.closing_card(question, platform, is_answered=is_answered):
            await self._deps.follow_ups.send_ephemeral(owed.asker, card)

    async def _tell_of_refusal(self, owed: TurnInput, card: Card) -> None:
        if owed.pending.ref.is_unprompted:
            return await report_failure(self._deps, owed.pending, owed.context, card.text)
        return await self._deps.follow_ups.send_ephemeral(owed.asker, card)
