"""Find the bot's replies that repeat erased words.

Provenance says which replies could have had the words in their prompts. Of those, only the ones
that hold a keyword are erased. Such a reply passes the words on, to the rest of its thread and to
the replies that recalled it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass
from functools import cache

from rapport_memory.db import provenance
from rapport_memory.db.database import Connection
from rapport_memory.db.provenance import StoredReply
from rapport_memory.forgetting.keywords import KeywordFinder
from rapport_memory.ids import FactId, MessageId, ThreadId


@dataclass(frozen=True)
class ErasedWords:
    """The keywords of an erased text, and the rows through which a prompt could have held it."""

    keywords: Callable[[], Set[str]]  # most of a large erasure reached no reply, and is never asked
    source: tuple[MessageId, ThreadId] | None
    fact_ids: Sequence[FactId] = ()


async def find_repeats(
    conn: Connection,
    erased_words: Sequence[ErasedWords],
    going: Set[MessageId],
    spared: Set[MessageId],
) -> tuple[set[MessageId], set[MessageId]]:
    """List the replies that repeat these words, and those that were read and do not.

    Neither list has those that are `going` anyway, and `spared` ones are not read again.
    """
    tracer = _RepeatTracer(erased_words)
    replies: dict[MessageId, StoredReply] = {}
    carriers: set[MessageId] = set()
    places = [words.source for words in erased_words if words.source]
    fact_ids = [fact_id for words in erased_words for fact_id in words.fact_ids]
    while places or fact_ids:
        threads = {thread: message for message, thread in sorted(places, reverse=True)}
        ids = [message for message, _ in places]
        reached = await provenance.replies_reached(conn, threads, ids, fact_ids, going, spared)
        replies |= {reply.id: reply for reply in reached}
        found = tracer.carriers(replies.values())
        places, fact_ids = [(each, replies[each].thread_id) for each in found - carriers], []
        carriers |= found
    kept = {reply.id for reply in replies.values() if reply.text is not None} - going
    return kept & carriers, kept - carriers


class _RepeatTracer:
    def __init__(self, erased_words: Sequence[ErasedWords]) -> None:
        self._finder = KeywordFinder()
        self._keywords = cache(lambda index: erased_words[index].keywords())
        self._by_fact: dict[FactId, list[int]] = defaultdict(list)
        self._by_message: dict[MessageId, list[int]] = defaultdict(list)
        self._by_thread: dict[ThreadId, list[tuple[MessageId, int]]] = defaultdict(list)
        for index, words in enumerate(erased_words):
            for fact_id in words.fact_ids:
                self._by_fact[fact_id].append(index)
            if words.source:
                message_id, thread_id = words.source
                self._by_message[message_id].append(index)
                self._by_thread[thread_id].append((message_id, index))

    def carriers(self, replies: Iterable[StoredReply]) -> set[MessageId]:
        """Replay replies in order, and list those that held a keyword which had reached them."""
        unsaid = {thread: sorted(said, reverse=True) for thread, said in self._by_thread.items()}
        in_thread: dict[ThreadId, set[str]] = defaultdict(set)
        carried: dict[MessageId, set[str]] = {}
        for reply in sorted(replies, key=lambda each: each.id):
            heard, ahead = in_thread[reply.thread_id], unsaid.get(reply.thread_id, [])
            while ahead and ahead[-1][0] < reply.id:
                heard |= self._keywords(ahead.pop()[1])
            recalled = set[str]().union(*self._recalled(reply, carried))
            if held := self._held(reply, heard) | self._held(reply, recalled):
                carried[reply.id] = held
                heard |= held
        return set(carried)

    def _held(self, reply: StoredReply, keywords: set[str]) -> set[str]:
        # An erased reply can no longer show that it did not repeat them.
        return keywords if reply.text is None else self._finder.find(reply.text, keywords)

    def _recalled(
        self, reply: StoredReply, carried: dict[MessageId, set[str]]
    ) -> Iterable[Set[str]]:
        for fact_id in reply.recalled_facts:
            yield from map(self._keywords, self._by_fact.get(fact_id, ()))
        for message_id in reply.recalled_messages:
            yield from map(self._keywords, self._by_message.get(message_id, ()))
            yield carried.get(message_id, set())
