"""Erasing: on request, after a platform's events, and with time."""

from memory.forgetting.forgetter import Forgetter
from memory.forgetting.plan import Erased, Plan

__all__ = ["Erased", "Forgetter", "Plan"]
