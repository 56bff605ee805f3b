"""Rapport's memory for your own LangGraph. These names are the public Python interface.

Start with `open_store`, which yields a `MemoryStore` to compile a graph with.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from rapport_memory.db import store_items
from rapport_memory.errors import RapportError
from rapport_memory.store import MemoryStore, user_label
from rapport_service.settings import load_settings
from rapport_service.wiring import open_core

__all__ = ["MemoryStore", "RapportError", "open_store", "user_label"]


@asynccontextmanager
async def open_store() -> AsyncIterator[MemoryStore]:
    """Open the memory that the `rapport` command would, from the environment and `.env`."""
    async with open_core(load_settings()) as core, core.memory.index.catching_up():
        async with core.memory.db.connection() as conn:  # there may be no worker to do it
            await store_items.sweep(conn)
        yield core.memory.store
