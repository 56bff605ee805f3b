"""Works through a thread's turns, under its lease."""

import asyncio
import logging
import math
import time
from contextlib import AsyncExitStack, suppress
from contextvars import ContextVar
from dataclasses import replace

from rapport_bots.concurrency import race
from rapport_bots.platform.cards import Caller, CommandHandler
from rapport_bots.platform.client import ReplyTarget
from rapport_bots.turns.lease import LEASE_SECONDS, Lease, LeaseLost
from rapport_bots.turns.payload import TurnPayload
from rapport_bots.turns.reply_sink import ReplySink, SourceChanged
from rapport_bots.turns.turn import Attempt, TurnDeps
from rapport_memory.db import messages, threads, turn_context, turns
from rapport_memory.db.database import DatabaseDown
from rapport_memory.db.turn_context import TurnContext
from rapport_memory.db.turns import PendingTurn
from rapport_memory.ids import ThreadId, TurnId
from rapport_memory.jobs import Jobs
from rapport_memory.models.errors import NOTICE, Declined, ModelError
from rapport_memory.records import Account, Thread
from rapport_memory.refs import Platform
from rapport_memory.secrets import mask_secrets

log = logging.getLogger(__name__)

current_turn: ContextVar[TurnId | None] = ContextVar("current_turn", default=None)

MAX_ATTEMPTS = 4
MAX_RERUNS = 5  # after something that the turn read was erased or edited
TITLE_CHARACTERS = 80


class TurnRunner:
    def __init__(
        self,
        deps: TurnDeps,
        jobs: Jobs,
        commands: CommandHandler,
        lease_seconds: float = LEASE_SECONDS,
    ) -> None:
        self._deps, self._db, self._jobs, self._commands = deps, deps.db, jobs, commands
        self._lease_seconds = lease_seconds
        self._suspects = asyncio.Lock()
        self.is_stopping = False

    async def drain(self, thread_id: ThreadId, seconds: float = math.inf) -> None:
        """Answer what a thread is pending, unless another worker is doing so.

        After so many seconds the rest is queued anew, so that busy threads starve no others.
        """
        lease, deadline = (
            Lease(self._db, thread_id, self._lease_seconds),
            time.monotonic() + seconds,
        )
        # Taken again after release: a turn that came just then found it held, and woke nobody.
        while not self.is_stopping and await lease.take():
            try:
                await race(self._work_through(lease, deadline), lease.keep())
            except LeaseLost:
                log.warning("Thread %d was left to another worker.", thread_id)
                return
            finally:
                await lease.release()
            if self.is_stopping or time.monotonic() > deadline:
                await self._make_way(thread_id)
                return

    async def _make_way(self, thread_id: ThreadId) -> None:
        async with self._db.connection() as conn:
            thread = await threads.get(conn, thread_id)
            if thread and await turns.any_pending(conn, thread_id):
                await self._jobs.answer(conn, thread)

    async def _work_through(self, lease: Lease, deadline: float) -> None:
        while not self.is_stopping:
            async with self._db.connection() as conn:
                if (begun := await turn_context.begin_next(conn, lease.thread_id)) is None:
                    return
            pending, context = begun
            current_turn.set(pending.id)
            log.info("Turn began, at attempt %d.", pending.attempts)
            try:
                await self._attempt(lease, pending, context)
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

    async def _attempt(self, lease: Lease, pending: PendingTurn, first: TurnContext) -> None:
        command = TurnPayload.load(pending.extras).command
        if command is not None and pending.attempts <= MAX_ATTEMPTS:
            await self._run_command(pending, first.thread, first.speaker, command)
        if command is not None or pending.attempts > 2 * MAX_ATTEMPTS:
            async with self._db.connection() as conn:
                return await turns.finish(conn, pending)

        title = mask_secrets(first.question.text)[:TITLE_CHARACTERS] if first.question else ""
        asked = ReplyTarget(pending.ref, first.thread.ref, first.speaker.ref, title)
        renderer = self._deps.clients[first.thread.ref.platform].renderer(asked)
        context: TurnContext | None = first
        reply = ReplySink(self._db, self._jobs, lease, pending, renderer)
        async with reply.streamer, AsyncExitStack() as stack:
            if pending.attempts > 2:
                # One at a time, so that a turn which kills its worker takes no others with it.
                await stack.enter_async_context(self._suspects)
                context = await self._read(pending)  # the room may have changed during the wait
            for _ in range(MAX_RERUNS):
                if context is None:
                    return None
                with suppress(SourceChanged):
                    return await self._answer(pending, reply, context)
                context = await self._read(pending)
                async with self._db.connection() as conn:
                    pending = replace(pending, extras=await turns.extras(conn, pending.id))
            return await reply.send(NOTICE) if context else None

    async def _answer(self, pending: PendingTurn, reply: ReplySink, context: TurnContext) -> None:
        question = context.question
        if question is None:
            return await reply.send("")
        if question.position is not None:
            async with self._db.connection() as conn:
                recorded = await messages.reply_to(conn, question.id)
            if recorded:
                return await reply.send(recorded.text, recorded)
        if pending.attempts > MAX_ATTEMPTS:
            self._deps.metrics.errors.labels("abandoned_turn").inc()
            log.error("Turn given up after %d attempts.", MAX_ATTEMPTS)
            return await reply.send(NOTICE)
        try:
            return await Attempt(self._deps, pending, reply, context).give(question)
        except ModelError as error:
            if context.thread.ref.platform is Platform.LOCAL:
                raise  # the terminal's user is the operator, who should see the cause
            self._deps.metrics.errors.labels("model").inc()
            log.error("Turn got no answer. %s", error)
            await reply.send(error.notice)
            if isinstance(error, Declined) and question.ref:
                # In the window, it would have every later message of the thread declined too.
                await self._deps.forgetter.deleted([question.ref])
            return None

    async def _read(self, pending: PendingTurn) -> TurnContext | None:
        async with self._db.connection() as conn:
            return await turn_context.of_turn(conn, pending)

    async def _run_command(
        self, pending: PendingTurn, thread: Thread, speaker: Account, text: str
    ) -> None:
        files = TurnPayload.load(pending.extras).attachments
        caller = Caller(
            speaker.ref, speaker.name, thread.ref, attachments=files, message=pending.ref
        )
        await self._deps.follow_ups.send_ephemeral(caller, await self._commands.run(caller, text))
