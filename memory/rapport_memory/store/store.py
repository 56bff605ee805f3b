"""The `BaseStore` itself: whose memory an operation may reach, and what it returns."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import suppress
from contextvars import Context
from copy import copy
from dataclasses import replace
from itertools import chain, count, zip_longest
from typing import Any, Literal, Self, TypeVar

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    validate_op_namespace,
)

from rapport_memory.db import accounts, facts, store_items, store_keys, store_reads, store_search
from rapport_memory.db.database import Database
from rapport_memory.db.store_items import Namespace
from rapport_memory.db.store_search import ItemScope
from rapport_memory.errors import RapportError
from rapport_memory.forgetting import Forgetter
from rapport_memory.learning import Learner
from rapport_memory.local import local_room
from rapport_memory.recall.index import Index
from rapport_memory.recall.recall import Recall
from rapport_memory.recall.results import Query
from rapport_memory.records import Audience, Fact, Message
from rapport_memory.refs import AccountRef
from rapport_memory.store import namespaces
from rapport_memory.store.filters import check_filter, matches_filter
from rapport_memory.store.handlers import EpisodeHandler, FactHandler
from rapport_memory.store.item_values import new_item
from rapport_memory.store.items import PAUSED, ItemHandler
from rapport_memory.store.namespaces import EPISODES, FACTS, user_label
from rapport_memory.store.values import default_key, value_of
from rapport_memory.team import NO_TEAM_MEMORY

Found = tuple[Fact | Message, float | None]
T = TypeVar("T")

PAGE = 500  # also how many of a query's best matches a filter is applied to
SLOTS = 64  # operations at once. The rest wait here, since the pool would time them out.


class WrongThread(RapportError, asyncio.InvalidStateError):
    """A synchronous call on an event loop. LangGraph's own stores raise the second base."""


