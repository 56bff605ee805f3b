"""Learn from messages in the background, from the model's save tool, and on command."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, tzinfo

from rapport_memory.db import accounts, fence, learning_queue, lost_facts, messages, threads
from rapport_memory.db.database import Connection, Database
from rapport_memory.errors import RapportError
from rapport_memory.ids import AccountId, MessageId
from rapport_memory.learning.comparison import Link
from rapport_memory.learning.dictation import dictated, labelled
from rapport_memory.learning.evidence import accept_saved, restored
from rapport_memory.learning.extractor import FactExtractor
from rapport_memory.learning.own_words import OwnWords, worth_learning
from rapport_memory.learning.recorder import PATIENCE_SECONDS, FactRecorder
from rapport_memory.learning.source_message import SourceMessage, read
from rapport_memory.learning.statements import Proposal, Statement
from rapport_memory.metrics import Metrics
from rapport_memory.models.chat import ChatModel
from rapport_memory.models.errors import ModelError, ModelUnavailable
from rapport_memory.models.meter import spending_in
from rapport_memory.recall.index import Index
from rapport_memory.recall.recall import Recall
from rapport_memory.records import Account, Audience, Fact, FactKind, Message, Slot
from rapport_memory.refs import RoomKind
from rapport_memory.text import clean

log = logging.getLogger(__name__)

FIRST_DELAY_SECONDS = 30  # it doubles with each attempt
LONGEST_DELAY_SECONDS = 24 * 3600
WAIT = timedelta(minutes=30)  # for an author who is out of tokens, or paused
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
        verbatim: bool = False,
    ) -> None:
        """`zone` is for people whose own is not known. `may_spend` says who has tokens left.

        `verbatim` is for a weak model: only the author's wording is kept, and only rules link it.
        """
        self._db = db
        self._index = index
        self._metrics = metrics
        self._zone = zone
        self._may_spend = may_spend
        self._extractor = FactExtractor(chat, metrics, verbatim=verbatim)
        # Where no model is set, `chat` has no name.
        self._trusts_model = bool(chat.config.name) and not self._extractor.is_verbatim
        self._recorder = FactRecorder(db, chat, index, recall, metrics)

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
        self, message: Message, text: str, quote: str, label: str = "fact"
    ) -> Fact | None:
        """Store what the answering model wants saved, if the message bears it out."""
        async with self._db.connection() as conn:
            author = await accounts.get(conn, message.account_id)
        source = await read(self._db, message, author, context=0)
        saved = accept_saved(OwnWords(message.text), Proposal(clean(text), clean(quote), label))
        if not (source and saved):
            return None

        async def check(conn: Connection) -> Message | None:
            return await messages.get(conn, message.id) if await source.is_unchanged(conn) else None

        kept = await self._recorder.record(
            source.audience,
            [saved],
            check,
            depends_on=[message.id],
            may_ask=self._trusts_model,
            awaited=True,
        )
        return kept[0] if kept else None

    async def remember(
        self,
        audience: Audience,
        text: str,
        *,
        replaces: Fact | None = None,
        kind: FactKind | None = None,
        slot: Slot | None = None,
    ) -> Fact:
        """Store words as the speaker's message in this room, and as a fact exactly as written.

        The model labels and compares them if it answers soon. With a `slot`, it is not asked.
        """
        speaker, now = audience.speaker, datetime.now(UTC)
        statement = dictated(clean(text).strip())
        if replaces and replaces.account_id not in speaker.person:
            raise RapportError("That fact is someone else's. Choose one of your own.")
        if replaces and replaces.kind is FactKind.TEAM and replaces.room_id != audience.room.id:
            raise RapportError("A team fact belongs to its channel. Tell me the change there.")
        may_ask = self._trusts_model and not slot and await self._has_tokens(speaker.id)
        if may_ask and kind is not FactKind.NOTE:
            with spending_in(audience.room.id):
                statement = await self._labelled(statement, speaker, now)
        if kind in (FactKind.NOTE, FactKind.TEAM):  # these are in nobody's profile
            statement = replace(statement, slot=None, pinned=kind is FactKind.NOTE)
        statement = replace(statement, kind=kind or statement.kind, slot=slot or statement.slot)
        if old := replaces:
            statement = replace(statement, kind=old.kind, slot=old.slot, pinned=old.pinned)
        said_at = max(now, replaces.said_at) if replaces else now  # a platform's clock may be ahead

        async def write_note(conn: Connection) -> Message | None:
            if replaces and not await fence.is_intact(conn, fact_ids=[replaces.id]):
                return None
            thread = await threads.ensure(conn, audience.room, "", NOTES_THREAD)
            was_open = audience.kind is RoomKind.OPEN
            note = messages.NewMessage(
                thread, speaker.id, statement.text, said_at, was_open=was_open
            )
            [note_id] = await messages.append(conn, [note])
            return await messages.get(conn, note_id) if note_id else None

        with spending_in(audience.room.id):
            kept = await self._recorder.record(
                audience,
                [statement],
                write_note,
                link=Link(statement, old, old.text == statement.text) if old else None,
                may_ask=may_ask,
                awaited=True,
            )
        if not kept:
            raise RapportError("That fact has been forgotten. Save the new words by themselves.")
        [fact] = kept
        await self._index.add_messages(filter(None, [fact.message_id]))
        return fact

    async def _labelled(self, typed: Statement, author: Account, now: datetime) -> Statement:
        today = self._day(author, now)
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                found = await self._extractor.extract(author.id, author.name, today, typed.text)
        except (ModelError, TimeoutError):
            log.warning("The model did not label a fact, so its wording alone does.")
            return typed
        return labelled(typed, found)

    async def _attempt(self, message: Message, author: Account, attempt: int) -> list[Fact]:
        source = await read(self._db, message, author) if worth_learning(message.text) else None
        if source is None:
            async with self._db.connection() as conn:
                if author.paused and await lost_facts.of(conn, [message.id]):
                    await learning_queue.postpone(conn, message.id, WAIT, attempted=False)
                else:
                    await learning_queue.finish(conn, message)
            return []
        learned, delay = None, WAIT
        if await self._has_tokens(author.id):
            try:
                with spending_in(message.room_id):
                    learned, delay = await self._learn_from(source), timedelta()
            except ModelError as error:
                await self._record_failure(message, attempt, error)
                raise
        if learned is None:
            async with self._db.connection() as conn:
                await learning_queue.postpone(conn, message.id, delay, attempted=False)
        return learned or []

    async def _learn_from(self, source: SourceMessage) -> list[Fact] | None:
        """Learn a message and end its wait. Return None if it or its context changed meanwhile."""
        message, author = source.message, source.audience.speaker
        today = self._day(author, message.said_at)
        statements = await self._extractor.extract(
            author.id, author.name, today, message.text, source.earlier
        )
        if source.lost:
            statements = restored(statements, source.lost, message.text)

        async def finish(conn: Connection) -> Message | None:
            if not await source.is_unchanged(conn):
                return None
            await learning_queue.finish(conn, message)
            return await messages.get(conn, message.id)

        return await self._recorder.record(
            source.audience,
            statements,
            finish,
            depends_on=list(source.revisions),
            may_ask=self._trusts_model,
        )

    def _day(self, author: Account, moment: datetime) -> date:
        return moment.astimezone(author.zone(self._zone)).date()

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
