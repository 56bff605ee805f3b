"""Loading a turn: its room's readers, its files, and what was said before it."""

from collections.abc import Sequence
from dataclasses import replace

from rapport_bots.files.intake import FileIntake
from rapport_bots.platform.events import Quote
from rapport_bots.turns.audience import check_for, find_audience
from rapport_bots.turns.context import enter_context, with_readable_files
from rapport_bots.turns.deps import TurnDeps
from rapport_bots.turns.history import History, read_history
from rapport_bots.turns.payload import TurnPayload
from rapport_graph.turn import SourceChanged, Turn
from rapport_memory.db import fence, files, instructions, messages
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.turn_context import TurnContext
from rapport_memory.db.turns import PendingTurn
from rapport_memory.records import Message, Thread
from rapport_memory.refs import MessageRef


async def load_turn(deps: TurnDeps, pending: PendingTurn, context: TurnContext) -> Turn:
    """Gather what the graph needs, and on the first attempt give the question its position."""
    speaker, thread, question = context.speaker, context.thread, context.question
    assert question
    payload = TurnPayload.load(pending.payload)
    audience = await find_audience(
        deps, speaker, context.room, thread, force=question.was_open is None
    )
    intake, earlier = FileIntake(thread, question), History()
    if question.position is None:
        earlier = await read_history(
            deps, context, audience, pending.ref, is_called_in=payload.reads_thread
        )
        with_files = await with_readable_files(deps.db, thread, earlier.messages)
        await intake.choose(deps.db, payload.attachments, payload.quotes, with_files)
        await intake.fetch(deps.file_reader, deps.clients[thread.ref.platform], pending.ref)
        await _enter_question(deps.db, thread, question, earlier, payload.quotes, intake)
        thread = replace(thread, has_gap=thread.has_gap or bool(earlier.gaps))
    async with deps.db.connection() as conn:  # again, since the lookup may have set `was_open`
        question = await messages.get(conn, question.id)
        root = await _root_elsewhere(conn, thread)
        brought = await files.just_before(conn, question) if question else []
        given = await instructions.read(conn, thread.ref, is_inside=audience.is_inside)
    if question is None:
        raise SourceChanged
    turn = Turn(
        audience,
        thread,
        question,
        speaker.zone(deps.policy.zone),
        earlier.notes + [(quote.speaker, quote.text) for quote in payload.quotes],
        [*intake.known, *brought],
        root if audience.reads_history else None,
        unread=intake.unread,
        instructions=given,
        may_see_images=deps.policy.images,
    )
    return await with_tools(deps, replace(turn, preceding=await deps.preceding.of(turn)))


async def with_tools(deps: TurnDeps, turn: Turn) -> Turn:
    """Prepare one run of the graph. Each needs its own: the tools allow for earlier ones."""
    tools = [tool for of in deps.tool_sources for tool in await of(turn)]
    notes = [tool.note for tool in tools if tool.note]
    return replace(turn, tools=tools, notes=notes, check=check_for(deps, turn))


async def _root_elsewhere(conn: Connection, thread: Thread) -> Message | None:
    """Read the message that a thread hangs from, if it is part of another one in the same room."""
    if not thread.ref.key:
        return None
    root = await messages.find(conn, MessageRef(thread.ref.channel, thread.ref.key))
    is_elsewhere = root and root.thread_id != thread.id and root.room_id == thread.room_id
    return root if root and is_elsewhere and not root.declined else None


async def _enter_question(
    db: Database,
    thread: Thread,
    question: Message,
    earlier: History,
    quotes: Sequence[Quote],
    intake: FileIntake,
) -> None:
    """Give a question its place in the thread, after its context, which stays in that thread."""
    # The deletion of a message that is not stored yet knows no room, and names only its channel.
    refs = [*(each.ref for each in earlier.messages), *intake.sources]
    async with db.fenced(question.room_id, *{ref.channel for ref in refs}) as conn:
        if not await fence.is_intact(conn, said=[question]):
            raise SourceChanged
        await enter_context(conn, thread, question, earlier, quotes)
        await intake.store(conn)
        await messages.enter_question(conn, question)
