"""Rapport's memory for your own LangGraph. These names are the public Python interface.

Start with `open_store`, which yields a `MemoryStore` to compile a graph with.
"""

from rapport_memory.errors import RapportError
from rapport_memory.store import MemoryStore, user_label
from rapport_service.store_thread import StoreThread

__all__ = ["MemoryStore", "RapportError", "open_store", "user_label"]


def open_store() -> StoreThread:
    """Open the memory that the `rapport` command would, from the environment and `.env`.

    Enter the result with `async with`, or in a synchronous program with `with`.
    """
    return StoreThread()
