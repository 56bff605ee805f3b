"""Rapport's memory as a LangGraph `BaseStore`."""

from rapport_memory.store.namespaces import user_label
from rapport_memory.store.store import MemoryStore

__all__ = ["MemoryStore", "user_label"]
