"""A conversation in the terminal. Each line is finished, learning too, before the next."""

import asyncio
import logging
import re
import shlex
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from uuid import uuid4

from rapport_bots.assembly import Bots
from rapport_bots.concurrency import race
from rapport_bots.platform.cards import Caller, Card
from rapport_bots.platform.events import Attachment, IncomingMessage
from rapport_bots.terminal.client import TerminalClient
from rapport_memory.assembly import Memory
from rapport_memory.db import messages, reminders, stops, threads, turns
from rapport_memory.errors import RapportError
from rapport_memory.models.errors import ModelError
from rapport_memory.records import Account, Audience
from rapport_memory.refs import TERMINAL, MessageRef, ThreadRef

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2
INDEXING_SECONDS = 3  # between lines. After an upgrade, a whole history waits to be embedded.
SAY_WHAT = "Write /say and your words, to say them to the room and not to me."
NOT_KEPT = (
    "I did not keep that. I keep what is not said to me only in a shared room, after /rapport "
    "follow, and not while your memory is paused."
)
RATINGS = {"good": True, "bad": False}
_COMMAND = re.compile(r"/(\w+)(?:\s+(.*))?", re.DOTALL)


@dataclass(frozen=True)
class TerminalChat:
    """One person's conversation in one thread. It runs its own turns, with no worker."""

    memory: Memory
    bots: Bots
    client: TerminalClient
    model_ready: Callable[[], Awaitable[None]]
    audience: Audience
    thread_key: str
    attached: list[Attachment] = field(default_factory=list)  # to go with the next message
    # Within it, Ctrl-C calls the function. Piped input has none, and Ctrl-C ends the program.
    on_ctrl_c: Callable[[Callable[[], None]], AbstractContextManager[object]] = nullcontext

    @property
    def account(self) -> Account:
        return self.audience.speaker

    @property
    def thread(self) -> ThreadRef:
        return ThreadRef(self.audience.room.ref, TERMINAL, self.thread_key)

    async def handle(self, line: str) -> None:
        """Run a line as a slash command or answer it as a message, and index what was stored."""
        line = line.strip()
        typed = _COMMAND.fullmatch("/memory help" if line.lower() == "/help" else line)
        handlers = {handler.name: handler for handler in self.bots.handlers}
        if typed and (handler := handlers.get(typed[1].lower())):
            caller = Caller(self.account.ref, self.account.name, self.thread, is_admin=True)
            card = await handler.run(caller, typed[2] or "")
            await self.client.send_ephemeral(self.thread, self.account.ref, card)
            await self._answer()  # it may have queued a turn
        elif typed and typed[1].lower() == "attach":
            card = Card(self._attach(typed[2] or ""))
            await self.client.send_ephemeral(self.thread, self.account.ref, card)
        elif typed and typed[1].lower() == "say":
            await self._say_to_room(typed[2] or "")
        elif typed and not typed[2] and (is_up := RATINGS.get(typed[1].lower())) is not None:
            steering = self.bots.inbox.steering
            card = await steering.rate_last_answer(self.account.ref, self.thread, is_up)
            await self.client.send_ephemeral(self.thread, self.account.ref, card)
        elif line:
            await self._say(line)
        await self.show_reminders()
        await self.memory.index.catch_up_for(INDEXING_SECONDS)

    async def show_reminders(self) -> None:
        """Post the reminders that are due, and any that a chat which was killed left queued."""
        await self.bots.firing.fire_in_terminal(self.account, self.thread)
        async with self.memory.db.connection() as conn:
            queued = await reminders.queued_in_terminal(conn, self.account.id)
        for thread_id in queued:
            await self.bots.runner.drain(thread_id)
            async with self.memory.db.connection() as conn:
                await reminders.drop_ended(conn)

    def _attach(self, typed: str) -> str:
        """Take a path as it is typed, or else as a shell would, since dragging a file quotes it."""
        if not typed:
            return "Write /attach and a file's path. The file goes with your next message."
        try:
            files = [self.client.offer(typed)]
        except RapportError as missing:
            try:
                files = [self.client.offer(name) for name in shlex.split(typed)]
            except (RapportError, ValueError):
                return str(missing)
        self.attached.extend(files)
        return f"Your next message will have {', '.join(file.name for file in self.attached)}."

    async def _say_to_room(self, text: str) -> None:
        """Write at the room's top level without addressing the bot, as one does in a channel."""
        ref, top = MessageRef(TERMINAL, uuid4().hex), replace(self.thread, key="")
        who, name = self.account.ref, self.account.name
        said = IncomingMessage(ref, top, who, name, text, datetime.now(UTC), addressed=False)
        if await self.bots.inbox.overheard(said):
            await self.memory.batch_learner.learn_next()
        else:
            await self.client.send_ephemeral(self.thread, who, Card(NOT_KEPT if text else SAY_WHAT))

    async def _say(self, text: str) -> None:
        await self.model_ready()
        ref = MessageRef(TERMINAL, uuid4().hex)
        name = self.account.name
        said = IncomingMessage(
            ref, self.thread, self.account.ref, name, text, datetime.now(UTC), True
        )
        await self.bots.inbox.received(replace(said, attachments=tuple(self.attached)))
        try:
            await self._answer()
        except (ModelError, asyncio.CancelledError):
            await self._withdraw(ref)
            raise
        self.attached.clear()
        async with self.memory.db.connection() as conn:
            stored = await messages.find(conn, ref)
        try:
            if stored:
                await self.memory.learner.learn(stored.id)
        except ModelError as error:
            log.warning("That message is kept, and will be learned later. %s", error)

    async def _answer(self) -> None:
        """Wait for the answer that is owed, which Ctrl-C stops."""
        pressed = asyncio.Event()
        with self.on_ctrl_c(pressed.set):
            await race(self._wait_for_answer(), self._stop_when(pressed))

    async def _stop_when(self, pressed: asyncio.Event) -> None:
        """Stop the answer that is owed, and then wait to be cancelled, while its turn ends."""
        await pressed.wait()
        asker = self.account.ref
        async with self.memory.db.connection() as conn:
            if turn_id := await stops.first_owed(conn, asker, self.thread, datetime.now(UTC)):
                await stops.request(conn, turn_id, asker)
        await asyncio.Future()

    async def _wait_for_answer(self) -> None:
        """Run the thread's turns until none is pending. Another terminal may hold its lease."""
        while True:
            async with self.memory.db.connection() as conn:
                thread = await threads.find(conn, self.thread)
            if thread is None:
                return
            await self.bots.runner.drain(thread.id)
            async with self.memory.db.connection() as conn:
                if not await turns.any_pending(conn, thread.id):
                    return
            await asyncio.sleep(POLL_SECONDS)

    async def _withdraw(self, ref: MessageRef) -> None:
        """Keep nothing of a message that got no answer: its writer will send it again."""
        async with self.memory.db.connection() as conn:
            was_owed = await turns.withdraw(conn, ref)
        if was_owed:
            await self.bots.inbox.deleted([ref])
