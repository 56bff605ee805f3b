"""Learning facts from messages. The model proposes and code decides."""

from memory.learning.learner import Learned, Learner
from memory.learning.worth import worth_learning

__all__ = ["Learned", "Learner", "worth_learning"]
