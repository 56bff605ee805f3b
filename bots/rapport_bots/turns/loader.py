"""Loading a turn: its room's readers, its files, and the thread before the bot was called."""

import logging
from collections.abc import Sequence

from rapport_bots.files.intake import FileIntake
from rapport_bots.platform.client import HistoryMessage
from rapport_bots.platform.errors import PlatformError
from rapport_bots.turns.deps import TurnDeps
from rapport_bots.turns.payload import TurnPayload
from rapport_bots.turns.reply_sink import SourceChanged
from rapport_graph.turn import Turn
from rapport_memory.audience import Audience
from rapport_memory.db import accounts, fence, files, messages, threads
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.messages import NewMessage
from rapport_memory.db.threads import OTHER_BOTS
from rapport_memory.db.turn_context import TurnContext
from rapport_memory.db.turns import PendingTurn
from rapport_memory.records import Message, Thread
from rapport_memory.refs import AccountRef, MessageRef
from rapport_memory.text import clean

log = logging.getLogger(__name__)

EARLIER_MESSAGES = 30


async def load_turn(deps: TurnDeps, pending: PendingTurn, context: TurnContext) -> Turn:
    """Gather what the graph needs, and on the first attempt give the question its position."""
    speaker, thread, question = context.speaker, context.thread, context.question
    assert question
    payload = TurnPayload.load(pending.payload)
    room = await deps.room_kinds.for_turn(context.room, force=question.was_open is None)
    intake = FileIntake(thread, question)
    if question.position is None:
        earlier = await _read_history(deps, context, pending.ref) if payload.reads_thread else []
        quoted = [file for quote in payload.quotes for file in quote.attachments]
        readable = earlier if Audience(speaker, room).reads_history else []
        await intake.choose(deps.db, [*payload.attachments, *quoted], readable)
        await intake.fetch(deps.file_reader, deps.clients[thread.ref.platform], pending.ref)
        await _enter_question(deps.db, thread, question, earlier, intake)
    async with deps.db.connection() as conn:  # again, since the lookup may have set `was_open`
        question = await messages.get(conn, question.id)
        root = await _root_elsewhere(conn, thread)
        brought = await files.just_before(conn, question) if question else []
    if question is None:
        raise SourceChanged
    hears_others = room.ref.is_direct or deps.policy.rules(thread.ref.channel).hears_others
    audience = Audience(speaker, room, hears_others, await deps.room_kinds.is_member(speaker, room))
    return Turn(
        audience,
        thread,
        question,
        speaker.zone(deps.policy.zone),
        [(quote.speaker, quote.text) for quote in payload.quotes],
        [*intake.known, *brought],
        root if audience.reads_history else None,
        unread=intake.unread,
        may_see_images=deps.policy.images,
    )


async def _read_history(
    deps: TurnDeps, context: TurnContext, before: MessageRef
) -> list[HistoryMessage]:
    """Fetch what was said in a thread before the bot was called, but for blocked people's words."""
    thread = context.thread
    try:
        client = deps.clients[thread.ref.platform]
        earlier = await client.history(thread.ref, before, EARLIER_MESSAGES)
    except PlatformError as error:
        log.warning("Answering without the thread's earlier messages: %s", error)
        return []
    authors, space = {each.author for each in earlier}, thread.ref.room.space
    if all(each.is_bot or each.author == context.speaker.ref for each in earlier):
        async with deps.db.connection() as conn:
            await threads.set_has_others(conn, thread.id, False)
    blocked = {author for author in authors if await deps.access.is_blocked(author, space)}
    return [each for each in earlier if each.author not in blocked]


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
    earlier: Sequence[HistoryMessage],
    intake: FileIntake,
) -> None:
    """Give a question its place in the thread, after its context, which stays in that thread."""
    async with db.fenced(question.room_id) as conn:
        if not await fence.is_intact(conn, said=[question]):
            raise SourceChanged
        context = [await _as_context(conn, thread, each) for each in earlier]
        await messages.add_entered(conn, context)
        await messages.enter_context(conn, question)
        await intake.store(conn)
        await messages.enter_question(conn, question)


async def _as_context(conn: Connection, thread: Thread, earlier: HistoryMessage) -> NewMessage:
    ref, name, text = earlier.author, clean(earlier.author_name), earlier.text
    if earlier.is_bot:
        ref, name, text = (
            AccountRef(ref.platform, ref.tenant, OTHER_BOTS),
            "An app",
            f"({name}) {text}",
        )
    author = await accounts.ensure(conn, ref, name)
    return NewMessage(
        thread, author.id, text, earlier.said_at, earlier.ref, thread_only=True, is_context=True
    )
