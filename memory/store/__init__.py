"""Rapport's memory as a LangGraph `BaseStore`."""

from memory.store.namespaces import user_label
from memory.store.store import MemoryStore

__all__ = ["MemoryStore", "user_label"]
