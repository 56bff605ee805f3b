"""A message to learn from, with as much of its thread as its facts may draw on."""

import asyncio
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from rapport_memory.db import learning_context, lost_facts, rooms
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.lost_facts import LostFact
from rapport_memory.ids import MessageId
from rapport_memory.learning.extractor import ASSISTANT
from rapport_memory.learning.own_words import GAP, OwnWords
from rapport_memory.recall.terms import terms_of
from rapport_memory.records import Account, Audience, Message, Room
from rapport_memory.refs import RoomKind
from rapport_memory.secrets import mask_secrets
from rapport_memory.team import TeamMemory
from rapport_memory.text import shorten

EARLIER_MESSAGES = 6
EARLIER_TOKENS = 80  # of each
LAST_TOKENS = 240  # of the one just before, which the message most likely answers


@dataclass(frozen=True)
class SourceMessage:
    """A message and its context, as they were read."""

    audience: Audience
    message: Message
    revisions: Mapping[MessageId, int]  # of the message, and of those before it
    earlier: Sequence[tuple[str, str]] = field(repr=False)  # speakers and texts
    lost: Sequence[LostFact]

    async def is_unchanged(self, conn: Connection) -> bool:
        """Say whether a new reading would see the same. Ask in a fenced transaction."""
        now = await learning_context.usable(conn, self.message, len(self.revisions) - 1)
        return now == self.revisions and await lost_facts.of(conn, [self.message.id]) == self.lost


async def read(
    db: Database, message: Message, author: Account, context: int = EARLIER_MESSAGES
) -> SourceMessage | None:
    """Gather a message and up to `context` before it, unless nothing may be learned from it."""
    async with db.connection() as conn:
        usable = await learning_context.usable(conn, message, learning_context.LOOK_BACK)
        room = (await rooms.get_many(conn, [message.room_id])).get(message.room_id)
        if message.from_bot or message.id not in usable or room is None:
            return None
        audience = audience_of(message, author, room)
        has_context = context and Audience(author, room).reads_history
        recent = await learning_context.recent(conn, message) if has_context else []
        shown = [each for each in recent if each.id in usable][-context:]
        withheld = [each.text for each in recent if each.id not in usable]
        if any(each.from_bot for each in shown):
            withheld += await learning_context.recalled_in_private(conn, message)
        lost = await lost_facts.of(conn, [message.id])
    earlier = await asyncio.to_thread(_as_context, message, shown, recent, withheld)
    revisions = {each.id: each.revision for each in (*shown, message)}
    return SourceMessage(audience, message, revisions, earlier, lost)


def audience_of(message: Message, author: Account, room: Room) -> Audience:
    """Say whose facts a message's are compared with: also the team's, if its room took part."""
    if room.kind is None and message.was_open:  # it awaits a lookup, and had no outsiders then
        room = replace(room, kind=RoomKind.OPEN)
    return Audience(author, room, team=TeamMemory(message.for_team))


def _as_context(
    message: Message, shown: Sequence[Message], recent: Sequence[Message], withheld: Sequence[str]
) -> list[tuple[str, str]]:
    """Write earlier messages for the prompt.

    A reply may repeat what is withheld, or a secret. So it loses every word of those that no
    person has said in the messages shown.
    """
    private: set[str] = set()
    if any(each.from_bot for each in shown):
        secrets = [secret for each in recent for secret in OwnWords(each.text).secrets]
        said = (mask_secrets(each.text) for each in (*shown, message) if not each.from_bot)
        if private := _terms([*withheld, *secrets]):
            private -= _terms(said)

    def masked(word: re.Match[str]) -> str:
        return word[0] if private.isdisjoint(terms_of(word[0])) else GAP

    lines = []
    for each in shown:
        text = mask_secrets(each.text)
        if each.from_bot and private:
            text = re.sub(r"[^\s!-&(-/:-@\[-`{-~。、，！？]+", masked, text)
        most = LAST_TOKENS if each is shown[-1] else EARLIER_TOKENS
        lines.append((ASSISTANT if each.from_bot else each.speaker, shorten(text, most)))
    return lines


def _terms(texts: Iterable[str]) -> set[str]:
    return {term for text in texts for term in terms_of(text)}