class MemoryStore(BaseStore):
    """A LangGraph store of each user's facts, episodes and other items.

    It reads and writes as the user's DM, so it reaches all that is theirs. Where others will read
    the answer, use `in_room` or `within`, whose views follow the audience rule.
    """

    supports_ttl = True
    index_fields: Sequence[str] = ("$",)  # the paths that an item is indexed by, unless it has own
    callers_loop: asyncio.AbstractEventLoop | None = None  # which no synchronous call may block

    def __init__(
        self,
        db: Database,
        recall: Recall,
        learner: Learner,
        forgetter: Forgetter,
        index: Index,
    ) -> None:
        self._db = db
        self._recall = recall
        self._handlers: dict[str | None, FactHandler | EpisodeHandler] = {
            FACTS: FactHandler(db, learner, forgetter),
            EPISODES: EpisodeHandler(db, forgetter, index),
        }
        self._items = ItemHandler(db, index.items)
        self._slots = asyncio.Semaphore(SLOTS)
        self._audience: Audience | None = None
        self._source: Message | None = None
        self._loop = _running_loop()
        self.seen: list[Fact | Message] = []  # all that a turn's view has returned

    def within(self, audience: Audience, source: Message | None = None) -> Self:
        """Return a view that reaches only what one speaker may have in one room.

        With `source`, the message being answered, only facts that it supports can be put, nothing
        can be deleted, and `seen` collects what the view returns.
        """
        if self._audience:
            raise RapportError("This store is bound to a speaker and a room already.")
        if source and source.account_id != audience.speaker.id:
            raise RapportError("The source must be the speaker's own message.")
        view = copy(self)
        view._audience = replace(audience, team=NO_TEAM_MEMORY)  # a namespace is one person's
        view._source, view.seen = source, []
        return view

    async def in_room(self, user: str, room: str) -> Self:
        """Give a user's view in a local room: `dm`, `open:NAME`, `closed:NAME`, `external:NAME`."""
        return await self._on_own_loop(lambda: self._view(user, room))

    async def _view(self, user: str, room: str) -> Self:
        async with self._db.connection() as conn:
            account = await accounts.ensure(conn, AccountRef.parse(user))
            return self.within(Audience(account, await local_room(conn, account, room)))

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Run operations from any thread but that of the event loop which opened the store."""
        if (here := _running_loop()) and here in (self._loop, self.callers_loop):
            raise WrongThread(
                "This store is asynchronous here. Await aget, aput, asearch, adelete or "
                "alist_namespaces, call it from another thread, or open it by a plain `with`."
            )
        loop = self._live_loop()
        return asyncio.run_coroutine_threadsafe(self.abatch(list(ops)), loop).result()

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """Run operations in order. They share no transaction, so an error undoes none.

        Their labels are checked first, and if one is malformed, none runs.
        """
        called_at, ops = time.monotonic(), list(ops)
        for op in ops:
            # The first release took any user's name here, even one with a dot.
            if isinstance(op, ListNamespacesOp) or not namespaces.kind_of(op[0]):
                validate_op_namespace(op)
        return await self._on_own_loop(lambda: self._run_all(ops, called_at))

    async def _on_own_loop(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Run work where the database's connections are, whichever loop awaits it."""
        self._loop = self._loop or _running_loop()
        if (loop := self._live_loop()) is _running_loop():
            return await work()
        # The caller's context holds its LangChain callbacks, which belong to its own loop.
        started = Context().run(asyncio.run_coroutine_threadsafe, work(), loop)
        return await asyncio.wrap_future(started)

    def _live_loop(self) -> asyncio.AbstractEventLoop:
        if self._loop is None or not self._loop.is_running():
            raise RapportError("This store is closed. Use it inside the block of `open_store()`.")
        return self._loop

    async def _run_all(self, ops: list[Op], called_at: float) -> list[Result]:
        results = []
        for op in ops:
            async with self._slots:
                results.append(await self._run(op, called_at))
        return results

    async def _run(self, op: Op, called_at: float) -> Result:
        if isinstance(op, GetOp | PutOp) and namespaces.kind_of(op.namespace):
            return await (self._get(op) if isinstance(op, GetOp) else self._write(op))
        if isinstance(op, SearchOp):
            return await self._search(op)
        if isinstance(op, ListNamespacesOp):
            return await self._list(op)
        op = op._replace(namespace=tuple(op.namespace))
        self._check_owner(owner := namespaces.owner_of(op.namespace))
        if isinstance(op, GetOp):
            return await self._items.get(op) if self._reaches_items else None
        await self._write_item(owner, op, called_at)
        return None

    async def _write_item(self, owner: AccountRef, op: PutOp, called_at: float) -> None:
        if not self._reaches_items:
            raise RapportError(
                'Items are private to their owner. Here, use (user, "facts") or (user, "episodes").'
            )
        if op.value is None:
            return await self._items.delete(op.namespace, op.key)
        paths = self.index_fields if op.index is None else [] if op.index is False else op.index
        item = await asyncio.to_thread(new_item, op.namespace, op.key, op.value, paths, op.ttl)
        return await self._items.put(owner, item, called_at)

    async def _get(self, op: GetOp) -> Item | None:
        user, kind = namespaces.owner_of(op.namespace), namespaces.kind_of(op.namespace)
        audience = await self._audience_of(user)
        if audience is None or audience.speaker.paused:
            return None
        if not (existing := await self._handlers[kind].read(audience, op.key)):
            return None
        self._record_seen([existing[-1]])
        return Item(
            namespace=op.namespace,
            key=op.key,
            value=value_of(existing[-1]),
            created_at=existing[0].said_at,
            updated_at=existing[-1].said_at,
        )

    async def _write(self, op: PutOp) -> None:
        user, kind = namespaces.owner_of(op.namespace), namespaces.kind_of(op.namespace)
        if op.ttl not in (None, (self.ttl_config or {}).get("default_ttl")):
            raise NotImplementedError("Facts and episodes take no ttl. Use another namespace.")
        if op.value is None and self._source:
            raise RapportError("Only the person can erase their memory, with /memory forget.")
        if (audience := await self._audience_of(user, create=op.value is not None)) is None:
            return
        if op.value is None:
            await self._handlers[kind].delete(audience, op.key)
        elif audience.speaker.paused:
            raise RapportError(PAUSED)
        else:
            await self._handlers[kind].put(audience, op.key, op.value, self._source)

    async def _search(self, op: SearchOp) -> list[SearchItem]:
        """Search the facts and episodes under a prefix, and its items, and merge what is found."""
        prefix, end = tuple(op.namespace_prefix), op.offset + op.limit
        if op.limit < 0 or op.offset < 0:
            raise RapportError("A search's limit and offset cannot be negative.")
        check_filter(op.filter)
        if not namespaces.spans_owners(prefix):
            self._check_owner(namespaces.owner_of(prefix))
        if not op.limit:
            return []
        from_start = op._replace(offset=0, limit=end)
        said = await self._search_memories(prefix, from_start)
        asked = from_start if said else op
        items = await self._items.search(self._scope(prefix), asked) if self._reaches_items else []
        stored = {
            SearchItem(i.namespace, i.key, i.value, i.created_at, i.updated_at, score): i
            for i, score in items
        }
        page = _merged([*said], [*stored], op)[op.offset : end] if said else [*stored]
        self._record_seen(said[each] for each in page if each in said)
        if op.refresh_ttl and any(item.ttl for item in stored.values()):
            async with self._db.connection() as conn:
                await store_items.refresh(conn, (stored[each] for each in page if each in stored))
        return page

    async def _search_memories(
        self, prefix: Namespace, op: SearchOp
    ) -> dict[SearchItem, Fact | Message]:
        if self._audience and not prefix:
            prefix = (user_label(self._audience.speaker.ref),)
        kind = namespaces.kind_of(prefix)
        if not (kind or len(prefix) == 1) or not self._may_reach(
            user := namespaces.owner_of(prefix)
        ):
            return {}
        audience = await self._audience_of(user)
        if audience is None or audience.speaker.paused:
            return {}
        find = self._ranked if op.query else self._newest
        found = (await find(audience, kind, op))[: op.limit]
        keys = await self._keys(audience, [memory for memory, _ in found])
        return {
            SearchItem(
                (prefix[0], FACTS if isinstance(memory, Fact) else EPISODES),
                key,
                value_of(memory),
                memory.said_at,
                memory.said_at,
                score,
            ): memory
            for (memory, score), key in zip(found, keys, strict=True)
        }

    async def _ranked(self, audience: Audience, kind: str | None, op: SearchOp) -> list[Found]:
        kinds: dict[str | None, Literal["facts", "messages"]] = {
            FACTS: "facts",
            EPISODES: "messages",
        }
        query = Query(audience, op.query or "", zone=audience.speaker.zone())
        limit = max(op.offset + op.limit, PAGE if op.filter else 0)
        return [
            (memory, hit.score)
            for hit in await self._recall.search(query, limit, kinds.get(kind))
            if (memory := hit.fact or hit.message) and matches_filter(value_of(memory), op.filter)
        ]

    async def _newest(self, audience: Audience, kind: str | None, op: SearchOp) -> list[Found]:
        found: list[Fact | Message] = []
        async with self._db.connection() as conn:
            for offset in count(0, PAGE) if kind != FACTS else ():
                page = await store_reads.newest(conn, audience, PAGE, offset)
                found += [
                    message for message in page if matches_filter(value_of(message), op.filter)
                ]
                if len(page) < PAGE or len(found) >= op.offset + op.limit:
                    break
            current = await facts.current(conn, audience) if kind != EPISODES else []
        found += [fact for fact in current if matches_filter(value_of(fact), op.filter)]
        found.sort(key=lambda memory: (memory.said_at, memory.id), reverse=True)
        return [(memory, None) for memory in found]

    async def _list(self, op: ListNamespacesOp) -> list[Namespace]:
        scope = self._scope(namespaces.fixed_prefix(op))
        async with self._db.connection() as conn:
            if self._audience:  # both, always: which of them is empty may be private
                existing = [(self._audience.speaker.ref, kind) for kind in (EPISODES, FACTS)]
            else:
                existing = await store_reads.namespaces_in_use(conn)
            others = await store_search.namespaces(conn, scope) if self._reaches_items else []
        own = ((user_label(user), kind) for user, kind in existing)
        return namespaces.select_page([*own, *others], op)

    @property
    def _reaches_items(self) -> bool:
        """Items are heard as a DM's words are, and never by the bot while it answers."""
        return self._audience is None or (self._audience.is_direct and self._source is None)

    def _scope(self, prefix: Namespace) -> ItemScope:
        return ItemScope(prefix, [self._audience.speaker.id] if self._audience else None)

    def _may_reach(self, user: AccountRef) -> bool:
        return self._audience is None or str(user) == str(self._audience.speaker.ref)

    def _check_owner(self, user: AccountRef) -> None:
        if not self._may_reach(user):
            raise RapportError("This store reaches only the speaker's own namespaces.")

    async def _audience_of(self, user: AccountRef, create: bool = False) -> Audience | None:
        """Read the account afresh each time, so that a pause or an unlink holds at once."""
        async with self._db.connection() as conn:
            if not (bound := self._audience):
                account = await (accounts.ensure if create else accounts.find)(conn, user)
                return await accounts.direct_audience(conn, account) if account else None
            self._check_owner(user)
            return replace(bound, speaker=await accounts.get(conn, bound.speaker.id))

    async def _keys(self, audience: Audience, found: Sequence[Fact | Message]) -> list[str]:
        """Show a caller's key only to its owner, and not with a fact that is merely shared."""
        own = [memory for memory in found if memory.account_id == audience.speaker.id]
        async with self._db.connection() as conn:
            stated = [each.id for each in own if isinstance(each, Fact) and each.quote]
            said = [each.id for each in own if isinstance(each, Message)]
            keys = {
                Fact: await store_keys.of(conn, "fact", stated),
                Message: await store_keys.of(conn, "message", said),
            }
        return [keys[type(memory)].get(memory.id, default_key(memory)) for memory in found]

    def _record_seen(self, returned: Iterable[Fact | Message]) -> None:
        if self._source:
            self.seen += returned


def _merged(said: list[SearchItem], items: list[SearchItem], op: SearchOp) -> list[SearchItem]:
    """Merge by date. With a query, take from each in turn, since their scores do not compare."""
    if op.query:
        return list(filter(None, chain.from_iterable(zip_longest(said, items))))
    return sorted([*said, *items], key=lambda each: each.updated_at, reverse=True)


def _running_loop() -> asyncio.AbstractEventLoop | None:
    with suppress(RuntimeError):
        return asyncio.get_running_loop()
    return None
