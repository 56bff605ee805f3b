"""Erasing: on request, after a platform's events, and with time.

Start at `forgetter.py`, which has a method for each cause. Each names the rows that go in one or
more `ErasurePlan`s (`plan`), and an `ErasureRun` (`run`) applies them behind the fence. `eraser`
starts the runs, and takes a whole scope, account or space in batches. `selection` plans what a
person chose to forget, `word_selection` the `words` that an admin takes back, `edits` what an edit
removes, and `redaction` cuts a fact out of messages.
`tracer` and `exposure` find the replies whose prompts held the words, and `repeats`
their `sentences` that repeat them, by `vocabulary` and `sentence_vectors`.
docs/privacy.md has the rules.
"""

from rapport_memory.forgetting.forgetter import Forgetter
from rapport_memory.forgetting.losses import ErasedCounts, Losses

__all__ = ["ErasedCounts", "Forgetter", "Losses"]
