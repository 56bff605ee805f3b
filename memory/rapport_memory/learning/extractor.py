"""From a message to checked statements, with one call to the model."""

from collections.abc import Sequence
from datetime import date

from rapport_memory.ids import AccountId
from rapport_memory.learning.evidence import accept, distinct
from rapport_memory.learning.extraction import extract, setting
from rapport_memory.learning.own_words import OwnWords
from rapport_memory.learning.statements import Statement
from rapport_memory.learning.verbatim import extract_verbatim
from rapport_memory.metrics import Metrics
from rapport_memory.models.chat import ChatModel
from rapport_memory.text import shorten

MESSAGE_TOKENS = 6_000  # of a longer message, the start and the end are read
ASSISTANT = "(assistant)"


class FactExtractor:
    def __init__(self, chat: ChatModel, metrics: Metrics, *, verbatim: bool = False) -> None:
        """With `verbatim`, and for the try-out model, only the author's own wording is kept."""
        self._chat, self._metrics = chat, metrics
        self.is_verbatim = verbatim or chat.config.is_small

    async def extract(
        self,
        account_id: AccountId,
        author: str,
        today: date,
        message: str,
        earlier: Sequence[tuple[str, str]] = (),
    ) -> list[Statement]:
        """Find what a message states. `earlier` holds the speakers and texts that led up to it."""
        chat, own = self._chat, OwnWords(message)
        await chat.ready()
        shown = shorten(own.readable, min(MESSAGE_TOKENS, chat.prompt_tokens // 2))
        if self.is_verbatim:
            said = [text for speaker, text in earlier if speaker != ASSISTANT]
            proposals = await extract_verbatim(chat, account_id, own, shown, said)
        else:
            proposals = await extract(chat, account_id, shown, setting(author, today, earlier))
        accepted = [statement for each in proposals if (statement := accept(own, each))]
        self._metrics.facts.labels("refused").inc(len(proposals) - len(accepted))
        return distinct(accepted)
