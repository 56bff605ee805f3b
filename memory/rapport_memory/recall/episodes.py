"""Dress found messages for a prompt: each once, masked, and cut to the part that matters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rapport_memory.ids import MessageId
from rapport_memory.recall.cutoff import Exchange
from rapport_memory.recall.results import Episode
from rapport_memory.recall.terms import terms_of
from rapport_memory.recall.text_features import piece_bytes, pieces_of
from rapport_memory.records import Fact, Message
from rapport_memory.secrets import mask_secrets

FOUND_CHARACTERS = 1000
CONTEXT_CHARACTERS = 300
GAP = "[…]"


class EpisodeBuilder:
    def __init__(
        self,
        messages: Mapping[MessageId, Message],
        terms: Sequence[str],
        closest_pieces: Mapping[MessageId, int],
        outdated: Sequence[Fact],
    ) -> None:
        self._unshown = dict(messages)
        self._terms = frozenset(terms)
        self._closest_pieces = closest_pieces
        self._outdated = outdated
        self._said: set[tuple[int, bool, str]] = set()

    def make(self, exchanges: Sequence[Exchange]) -> list[Episode]:
        """Make episodes of what no earlier one shows, and of a repeat only once."""
        found = {exchange.found for exchange in exchanges}
        episodes = []
        for exchange in exchanges:
            message = self._unshown.get(MessageId(exchange.found))
            if message is None or _saying(message) in self._said:
                continue
            self._said.add(_saying(message))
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
            return self._excerpt(message, pieces_of(text, piece_bytes(message.from_bot)))
        if leads_in:
            return f"{GAP} {text[-CONTEXT_CHARACTERS:]}"
        return f"{text[:CONTEXT_CHARACTERS]} {GAP}"

    def _excerpt(self, message: Message, pieces: list[str]) -> str:
        """Keep the piece that is closest in meaning, and the one with most of the words."""
        shared = [len(self._terms.intersection(terms_of(piece))) for piece in pieces]
        wordiest = shared.index(max(shared))
        closest = min(self._closest_pieces.get(message.id, wordiest), len(pieces) - 1)
        kept = {closest, wordiest} if shared[wordiest] > shared[closest] else {closest}
        parts = [
            piece.strip() if place in kept else GAP
            for place, piece in enumerate(pieces)
            if place in kept or place == 0 or place - 1 in kept
        ]
        return " ".join(parts)


def _saying(message: Message) -> tuple[int, bool, str]:
    return message.account_id, message.from_bot, message.text.casefold()
