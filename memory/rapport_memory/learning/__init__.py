"""Learning facts from messages. The model understands them, and code enforces the rules.

Start at `learner.py`. `source_message` gathers a message with its context, the model writes facts
in `extraction`, and `evidence` checks each one's quote. `recorder` stores them, linked to the facts
that they repeat or replace (`comparison`, `links`). `verbatim` is the filter for weak models.
`batch_learner` reads what people say to each other, many messages to a call, for team facts only.
docs/learning.md describes the behaviour.
"""

from rapport_memory.learning.learner import Learner, LearningResult
from rapport_memory.learning.own_words import worth_learning

__all__ = ["Learner", "LearningResult", "worth_learning"]
