"""Works through a thread's pending turns in order, under its lease, and retries those that fail."""

import asyncio
import logging
import math
import time
from contextlib import AsyncExitStack, suppress
from contextvars import ContextVar
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from rapport_bots.concurrency import race
from rapport_bots.platform.cards import Caller
from rapport_bots.platform.client import ReplyTarget
from rapport_bots.turns.deps import TurnDeps
from rapport_bots.turns.lease import LEASE_SECONDS, Lease, LeaseLost
from rapport_bots.turns.payload import TurnPayload
from rapport_bots.turns.reply_sink import ReplySink, SourceChanged
from rapport_bots.turns.turn import run_turn
from rapport_memory.db import messages, threads, turn_context, turns
from rapport_memory.db.database import DatabaseDown
from rapport_memory.db.turn_context import TurnContext
from rapport_memory.db.turns import PendingTurn
from rapport_memory.ids import ThreadId, TurnId
from rapport_memory.models.errors import NOTICE, ModelError
from rapport_memory.records import Account, Thread
from rapport_memory.refs import Platform
from rapport_memory.secrets import mask_secrets

log = logging.getLogger(__name__)

current_turn: ContextVar[TurnId | None] = ContextVar("current_turn", default=None)

MAX_ATTEMPTS = 4
MAX_RERUNS = 5  # after something that the turn read was erased or edited
TITLE_CHARACTERS = 80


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
        """Run a command or answer a question, starting again whenever its sources change."""
        pending, first = await self._read(pending)
        if first is None:
            return None
        command = TurnPayload.load(pending.payload).command
        if command is not None and pending.attempts <= MAX_ATTEMPTS:
            await self._run_command(pending, first.thread, first.speaker, command)
        if command is not None or pending.attempts > 2 * MAX_ATTEMPTS:
            async with self._db.fenced(first.room.id) as conn:
                return await turns.finish(conn, pending)

        title = mask_secrets(first.question.text)[:TITLE_CHARACTERS] if first.question else ""
        asked = ReplyTarget(pending.ref, first.thread.ref, first.speaker.ref, title)
        renderer = self._deps.clients[first.thread.ref.platform].renderer(asked)
        context: TurnContext | None = first
        asker = Caller(first.speaker.ref, first.speaker.name, first.thread.ref)
        tell = partial(self._deps.follow_ups.send_ephemeral, asker)
        asked_at = _asked_at(pending, first)
        sink = ReplySink(self._db, self._jobs, lease, pending, renderer, asked_at, tell)
        async with sink.streamer, AsyncExitStack() as stack:
            if pending.attempts > 2:
                # One at a time, so that a turn which kills its worker takes no others with it.
                await stack.enter_async_context(self._one_at_a_time)
                pending, context = await self._read(pending)  # the wait may have been long
            for _ in range(MAX_RERUNS):
                if context is None:
                    return None
                with suppress(SourceChanged):
                    return await self._answer(pending, sink, context)
                pending, context = await self._read(pending)
            return await sink.send(NOTICE) if context else None

    async def _answer(self, pending: PendingTurn, sink: ReplySink, context: TurnContext) -> None:
        """Send the answer that is recorded already, a new one, or a notice."""
        question = context.question
        if question is None:
            return await sink.send("")
        if (
            question.position is None
            and context.thread.has_others
            and TurnPayload.load(pending.payload).if_alone
        ):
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
        if question.position is None:
            refusal = await self._deps.limits.admit(
                context.speaker, context.thread.ref, _asked_at(pending, context) or question.said_at
            )
            # A pause may still have been queued when the message arrived.
            if refusal or context.speaker.paused:
                async with self._db.connection() as conn:
                    await messages.keep_to_thread(conn, question.id)
            if refusal:
                log.info("A limit refused the message.")
                return await sink.send(refusal.notice)
        try:
            return await run_turn(self._deps, pending, context, sink)
        except ModelError as error:
            if context.thread.ref.platform is Platform.LOCAL:
                raise  # the terminal's user is the operator, who should see the cause
            self._deps.metrics.errors.labels("model").inc()
            log.error("Turn got no answer. %s", error)
            return await sink.send(error.notice)

    async def _read(self, pending: PendingTurn) -> tuple[PendingTurn, TurnContext | None]:
        """Read a turn's context, and then its payload, so that the context's fence covers that."""
        async with self._db.connection() as conn:
            context = await turn_context.of_turn(conn, pending)
            return replace(pending, payload=await turns.payload(conn, pending.id)), context

    async def _run_command(
        self, pending: PendingTurn, thread: Thread, speaker: Account, text: str
    ) -> None:
        files = TurnPayload.load(pending.payload).attachments
        caller = Caller(
            speaker.ref, speaker.name, thread.ref, attachments=files, message=pending.ref
        )
        await self._deps.follow_ups.send_ephemeral(
            caller, await self._deps.commands.run(caller, text)
        )


def _asked_at(pending: PendingTurn, context: TurnContext) -> datetime | None:
    """Find when the wait for an answer began. Nobody at a terminal needs telling of it."""
    if context.question is None or context.thread.ref.platform is Platform.LOCAL:
        return None
    edited_at = TurnPayload.load(pending.payload).edited_at
    return datetime.fromtimestamp(edited_at, UTC) if edited_at else context.question.said_at
