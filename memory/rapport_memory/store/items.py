"""Items: any JSON value, in any namespace but those of facts and episodes."""

import asyncio
import logging
import time
from dataclasses import replace
from datetime import timedelta

from langgraph.store.base import GetOp, Item, SearchOp

from rapport_memory.db import accounts, exclusions, store_items, store_search
from rapport_memory.db.database import Database
from rapport_memory.db.store_items import Namespace, NewItem, StoredItem
from rapport_memory.db.store_search import ItemScope
from rapport_memory.db.vectors import QueryVector
from rapport_memory.errors import RapportError
from rapport_memory.forgetting.pages import pages
from rapport_memory.recall.item_index import ItemIndex
from rapport_memory.refs import AccountRef
from rapport_memory.store import namespaces
from rapport_memory.store.filters import fields_required, matches_filter
from rapport_memory.store.item_values import search_terms

log = logging.getLogger(__name__)

PAUSED = "Memory is paused for this user. /memory resume turns it on again."
CATCH_UP_SECONDS = 10
MOST_READ_ACROSS_OWNERS = 5_000

ScoredItem = tuple[StoredItem, float | None]


class ItemHandler:
    """Reads and writes items. The caller has checked whose they may be."""

    def __init__(self, db: Database, index: ItemIndex) -> None:
        self._db, self._index = db, index

    async def get(self, op: GetOp) -> Item | None:
        async with self._db.connection() as conn:
            if (item := await store_items.get(conn, op.namespace, op.key)) is None:
                return None
            await store_items.refresh(conn, [item] if op.refresh_ttl else [])
        return Item(
            namespace=item.namespace,
            key=item.key,
            value=item.value,
            created_at=item.created_at,
            updated_at=item.updated_at,
        )

    async def put(self, owner: AccountRef, item: NewItem, called_at: float) -> None:
        """Store and embed an item, unless its owner was erased after the monotonic `called_at`."""
        async with self._db.fenced() as conn:
            account = await accounts.ensure(conn, owner)
            if account.paused:
                raise RapportError(PAUSED)
            since = timedelta(seconds=time.monotonic() - called_at)
            if await exclusions.was_erased_within(conn, account.id, since):
                raise RapportError(
                    "This user's memory was erased during the call, so the item was not stored."
                )
            stored = await store_items.put(conn, account.id, item)
        if stored and item.has_text:
            await self._index.add([stored])

    async def delete(self, namespace: Namespace, key: str) -> None:
        async with self._db.connection() as conn:
            await store_items.delete(conn, namespace, key)

    async def search(self, scope: ItemScope, op: SearchOp) -> list[ScoredItem]:
        """Give the page that a search asks for. It refreshes nothing.

        The database ranks, so only that page is decrypted, and what a filter reads to fill it.
        """
        scope = replace(scope, fields={*fields_required(op.filter)})
        query, end = (op.query or "").strip(), op.offset + op.limit
        vector = await self._prepare(scope, query) if query else None
        terms = await asyncio.to_thread(search_terms, query) if query else ()
        async with self._db.connection() as conn:
            scores = await store_search.ranked(
                conn, scope, vector, terms, None if op.filter else end
            )
        skipped = 0 if op.filter else op.offset
        is_shared = scope.owners is None and namespaces.spans_owners(scope.prefix)
        found: list[StoredItem] = []
        rejected = 0
        async for ids in pages(list(scores)[skipped:]):
            async with self._db.connection() as conn:
                read = await store_items.get_many(conn, ids)
            matching = [item for item in read if matches_filter(item.value, op.filter)]
            found += matching
            rejected += len(read) - len(matching)
            if skipped + len(found) >= end:
                break
            if is_shared and rejected > MOST_READ_ACROSS_OWNERS:
                raise RapportError(
                    f"That filter rejected over {MOST_READ_ACROSS_OWNERS:,} items of all users. "
                    "Name a user in the prefix, or add a field that must equal a value."
                )
        return [(item, scores[item.id]) for item in found[op.offset - skipped : end - skipped]]

    async def _prepare(self, scope: ItemScope, query: str) -> QueryVector | None:
        """Embed a query, and the items that wait for it: a program may run with no worker."""
        async with self._db.connection() as conn:
            if not await store_search.has_any(conn, scope):
                return None
        vector = await self._index.embed_query(query)
        deadline = time.monotonic() + CATCH_UP_SECONDS
        while vector and await self._index.catch_up(vector.embedder, scope):
            if time.monotonic() > deadline:
                log.warning("Some items still wait for their vectors, and are ranked last.")
                break
        return vector
