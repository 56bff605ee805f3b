"""Find what a caller means by some words, among their own facts, messages and items."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rapport_bots.commands.fact_list import FactList
from rapport_bots.commands.store_items import place_of
from rapport_bots.platform.cards import Caller
from rapport_memory.db import own_memory, store_items
from rapport_memory.db.database import Database
from rapport_memory.db.store_items import StoredItem
from rapport_memory.forgetting.pages import pages
from rapport_memory.ids import MessageId
from rapport_memory.recall.keywords import KeywordFinder, keywords_in
from rapport_memory.recall.recall import Recall
from rapport_memory.recall.terms import terms_of
from rapport_memory.records import Account, Audience, Fact, Message, Slot
from rapport_memory.store.item_values import in_words
from rapport_memory.text import unescaped

GUESSES = 8
ALWAYS_READ = 1000  # the newest messages, in which a word is also found inside longer ones
_REQUEST = re.compile(r"(?:(?:please|now|(?:can|could|would) you),? )*forget\b", re.IGNORECASE)

# How people refer to a part of their profile without saying what it holds.
_SLOT_TERMS = {
    slot: set(terms_of(words))
    for slot, words in {
        Slot.NAME: "name nickname called",
        Slot.CITY: "city town live home location based",
        Slot.OCCUPATION: "job occupation profession work living role",
        Slot.TIME_ZONE: "time zone timezone",
        Slot.LANGUAGE: "language speak",
        Slot.STYLE: "answer reply style",
    }.items()
}


class KeywordFilter:
    """Says whether a text holds all of some words, in any form."""

    def __init__(self, words: str) -> None:
        self._keywords = keywords_in(words)
        self._finder = KeywordFinder()

    def matches(self, text: str) -> bool:
        return bool(self._keywords) and self._finder.find(text, self._keywords) == self._keywords

    def holding(self, said: Sequence[Message]) -> list[Message]:
        return [m for m in said if self.matches(f"{m.text}\n{unescaped(m.tool_results)}")]

    def items_holding(self, items: Sequence[StoredItem]) -> list[StoredItem]:
        return [each for each in items if self.matches(f"{place_of(each)} {in_words(each.value)}")]

    def is_indexed_as(self, terms: set[str]) -> bool:
        """Say whether the index finds these words by those terms.

        It holds no symbols, no roots of other alphabets' words, and no numbers that were masked.
        """
        return self._keywords == terms and all(map(str.isalpha, terms))


@dataclass(frozen=True)
class Matches:
    facts: list[Fact]  # the newest statement on each topic
    messages: list[Message]
    is_guess: bool = False  # no fact holds the words, and this one is the closest in meaning
    items: list[StoredItem] = field(default_factory=list)


class Matcher:
    def __init__(self, db: Database, recall: Recall) -> None:
        self._db = db
        self._recall = recall

    async def match(self, fact_list: FactList) -> Matches:
        """Find facts, messages and items. A fact is guessed only if nothing holds the words."""
        request, found = fact_list.request, await self._facts_and_messages(fact_list)
        items = await self._items(request.account, KeywordFilter(request.argument))
        if items and found.is_guess:
            return Matches([], found.messages, items=items)
        return replace(found, items=items)

    async def _items(self, account: Account, words: KeywordFilter) -> list[StoredItem]:
        """Read all of a person's items, since the words may be in what is not indexed."""
        async with self._db.connection() as conn:
            ids = await store_items.ids_of(conn, account.person)
        found: list[StoredItem] = []
        async for page in pages(ids):
            async with self._db.connection() as conn:
                read = await store_items.get_many(conn, page)
            found += await asyncio.to_thread(words.items_holding, read)
        return found

    async def _facts_and_messages(self, fact_list: FactList) -> Matches:
        """Look for a part of the profile, then for the words themselves, then for their meaning."""
        request = fact_list.request
        terms = set(terms_of(request.argument))
        named = [
            fact for fact in fact_list.current if fact.slot and terms <= _SLOT_TERMS[fact.slot]
        ]
        if terms and named:
            return Matches(named[:1], [])

        words = KeywordFilter(request.argument)
        stated = [
            versions[-1]
            for versions in reversed(fact_list.versions.values())
            if any(words.matches(f"{fact.text} {fact.english}") for fact in versions)
        ]
        said = await self._search(request.audience, words, terms)
        async with self._db.connection() as conn:
            await fact_list.look_up_rooms(conn, said)
        # Asking to forget something uses its words, as may the answer, but is no memory of it.
        asks = {each.id for each in said if _asks_to_forget(each, request.caller)}
        if stated or any(asks.isdisjoint([each.id, each.parent_id]) for each in said):
            return Matches(stated, said)
        closest = await self._closest(fact_list) if not all(map(str.isdigit, terms)) else []
        return Matches(closest, said, is_guess=bool(closest))

    async def _search(
        self, audience: Audience, words: KeywordFilter, terms: set[str]
    ) -> list[Message]:
        """Find the messages that hold the words, newest first, reading only the index's candidates.

        If none of those does, read the others too: the word may be a password, which is masked.
        """
        async with self._db.connection() as conn:
            every = await own_memory.own_message_ids(conn, audience)
            likely = set(every[:ALWAYS_READ])
            if len(every) > ALWAYS_READ and words.is_indexed_as(terms):
                likely |= await own_memory.may_hold(conn, audience, terms)
            else:
                likely.update(every)
        found = await self._read(audience, words, [id for id in every if id in likely])
        return found or await self._read(audience, words, [id for id in every if id not in likely])

    async def _read(
        self, audience: Audience, words: KeywordFilter, ids: Sequence[MessageId]
    ) -> list[Message]:
        found: list[Message] = []
        async for page in pages(ids):
            async with self._db.connection() as conn:
                said = await own_memory.own_messages(conn, audience, page)
            found += await asyncio.to_thread(words.holding, said)
        return found

    async def _closest(self, fact_list: FactList) -> list[Fact]:
        request = fact_list.request
        similar = await self._recall.similar_topics(request.account, [request.argument], GUESSES)
        own_topics = (topic for topic in similar.topics[0] if topic in fact_list.versions)
        return next((fact_list.versions[topic][-1:] for topic in own_topics), [])


def _asks_to_forget(message: Message, caller: Caller) -> bool:
    is_this_request = caller.message is not None and message.ref == caller.message
    return is_this_request or starts_with_forget(message.text)


def starts_with_forget(text: str) -> bool:
    return bool(_REQUEST.match(text))
