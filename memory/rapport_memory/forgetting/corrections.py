"""Tell a corrected typo in a reminder's words from an edit that may have changed its time."""

import re
from difflib import SequenceMatcher

from rapport_memory.db.reminders import MAX_CHARACTERS
from rapport_memory.learning.own_words import OwnWords
from rapport_memory.secrets import find_secrets

LEAST_LIKENESS = 0.8


def corrected(words: str, old: str, new: str) -> str | None:
    """Give the words as an edit left them, if it changed only them, a little, and no number."""
    before, _, after = old.partition(words)
    now = new[len(before) : len(new) - len(after)]
    is_correction = (
        new == before + now + after
        and len(now) <= MAX_CHARACTERS
        and re.findall(r"\d+", now) == re.findall(r"\d+", words)
        and SequenceMatcher(None, words, now, autojunk=False).ratio() >= LEAST_LIKENESS
        and OwnWords(new).find(now)
        and not find_secrets(now)
    )
    return now if is_correction else None
