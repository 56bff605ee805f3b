"""Plan the forgetting of the facts and messages that a person chose."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial

from rapport_memory.db import accounts, erasure, facts, lost_facts, messages, provenance
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.lost_facts import LostFact
from rapport_memory.forgetting.pages import batches, pages
from rapport_memory.forgetting.plan import ErasurePlan, plan_for, words_of
from rapport_memory.forgetting.redaction import (
    GAP,
    ErasedStatement,
    Span,
    cut,
    find,
    has_words,
    overlaps,
)
from rapport_memory.forgetting.repeats import ErasedWords
from rapport_memory.forgetting.run import Planner
from rapport_memory.ids import AccountId, FactId, MessageId
from rapport_memory.recall.keywords import KeywordFinder
from rapport_memory.recall.terms import fold
from rapport_memory.records import Account, Fact, Message, Slot


class SelectionChanged(Exception):
    """The facts that would go are no longer those that were looked for. Survey again."""


class Selection:
    """A person's topics and messages. `survey` reads all their words, and `plan` only a few."""

    def __init__(
        self,
        account: Account,
        topics: Collection[int],
        message_ids: Collection[MessageId],
        newest_fact: FactId | None = None,
    ) -> None:
        self._account_id, self._topics, self._newest_fact = account.id, set(topics), newest_fact
        self._chosen = set(message_ids)
        self._person: list[AccountId] = account.person
        self._going: list[Fact] = []
        self._concerned: list[MessageId] = []  # these say one of the facts again
        self._last_message, self._last_fact = MessageId(0), FactId(0)

    async def survey(self, db: Database) -> None:
        """Find the statements that go, and the messages that hold them."""
        async with db.connection() as conn:
            self._person = (await accounts.get(conn, self._account_id)).person
            said, stated = await erasure.said_by(conn, self._person) if self._topics else ([], [])
        self._last_message, self._last_fact = max([MessageId(0), *said]), max([FactId(0), *stated])
        every: list[Fact] = []
        async for fact_ids in pages(stated):
            async with db.connection() as conn:
                every += await facts.get_many(conn, fact_ids)
        self._going = await asyncio.to_thread(_versions, every, self._topics, self._newest_fact)
        cutter, self._concerned = _Cutter(ErasurePlan(), self._going), []
        async for ids in pages(said if self._going else []):
            async with db.connection() as conn:
                page = await messages.get_many(conn, ids)
            self._concerned += await asyncio.to_thread(cutter.concerned, page)

    def steps(self, batch: int) -> list[Planner]:
        """Plan the chosen messages in batches, the newest first, and the topics with the first."""
        first, *others = batches(sorted(self._chosen, reverse=True), batch) or [[]]
        rest = (partial(self.plan_messages, ids=ids) for ids in others)
        return [partial(self.plan, ids=first), *rest]

    async def plan_messages(self, conn: Connection, ids: Collection[MessageId]) -> ErasurePlan:
        """Plan the erasure of some of the chosen messages."""
        chosen = await messages.get_many(conn, ids)
        return await plan_for(conn, ([m for m in chosen if m.account_id in self._person], []))

    async def plan(self, conn: Connection, ids: Collection[MessageId]) -> ErasurePlan:
        """Plan the erasure of the topics, and of some of the chosen messages with them."""
        if (await accounts.get(conn, self._account_id)).person != self._person:
            raise SelectionChanged
        plan = await self.plan_messages(conn, ids)
        if self._topics:
            # A version that waits to be learned again would return, unless its words go too.
            topics = self._topics | {fact.topic for fact in self._going}
            lost = [f for f in await lost_facts.of_person(conn, self._person) if f.topic in topics]
            said, stated = await erasure.said_since(
                conn,
                self._person,
                (self._last_message, self._last_fact),
                [*self._concerned, *(each.message_id for each in lost)],
                [fact.id for fact in self._going],
            )
            going = _versions(stated, self._topics, self._newest_fact)
            if not {fact.id for fact in going} <= {fact.id for fact in self._going}:
                raise SelectionChanged
            staying = [m for m in said if m.id not in self._chosen and m.id not in plan.messages]
            await _cut_out(conn, plan, going, lost, staying, stated)
        return plan


async def _cut_out(
    conn: Connection,
    plan: ErasurePlan,
    going: Sequence[Fact],
    lost: Sequence[LostFact],
    said: Sequence[Message],
    stated: Sequence[Fact],
) -> None:
    """Add statements to a plan, with the cuts that take them out of messages and quotes."""
    plan.add(stated=going)
    by_source: dict[MessageId | None, list[Fact]] = defaultdict(list)
    sources = await provenance.sources(conn, [fact.id for fact in stated])
    for fact in stated:
        by_source[sources[fact.id][0] if fact.id in sources else None].append(fact)

    cutter = _Cutter(plan, going)
    for message in said if going or lost else ():
        quotes = [each.quote for each in lost if each.message_id == message.id]
        cutter.redact(message, by_source.get(message.id, []), quotes)
    for fact in going:
        source = sources.get(fact.id)
        learned = by_source[source[0]] if source else []
        siblings = [each for each in learned if each.id not in plan.facts]
        if fact.message_id is None:
            cutter.redact_quotes(fact, siblings)
        quoting = [each.id for each in siblings if each in plan.new_quotes]
        plan.erased_words.append(words_of(fact, source, quoting, cutter.kept(fact, siblings)))

    await plan.add_with_derived(conn, await erasure.attached_to(conn, cutter.emptied))
    plan.add((await erasure.derived_from(conn, cutter.emptied))[0])
    await plan.add_copies(conn)


