"""Erasing: on request, after a platform's events, and with time."""

from rapport_memory.forgetting.forgetter import Forgetter
from rapport_memory.forgetting.plan import ErasedCounts, ErasurePlan

__all__ = ["ErasedCounts", "ErasurePlan", "Forgetter"]
