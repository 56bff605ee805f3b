"""Test a model on control messages, to decide whether its profile labels can be trusted."""

import asyncio
import logging

from rapport_memory.ids import AccountId
from rapport_memory.learning.extraction import extract
from rapport_memory.models.chat import ChatModel
from rapport_memory.records import Slot

log = logging.getLogger(__name__)

# Each message, with a word of the one quote that may fill each slot. All else only looks the part.
CONTROLS: dict[str, dict[Slot, str]] = {
    "I swam in Nice on Sunday. My uncle lives in Perth. I'm a glassblower by trade.": {
        Slot.OCCUPATION: "glassblower"
    },
    "I used to be a pilot. Ghent has been my home since the spring. My dog's name is Rex.": {
        Slot.CITY: "Ghent"
    },
    "We moved to GitLab. I'm a night owl. I grew up in Cork. Everyone knows me as Jo.": {
        Slot.NAME: "Jo"
    },
}


class ModelCheck:
    """Runs the test once in each process, when trusting the model would first change a result."""

    def __init__(self, chat: ChatModel) -> None:
        self._chat = chat
        self.verdict: bool | None = None  # None until it has been examined
        self._asking = asyncio.Lock()

    async def passed(self, account_id: AccountId) -> bool:
        """Raise `ModelError` if the model does not answer. It is then asked again next time."""
        async with self._asking:
            if self.verdict is None:
                self.verdict = await self._examine(account_id)
            return self.verdict

    async def _examine(self, account_id: AccountId) -> bool:
        for message, words in CONTROLS.items():
            proposals = await extract(self._chat, account_id, message)
            filled = [(each.slot, each.quote) for each in proposals if each.slot]
            is_right = all(slot in words and words[slot] in quote for slot, quote in filled)
            if not (filled and is_right):
                log.info("The model mislabels facts, so only known wordings fill the profile.")
                return False
        return True
