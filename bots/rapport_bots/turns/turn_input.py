"""A pending turn as a worker has read it, and what follows from that for its reply."""

from dataclasses import dataclass
from datetime import UTC, datetime

from rapport_bots.platform.cards import Caller
from rapport_bots.platform.client import NoticeTarget, ReplyTarget
from rapport_bots.turns.payload import TurnPayload
from rapport_bots.turns.preamble import LATE_NOTICE, Preamble
from rapport_memory.db.turn_context import TurnContext
from rapport_memory.db.turns import PendingTurn
from rapport_memory.refs import Platform
from rapport_memory.secrets import mask_secrets

TITLE_CHARACTERS = 80


@dataclass(frozen=True)
class TurnInput:
    pending: PendingTurn
    context: TurnContext
    payload: TurnPayload

    @property
    def asker(self) -> Caller:
        return Caller.of(self.context.speaker, self.context.thread.ref, self.pending.ref)

    @property
    def is_called_off(self) -> bool:
        return self.pending.ref.is_unprompted and self.payload.due_at is None

    @property
    def target(self) -> ReplyTarget | NoticeTarget:
        ref, place, question = self.pending.ref, self.context.thread.ref, self.context.question
        speaker = self.context.speaker.ref
        if ref.is_unprompted:
            pinged = speaker if self.payload.pings else None
            return NoticeTarget(place, ref.key, self.pending.queued_at, pinged)
        title = mask_secrets(question.text)[:TITLE_CHARACTERS] if question else ""
        return ReplyTarget(ref, place, speaker, title)

    @property
    def preamble(self) -> Preamble:
        payload, question = self.payload, self.context.question
        if payload.confirms:
            return Preamble()  # "it was due" would be read as said of the reminder
        if payload.due_at is not None:
            due_at = datetime.fromtimestamp(payload.due_at, UTC)
            return Preamble(due_at, LATE_NOTICE, payload.heading, payload.pings)
        if question is None or self.context.thread.ref.platform is Platform.LOCAL:
            return Preamble()  # nobody at a terminal needs telling of the wait
        edited_at = payload.edited_at
        return Preamble(datetime.fromtimestamp(edited_at, UTC) if edited_at else question.said_at)
