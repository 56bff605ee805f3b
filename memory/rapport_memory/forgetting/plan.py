"""All that one erasure changes. Working it out changes nothing, so it is also the preview."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, field
from functools import partial
from operator import add

from rapport_memory.db import erasure, messages, provenance, threads
from rapport_memory.db.database import Connection
from rapport_memory.forgetting.keywords import keywords_in
from rapport_memory.forgetting.redaction import ErasedStatement
from rapport_memory.forgetting.repeats import ErasedWords, find_repeats
from rapport_memory.ids import AccountId, FactId, MessageId
from rapport_memory.records import Fact, Message, by_file


@dataclass(frozen=True)
class ErasedCounts:
    messages: int = 0  # people's own, whole
    facts: int = 0  # statements: each repeat and each earlier version counts
    replies: int = 0
    redacted: int = 0  # messages that lost some words

    def __add__(self, other: "ErasedCounts") -> "ErasedCounts":
        return ErasedCounts(*map(add, astuple(self), astuple(other)))

    def __bool__(self) -> bool:
        return any(astuple(self))


@dataclass(repr=False)
class ErasurePlan:
    """The rows that one erasure deletes or rewrites. Nothing changes until `apply`."""

    messages: dict[MessageId, Message] = field(default_factory=dict)  # the bot's too
    facts: dict[FactId, Fact] = field(default_factory=dict)
    new_texts: dict[Message, str] = field(default_factory=dict)
    new_quotes: dict[Fact, str] = field(default_factory=dict)
    erased_words: list[ErasedWords] = field(
        default_factory=list
    )  # of the words to look for in replies
    spared: set[MessageId] = field(default_factory=set)  # read, and found to hold none of them

    @property
    def counts(self) -> ErasedCounts:
        replies = sum(message.from_bot for message in self.messages.values())
        own = by_file(each for each in self.messages.values() if not each.from_bot)
        return ErasedCounts(len(own), len(self.facts), replies, len(by_file(self.new_texts)))

    @property
    def owner(self) -> AccountId | None:
        """Whose words these are, if they are one account's."""
        said = [each for each in (*self.messages.values(), *self.new_texts) if not each.from_bot]
        owners = {each.account_id for each in said} | {f.account_id for f in self.facts.values()}
        return owners.pop() if len(owners) == 1 else None

    @property
    def fingerprint(self) -> tuple[object, ...]:
        """What people's own rows lose. Plans that agree in this look for the same repeats."""
        said = {each for each in self.messages.values() if not each.from_bot}
        return said, self.facts.keys(), self.new_texts, self.new_quotes

    def add(self, said: Iterable[Message] = (), stated: Iterable[Fact] = ()) -> None:
        """Add these rows, and nothing that came from them."""
        self.messages |= {message.id: message for message in said}
        self.facts |= {fact.id: fact for fact in stated}

    async def add_with_derived(
        self, conn: Connection, said: Iterable[Message] = (), stated: Iterable[Fact] = ()
    ) -> None:
        """Add these rows with the messages' files, replies and facts, and note their words."""
        whole = {message.id: message for message in said}
        whole |= {message.id: message for message in await erasure.attached_to(conn, whole)}
        answers, learned = await erasure.derived_from(conn, whole)
        statements = {fact.id: fact for fact in (*stated, *learned) if fact.id not in self.facts}
        self.add([*whole.values(), *answers], statements.values())
        self.new_texts = {m: text for m, text in self.new_texts.items() if m.id not in whole}
        sources = await provenance.sources(conn, statements)
        self.erased_words += [
            ErasedWords(partial(keywords_in, message.text), (message.id, message.thread_id))
            for message in whole.values()
            if not message.from_bot
        ]
        self.erased_words += [
            ErasedWords(partial(_keywords_of, fact), sources.get(fact.id), [fact.id])
            for fact in statements.values()
        ]

    async def add_copies(self, conn: Connection) -> None:
        """Add the copies of rewritten messages, which hold their old words. Files stay."""
        homes = {message.id: message.thread_id for message in self.new_texts}
        attached = await erasure.attached_to(conn, homes)
        copies = [
            each
            for each in attached
            if not each.file and (each.parent_id, each.thread_id) not in homes.items()
        ]
        await self.add_with_derived(conn, copies)

    async def add_repeating_replies(self, conn: Connection) -> None:
        """Add the replies that repeat what is going. Call it last."""
        repeats, spared = await find_repeats(
            conn, self.erased_words, set(self.messages), self.spared
        )
        self.spared |= spared
        self.add(await messages.get_many(conn, repeats))

    async def apply(self, conn: Connection, *, is_edit: bool = False) -> None:
        """Delete and rewrite the rows. Call it inside `Database.erasing`.

        With `is_edit`, a rewritten message gets no tombstone, so that it can be edited again, and
        its turn keeps its quotes and files.
        """
        touched = [*self.messages.values(), *self.new_texts]
        erased = self.messages.values() if is_edit else touched
        await messages.tombstone(conn, [message.ref for message in erased if message.ref])
        cleared = [message.id for message in erased]
        if not is_edit:  # a file's question too, or its turn would fetch the file again
            cleared += [each.parent_id for each in erased if each.parent_id and not each.from_bot]
        await erasure.clear_extras(conn, cleared)
        # A turn checks that its facts still exist, which says nothing of their quotes.
        quoting = await erasure.threads_answering(conn, self.new_quotes) if self.new_quotes else []
        await threads.invalidate(conn, {message.thread_id for message in touched} | set(quoting))
        await erasure.rewrite(
            conn,
            {message.id: text for message, text in self.new_texts.items()},
            {fact.id: quote for fact, quote in self.new_quotes.items()},
        )
        await erasure.delete(conn, self.messages, self.facts)


def _keywords_of(fact: Fact) -> set[str]:
    return ErasedStatement(fact).keywords
