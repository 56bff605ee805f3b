"""Fetch what was said in a thread before a question: at first all of it, later what is new."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rapport_bots.platform.cards import Caller, Card
from rapport_bots.platform.client import HistoryMessage, HistoryRange
from rapport_bots.platform.errors import PermanentError, TransientError
from rapport_bots.platform.events import Quote
from rapport_bots.turns.deps import TurnDeps
from rapport_bots.turns.voice import no_clips
from rapport_memory.db import threads
from rapport_memory.db.turn_context import TurnContext
from rapport_memory.records import Audience
from rapport_memory.refs import AccountRef, MessageRef, Platform

log = logging.getLogger(__name__)

MAX_MESSAGES = 5_000  # at one time
SHARE_OF_DEADLINE = 0.25
FOLLOW_UP_WAIT_SECONDS = 5  # for a rate limit, where the thread is known but for the latest

TOO_LONG = (
    f"This thread has more than {MAX_MESSAGES:,} new messages. I read the latest, and its first, "
    "and left out those between."
)
NOT_NOW = (
    "I couldn't fetch this thread's earlier messages just now, so I am answering with those that "
    "I had. I will try again at the next question."
)
NOT_ALLOWED = (
    "I am not allowed to read this thread's earlier messages, so I know only those that were "
    "sent to me."
)
KEPT_OUT = "I left out this thread's messages from people whom I am set not to listen to."
UNHEARD = Quote("a voice message", "[not transcribed]", is_kept=True)


@dataclass(frozen=True)
class History:
    """What a fetch brought. Some of its messages may be stored already, or have been erased."""

    messages: Sequence[HistoryMessage] = ()
    read_through: str | None = None  # the key from which the next fetch goes on, if it has moved
    gaps: Sequence[str] = ()  # sentences on what is missing, for the asker and the model

    @property
    def has_lasting_gap(self) -> bool:
        return bool(self.gaps and self.read_through)

    @property
    def notes(self) -> list[tuple[str, str]]:
        """List what this turn's prompt should quote, by speaker."""
        return [("a note on this thread", f"[{gap}]") for gap in self.gaps]


async def read_history(
    deps: TurnDeps,
    context: TurnContext,
    audience: Audience,
    question: MessageRef,
    *,
    is_called_in: bool,
) -> History:
    """Fetch a thread up to a question, and tell the asker of anything that is missing."""
    thread, speaker = context.thread, context.speaker
    ref, after = thread.ref, None if is_called_in else thread.read_through
    # Nobody else writes in a DM, so there is nothing to miss once it has been read.
    if not ref.key or ref.platform is Platform.LOCAL or (after and ref.room.is_direct):
        return History()
    if question.is_unprompted:  # it has no place among the platform's messages
        return History()
    if ref.key == question.key:
        return History(read_through=question.key)
    if after and (len(after), after) >= (len(question.key), question.key):  # it came late
        return History()
    wanted = HistoryRange(question, MAX_MESSAGES + 1, after)
    if after:
        wanted = replace(wanted, longest_wait=FOLLOW_UP_WAIT_SECONDS)
    try:
        async with asyncio.timeout(deps.assistant.turn_seconds * SHARE_OF_DEADLINE):
            if audience.reads_history:
                found = await _fetch(deps, context, wanted)
            else:
                found = History(gaps=[NOT_ALLOWED] * is_called_in)
    except PermanentError as error:
        log.warning("Answering without the thread's earlier messages: %s", error)
        found = History(read_through=question.key, gaps=[] if thread.has_gap else [NOT_ALLOWED])
    except (TransientError, TimeoutError) as error:
        log.warning("Answering without the thread's earlier messages: %r", error)
        found = History(gaps=[NOT_NOW])
    if found.gaps:
        asker = Caller.of(speaker, ref)
        await deps.follow_ups.send_ephemeral(asker, Card(" ".join(found.gaps)))
    return found


async def _fetch(deps: TurnDeps, context: TurnContext, wanted: HistoryRange) -> History:
    thread, gaps = context.thread, []
    found = await deps.clients[thread.ref.platform].history(thread.ref, wanted)
    if len(found) > MAX_MESSAGES:
        del found[int(found[0].ref.key == thread.ref.key)]
        gaps.append(TOO_LONG)
    people = {each.author for each in found if not each.is_bot} - {context.speaker.ref}
    if not (wanted.after or gaps or people):
        async with deps.db.connection() as conn:
            await threads.set_has_others(conn, thread.id, False)

    apps = {each.author for each in found if each.is_bot}
    kept_out = {app for app in apps if await deps.access.is_blocked(app, thread.ref.room.space)}
    kept_out |= {who for who in people if await _is_kept_out(deps, context, who, wanted)}
    if kept_out and not (wanted.after and thread.has_gap):
        gaps.append(KEPT_OUT)
    heard = [_without_clips(each) for each in found if each.author not in kept_out]
    return History(heard, wanted.before.key, gaps)


async def _is_kept_out(
    deps: TurnDeps, context: TurnContext, who: AccountRef, wanted: HistoryRange
) -> bool:
    """Blocks always count. Allow lists count from when the bot joined, as they do for events."""
    access, thread = deps.access, context.thread.ref
    if wanted.after:
        return not await access.admits(who, thread, await access.roles_of(who, thread.room.space))
    return await access.shuts_out(who, thread.room.space)


def _without_clips(message: HistoryMessage) -> HistoryMessage:
    """Name the voice messages that came with no transcript, and leave only files to be read."""
    quoted = {quote.clip for quote in message.quotes}
    files = (*message.attachments, *(f for quote in message.quotes for f in quote.attachments))
    unheard = [UNHEARD for file in files if file.is_voice and file.key not in quoted]
    return replace(message, attachments=no_clips(files), quotes=(*message.quotes, *unheard))
