"""Post the fixed text of a turn, and take to a person's DM what could not be posted for them."""

import logging
from functools import partial

from rapport_bots.markdown.writer import literal
from rapport_bots.platform.errors import PermanentError
from rapport_bots.platform.retries import with_retries
from rapport_bots.turns.deps import TurnDeps
from rapport_bots.turns.payload import TurnPayload
from rapport_bots.turns.streamer import ReplyStreamer
from rapport_bots.turns.unprompted import queue_notice
from rapport_graph.turn import SourceChanged
from rapport_memory.db import follows, reminders, rooms, threads, turns
from rapport_memory.db.database import Connection
from rapport_memory.db.turn_context import TurnContext
from rapport_memory.db.turns import PendingTurn
from rapport_memory.records import Room
from rapport_memory.refs import ThreadRef

log = logging.getLogger(__name__)

LONGEST_WAIT_SECONDS = 60
STOPPED = "I have cancelled the routine. Ask again to set it anew."


async def post_notice(
    deps: TurnDeps, pending: PendingTurn, context: TurnContext, streamer: ReplyStreamer, text: str
) -> None:
    """Post a text and end its turn. Raise `SourceChanged` if it is called off while it waits."""

    async def check() -> None:
        async with deps.db.connection() as conn:
            if await turns.payload(conn, pending.id) != pending.payload:
                raise SourceChanged

    direct = None
    if refusal := await streamer.offer_in_any_form(text, check):
        await streamer.offer_in_any_form("", check)  # its first parts, if any got through
        direct = await _direct_thread(deps, context)
    async with deps.db.fenced() as conn:
        if refusal:
            lead = f"I couldn't post this in {place_in_words(context.room)} (error: {refusal})."
            await _queue_in(direct, conn, deps, pending, f"{lead}\n\n{text}")
        else:
            await follows.notice_posted(conn, pending.ref)
            await reminders.mark_posted(conn, pending.id)
        await turns.finish(conn, pending)


async def report_failure(
    deps: TurnDeps, pending: PendingTurn, context: TurnContext, why: str
) -> None:
    """Tell someone why a question asked on their behalf has no answer. A card could be missed."""
    heading = TurnPayload.load(pending.payload).heading
    lead = f"I posted no answer for you in {place_in_words(context.room)}. {why}"
    direct = await _direct_thread(deps, context)
    async with deps.db.fenced() as conn:
        lead += f" {STOPPED}" * await reminders.stop_routine(conn, pending.id)
        await _queue_in(direct, conn, deps, pending, f"{lead}\n\n{heading}".strip())


def place_in_words(room: Room) -> str:
    """Name a room in Markdown."""
    if room.ref.is_direct:
        return "our DM"
    return literal(f"#{room.name}") if room.name else "the channel"


async def _direct_thread(deps: TurnDeps, context: TurnContext) -> ThreadRef | None:
    client = deps.clients[context.thread.ref.platform]
    try:
        opening = partial(client.direct_thread, context.speaker.ref)
        return await with_retries(opening, LONGEST_WAIT_SECONDS)
    except PermanentError:
        return None


async def _queue_in(
    direct: ThreadRef | None, conn: Connection, deps: TurnDeps, failed: PendingTurn, text: str
) -> None:
    """Queue a text in the DM, unless the failed turn was called off, or was itself posted there."""
    reminder_id = await reminders.lock_of_turn(conn, failed.id)
    if await turns.payload(conn, failed.id) != failed.payload:
        return
    thread = direct and await threads.ensure(
        conn, await rooms.ensure(conn, direct.room), direct.channel
    )
    if not thread or (thread.id == failed.thread_id and not failed.message_id):
        log.warning("A notice could not be posted, not even in its owner's DM.")
        await reminders.mark_undelivered(conn, failed.id)
        return
    pings = TurnPayload.load(failed.payload).pings
    ref = await queue_notice(conn, deps.jobs, thread, failed.account_id, text, pings=pings)
    if reminder_id:
        await reminders.attach(conn, reminder_id, ref)
