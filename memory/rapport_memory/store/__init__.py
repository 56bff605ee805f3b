"""Rapport's memory as a LangGraph `BaseStore`.

Start at `store.py`, which checks whose memory an operation may reach. `handlers` gets, puts and
deletes in each namespace, `namespaces` parses their names, and `values` turns messages and facts
into items. docs/python.md is the user's guide.
"""

from rapport_memory.store.namespaces import user_label
from rapport_memory.store.store import MemoryStore

__all__ = ["MemoryStore", "user_label"]
