"""What the model's tools read: a page of search results, and the conversation around a message."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from rapport_memory.db import accounts, names, store_reads
from rapport_memory.db.database import Database
from rapport_memory.errors import RapportError
from rapport_memory.ids import MessageId
from rapport_memory.recall.dates import Period
from rapport_memory.recall.recall import Recall
from rapport_memory.recall.results import Hit, Query, SearchFilter
from rapport_memory.recall.terms import fold
from rapport_memory.records import Audience, Message
from rapport_memory.secrets import mask_secrets

PAGE = 15
SPEAKER, BOT, HERE, DIRECT = "me", "you", "here", "dm"  # stand for names


@dataclass(frozen=True)
class Surroundings:
    """Some of a thread's messages in order, and whether the audience may have more of it."""

    messages: list[Message]
    has_earlier: bool = False
    has_later: bool = False


class Lookup:
    """Everything that it returns obeys the audience rule, and has its secrets masked."""

    def __init__(self, db: Database, recall: Recall) -> None:
        self._db, self._recall = db, recall

    async def page(
        self, query: Query, person: str, room: str, period: Period | None, number: int
    ) -> tuple[list[Hit], bool]:
        """Return a page of results, counted from 1, and whether another follows."""
        audience = await self._current(query.audience)
        wanted = replace(await self._named(audience, person, room), period=period)
        query = replace(query, audience=audience, filter=wanted)
        return await self._recall.page(query, (number - 1) * PAGE, PAGE)

    async def around(
        self, audience: Audience, message_id: MessageId, before: int, after: int
    ) -> Surroundings:
        """Read a message with its neighbours. One that the audience may not have has none."""
        audience = await self._current(audience)
        async with self._db.connection() as conn:
            if not (found := await store_reads.visible(conn, audience, [message_id])):
                return Surroundings([])
            earlier = await store_reads.beside(conn, audience, found[0], -before - 1)
            later = await store_reads.beside(conn, audience, found[0], after + 1)
        shown = [*reversed(earlier[:before]), *found, *later[:after]]
        masked = [replace(each, text=mask_secrets(each.text)) for each in shown]
        return Surroundings(masked, len(earlier) > before, len(later) > after)

    async def _current(self, audience: Audience) -> Audience:
        """Read the account afresh, so that a pause or an unlink holds at once."""
        async with self._db.connection() as conn:
            speaker = await accounts.get(conn, audience.speaker.id)
        if speaker.paused:
            raise RapportError("Nothing was found: the speaker has paused their memory.")
        return replace(audience, speaker=speaker)

    async def _named(self, audience: Audience, person: str, room: str) -> SearchFilter:
        wanted, person, room = SearchFilter(), fold(person).strip(), fold(room).strip()
        async with self._db.connection() as conn:
            if person == BOT:
                wanted = replace(wanted, only_replies=True)
            elif person == SPEAKER:
                wanted = replace(wanted, authors=audience.speaker.person)
            elif person:
                authors = await names.accounts_named(conn, audience, _has_words(person))
                wanted = replace(wanted, authors=authors)
            if room == HERE or (room == DIRECT and audience.is_direct):
                wanted = replace(wanted, rooms=[audience.room.id])
            elif room:
                rooms = await names.rooms_named(conn, audience, _has_words(room))
                wanted = replace(wanted, rooms=rooms)
        return wanted


def _has_words(asked: str) -> Callable[[str], bool]:
    """Match the names that have all these words, so that "@ana" finds Ana Lima."""
    words = set(re.findall(r"\w+", asked))
    return lambda name: fold(name) == asked or set() < words <= set(re.findall(r"\w+", fold(name)))
