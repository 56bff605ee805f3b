"""Turn found messages into episodes for a prompt: deduplicated, masked and excerpted."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from rapport_memory.ids import MessageId
from rapport_memory.recall.cutoff import Exchange
from rapport_memory.recall.results import Episode
from rapport_memory.recall.terms import terms_of
from rapport_memory.recall.text_features import CHUNK_BYTES, chunk_bytes, chunks_of
from rapport_memory.records import Fact, Message
from rapport_memory.secrets import mask_secrets

FOUND_CHARACTERS = 1000
CONTEXT_CHARACTERS = 300
FULL_REPLIES = 3  # of the best. The others are cut to a few sentences.
GAP = "[…]"


class EpisodeBuilder:
    """Builds one query's episodes. No text is found twice, even across calls to `make`."""

    def __init__(
        self,
        messages: Mapping[MessageId, Message],
        terms: Sequence[str],
        closest_chunks: Mapping[MessageId, int],
        outdated: Sequence[Fact],
    ) -> None:
        self._messages = messages
        self._terms = frozenset(terms)
        self._closest_chunks = closest_chunks
        self._outdated = outdated
        self._shown: set[int] = set()
        self._replies = 0

    def make(self, exchanges: Sequence[Exchange]) -> list[Episode]:
        """Make an episode of each exchange. Of equal messages, the newest is the one shown."""
        found = [
            self._messages[id] for e in exchanges if (id := MessageId(e.found)) in self._messages
        ]
        found.sort(key=lambda message: message.said_at)
        newest = {_duplicate_key(message): message.id for message in found}
        by_id = {exchange.found: exchange for exchange in exchanges}
        episodes = []
        for exchange in exchanges:
            if (message := self._messages.get(MessageId(exchange.found))) is None:
                continue
            kept = by_id[newest[_duplicate_key(message)]]
            if kept.found in self._shown:
                continue
            ids = [id for id in map(MessageId, kept.ids) if id not in self._shown]
            self._shown.update(ids)
            shown = [
                replace(each, text=self._text(each, each.id in by_id, each.id < kept.found))
                for each in filter(None, map(self._messages.get, ids))
            ]
            outdated = (fact for fact in self._outdated if fact.message_id in ids)
            episodes.append(Episode(exchange.score, shown, tuple(outdated)))
        return episodes

    def _text(self, message: Message, was_found: bool, leads_in: bool) -> str:
        if was_found:
            self._replies += message.from_bot
            is_brief = message.from_bot and self._replies > FULL_REPLIES
            return excerpt(message, self._terms, self._closest_chunks.get(message.id), is_brief)
        text = mask_secrets(message.text)
        if len(text) <= CONTEXT_CHARACTERS:
            return text
        if leads_in:
            return f"{GAP} {text[-CONTEXT_CHARACTERS:]}"
        return f"{text[:CONTEXT_CHARACTERS]} {GAP}"


def excerpt(
    message: Message, terms: Collection[str], closest: int | None, is_brief: bool = False
) -> str:
    """Mask a message, and cut a long one to the parts that bear on a query.

    `closest` is the chunk that is nearest in meaning. Beside it stands the chunk with most of the
    terms, or else the opening of a person's message, which says what the rest is.
    """
    text = mask_secrets(message.text)
    if len(text) <= (CHUNK_BYTES if is_brief else FOUND_CHARACTERS):
        return text
    chunks = chunks_of(text, chunk_bytes(message.from_bot))
    if is_brief:
        best = _wordiest(chunks, terms, 0) if closest is None else min(closest, len(chunks) - 1)
        pieces = chunks_of(chunks[best], CHUNK_BYTES)
        kept = {best + _wordiest(pieces, terms, 0)}
        chunks[best : best + 1] = pieces
    else:
        nearest = min(closest or 0, len(chunks) - 1)
        wordiest = _wordiest(chunks, terms, nearest)
        kept = {wordiest} if closest is None else {nearest, wordiest}
        kept |= {0} if len(kept) == 1 and not message.from_bot else set()
    return " ".join(
        chunk.strip() if place in kept else GAP
        for place, chunk in enumerate(chunks)
        if place in kept or place == 0 or place - 1 in kept
    )


def _wordiest(chunks: Sequence[str], terms: Collection[str], among_equals: int) -> int:
    shared = [len({*terms_of(chunk)}.intersection(terms)) for chunk in chunks]
    return among_equals if shared[among_equals] == max(shared) else shared.index(max(shared))


def _duplicate_key(message: Message) -> tuple[int, bool, str]:
    return message.account_id, message.from_bot, message.text.casefold()
