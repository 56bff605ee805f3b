"""What surrounds a question: the thread before the bot was called, and attached files."""

import base64
import logging
from collections.abc import Sequence

from rapport_bots.access.control import AccessControl
from rapport_bots.platform.client import HistoryMessage, PlatformClient
from rapport_bots.platform.errors import PlatformError
from rapport_bots.platform.events import Quote
from rapport_bots.turns.attachments import Attachments
from rapport_memory.db import accounts, fence, messages, threads
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.messages import NewMessage
from rapport_memory.db.threads import OTHER_BOTS
from rapport_memory.records import Account, Message, Thread
from rapport_memory.refs import AccountRef, MessageRef
from rapport_memory.text import clean

log = logging.getLogger(__name__)

EARLIER_MESSAGES = 30


async def read_earlier(
    db: Database,
    client: PlatformClient,
    access: AccessControl,
    thread: Thread,
    caller: Account,
    before: MessageRef,
) -> list[HistoryMessage]:
    try:
        earlier = await client.history(thread.ref, before, EARLIER_MESSAGES)
    except PlatformError as error:
        log.warning("Answering without the thread's earlier messages: %s", error)
        return []
    authors, space = {each.author for each in earlier}, thread.ref.room.space
    if all(each.is_bot or each.author == caller.ref for each in earlier):
        async with db.connection() as conn:
            await threads.set_has_others(conn, thread.id, False)
    blocked = {author for author in authors if await access.is_blocked(author, space)}
    return [each for each in earlier if each.author not in blocked]


async def root_elsewhere(db: Database, thread: Thread) -> Message | None:
    """Read the message that a thread hangs from, if it is part of another one in the same room."""
    if not thread.ref.key:
        return None
    async with db.connection() as conn:
        root = await messages.find(conn, MessageRef(thread.ref.channel, thread.ref.key))
    return root if root and root.thread_id != thread.id and root.room_id == thread.room_id else None


async def enter_question(
    db: Database,
    thread: Thread,
    question: Message,
    earlier: Sequence[HistoryMessage],
    attached: Attachments,
) -> Message | None:
    """Give a question its place in the thread, after its context, which stays in that thread."""
    files = [
        NewMessage(
            thread,
            question.account_id,
            f"[Attached file {document.name}]\n{document.text}",
            question.said_at,
            thread_only=True,
            parent_id=question.id,
        )
        for document in attached.documents
    ]
    if not (earlier or files):
        async with db.connection() as conn:
            return await messages.enter_question(conn, question)
    async with db.fenced() as conn:
        if not await fence.is_intact(conn, said=[question]):
            return None
        context = [await _as_context(conn, thread, each) for each in earlier]
        await messages.add_entered(conn, context)
        await messages.enter_context(conn, question)
        await messages.add_entered(conn, files)
        return await messages.enter_question(conn, question)


def quotes_of(quotes: Sequence[Quote], attached: Attachments) -> list[tuple[str, str]]:
    unread = [(f"the file {file.name}", f"[not read: {file.reason}]") for file in attached.unread]
    return [(quote.speaker, quote.text) for quote in quotes] + unread


def image_urls(attached: Attachments) -> list[str]:
    return [
        f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"
        for image in attached.images
    ]


async def _as_context(conn: Connection, thread: Thread, earlier: HistoryMessage) -> NewMessage:
    ref, name, text = earlier.author, clean(earlier.author_name), earlier.text
    if earlier.is_bot:
        ref, name, text = (
            AccountRef(ref.platform, ref.tenant, OTHER_BOTS),
            "An app",
            f"({name}) {text}",
        )
    author = await accounts.ensure(conn, ref, name)
    return NewMessage(thread, author.id, text, earlier.said_at, earlier.ref, thread_only=True)