def _versions(stated: Sequence[Fact], topics: set[int], newest: FactId | None) -> list[Fact]:
    """Pick the statements on these topics, and on those that are the same but were learned apart.

    Of what was learned after `newest`, pick only repeats: the person has not seen the rest.
    """
    seen = [fact for fact in stated if newest is None or fact.id <= newest]
    slots = {fact.slot for fact in seen if fact.topic in topics} - {None, Slot.STYLE}
    texts = {fold(fact.text) for fact in seen if fact.topic in topics}
    same = {fact.topic for fact in seen if fact.slot in slots or fold(fact.text) in texts}
    claims = {fact.claim for fact in seen if fact.topic in same}
    return [fact for fact in stated if fact.claim in claims or fold(fact.text) in texts]


class _Cutter:
    """Adds to a plan the cuts that take some statements out of their owner's words."""

    def __init__(self, plan: ErasurePlan, going: Sequence[Fact]) -> None:
        self._plan = plan
        self._statements = {fact.id: ErasedStatement(fact) for fact in going}
        self._keywords = {
            keyword for each in self._statements.values() for keyword in each.keywords
        }
        self._finder = KeywordFinder()
        self.emptied: list[MessageId] = []  # nothing is left of these

    def concerned(self, said: Sequence[Message]) -> list[MessageId]:
        """Pick the messages that may say one of the statements again."""
        held = ((each, self._finder.find(each.text, self._keywords)) for each in said)
        return [m.id for m, words in held if words and self._said_again(m.text, [], words, [])]

    def redact(self, message: Message, learned: Sequence[Fact], quotes: Sequence[str]) -> None:
        """Cut the statements, and these quotes too, out of a message and its facts."""
        text = message.text
        going = [fact for fact in learned if fact.id in self._statements]
        siblings = [fact for fact in learned if fact not in going]
        held = self._finder.find(text, self._keywords)
        spans = [span for quote in quotes for span in find(quote, text)]
        for fact in going:  # a quote that cannot be placed could be anywhere
            spans += find(fact.quote, text) or ([(0, len(text))] if has_words(fact.quote) else [])
        if held:
            spans += self._said_again(text, spans, held, siblings)
        if not spans:
            return

        rest = cut(text, spans)
        if has_words(rest) or siblings:
            self._plan.new_texts[message] = rest
        else:
            self._plan.add([message])
            self.emptied.append(message.id)
        for fact in siblings:
            if places := find(fact.quote, text):
                if overlaps(places[0], spans):
                    self._requote(fact, cut(text, spans, places[0]))
            elif self._finder.find(fact.quote, held):
                self._requote(fact, GAP)
        lost = "\n".join(text[start:end] for start, end in spans)
        kept = "\n".join([rest, *(fact.text for fact in siblings)])
        quoting = tuple(fact.id for fact in siblings if fact in self._plan.new_quotes)
        source = message.id, message.thread_id
        self._plan.erased_words.append(ErasedWords(lost, message.room_id, source, quoting, kept))

    def redact_quotes(self, fact: Fact, siblings: Sequence[Fact]) -> None:
        """Cut a statement out of its siblings' quotes, when their message has expired."""
        statement = self._statements[fact.id]
        for sibling in siblings:
            quote = self._plan.new_quotes.get(sibling, sibling.quote)
            self._requote(sibling, cut(quote, find(fact.quote, quote) or statement.said_in(quote)))

    def kept(self, fact: Fact, siblings: Sequence[Fact]) -> str:
        """Give what stays of a statement's message, unless nothing would then tell them apart."""
        keywords, kept = self._statements[fact.id].keywords, "\n".join(f.text for f in siblings)
        return kept if keywords - self._finder.find(kept, keywords) else ""

    def _said_again(
        self, text: str, quoted: Sequence[Span], held: set[str], siblings: Sequence[Fact]
    ) -> list[Span]:
        # "My sister lives in Oslo" holds the terms of "I live in Oslo", and is a fact of its own.
        alike = [fact for fact in siblings if self._finder.find(fact.text, held)]
        kept = [span for fact in alike for span in find(fact.quote, text)]
        return [
            span
            for statement in self._statements.values()
            if statement.keywords & held
            for span in statement.said_in(_blanked(text, quoted))
            if not overlaps(span, kept)
        ]

    def _requote(self, fact: Fact, quote: str) -> None:
        if quote != fact.quote:
            self._plan.new_quotes[fact] = quote


def _blanked(text: str, spans: Sequence[Span]) -> str:
    """Hide spans behind line breaks, so that all else keeps its place."""
    for start, end in spans:
        text = text[:start] + "\n" * (end - start) + text[end:]
    return text
