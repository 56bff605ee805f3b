"""Turn a question's voice messages into text, before anything else reads it."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from rapport_bots.markdown.writer import lines
from rapport_bots.platform.cards import Caller, Card
from rapport_bots.platform.client import PlatformClient
from rapport_bots.platform.errors import PlatformError
from rapport_bots.platform.events import Attachment, Quote
from rapport_bots.turns.deps import TurnDeps
from rapport_bots.turns.payload import TurnPayload
from rapport_graph.turn import SourceChanged
from rapport_memory.db import erasure, fence, messages, turns
from rapport_memory.db.turn_context import TurnContext
from rapport_memory.db.turns import PendingTurn
from rapport_memory.ids import AccountId
from rapport_memory.models.errors import ModelError
from rapport_memory.models.transcriber import MAX_BYTES, Transcriber
from rapport_memory.refs import MessageRef
from rapport_memory.text import clean

log = logging.getLogger(__name__)

MAX_CLIPS = 5  # of one message
SHARE_OF_DEADLINE = 0.25

NOT_HEARD = "I couldn't listen to that voice message: {}. Please type it instead."
NO_TRANSCRIBER = "it came with no transcript, and I have no model set up to make one"
TOO_LARGE = f"it is larger than {MAX_BYTES // 10**6} MB"
TOO_MANY = f"only {MAX_CLIPS} of one message are transcribed"
NO_DOWNLOAD = "it could not be downloaded"
FAILED = "transcribing it failed"
TOO_SLOW = "transcribing it took too long"
SILENT = "I heard no words in it"


class NothingHeard(Exception):
    """The question was only a voice message, and has no text. The message is for its sender."""


class _NotHeard(Exception):
    """The message is the reason to give."""


def no_clips(files: Sequence[Attachment]) -> tuple[Attachment, ...]:
    return tuple(file for file in files if not file.is_voice)


async def with_transcripts(
    deps: TurnDeps, pending: PendingTurn, context: TurnContext
) -> tuple[PendingTurn, TurnContext]:
    """Store the sender's own voice messages as the question's text, and quoted ones in the quotes.

    The clips leave the payload in the same transaction, so a later attempt does not repeat this.
    """
    payload, question, speaker = (
        TurnPayload.load(pending.payload),
        context.question,
        context.speaker,
    )
    assert question
    files = (*payload.attachments, *(f for quote in payload.quotes for f in quote.attachments))
    if not any(file.is_voice for file in files):
        return pending, context

    deadline = asyncio.get_running_loop().time() + deps.assistant.turn_seconds * SHARE_OF_DEADLINE
    client = deps.clients[context.thread.ref.platform]
    clips = _ClipReader(client, deps.transcriber, pending.ref, speaker.id, deadline)
    own = [await clips.read(file) for file in payload.attachments if file.is_voice]
    text = lines([question.text, *own])
    quotes = [each for quote in payload.quotes for each in await clips.in_quote(quote)]
    notice = " ".join(NOT_HEARD.format(reason) for reason in dict.fromkeys(clips.failures))
    if not (text or quotes or no_clips(payload.attachments)):
        raise NothingHeard(notice)
    quotes += [Quote("a voice message", f"[not transcribed: {why}]") for why in clips.failures]

    stored = replace(
        payload, quotes=tuple(quotes), attachments=no_clips(payload.attachments)
    ).dump()
    async with deps.db.fenced(question.room_id) as conn:
        is_intact = await fence.is_intact(conn, context.thread, said=[question])
        if not is_intact or await turns.payload(conn, pending.id) != pending.payload:
            raise SourceChanged
        await erasure.rewrite(conn, {question.id: text}, {})
        await turns.set_payload(conn, pending.id, stored)
        context = replace(context, question=await messages.get(conn, question.id))
    if notice:
        asker = Caller.of(speaker, context.thread.ref)
        await deps.follow_ups.send_ephemeral(asker, Card(notice))
    return replace(pending, payload=stored), context


@dataclass
class _ClipReader:
    client: PlatformClient
    transcriber: Transcriber | None
    message: MessageRef
    payer: AccountId
    deadline: float
    count: int = 0
    failures: list[str] = field(default_factory=list)

    async def in_quote(self, quote: Quote) -> list[Quote]:
        """Split a quote into one for each clip that could be heard, and one for the rest."""
        rest = replace(quote, attachments=no_clips(quote.attachments))
        return [rest] * bool(rest.text or rest.attachments) + [
            replace(quote, text=text, attachments=(), clip=clip.key)
            for clip in quote.attachments
            if clip.is_voice and (text := await self.read(clip))
        ]

    async def read(self, clip: Attachment) -> str:
        """Return a clip's words, or note why there are none."""
        self.count += 1
        try:
            async with asyncio.timeout_at(self.deadline):
                return clean(await self._words(clip))
        except (_NotHeard, TimeoutError) as reason:
            self.failures.append(str(reason) or TOO_SLOW)
            return ""

    async def _words(self, clip: Attachment) -> str:
        if self.count > MAX_CLIPS:
            raise _NotHeard(TOO_MANY)
        with suppress(PlatformError):
            if text := await self.client.transcript(clip):
                return text
        if not self.transcriber:
            raise _NotHeard(NO_TRANSCRIBER)
        if clip.size > MAX_BYTES:
            raise _NotHeard(TOO_LARGE)
        try:
            audio = await self.client.download(self.message, clip, MAX_BYTES)
            text = await self.transcriber.transcribe(audio, clip.media_type, self.payer)
        except PlatformError:
            raise _NotHeard(NO_DOWNLOAD) from None
        except ModelError as error:
            log.error("A voice message was not transcribed. %s", error)
            raise _NotHeard(FAILED) from None
        if not text:
            raise _NotHeard(SILENT)
        return text
