"""The talk just before a mention at a channel's top level, as in "Who is right here?"."""

import asyncio
import logging
import time
from dataclasses import dataclass, field, replace
from datetime import timedelta

from rapport_bots.access.policy import Policy
from rapport_bots.platform.errors import PlatformError, TransientError
from rapport_bots.platform.pages import ChannelPeriod
from rapport_bots.reading.gate import ChannelGate
from rapport_bots.reading.screen import Screen
from rapport_graph.turn import ChannelReading, Turn
from rapport_memory.db import fetched, messages
from rapport_memory.records import Message
from rapport_memory.refs import MessageRef, SpaceRef

log = logging.getLogger(__name__)

MESSAGES = 30
AGE = timedelta(days=1)
SECONDS = 2.0
FOLLOW_UP_POSITIONS = 20  # by then the thread has a subject of its own
NOT_FETCHED = "I could not fetch it just now."


@dataclass(frozen=True)
class PrecedingTalk:
    """Makes one quick call, and never waits for a rate limit or fails a turn."""

    gate: ChannelGate
    screen: Screen
    policy: Policy
    _resumes_at: dict[SpaceRef, float] = field(default_factory=dict)

    def hold_off(self, space: SpaceRef, seconds: float) -> None:
        """Leave a space's calls to others. Some Slack apps get one a minute."""
        self._resumes_at[space] = max(time.monotonic() + seconds, self._resumes_at.get(space, 0))

    async def of(self, turn: Turn) -> ChannelReading | None:
        top, mention = replace(turn.thread.ref, key=""), await self._mention(turn)
        if not (mention and await self.gate.allows(turn.audience, top)):
            return None
        if time.monotonic() < self._resumes_at.get(top.room.space, 0):
            return ChannelReading(top, gaps=[NOT_FETCHED])
        period = ChannelPeriod(mention.said_at - AGE, mention.said_at, timedelta(0), MESSAGES)
        try:
            async with asyncio.timeout(SECONDS):
                page = await self.gate.source(top.platform).read_page(top, period)
                others = (each for each in page.messages if each.ref != mention.ref)
                quoted = {text for _, text in turn.quotes}  # the prompt has those already
                said = [(top, each) for each in others if each.text not in quoted]
                screened = await self.screen.apply(top.room, said, known_in=turn.thread.id)
        except (PlatformError, TimeoutError) as error:
            log.info("Answering without the talk before the question: %r", error)
            if isinstance(error, TransientError):
                self.hold_off(top.room.space, error.retry_after)
            elif isinstance(error, PlatformError):  # as it is for every question there
                return None
            return ChannelReading(top, gaps=[NOT_FETCHED])
        return ChannelReading(top, screened.messages, screened.gaps)

    async def _mention(self, turn: Turn) -> Message | None:
        """Find the message at the top level: the question, or the one that opened its thread."""
        thread, ref = turn.thread.ref, turn.question.ref
        is_in_channel = thread.room.key == thread.channel  # no DM, private thread or terminal
        if turn.is_unprompted or not is_in_channel:
            return None
        if not thread.key:  # where no mention is needed, the running thread has all the talk
            return turn.question if self.policy.rules(thread.channel).needs_mention else None
        if ref == (root := MessageRef(thread.channel, thread.key)):
            return turn.question
        if turn.thread.last_position > FOLLOW_UP_POSITIONS:
            return None
        async with self.gate.db.connection() as conn:
            is_subject = await fetched.rests_on(conn, turn.thread.id)
            return await messages.find(conn, root) if is_subject else None
