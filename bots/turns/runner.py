"""Works through a thread's turns, under its lease."""

import asyncio
import logging
import math
import time
from contextlib import AsyncExitStack, suppress
from contextvars import ContextVar
from dataclasses import replace

from bots.cards import Caller, CommandHandler
from bots.extras import Extras
from bots.platform import Question
from bots.racing import first_to_end
from bots.turns.answer import Attempt, Means
from bots.turns.lease import LEASE_SECONDS, Lease, LeaseLost
from bots.turns.reply import Erased, Reply
from memory.db import messages, scenes, threads, turns
from memory.db.database import DatabaseDown
from memory.db.scenes import Scene
from memory.db.turns import OwedTurn
from memory.ids import ThreadId, TurnId
from memory.jobs import Jobs
from memory.models.errors import NOTICE, Declined, ModelError
from memory.records import Account, Thread
from memory.refs import Platform
from memory.secrets import mask_secrets

log = logging.getLogger(__name__)

current_turn: ContextVar[TurnId | None] = ContextVar("current_turn", default=None)

MAX_ATTEMPTS = 4
MAX_RERUNS = 5  # after something that the turn read was erased or edited
TITLE_CHARACTERS = 80


class Runner:
    def __init__(
        self,
        means: Means,
        jobs: Jobs,
        commands: CommandHandler,
        lease_seconds: float = LEASE_SECONDS,
    ) -> None:
        self._means, self._db, self._jobs, self._commands = means, means.db, jobs, commands
        self._lease_seconds = lease_seconds
        self._suspects = asyncio.Lock()
        self.is_stopping = False

    async def drain(self, thread_id: ThreadId, seconds: float = math.inf) -> None:
        """Answer what a thread is owed, unless another worker is doing so.

        After so many seconds the rest is queued anew, so that busy threads starve no others.
        """
        lease, deadline = (
            Lease(self._db, thread_id, self._lease_seconds),
            time.monotonic() + seconds,
        )
        # Taken again after release: a turn that came just then found it held, and woke nobody.
        while not self.is_stopping and await lease.take():
            try:
                await first_to_end(self._work_through(lease, deadline), lease.keep())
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
            if thread and await turns.any_owed(conn, thread_id):
                await self._jobs.answer(conn, thread)

    async def _work_through(self, lease: Lease, deadline: float) -> None:
        while not self.is_stopping:
            async with self._db.connection() as conn:
                if (begun := await scenes.begin_next(conn, lease.thread_id)) is None:
                    return
            owed, scene = begun
            current_turn.set(owed.id)
            log.info("Turn began, at attempt %d.", owed.attempts)
            try:
                await self._attempt(lease, owed, scene)
            except (asyncio.CancelledError, DatabaseDown, LeaseLost):
                with suppress(DatabaseDown):
                    async with self._db.connection() as conn:
                        await turns.hand_back(conn, owed.id)
                raise
            except ModelError:
                raise
            except Exception as error:  # a bug: it uses up an attempt, as a crash would
                self._means.metrics.errors.labels(type(error).__name__).inc()
                log.exception("Turn failed.")
            else:
                log.info("Turn ended.")
            if time.monotonic() > deadline:
                return

    async def _attempt(self, lease: Lease, owed: OwedTurn, first: Scene) -> None:
        command = Extras.load(owed.extras).command
        if command is not None and owed.attempts <= MAX_ATTEMPTS:
            await self._run_command(owed, first.thread, first.speaker, command)
        if command is not None or owed.attempts > 2 * MAX_ATTEMPTS:
            async with self._db.connection() as conn:
                return await turns.finish(conn, owed)

        title = mask_secrets(first.question.text)[:TITLE_CHARACTERS] if first.question else ""
        asked = Question(owed.ref, first.thread.ref, first.speaker.ref, title)
        canvas = self._means.clients[first.thread.ref.platform].canvas(asked)
        scene: Scene | None = first
        reply = Reply(self._db, self._jobs, lease, owed, canvas)
        async with reply.writer, AsyncExitStack() as stack:
            if owed.attempts > 2:
                # One at a time, so that a turn which kills its worker takes no others with it.
                await stack.enter_async_context(self._suspects)
                scene = await self._read(owed)  # the room may have changed during the wait
            for _ in range(MAX_RERUNS):
                if scene is None:
                    return None
                with suppress(Erased):
                    return await self._answer(owed, reply, scene)
                scene = await self._read(owed)
                async with self._db.connection() as conn:
                    owed = replace(owed, extras=await turns.extras(conn, owed.id))
            return await reply.send(NOTICE) if scene else None

    async def _answer(self, owed: OwedTurn, reply: Reply, scene: Scene) -> None:
        question = scene.question
        if question is None:
            return await reply.send("")
        if question.position is not None:
            async with self._db.connection() as conn:
                recorded = await messages.reply_to(conn, question.id)
            if recorded:
                return await reply.send(recorded.text, recorded)
        if owed.attempts > MAX_ATTEMPTS:
            self._means.metrics.errors.labels("abandoned_turn").inc()
            log.error("Turn given up after %d attempts.", MAX_ATTEMPTS)
            return await reply.send(NOTICE)
        try:
            return await Attempt(self._means, owed, reply, scene).give(question)
        except ModelError as error:
            if scene.thread.ref.platform is Platform.LOCAL:
                raise  # the terminal's user is the operator, who should see the cause
            self._means.metrics.errors.labels("model").inc()
            log.error("Turn got no answer. %s", error)
            await reply.send(error.notice)
            if isinstance(error, Declined) and question.ref:
                # In the window, it would have every later message of the thread declined too.
                await self._means.forgetter.deleted([question.ref])
            return None

    async def _read(self, owed: OwedTurn) -> Scene | None:
        async with self._db.connection() as conn:
            return await scenes.of_turn(conn, owed)

    async def _run_command(
        self, owed: OwedTurn, thread: Thread, speaker: Account, text: str
    ) -> None:
        files = Extras.load(owed.extras).attachments
        caller = Caller(speaker.ref, speaker.name, thread.ref, attachments=files, message=owed.ref)
        await self._means.asides.whisper(caller, await self._commands.run(caller, text))
