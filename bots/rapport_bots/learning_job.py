"""Learning in the background, with a reaction on each message that taught something."""

from collections.abc import Mapping
from contextlib import suppress

from rapport_bots.platform.client import PlatformClient
from rapport_bots.platform.errors import PlatformError
from rapport_memory.db import threads
from rapport_memory.db.database import Database
from rapport_memory.learning import Learner
from rapport_memory.records import Message
from rapport_memory.refs import Platform
from rapport_memory.transfer.entries import IMPORTED


class LearningJob:
    def __init__(
        self,
        db: Database,
        learner: Learner,
        clients: Mapping[Platform, PlatformClient],
        reaction: str | None,
    ) -> None:
        self._db, self._learner = db, learner
        self._clients, self._reaction = clients, reaction

    async def learn_one(self) -> bool:
        """Learn from the next waiting message. Return False if there is none."""
        learned = await self._learner.learn_next()
        if learned and learned.facts:
            await self._mark(learned.message)
        return learned is not None

    async def _mark(self, message: Message) -> None:
        if not (self._reaction and message.ref):
            return
        async with self._db.connection() as conn:
            thread = await threads.get(conn, message.thread_id)
        if thread is None or thread.ref.channel.startswith(IMPORTED):
            return
        if client := self._clients.get(thread.ref.platform):
            with suppress(PlatformError):
                await client.mark_learned(message.ref, self._reaction)
