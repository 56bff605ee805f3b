"""Replay a room's replies in order, to tell which erased sentences each one's prompt held.

A prompt holds its thread so far, and what it recalled. A reply that repeats a sentence passes it
on, to the rest of its thread and to the replies that recall it. No reply leaves its room.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from rapport_memory.db.provenance import StoredReply
from rapport_memory.forgetting.repeats import (
    EMBEDDED_FOR_PARAPHRASES,
    EMBEDDED_FOR_WORDS,
    ErasedSentence,
    ErasedWords,
    Evidence,
    RepeatJudge,
    SentenceIndex,
    Suspect,
    paraphrase_suspects,
)
from rapport_memory.forgetting.sentence_vectors import SentenceVectors
from rapport_memory.forgetting.vocabulary import Vocabulary
from rapport_memory.ids import FactId, MessageId, ThreadId

NEAR_REPLIES = 50  # about a window's worth; later ones have the words only through a summary
NEAR_SENTENCES = 200
READ_AHEAD = 20  # replies whose sentences are embedded in one call


class Origins:
    """Erased words, by the rows that held them."""

    def __init__(self, erased: Iterable[ErasedWords]) -> None:
        self.by_fact: dict[FactId, list[ErasedWords]] = defaultdict(list)
        self.by_message: dict[MessageId, list[ErasedWords]] = defaultdict(list)
        self.by_thread: dict[ThreadId, set[MessageId]] = defaultdict(set)
        for words in erased:
            for fact_id in words.fact_ids:
                self.by_fact[fact_id].append(words)
            if words.source:
                self.by_message[words.source[0]].append(words)
                self.by_thread[words.source[1]].add(words.source[0])

    def recalled_by(self, reply: StoredReply) -> Iterator[ErasedWords]:
        for fact_id in reply.recalled_facts:
            yield from self.by_fact.get(fact_id, ())
        for message_id in reply.recalled_messages:
            yield from self.by_message.get(message_id, ())


@dataclass
class _Thread:
    unsaid: list[MessageId]  # its erased messages that are still ahead, the first last
    heard: SentenceIndex = field(default_factory=SentenceIndex)
    latest: deque[tuple[int, ErasedSentence]] = field(
        default_factory=lambda: deque(maxlen=NEAR_SENTENCES)
    )  # each with the count of replies when it was heard
    replies: int = 0
    is_uncertain: bool = False  # it may have heard whatever its room has


class RoomReplay:
    """Collects in `lost` the sentences that each reply must lose. It blocks, so use a thread."""

    def __init__(
        self,
        origins: Origins,
        vocabulary: Vocabulary,
        meanings: SentenceVectors,
        going: Collection[int],
    ) -> None:
        self._origins, self._meanings, self._going = origins, meanings, going
        self._judge = RepeatJudge(vocabulary, meanings)
        self._index = cache(self._judge.index)
        self._threads: dict[ThreadId, _Thread] = {}
        self._room = SentenceIndex()
        self._carried: dict[MessageId, SentenceIndex] = {}
        self._changed: set[MessageId] = set()  # these can no longer show what they repeated
        self._paraphrases_end: MessageId | None = None
        self.lost: dict[StoredReply, set[str]] = {}

    def advance(self, replies: Sequence[StoredReply], *, may_embed: bool) -> Sequence[StoredReply]:
        """Judge replies until vectors must be loaded, and return those that are left."""
        for at, reply in enumerate(replies):
            thread = self._thread(reply)
            while thread.unsaid and thread.unsaid[-1] < reply.id:
                for words in self._origins.by_message[thread.unsaid.pop()]:
                    self._hear(thread, self._index(words).sentences)
            suspects, was_reserved = self._suspects(reply)
            if may_embed and self._meanings.waiting:
                for later in replies[at + 1 : at + READ_AHEAD]:
                    self._suspects(later)
                return replies[at:]
            repeats = [s for s in suspects if self._judge.is_repeat(s, was_reserved=was_reserved)]
            self._pass_on(reply, thread, repeats)
        return []

    def _suspects(self, reply: StoredReply) -> tuple[list[Suspect], bool]:
        thread, recalled = self._thread(reply), self._recalled(reply)
        heard = [self._room if self._is_uncertain(reply) else thread.heard, *recalled]
        if not (reply.texts and any(index.sentences for index in heard)):
            return [], False
        is_erased = reply.parent_id in self._origins.by_message or reply.parent_id in self._going
        question = "" if is_erased else reply.question
        found = [s for text in reply.texts for s in self._judge.suspects(text, question, heard)]
        seeks_paraphrases = self._paraphrases_end is None or reply.id < self._paraphrases_end
        near: list[ErasedSentence] = []
        if found or seeks_paraphrases:
            near = [each for since, each in thread.latest if thread.replies - since < NEAR_REPLIES]
            near += [each for index in recalled for each in index.sentences][:NEAR_SENTENCES]
        found = [each for each in found if not each.is_faint or each.erased in near]
        if reply.id in self._going:  # it only passes words on, which is not worth embedding
            return found, True
        certain = {each.sentence for each in found if each.evidence is Evidence.CERTAIN}
        found = [s for s in found if s.evidence is Evidence.CERTAIN or s.sentence not in certain]
        was_reserved = self._judge.reserve(found, EMBEDDED_FOR_WORDS)
        if seeks_paraphrases:
            others = paraphrase_suspects(reply.texts[0], near)
            if self._judge.reserve(others, EMBEDDED_FOR_PARAPHRASES):
                found += others
            else:
                self._paraphrases_end = reply.id
        return found, was_reserved

    def _pass_on(self, reply: StoredReply, thread: _Thread, repeats: Sequence[Suspect]) -> None:
        thread.replies += 1
        if repeats:
            self._carried[reply.id] = SentenceIndex(each.erased for each in repeats)
            self._hear(thread, self._carried[reply.id].sentences)
            if reply.id not in self._going:
                self.lost[reply] = {each.sentence for each in repeats}
        if reply.has_changed:
            thread.is_uncertain = self._is_uncertain(reply)
            for index in self._recalled(reply):
                self._hear(thread, index.sentences)
            if thread.heard.sentences or thread.is_uncertain:
                self._changed.add(reply.id)

    def _recalled(self, reply: StoredReply) -> list[SentenceIndex]:
        carried = filter(None, map(self._carried.get, reply.recalled_messages))
        return [*map(self._index, self._origins.recalled_by(reply)), *carried]

    def _is_uncertain(self, reply: StoredReply) -> bool:
        recalls_a_gap = not self._changed.isdisjoint(reply.recalled_messages)
        return recalls_a_gap or self._thread(reply).is_uncertain

    def _hear(self, thread: _Thread, sentences: Collection[ErasedSentence]) -> None:
        thread.heard.add(sentences)
        thread.latest.extend((thread.replies, each) for each in sentences)
        self._room.add(sentences)

    def _thread(self, reply: StoredReply) -> _Thread:
        if reply.thread_id not in self._threads:
            said = self._origins.by_thread.get(reply.thread_id, ())
            self._threads[reply.thread_id] = _Thread(sorted(said, reverse=True))
        return self._threads[reply.thread_id]
