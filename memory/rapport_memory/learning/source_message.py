"""The message being learned from, with a check that it has not changed since it was read."""

import re
from dataclasses import dataclass

from rapport_memory.db import learning_queue
from rapport_memory.db.database import Connection, Database
from rapport_memory.learning.words import QUESTION_WORD
from rapport_memory.records import Account, Message
from rapport_memory.secrets import mask_secrets

SHORT_ANSWER_CHARACTERS = 80


@dataclass(frozen=True)
class SourceMessage:
    """A message as it was read, with the reply before it if that asked what it answers."""

    author: Account
    message: Message
    asked_in: Message | None = None
    question: str = ""

    async def check(self, conn: Connection) -> Message | None:
        """Read the message again, unless it has changed or its author has paused learning."""
        revisions = {each.id: each.revision for each in (self.message, self.asked_in) if each}
        now = {each.id: each for each in await learning_queue.sources(conn, revisions)}
        is_unchanged = revisions == {each.id: each.revision for each in now.values()}
        return now[self.message.id] if is_unchanged else None


async def read(db: Database, message: Message, author: Account) -> SourceMessage | None:
    """Gather what learning a message takes, unless nothing may be learned from it."""
    if message.from_bot or message.thread_only or author.paused:
        return None
    if len(message.text) > SHORT_ANSWER_CHARACTERS:
        return SourceMessage(author, message)
    async with db.connection() as conn:
        reply = await learning_queue.reply_before(conn, message)
    question = _open_question(reply.text) if reply else ""
    return SourceMessage(author, message, reply if question else None, question)


def _open_question(reply: str) -> str:
    """Find the question that a reply ends on, if it takes more than yes or no."""
    last = re.split(r"(?<=[.!?])\s+|\n", mask_secrets(reply).strip())[-1]
    is_open = last.endswith("?") and QUESTION_WORD.search(last)
    return last if is_open and len(last) <= 2 * SHORT_ANSWER_CHARACTERS else ""
