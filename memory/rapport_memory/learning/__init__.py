"""Learning facts from messages. The model proposes and code decides."""

from rapport_memory.learning.learner import Learned, Learner
from rapport_memory.learning.prefilter import worth_learning

__all__ = ["Learned", "Learner", "worth_learning"]
