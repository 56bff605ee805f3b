"""Store a question's context: the thread's earlier messages, and what messages show beside words.

All of it stays in its thread and teaches nothing. What a message shows is stored under it, as a
file's text is, so that it is erased with it, and an edit of the words leaves it alone.
"""

from collections.abc import Sequence
from dataclasses import replace

from rapport_bots.files.intake import is_erased
from rapport_bots.markdown.writer import block_quote
from rapport_bots.platform.client import HistoryMessage
from rapport_bots.platform.events import Attachment, Quote
from rapport_bots.reading.screen import showing_excluded_words
from rapport_bots.turns.history import History
from rapport_graph.quotes import name_of
from rapport_memory.db import accounts, deleted_files, erasure, exclusions, history, messages
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.messages import NewMessage
from rapport_memory.db.threads import OTHER_BOTS
from rapport_memory.ids import AccountId, MessageId
from rapport_memory.records import QUOTING, WITH_FILE, Message, Thread
from rapport_memory.refs import AccountRef
from rapport_memory.text import clean


async def enter_context(
    conn: Connection, thread: Thread, question: Message, earlier: History, quotes: Sequence[Quote]
) -> None:
    """Give positions to all that precedes a question, in the order it was said.

    Call it behind the fence, in the transaction that enters the question.
    """
    ids = await _add_earlier(conn, thread, earlier.messages) if earlier.messages else []
    await messages.enter_context(conn, question, ids)
    if shown := await _shown_with(conn, thread, question, quotes):
        # One that was fetched as context, and has become a question since, has them already.
        stored = await erasure.attached_to(conn, [question.id])
        if not any(each.is_shown_with_parent for each in stored):
            await messages.append(conn, shown)
    if earlier.read_through:
        has_gap = earlier.has_lasting_gap
        await history.mark_read(conn, thread.id, earlier.read_through, has_gap=has_gap)


async def with_readable_files(
    db: Database, thread: Thread, earlier: Sequence[HistoryMessage]
) -> list[HistoryMessage]:
    """Pick the messages that have files, but for those that an erasure keeps from being read in."""
    if not (placed := [(thread.ref, each) for each in earlier if each.attachments]):
        return []
    async with db.connection() as conn:
        known = await history.known(conn, [each.ref for _, each in placed])
        readable = known | {each.ref for each in await exclusions.allowed(conn, placed)}
        readable -= await showing_excluded_words(conn, placed)
    return [each for _, each in placed if each.ref in readable]


async def _add_earlier(
    conn: Connection, thread: Thread, earlier: Sequence[HistoryMessage]
) -> list[MessageId]:
    """Store what is new of these messages, and list the rows that have no position yet."""
    refs = [each.ref for each in earlier]
    known = await history.known(conn, refs)  # so that not even an erased person's name comes back
    new = await exclusions.allowed(conn, [(thread.ref, e) for e in earlier if e.ref not in known])
    authors: dict[AccountRef, AccountId] = {}
    await messages.add_many(conn, [await _as_context(conn, thread, e, authors) for e in new])
    # Also those that came as events, of which only the words were stored.
    waiting = await history.not_entered(conn, thread.id, refs)
    showing = {e.ref: e for e in earlier if e.ref in waiting and (e.quotes or e.attachments)}
    for ref in await showing_excluded_words(conn, [(thread.ref, e) for e in showing.values()]):
        del showing[ref]
    shown: list[NewMessage] = []
    for message in await messages.get_many(conn, map(waiting.__getitem__, showing)):
        assert message.ref
        read = showing[message.ref]
        shown += await _shown_with(conn, thread, message, read.quotes, read.attachments)
    return [*waiting.values(), *filter(None, await messages.add_many(conn, shown))]


async def _as_context(
    conn: Connection, thread: Thread, earlier: HistoryMessage, authors: dict[AccountRef, AccountId]
) -> NewMessage:
    ref, name, text = earlier.author, clean(earlier.author_name), earlier.text
    if earlier.is_bot:
        ref, text = AccountRef(ref.platform, ref.tenant, OTHER_BOTS), f"({name}) {text}"
    if ref not in authors:
        authors[ref] = (await accounts.ensure(conn, ref, "An app" if earlier.is_bot else name)).id
    return NewMessage(
        thread, authors[ref], text, earlier.said_at, earlier.ref, thread_only=True, is_context=True
    )


async def _shown_with(
    conn: Connection,
    thread: Thread,
    message: Message,
    quotes: Sequence[Quote],
    files: Sequence[Attachment] = (),
) -> list[NewMessage]:
    """Make a row for each quote that is kept, and for each file's name."""
    row = NewMessage(
        thread,
        message.account_id,
        "",
        message.said_at,
        thread_only=True,
        is_context=True,
        parent_id=message.id,
    )
    kept = [
        replace(
            row,
            text=f"{QUOTING}{name_of(quote.speaker)}]\n{block_quote(quote.text)}",
            file_key=quote.clip,
        )
        for quote in quotes
        if quote.is_kept and quote.text
        if not (quote.clip and message.ref)
        or not await deleted_files.has_tombstone(conn, quote.clip, message.ref)
    ]
    # With the file's id, so that deleting the file takes its name too.
    return kept + [
        replace(row, text=f"{WITH_FILE}{file.name}]", file_key=file.key, file_message=file.message)
        for file in files
        if not await is_erased(conn, file, message.ref)
    ]
