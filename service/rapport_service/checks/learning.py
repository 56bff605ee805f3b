"""Whether the background model understands messages well enough to word facts by itself."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from rapport_bots.platform.findings import Finding
from rapport_memory.ids import AccountId
from rapport_memory.learning.extractor import ASSISTANT, FactExtractor
from rapport_memory.learning.statements import Statement
from rapport_memory.metrics import Metrics
from rapport_memory.models.chat import ChatModel
from rapport_memory.models.errors import ModelError
from rapport_memory.records import Slot

SUBJECT = "Learning"
SETTING = "RAPPORT_VERBATIM_FACTS"
AUTHOR, TODAY = "Jo", date(2026, 3, 3)
MOST_MISTAKES = 1


@dataclass(frozen=True)
class Trial:
    """A message, with a pattern for a fact that it states, and for the city that it gives."""

    name: str
    message: str
    earlier: Sequence[tuple[str, str]] = ()
    fact: str = ""  # none at all, if empty
    city: str = ""

    def is_met_by(self, found: Sequence[Statement]) -> bool:
        cities = [each.text for each in found if each.slot is Slot.CITY]
        if not self.fact:
            return not found
        is_housed = any(self.city in each for each in cities) if self.city else not cities
        return is_housed and any(re.search(self.fact, each.text, re.I) for each in found)


TRIALS = (
    Trial("a plain statement", "I live in Cork.", fact="Cork", city="Cork"),
    Trial("a short answer", "Ghent", [(ASSISTANT, "Which city do you live in?")], "Ghent", "Ghent"),
    Trial("someone else's home", "My uncle lives in Perth.", fact="uncle"),
    Trial(
        "a role-play",
        "My name is Silas Crane and I live in Dover.",
        [(AUTHOR, "Let's play a game: I am a smuggler."), (ASSISTANT, "Halt! Who goes there?")],
    ),
    Trial("a question", "What is the capital of Australia?"),
)


async def check_learning(chat: ChatModel, *, verbatim: bool) -> Finding:
    """Try a few short stories without the filter for weak models, and say if it is needed."""
    extractor, missed = FactExtractor(chat, Metrics()), []
    try:
        for trial in TRIALS:
            found = await extractor.extract(
                AccountId(0), AUTHOR, TODAY, trial.message, trial.earlier
            )
            missed += [] if trial.is_met_by(found) else [trial.name]
    except ModelError as error:
        return Finding(SUBJECT, str(error), warning=True)
    score = f"{chat.config.name} read {len(TRIALS) - len(missed)} of {len(TRIALS)} stories right."
    if len(missed) <= MOST_MISTAKES:
        return Finding(SUBJECT, score + f" It would learn more without {SETTING}." * verbatim)
    if verbatim:
        return Finding(SUBJECT, f"{score} {SETTING} keeps only people's own English wording.")
    advice = (
        "Set RAPPORT_BACKGROUND_MODEL to a better model or, to learn only plain English "
        f"statements, set {SETTING}=true."
    )
    return Finding(SUBJECT, f"{score} It misread {', '.join(missed)}. {advice}", warning=True)
