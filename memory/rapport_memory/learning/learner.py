"""Learn from messages in the background, from the model's save tool, and on command."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo

from rapport_memory.audience import Audience
from rapport_memory.db import accounts, fence, learning_queue, messages, threads
from rapport_memory.db.database import Connection, Database
from rapport_memory.errors import RapportError
from rapport_memory.ids import AccountId, MessageId
from rapport_memory.learning.comparison import FactComparer
from rapport_memory.learning.dates import resolve_dates
from rapport_memory.learning.dictation import dictated
from rapport_memory.learning.evidence import Evidence
from rapport_memory.learning.extraction import extract
from rapport_memory.learning.links import Link
from rapport_memory.learning.model_check import ModelCheck
from rapport_memory.learning.own_words import own_words, readable
from rapport_memory.learning.prefilter import worth_learning
from rapport_memory.learning.recorder import FactRecorder
from rapport_memory.learning.slots import is_doubtful
from rapport_memory.learning.source_message import SourceMessage, read
from rapport_memory.learning.statements import Proposal, Statement
from rapport_memory.metrics import Metrics
from rapport_memory.models.chat import ChatModel
from rapport_memory.models.errors import ModelError, ModelUnavailable
from rapport_memory.recall.index import Index
from rapport_memory.recall.recall import Recall
from rapport_memory.records import Account, Fact, FactKind, Message, Slot
from rapport_memory.refs import RoomKind
from rapport_memory.text import clean

log = logging.getLogger(__name__)

FIRST_DELAY_SECONDS = 30  # it doubles with each attempt
LONGEST_DELAY_SECONDS = 24 * 3600
OVER_QUOTA_DELAY = timedelta(minutes=30)
NOTES_THREAD = "notes"


@dataclass(frozen=True)
class LearningResult:
    """The outcome of one attempt to learn from a message."""

    message: Message
    facts: list[Fact]
    failed: ModelError | None = None  # recorded already


class Learner:
    """Turns messages into stored facts, and schedules a retry when the model fails."""

    def __init__(
        self,
        db: Database,
        chat: ChatModel,
        index: Index,
        recall: Recall,
        metrics: Metrics,
        *,
        zone: tzinfo = UTC,
        may_spend: Callable[[AccountId], Awaitable[bool]] | None = None,
    ) -> None:
        """`zone` is for people whose own is not known. `may_spend` says who has tokens left."""
        self._db = db
        self._chat = chat
        self._index = index
        self._metrics = metrics
        self._zone = zone
        self._may_spend = may_spend
        self._model_check = ModelCheck(chat)
        self._recorder = FactRecorder(db, FactComparer(chat), index, recall, metrics)

    async def learn(self, message_id: MessageId) -> list[Fact]:
        """Learn a message now, due or not. A `ModelError` is recorded for a retry, and raised."""
        async with self._db.connection() as conn:
            claimed = await learning_queue.claim(conn, message_id)
        return await self._attempt(*claimed) if claimed else []

    async def learn_next(self) -> LearningResult | None:
        """Learn the newest message that is due, if any. One that must wait yields no facts."""
        while True:
            async with self._db.connection() as conn:
                if (claimed := await learning_queue.claim_next(conn)) is None:
                    return None
                message, author, attempt = claimed
                if attempt <= learning_queue.MAX_ATTEMPTS:
                    break
                await learning_queue.give_up(conn, message.id)  # its last worker never came back
        try:
            return LearningResult(message, await self._attempt(message, author, attempt))
        except ModelError as error:
            log.warning("Learning failed, in attempt %d. %s", attempt, error)
            return LearningResult(message, [], error)

    async def propose(
        self, message: Message, text: str, quote: str, kind: FactKind = FactKind.FACT
    ) -> Fact | None:
        """Store what the answering model wants saved, if the message bears it out."""
        async with self._db.connection() as conn:
            author = await accounts.get(conn, message.account_id)
        if (context := await read(self._db, message, author)) is None:
            return None
        proposal = Proposal(clean(text), clean(quote), kind)
        [accepted] = _weigh(context, [proposal], bool(self._model_check.verdict))
        # The tool has no labels. Background learning fills a slot that the wording leaves in doubt.
        statements = [
            replace(each, slot=None) if is_doubtful(each.text) else each for each in accepted
        ]
        return next(iter(await self._record(context, [statements], awaited=True)), None)

    async def remember(
        self,
        audience: Audience,
        text: str,
        *,
        replaces: Fact | None = None,
        kind: FactKind | None = None,
    ) -> Fact:
        """Store words as the speaker's message in this room, and as a fact exactly as written."""
        statement = dictated(clean(text).strip(), replaces, kind)
        speaker, now = audience.speaker, datetime.now(UTC)
        said_at = max(now, replaces.said_at) if replaces else now  # a platform's clock may be ahead

        async def write_note(conn: Connection) -> Message | None:
            if replaces and not await fence.is_intact(conn, fact_ids=[replaces.id]):
                return None
            thread = await threads.ensure(conn, audience.room, "", NOTES_THREAD)
            was_open = audience.kind is RoomKind.OPEN
            note = messages.NewMessage(
                thread, speaker.id, statement.text, said_at, was_open=was_open
            )
            [note_id] = await messages.add_entered(conn, [note])
            return await messages.get(conn, note_id) if note_id else None

        if replaces and replaces.account_id not in speaker.person:
            raise RapportError("That fact is someone else's. Choose one of your own.")
        kept = await self._recorder.record(
            speaker,
            [statement],
            write_note,
            link=Link(replaces, replaces.text == statement.text) if replaces else None,
            may_ask=await self._has_tokens(speaker.id),
            awaited=True,
        )
        if not kept:
            raise RapportError("That fact has been forgotten. Save the new words by themselves.")
        [fact] = kept
        await self._index.add_messages(filter(None, [fact.message_id]))
        return fact

    async def _attempt(self, message: Message, author: Account, attempt: int) -> list[Fact]:
        learned: list[Fact] = []
        context = await read(self._db, message, author) if worth_learning(message.text) else None
        if context:
            if not await self._has_tokens(message.account_id):
                async with self._db.connection() as conn:
                    await learning_queue.postpone(
                        conn, message.id, OVER_QUOTA_DELAY, attempted=False
                    )
                return []
            try:
                learned = await self._extract(context)
            except ModelError as error:
                await self._record_failure(message, attempt, error)
                raise
        async with self._db.connection() as conn:
            if context and not (learned or await context.check(conn)):  # it changed: read it anew
                await learning_queue.postpone(conn, message.id, timedelta(), attempted=False)
            else:
                await learning_queue.finish(conn, message)
        return learned

    async def _extract(self, context: SourceMessage) -> list[Fact]:
        words = readable(own_words(context.message.text))
        proposals = await extract(self._chat, context.author.id, words, context.question)
        outcomes = _weigh(context, proposals, bool(self._model_check.verdict))
        if self._model_check.verdict is None:
            trusting = _weigh(context, proposals, trusted=True)
            if trusting != outcomes and await self._model_check.passed(context.author.id):
                outcomes = trusting
        return await self._record(context, outcomes, awaited=False)

    async def _record(
        self, context: SourceMessage, outcomes: list[list[Statement]], *, awaited: bool
    ) -> list[Fact]:
        statements = self._in_order(context, outcomes)
        return await self._recorder.record(
            context.author, statements, context.check, read_from=context.message.id, awaited=awaited
        )

    def _in_order(self, context: SourceMessage, outcomes: list[list[Statement]]) -> list[Statement]:
        """Put what proposals gave in the message's own order: of two versions, the later holds."""
        message = context.message
        self._metrics.facts.labels("refused").inc(outcomes.count([]))
        # Of statements that overlap, the first is kept: the one for the profile, or the fullest.
        accepted = sorted(
            (each for outcome in outcomes for each in outcome),
            key=lambda each: (message.text.find(each.quote), not each.slot, -len(each.quote)),
        )
        jobs = [each for each in accepted if each.slot is Slot.OCCUPATION]
        # A second job in the same breath does not replace the first.
        accepted = [replace(e, slot=None) if e in jobs and e != jobs[0] else e for e in accepted]
        today = message.said_at.astimezone(context.author.zone(self._zone)).date()
        return [replace(each, text=resolve_dates(each.text, today)) for each in accepted]

    async def _record_failure(self, message: Message, attempt: int, error: ModelError) -> None:
        self._metrics.errors.labels("learning").inc()
        asked = error.retry_after if isinstance(error, ModelUnavailable) else 0
        seconds = min(max(asked, FIRST_DELAY_SECONDS * 2 ** (attempt - 1)), LONGEST_DELAY_SECONDS)
        async with self._db.connection() as conn:
            if attempt >= learning_queue.MAX_ATTEMPTS:
                await learning_queue.give_up(conn, message.id)
            else:
                delay = timedelta(seconds=seconds)
                await learning_queue.postpone(conn, message.id, delay, attempted=True)

    async def _has_tokens(self, account_id: AccountId) -> bool:
        return self._may_spend is None or await self._may_spend(account_id)


def _weigh(
    context: SourceMessage, proposals: list[Proposal], trusted: bool
) -> list[list[Statement]]:
    if not proposals:
        return []
    return list(map(Evidence(context.message.text, context.question, trusted).accept, proposals))
