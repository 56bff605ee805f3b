"""One turn: load it, run the graph, record the answer, send it."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Never

from rapport_bots.concurrency import race
from rapport_bots.turns.audience import check_answer
from rapport_bots.turns.deps import TurnDeps
from rapport_bots.turns.loader import load_turn, with_tools
from rapport_bots.turns.reply_sink import ReplySink
from rapport_bots.turns.voice import NothingHeard, with_transcripts
from rapport_graph.turn import Answer, SourceChanged, Sources, Turn
from rapport_memory.db import messages, threads, turns
from rapport_memory.db.database import DatabaseDown
from rapport_memory.db.turn_context import TurnContext
from rapport_memory.db.turns import PendingTurn
from rapport_memory.models.errors import Declined, ModelError
from rapport_memory.records import Message
from rapport_memory.refs import Platform

log = logging.getLogger(__name__)

WATCH_SECONDS = 1
TERMINAL_SECONDS = 0.1  # Ctrl-C should feel immediate
INDEXING_SECONDS = 1
OBJECTED_TO = "I left them out, as my model's provider may object to them."
STARTED_AFRESH = (
    "My model's provider objects to something earlier in this conversation, so I am going on "
    "without the earlier messages. Nothing was erased."
)


async def run_turn(
    deps: TurnDeps, pending: PendingTurn, context: TurnContext, sink: ReplySink
) -> None:
    """Answer a pending question.

    Raise `SourceChanged` if something that the turn read was erased or edited meanwhile, so that
    it has to start again, `Stopped` if its asker stops it, and `ModelError` if no answer comes.
    """
    sink.streamer.begin()
    seconds = TERMINAL_SECONDS if context.thread.ref.platform is Platform.LOCAL else WATCH_SECONDS
    try:
        turn = await race(_load(deps, pending, context), sink.stop.watch(seconds))
    except NothingHeard as notice:
        await sink.send(str(notice))
        return
    answer = await race(_write(deps, pending, turn, sink), sink.stop.watch(seconds))
    given = turn.instructions
    await check_answer(deps, turn.audience, answer.sources, answer.readings, given=given)
    reply = await sink.record(turn, answer)
    await sink.send(reply.text, reply)
    _report(deps, pending, answer)
    await deps.follow_ups.send(turn, answer)
    if deps.mcp:
        await deps.follow_ups.show(turn, await deps.mcp.after_reply(turn))
    await _index(deps, reply)


async def _load(deps: TurnDeps, pending: PendingTurn, context: TurnContext) -> Turn:
    return await load_turn(deps, *await with_transcripts(deps, pending, context))


async def _write(deps: TurnDeps, pending: PendingTurn, turn: Turn, sink: ReplySink) -> Answer:
    answer, _ = await asyncio.gather(
        race(_run_graph(deps, turn, sink), _watch_for_deletion(deps, pending)),
        _index(deps, turn.question),
    )
    return answer


async def _index(deps: TurnDeps, message: Message) -> None:
    """Make a message recallable. What a slow embedder leaves undone, a job catches up on."""
    with suppress(TimeoutError, DatabaseDown):
        async with asyncio.timeout(INDEXING_SECONDS):
            await deps.index.add(message)


async def _run_graph(deps: TurnDeps, turn: Turn, sink: ReplySink) -> Answer:
    sources: list[Sources] = []
    asked = turn
    try:
        turn = await deps.mcp.equip(turn, sink.streamer.set_status) if deps.mcp else turn
        show = partial(sink.show, turn, sources)
        return await deps.assistant.answer(turn, show, sink.streamer.set_status, sources.append)
    except ModelError as error:
        if isinstance(error, Declined):
            if (talk := asked.preceding) and talk.messages:  # the cause may be a bystander's words
                talk = replace(talk, messages=(), gaps=[OBJECTED_TO])
                again = await with_tools(deps, replace(asked, preceding=talk))
                return await _run_graph(deps, again, sink)
            await _leave_out_what_was_declined(deps, turn)
        raise


async def _leave_out_what_was_declined(deps: TurnDeps, turn: Turn) -> None:
    """Keep what the provider objects to out of the window, where it would block every later turn.

    That is taken to be the question. But if the message before it was declined too, and the
    question alone is accepted, the cause lies earlier, and the turn starts again without all that.
    """
    async with deps.db.connection() as conn:
        follows_another = await messages.follows_declined(conn, turn.question)
    if follows_another and await deps.assistant.accepts(turn):
        async with deps.db.erasing(turn.thread.room_id) as conn:
            if left_out := await messages.mark_earlier_declined(conn, turn.question):
                await threads.invalidate(conn, [turn.thread.id])
        if left_out:
            await deps.follow_ups.tell(turn, STARTED_AFRESH)
            raise SourceChanged
    async with deps.db.fenced(turn.thread.room_id) as conn:
        await messages.mark_declined(conn, turn.question)


async def _watch_for_deletion(deps: TurnDeps, pending: PendingTurn) -> Never:
    """Raise `SourceChanged` soon after the question is deleted."""
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        with suppress(DatabaseDown):  # the lease decides how long an outage may last
            async with deps.db.connection() as conn:
                if not await turns.is_asked(conn, pending.id):
                    raise SourceChanged


def _report(deps: TurnDeps, pending: PendingTurn, answer: Answer) -> None:
    waited = (datetime.now(UTC) - pending.queued_at).total_seconds()
    deps.metrics.turn_seconds.observe(waited)
    log.info(
        "Answered message %s of channel %s in %.2f s. Memories in the prompt: %d.",
        pending.ref.key,
        pending.ref.channel,
        waited,
        len(answer.sources),
    )
