"""Erasing: on request, after a platform's events, and with time.

Start at `forgetter.py`, which has a method for each cause. Each builds an `ErasurePlan` (`plan`)
and applies it in a transaction that no write overlaps. `selection` plans what a person chose to
forget, and `edits` what an edit removes. `redaction` cuts a fact out of messages, and `repeats`
finds the replies that repeat it, by `keywords`. docs/privacy.md says what erasing reaches.
"""

from rapport_memory.forgetting.forgetter import Forgetter
from rapport_memory.forgetting.plan import ErasedCounts, ErasurePlan

__all__ = ["ErasedCounts", "ErasurePlan", "Forgetter"]
