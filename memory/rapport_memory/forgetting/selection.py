"""Plan the forgetting of the facts and messages that a person chose."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from rapport_memory.db import erasure, messages, provenance
from rapport_memory.db.database import Connection
from rapport_memory.forgetting.keywords import KeywordFinder, keywords_in
from rapport_memory.forgetting.plan import ErasurePlan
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
from rapport_memory.ids import FactId, MessageId
from rapport_memory.recall.terms import fold
from rapport_memory.records import Account, Fact, Message


async def plan_selection(
    conn: Connection,
    account: Account,
    topics: Collection[int],
    message_ids: Collection[MessageId],
    newest_fact: FactId | None = None,
    spared: Collection[MessageId] = (),
) -> ErasurePlan:
    """Plan the erasure of a person's topics and messages.

    `spared` lists the messages that an earlier plan for the same words read and left alone.
    """
    said, stated = await erasure.said_by(conn, account.person, spared)
    plan = ErasurePlan(spared=set(spared))
    chosen = await messages.get_many(conn, message_ids)
    await plan.add_with_derived(
        conn, [message for message in chosen if message.account_id in account.person]
    )
    going = _versions(stated, set(topics), newest_fact)
    plan.add(stated=going)

    by_source: dict[MessageId | None, list[Fact]] = defaultdict(list)
    sources = await provenance.sources(conn, [fact.id for fact in stated])
    for fact in stated:
        by_source[sources[fact.id][0] if fact.id in sources else None].append(fact)

    cutter = _Cutter(plan, going)
    for message in said:
        if going and message.id not in plan.messages:
            cutter.redact(message, by_source.get(message.id, []))
    for fact in going:
        source = sources.get(fact.id)
        learned = by_source[source[0]] if source else []
        siblings = [each for each in learned if each.id not in plan.facts]
        if fact.message_id is None:
            cutter.redact_quotes(fact, siblings)
        keywords = cutter.telling(fact, siblings)
        quoting = [each.id for each in siblings if each in plan.new_quotes]
        plan.erased_words.append(ErasedWords(keywords.copy, source, [fact.id, *quoting]))

    left = [each for each in said if each.id not in plan.messages and each not in plan.new_texts]
    plan.spared |= {message.id for message in left}
    await plan.add_with_derived(conn, await erasure.attached_to(conn, cutter.emptied))
    plan.add((await erasure.derived_from(conn, cutter.emptied))[0])
    await plan.add_copies(conn)
    await plan.add_repeating_replies(conn)
    return plan


def _versions(stated: Sequence[Fact], topics: set[int], newest: FactId | None) -> list[Fact]:
    """Pick the statements on these topics, and on those that are the same but were learned apart.

    Of what was learned after `newest`, pick only repeats: the person has not seen the rest.
    """
    seen = [fact for fact in stated if newest is None or fact.id <= newest]
    slots = {fact.slot for fact in seen if fact.topic in topics and fact.slot}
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

    def redact(self, message: Message, learned: Sequence[Fact]) -> None:
        text = message.text
        going = [fact for fact in learned if fact.id in self._statements]
        siblings = [fact for fact in learned if fact not in going]
        held = self._finder.find(text, self._keywords)
        spans: list[Span] = []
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
        lost = keywords_in(" ".join(text[start:end] for start, end in spans)) | held
        lost -= self._finder.find(" ".join([rest, *(fact.text for fact in siblings)]), lost)
        quoting = [fact.id for fact in siblings if fact in self._plan.new_quotes]
        self._plan.erased_words.append(
            ErasedWords(lost.copy, (message.id, message.thread_id), quoting)
        )

    def redact_quotes(self, fact: Fact, siblings: Sequence[Fact]) -> None:
        """Cut a statement out of its siblings' quotes, when their message has expired."""
        statement = self._statements[fact.id]
        for sibling in siblings:
            quote = self._plan.new_quotes.get(sibling, sibling.quote)
            self._requote(sibling, cut(quote, find(fact.quote, quote) or statement.said_in(quote)))

    def telling(self, fact: Fact, siblings: Sequence[Fact]) -> set[str]:
        """Pick the keywords that point to a statement and not to what stays of its message."""
        keywords = self._statements[fact.id].keywords
        return (
            keywords - self._finder.find(" ".join(each.text for each in siblings), keywords)
            or keywords
        )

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
