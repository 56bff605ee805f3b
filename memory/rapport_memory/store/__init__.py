"""Rapport's memory as a LangGraph `BaseStore`.

Start at `store.py`, which checks whose memory an operation may reach, by `namespaces`. `handlers`
gets, puts and deletes facts and episodes, and `values` gives them keys and values. `items` serves
every other namespace, within the limits of `item_values`. Both kinds take `filters`.
docs/python.md is the user's guide.
"""

from rapport_memory.store.namespaces import user_label
from rapport_memory.store.store import MemoryStore

__all__ = ["MemoryStore", "user_label"]
