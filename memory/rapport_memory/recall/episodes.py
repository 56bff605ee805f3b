"""Turn found messages into episodes for a prompt: deduplicated, masked and excerpted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rapport_memory.ids import MessageId
from rapport_memory.recall.cutoff import Exchange
from rapport_memory.recall.results import Episode
from rapport_memory.recall.terms import terms_of
from rapport_memory.recall.text_features import chunk_bytes, chunks_of
from rapport_memory.records import Fact, Message
from rapport_memory.secrets import mask_secrets

FOUND_CHARACTERS = 1000
CONTEXT_CHARACTERS = 300
GAP = "[…]"


class EpisodeBuilder:
    """Builds one prompt's episodes. No message appears twice, even across calls to `make`."""

    def __init__(
        self,
        messages: Mapping[MessageId, Message],
        terms: Sequence[str],
        closest_chunks: Mapping[MessageId, int],
        outdated: Sequence[Fact],
    ) -> None:
        self._unshown = dict(messages)
        self._terms = frozenset(terms)
        self._closest_chunks = closest_chunks
        self._outdated = outdated
        self._seen: set[tuple[int, bool, str]] = set()

    def make(self, exchanges: Sequence[Exchange]) -> list[Episode]:
        """Make an episode of each exchange, unless its message or the same text was shown."""
        found = {exchange.found for exchange in exchanges}
        episodes = []
        for exchange in exchanges:
            message = self._unshown.get(MessageId(exchange.found))
            if message is None or _duplicate_key(message) in self._seen:
                continue
            self._seen.add(_duplicate_key(message))
            ids = map(MessageId, exchange.ids)
            around = [self._unshown.pop(id) for id in ids if id in self._unshown]
            shown = [
                replace(each, text=self._text(each, each.id in found, each.id < message.id))
                for each in around
            ]
            outdated = (fact for fact in self._outdated if fact.message_id in exchange.ids)
            episodes.append(Episode(exchange.score, shown, tuple(outdated)))
        return episodes

    def _text(self, message: Message, was_found: bool, leads_in: bool) -> str:
        text = mask_secrets(message.text)
        if len(text) <= (FOUND_CHARACTERS if was_found else CONTEXT_CHARACTERS):
            return text
        if was_found:
            return self._excerpt(message, chunks_of(text, chunk_bytes(message.from_bot)))
        if leads_in:
            return f"{GAP} {text[-CONTEXT_CHARACTERS:]}"
        return f"{text[:CONTEXT_CHARACTERS]} {GAP}"

    def _excerpt(self, message: Message, chunks: list[str]) -> str:
        """Keep the chunk that is closest in meaning, and the one with most of the words."""
        shared = [len(self._terms.intersection(terms_of(chunk))) for chunk in chunks]
        wordiest = shared.index(max(shared))
        closest = min(self._closest_chunks.get(message.id, wordiest), len(chunks) - 1)
        kept = {closest, wordiest} if shared[wordiest] > shared[closest] else {closest}
        parts = [
            chunk.strip() if place in kept else GAP
            for place, chunk in enumerate(chunks)
            if place in kept or place == 0 or place - 1 in kept
        ]
        return " ".join(parts)


def _duplicate_key(message: Message) -> tuple[int, bool, str]:
    return message.account_id, message.from_bot, message.text.casefold()
