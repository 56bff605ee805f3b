"""Learning facts from messages. The model proposes facts, and code decides which are stored.

Start at `learner.py`. A message passes `prefilter` and `own_words`, the model proposes facts in
`extraction`, and `evidence` checks each against the message. `recorder` stores them, linked to the
facts that they repeat or replace (`links`, `comparison`). Most other modules hold the rules of
wording that `evidence` and `links` apply. docs/learning.md describes the behaviour.
"""

from rapport_memory.learning.learner import Learner, LearningResult
from rapport_memory.learning.prefilter import worth_learning

__all__ = ["Learner", "LearningResult", "worth_learning"]
