"""The rows that one step of an erasure changes. Working them out changes nothing."""

import asyncio
from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import dataclass, field, replace

from rapport_memory.db import (
    deleted_files,
    erasure,
    messages,
    provenance,
    reminders,
    threads,
    tool_calls,
)
from rapport_memory.db.database import Connection
from rapport_memory.db.fetched import SourceFilter
from rapport_memory.db.reminders import Task
from rapport_memory.files import without_heading
from rapport_memory.forgetting.corrections import corrected
from rapport_memory.forgetting.redaction import find, has_words
from rapport_memory.forgetting.repeats import ErasedWords
from rapport_memory.forgetting.sentences import sentences_in, without
from rapport_memory.ids import AccountId, FactId, MessageId, ReminderId, RoomId, ThreadId
from rapport_memory.records import Fact, Message
from rapport_memory.refs import MessageRef


@dataclass(repr=False)
class ErasurePlan:
    """The rows that one transaction deletes or rewrites. Nothing changes until `apply`."""

    messages: dict[MessageId, Message] = field(default_factory=dict)  # the bot's too
    facts: dict[FactId, Fact] = field(default_factory=dict)
    new_texts: dict[Message, str] = field(default_factory=dict)
    new_tool_results: dict[MessageId, str] = field(default_factory=dict)
    new_quotes: dict[Fact, str] = field(default_factory=dict)
    edited: set[MessageId] = field(default_factory=set)  # to be learned anew
    erased_words: list[ErasedWords] = field(default_factory=list)  # to look for in replies
    fetched: list[SourceFilter] = field(default_factory=list)  # that go, and were never stored
    fetched_edits: dict[MessageRef, str] = field(default_factory=dict)  # their new texts
    reminders: list[ReminderId] = field(default_factory=list)  # once `add_reminders` has run
    new_tasks: dict[ReminderId, Task] = field(default_factory=dict)  # the same

    @property
    def owners(self) -> set[AccountId]:
        """Whose words these are."""
        said = [each for each in (*self.messages.values(), *self.new_texts) if not each.from_bot]
        return {each.account_id for each in said} | {f.account_id for f in self.facts.values()}

    @property
    def rooms(self) -> set[RoomId]:
        said = {each.room_id for each in (*self.messages.values(), *self.new_texts)}
        return said | {each.room_id for each in (*self.facts.values(), *self.new_quotes)}

    @property
    def changed(self) -> set[MessageId]:
        """The messages that go or are rewritten."""
        return {*self.messages, *(message.id for message in self.new_texts)}

    @property
    def showing_less(self) -> set[MessageId]:
        """The messages that stay, and lose some of a quote or a file."""
        changed = (*self.messages.values(), *self.new_texts)
        parents = {each.parent_id for each in changed if each.file or each.is_shown_with_parent}
        return {each for each in parents if each and each not in self.messages}

    def add(self, said: Iterable[Message] = (), stated: Iterable[Fact] = ()) -> None:
        """Add these rows, and nothing that came from them."""
        self.messages |= {message.id: message for message in said}
        self.facts |= {fact.id: fact for fact in stated}

    def keep_to(self, rooms: Collection[RoomId]) -> None:
        """Spare the rows that were added whole, if they are in any other room."""
        self.messages = {id: each for id, each in self.messages.items() if each.room_id in rooms}
        self.facts = {id: each for id, each in self.facts.items() if each.room_id in rooms}
        self.erased_words = [each for each in self.erased_words if each.room_id in rooms]

    async def add_with_derived(
        self, conn: Connection, said: Iterable[Message] = (), stated: Iterable[Fact] = ()
    ) -> None:
        """Add these rows with the messages' files, replies and facts, and note their words."""
        whole = {message.id: message for message in said}
        whole |= {message.id: message for message in await erasure.attached_to(conn, whole)}
        answers, learned = await erasure.derived_from(conn, whole)
        # An image has no words to look for, so the answer that read it stands for them.
        described = await erasure.describing(conn, [m.id for m in whole.values() if m.file])
        statements = {fact.id: fact for fact in (*stated, *learned) if fact.id not in self.facts}
        self.add([*whole.values(), *answers, *described], statements.values())
        self.new_texts = {m: text for m, text in self.new_texts.items() if m.id not in whole}
        sources = await provenance.sources(conn, statements)
        own = [m for m in whole.values() if not (m.from_bot or tool_calls.is_approval(m))]
        self.erased_words += map(_words_in, [*own, *described])
        self.erased_words += [words_of(fact, sources.get(fact.id)) for fact in statements.values()]

    async def add_copies(self, conn: Connection) -> None:
        """Add the copies of rewritten messages, which hold their old words. Files stay.

        Later replies keep what repeats the words that stay in the original.
        """
        homes = {message.id: message.thread_id for message in self.new_texts}
        attached = await erasure.attached_to(conn, homes)
        copies = [
            each
            for each in attached
            if not each.file and (each.ref or (each.parent_id, each.thread_id) not in homes.items())
        ]
        await self.add_with_derived(conn, copies)
        texts = {message.id: text for message, text in self.new_texts.items()}
        kept = {each.id: texts.get(each.parent_id, "") for each in copies if each.parent_id}
        self.erased_words = [
            replace(each, kept=kept[each.source[0]])
            if each.source and each.source[0] in kept
            else each
            for each in self.erased_words
        ]

    async def add_reminders(self, conn: Connection) -> None:
        """Add those whose message goes, loses their words, or is edited beyond a typo in them."""
        rewritten = {old.id: (old, text) for old, text in self.new_texts.items()}
        self.reminders, self.new_tasks = [], {}
        for each in await reminders.resting_on(conn, self.changed) if self.changed else ():
            assert each.task
            assert each.message_id
            old, text = rewritten.get(each.message_id, (None, ""))
            if each.message_id in self.messages or old is None or old.position is None:
                self.reminders.append(each.id)
            elif old.id not in self.edited:
                self.reminders += [each.id] * (each.task.text not in text)
            elif (words := corrected(each.task.text, old.text, text)) and not (
                await reminders.is_queued(conn, each.id)  # that post has the old words
            ):
                self.new_tasks[each.id] = each.task.model_copy(update={"text": words})
            else:
                self.reminders.append(each.id)

    async def cut_replies(self, conn: Connection, lost: Mapping[MessageId, Set[str]]) -> None:
        """Take these sentences out of replies as they are planned. One with no others goes."""

        def cut(replies: list[Message]) -> None:
            for reply in replies:
                text = without(self.new_texts.pop(reply, reply.text), lost[reply.id])
                results = self.new_tool_results.pop(reply.id, reply.tool_results)
                results = without(results, lost[reply.id])
                if not (sentences_in(text) or has_words(results)):
                    self.add([reply])
                elif (text, results) != (reply.text, reply.tool_results):
                    self.new_texts[reply] = text
                    if results != reply.tool_results:
                        self.new_tool_results[reply.id] = results

        if staying := lost.keys() - self.messages.keys():
            await asyncio.to_thread(cut, await messages.get_many(conn, staying))

    async def apply(
        self, conn: Connection, *, is_edit: bool = False, talk_may_return: bool = False
    ) -> None:
        """Delete and rewrite the rows, inside `Database.erasing`. The caller invalidates threads.

        With `is_edit`, a rewritten message gets no tombstone, so that it can be edited again, and
        its turn keeps its quotes and files. With `talk_may_return`, talk gets none either.
        """
        rewritten = [each for each in self.new_texts if each.from_bot or not is_edit]
        erased = [*self.messages.values(), *rewritten]
        for_good = [each for each in erased if not (talk_may_return and each.is_talk)]
        await messages.tombstone(conn, [message.ref for message in for_good if message.ref])
        await deleted_files.tombstone_shown(conn, self.showing_less)
        cleared = [message.id for message in erased]
        if not is_edit:  # a file's question too, or its turn would fetch the file again
            cleared += [each.parent_id for each in erased if each.parent_id and not each.from_bot]
        await erasure.clear_payloads(conn, cleared)
        if self.new_quotes:  # a turn checks that its facts exist, which says nothing of quotes
            await threads.invalidate(conn, await erasure.threads_answering(conn, self.new_quotes))
        for message_id in self.edited:
            recalling = await provenance.recalling_only_facts(conn, self.facts, message_id)
            await provenance.add_recall(conn, recalling, message_id)
            await erasure.learn_again(conn, message_id)
        texts = {message.id: text for message, text in self.new_texts.items()}
        quotes = {fact.id: quote for fact, quote in self.new_quotes.items()}
        changed_facts = [*self.facts, *quotes]
        await tool_calls.erase_words(
            conn, [*self.messages.values(), *self.new_texts], changed_facts
        )
        for reminder_id, task in self.new_tasks.items():
            await reminders.reword(conn, reminder_id, task)
        await erasure.rewrite(conn, texts, quotes, self.new_tool_results)
        await erasure.delete(conn, self.messages, self.facts)


async def plan_for(conn: Connection, found: erasure.Found) -> ErasurePlan:
    """Plan the erasure of these rows, and of what derives from them."""
    plan = ErasurePlan()
    await plan.add_with_derived(conn, *found)
    return plan


def _words_in(message: Message) -> ErasedWords:
    """Give a message's words. Of a file's heading only the name and the place are its own."""
    text = message.text
    if message.file and (body := without_heading(text)) != text:
        text = f"{message.file.label}\n{body}"
    return ErasedWords(text, message.room_id, (message.id, message.thread_id))


def words_of(
    fact: Fact,
    source: tuple[MessageId, ThreadId] | None,
    quoting: Iterable[FactId] = (),
    kept: str = "",
) -> ErasedWords:
    """Give a fact's words. `quoting` has the other facts whose quotes hold them."""
    speaker = "" if find(fact.speaker, fact.quote) else fact.speaker
    text, ids = f"{fact.quote}\n{fact.text}\n{fact.english}".rstrip(), (fact.id, *quoting)
    return ErasedWords(text, fact.room_id, source, ids, kept, is_fact=True, speaker=speaker)
