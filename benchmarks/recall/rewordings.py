"""A question in other words, made by rule, so that it works for any set."""

import re
from zlib import crc32

# Some are questions and some are not, and each adds words that the question lacks.
FRAMES = (
    "Quick one, since it slipped my mind: {}?",
    "Help me out here, I need to know {}.",
    "I was wondering {}. Any idea?",
    "Please look this up for me: {}.",
)
SYNONYMS = {
    "how many": "what number of",
    "how much": "what amount",
    "how long": "for what length of time",
    "when": "at what point",
    "what kind of": "which sort of",
    "what": "which thing",
    "can you": "would you",
    "list": "enumerate",
    "order": "sequence",
    "summary": "overview",
    "summarize": "sum up",
    "mention": "name",
    "different": "various",
    "ever": "at any time",
    "help": "assist",
    "buy": "purchase",
    "like": "enjoy",
    "first": "earliest",
    "between": "separating",
    "recommend": "advise",
}
_WORDS = re.compile(rf"\b({'|'.join(SYNONYMS)})\b", re.IGNORECASE)


def reworded(question: str) -> str:
    changed = _WORDS.sub(lambda found: SYNONYMS[found[0].lower()], question).rstrip("?.")
    return FRAMES[crc32(question.encode()) % len(FRAMES)].format(changed)
