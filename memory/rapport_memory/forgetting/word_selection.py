"""Plan the erasure of some words from some rooms, whoever said them."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from rapport_memory.db import erasure, facts, messages, word_search
from rapport_memory.db.database import Connection, Database
from rapport_memory.errors import RapportError
from rapport_memory.files import without_heading
from rapport_memory.forgetting.pages import pages
from rapport_memory.forgetting.plan import ErasurePlan
from rapport_memory.forgetting.redaction import Span, cut, find, has_words, overlaps
from rapport_memory.forgetting.repeats import ErasedWords
from rapport_memory.forgetting.run import Planner
from rapport_memory.forgetting.words import Words
from rapport_memory.ids import FactId, MessageId, RoomId
from rapport_memory.records import Fact, FactKind, Message

READ_AT_ONCE = 500


@dataclass(frozen=True, repr=False)
class WordSelection:
    """The messages and facts in some rooms that mention some words. No plan leaves those rooms."""

    words: Words
    rooms: frozenset[RoomId]
    messages: list[Message]  # newest first, with replies and files' passages
    facts: list[Fact]  # with their repeats in other words

    @classmethod
    async def search(
        cls, db: Database, words: Words, rooms: Collection[RoomId], most: int | None = None
    ) -> Self:
        """Read the index's candidates. Raise `RapportError` if more than `most` messages match."""

        def mentioning(page: Sequence[Message]) -> list[Message]:
            return [m for m in page if _spans(words, m) or words.are_in(m.tool_results)]

        def stating(page: Sequence[Fact]) -> list[Fact]:
            return [f for f in page if _states(words, f) or words.are_in(f.quote)]

        async with db.connection() as conn:
            message_ids, fact_ids = await word_search.candidates(conn, rooms, words.indexed_terms)
        said: list[Message] = []
        async for some_messages in pages(message_ids, READ_AT_ONCE):
            async with db.connection() as conn:
                read = await messages.get_many(conn, some_messages)
            said += await asyncio.to_thread(mentioning, read[::-1])
            if most is not None and len(said) > most:
                raise RapportError(f"Over {most:,} messages have those words. Add another word.")
        stated: list[Fact] = []
        async for some_facts in pages(fact_ids, READ_AT_ONCE):
            async with db.connection() as conn:
                known = await facts.get_many(conn, some_facts)
            stated += await asyncio.to_thread(stating, known)
        certain = [fact for fact in stated if _states(words, fact)]
        async with db.connection() as conn:
            stated += await word_search.repeats_of(conn, rooms, certain)
        return cls(words, frozenset(rooms), said, list({f.id: f for f in stated}.values()))

    @property
    def found_in(self) -> set[RoomId]:
        return {each.room_id for each in self.messages} | {each.room_id for each in self.facts}

    def within(self, rooms: Collection[RoomId]) -> Self:
        """Narrow it to those of its rooms."""
        kept = self.rooms.intersection(rooms)
        said = [each for each in self.messages if each.room_id in kept]
        stated = [each for each in self.facts if each.room_id in kept]
        return replace(self, rooms=kept, messages=said, facts=stated)

    def mention(self, message: Message) -> str:
        """Give the sentences of one of its messages that mention the words."""
        return " ".join(message.text[start:end] for start, end in _spans(self.words, message))

    def steps(self, batch: int) -> list[Planner]:
        """Plan it in batches: the newest messages first, then the facts that outlived theirs."""
        sources = filter(None, (fact.message_id for fact in self.facts))
        ids = sorted({*(each.id for each in self.messages), *sources}, reverse=True)
        chosen = {fact.id for fact in self.facts}
        steps: list[Planner] = [
            partial(self._plan_messages, ids=ids[start : start + batch], chosen=chosen)
            for start in range(0, len(ids), batch)
        ]
        outlived = [fact.id for fact in self.facts if fact.message_id is None]
        return steps + [
            partial(_plan_facts, ids=outlived[start : start + batch])
            for start in range(0, len(outlived), batch)
        ]

    async def _plan_messages(
        self, conn: Connection, ids: Collection[MessageId], chosen: Collection[FactId]
    ) -> ErasurePlan:
        said, learned = await messages.get_many(conn, ids), defaultdict(list)
        for fact in (await erasure.derived_from(conn, ids))[1]:
            learned[fact.message_id].append(fact)
        plan = ErasurePlan()
        emptied: list[Message] = []
        going: list[Fact] = []
        lost: dict[MessageId, set[str]] = {}

        def cut_all() -> None:
            for message in said:
                if message.from_bot:
                    texts = message.text, message.tool_results
                    lost[message.id] = {t[a:b] for t in texts for a, b in self.words.spans(t)}
                elif (stale := self._cut(plan, message, learned[message.id], chosen)) is None:
                    emptied.append(message)
                else:
                    going.extend(stale)

        await asyncio.to_thread(cut_all)
        await plan.add_with_derived(conn, emptied, going)
        await plan.cut_replies(conn, lost)
        plan.keep_to(self.rooms)  # a question's copy in a DM is its asker's
        return plan

    def _cut(
        self, plan: ErasurePlan, message: Message, learned: list[Fact], chosen: Collection[FactId]
    ) -> list[Fact] | None:
        """Plan a message's cuts, and list the facts that go with them. None: nothing is left."""
        text, spans = message.text, _spans(self.words, message)
        going = [fact for fact in learned if fact.id in chosen or _states(self.words, fact)]
        if any(fact.kind is FactKind.NOTE for fact in going):
            return None
        for fact in going:  # it may say the words in another way, and would be learned again
            spans += [span for span in find(fact.quote, text) if not overlaps(span, spans)]
        if not spans:
            return going
        rest = cut(text, spans)
        if not has_words(without_heading(rest) if message.file else rest):
            return None
        going += [fact for fact in learned if fact not in going and not find(fact.quote, rest)]
        plan.new_texts[message] = rest
        lost = "\n".join(text[start:end] for start, end in sorted(spans))
        source, fact_ids = (message.id, message.thread_id), tuple(fact.id for fact in going)
        plan.erased_words.append(ErasedWords(lost, message.room_id, source, fact_ids, rest))
        return going


async def _plan_facts(conn: Connection, ids: Collection[FactId]) -> ErasurePlan:
    plan = ErasurePlan()
    await plan.add_with_derived(conn, stated=await facts.get_many(conn, ids))
    return plan


def _states(words: Words, fact: Fact) -> bool:
    return words.are_in(fact.text) or words.are_in(fact.english)


def _spans(words: Words, message: Message) -> list[Span]:
    """Find what a message loses. A passage goes whole if the words are in its file's name."""
    text = message.text
    if not message.file:
        return words.spans(text)
    if words.are_in(message.file.name):
        return [(0, len(text))]
    body = without_heading(text)
    heading = len(text) - len(body)
    return [(heading + start, heading + end) for start, end in words.spans(body)]
