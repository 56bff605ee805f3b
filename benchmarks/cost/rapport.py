"""Rapport, from its inbox through its queue and worker, on a platform that only notes the time."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from itertools import count

from benchmarks.models import settings_for
from rapport_bots.platform.client import PostId, ReplyTarget
from rapport_bots.platform.events import IncomingMessage
from rapport_bots.slack.markdown import slack_parts
from rapport_bots.slack.renderer import EDIT_PACE
from rapport_memory.db import search_index
from rapport_memory.models.errors import NOTICE
from rapport_memory.refs import AccountRef, MessageRef, Platform, RoomRef, ThreadRef
from rapport_service.wiring import Core, build_bots, open_core
from rapport_service.worker import Worker
from tests.conftest import SECRET_KEY
from tests.running import idle, settings_from, until

PATIENCE_SECONDS = 600


class Stopwatch:
    """The renderer of one reply."""

    pace, has_status_line = EDIT_PACE, False
    parts = staticmethod(slack_parts)

    def __init__(self, question: MessageRef) -> None:
        self._question, self._began = question, time.perf_counter()
        self.text = ""
        self.wait: asyncio.Future[float] = asyncio.get_running_loop().create_future()

    async def post(self, index: int, text: str, **how: object) -> PostId:
        await self.update(post := PostId(f"{self._question.key}.{index}"), text)
        return post

    async def update(self, post: PostId, text: str, **how: object) -> None:
        self.text, self._last_text = text, time.perf_counter() - self._began

    async def close(self) -> None:
        self.wait.set_result(self._last_text)

    async def signal(self) -> None:
        """Show nothing."""

    async def set_status(self, status: str) -> None:
        """Show nothing."""

    def ref(self, post: PostId) -> MessageRef:
        return MessageRef(self._question.channel, post)


class Rapport:
    """Also the platform's client."""

    def __init__(self, core: Core, url: str) -> None:
        self.url, self._db, self.metrics = url, core.memory.db, core.memory.metrics
        self.bots = build_bots(core, {Platform.SLACK: self})
        self._keys, self._watches = count(), dict[MessageRef, Stopwatch]()

    async def ask(self, thread: int, text: str) -> float:
        author = AccountRef(Platform.SLACK, "T1", f"U{thread}")
        ref = MessageRef(f"D{thread}", f"1700000000.{next(self._keys):06d}")
        place = ThreadRef(RoomRef.direct(author), ref.channel)
        watch = self._watches[ref] = Stopwatch(ref)
        message = IncomingMessage(
            ref, place, author, "Sam", text, datetime.now(UTC), addressed=True
        )
        await self.bots.inbox.received(message)
        wait = await asyncio.wait_for(watch.wait, PATIENCE_SECONDS)
        if self._watches.pop(ref).text == NOTICE:
            raise RuntimeError("A turn failed.")
        return wait

    async def settle(self) -> None:
        async def is_done() -> bool:
            async with self._db.connection() as conn:
                has_jobs = await conn.execute("SELECT FROM procrastinate_jobs LIMIT 1")
                return not (has_jobs or await search_index.count_unembedded(conn))

        await idle(self._db, PATIENCE_SECONDS)
        await until(is_done, PATIENCE_SECONDS)
        await self.bots.assistant.summarizer.wait()

    def renderer(self, question: ReplyTarget) -> Stopwatch:
        return self._watches[question.ref]

    async def roles_in(self, *member: object) -> frozenset[str]:
        return frozenset()

    async def send_ephemeral(self, *card: object) -> None:
        """Show nothing."""


@asynccontextmanager
async def open_rapport(url: str, model_env: dict[str, str] | None) -> AsyncIterator[Rapport]:
    """Without `model_env`, it has the model that the settings name."""
    env = {"DATABASE_URL": url, "RAPPORT_SECRET_KEY": SECRET_KEY}
    settings = settings_from(env | model_env) if model_env else settings_for(url)
    async with open_core(settings, may_try_out=True) as core:
        rapport = Rapport(core, url)
        worker = asyncio.create_task(Worker(core, rapport.bots, [Platform.SLACK]).run())
        try:
            yield rapport
        finally:
            worker.cancel()
            await asyncio.wait([worker])
