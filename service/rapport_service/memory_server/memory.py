"""Search, save and forget, within what is one person's own."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime, tzinfo
from itertools import chain, zip_longest
from typing import Any

from langgraph.store.base import SearchOp

from rapport_bots.commands.phrases import erased_in_words
from rapport_bots.commands.store_items import place_of
from rapport_memory.assembly import Memory
from rapport_memory.db import accounts
from rapport_memory.db.store_search import ItemScope
from rapport_memory.errors import RapportError
from rapport_memory.ids import ItemId, MessageId
from rapport_memory.recall.results import Query
from rapport_memory.records import Account, Audience, Fact, Message
from rapport_memory.refs import AccountRef
from rapport_memory.secrets import mask_secrets
from rapport_memory.store.item_values import in_words
from rapport_memory.store.items import PAUSED, ItemHandler
from rapport_memory.text import clean, shorten
from rapport_service.commands.user_options import audience_of
from rapport_service.settings import load_settings
from rapport_service.wiring import open_core

RANKED = 200  # of which replies and other people's words are then left out
TEXT_TOKENS = 600

Result = dict[str, Any]


class OwnMemory:
    """A person's facts, messages and items. Each method is a tool, and returns its result."""

    def __init__(self, memory: Memory, user: AccountRef, zone: tzinfo) -> None:
        self._memory, self._user, self._zone = memory, user, zone
        self._items = ItemHandler(memory.db, memory.index.items)

    async def search(self, query: str, limit: int) -> Result:
        async with self._memory.db.connection() as conn:
            if (account := await accounts.find(conn, self._user)) is None:
                return {"memories": [], "note": f"Nothing is stored under the user {self._user}."}
            audience = await accounts.direct_audience(conn, account)
        _refuse_if_paused(audience)
        asked = Query(audience, clean(query), zone=account.zone(self._zone))
        hits, _ = await self._memory.recall.page(asked, 0, RANKED)
        found = [each for hit in hits if (each := hit.fact or hit.message)]
        said = [self._show(account, each) for each in found if _is_own(account, each)]
        scope, op = ItemScope(owners=account.person), SearchOp((), query=query, limit=limit)
        saved = [
            self._entry(account, "item", item.id, in_words(item.value), item.updated_at)
            | {"saved_as": mask_secrets(place_of(item))}
            for item, _ in await self._items.search(scope, op)
        ]
        # Their scores do not compare, so take from each in turn.
        return {"memories": list(filter(None, chain(*zip_longest(said, saved))))[:limit]}

    async def save(self, text: str) -> Result:
        audience = await audience_of(self._memory.db, self._user, "dm")
        _refuse_if_paused(audience)
        fact = await self._memory.learner.remember(audience, text)
        return {"saved": self._show(audience.speaker, fact)}

    async def forget(self, ids: list[str]) -> Result:
        """Erase what these ids name, or nothing if any is not one that was given out."""
        async with self._memory.db.connection() as conn:
            account = await accounts.find(conn, self._user)
        numbers: dict[str, list[int]] = {"fact": [], "message": [], "item": []}
        for id in ids:
            parts = re.fullmatch(r"(fact|message|item)-([0-9]{1,18})-\w+", id)
            if not parts or id != self._id(parts[1], int(parts[2])):
                raise RapportError("Nothing was erased. Give ids exactly as search returned them.")
            numbers[parts[1]].append(int(parts[2]))
        assert account  # since an id was given out
        forgetter, message_ids = self._memory.forgetter, [*map(MessageId, numbers["message"])]
        erased = await forgetter.forget_items(account, [*map(ItemId, numbers["item"])])
        if numbers["fact"] or message_ids:
            erased += await forgetter.forget(account, numbers["fact"], message_ids)
        return {"erased": erased_in_words(erased) if erased else "nothing: they were gone already"}

    def _show(self, account: Account, memory: Fact | Message) -> Result:
        if isinstance(memory, Message):
            return self._entry(account, "message", memory.id, memory.text, memory.said_at)
        entry = self._entry(account, "fact", memory.topic, memory.text, memory.said_at)
        return entry | ({"ends_on": str(memory.ends_on)} if memory.ends_on else {})

    def _entry(self, account: Account, kind: str, number: int, text: str, at: datetime) -> Result:
        return {
            "id": self._id(kind, number),
            "kind": kind,
            "text": shorten(mask_secrets(text), TEXT_TOKENS),
            "date": str(at.astimezone(account.zone(self._zone)).date()),
        }

    def _id(self, kind: str, number: int) -> str:
        """End an id with a keyed hash, so that one which is guessed or miscopied erases nothing."""
        name = f"{kind}-{number}"
        return f"{name}-{self._memory.db.cipher.keyed_hash(f'{name} {self._user}', 4).hex()}"


@asynccontextmanager
async def open_own_memory(user: AccountRef) -> AsyncIterator[OwnMemory]:
    async with open_core(load_settings()) as core, core.memory.index.catching_up():
        await core.memory.index.catch_up(1)  # loads the embedder, for which a search waits little
        yield OwnMemory(core.memory, user, core.settings.time_zone)


def _is_own(account: Account, memory: Fact | Message) -> bool:
    """Leave out notes, and the replies and quotes in which colleagues' words may stand."""
    if isinstance(memory, Message) and (memory.from_bot or memory.is_shown_with_parent):
        return False
    return memory.account_id in account.person


def _refuse_if_paused(audience: Audience) -> None:
    if audience.speaker.paused:
        raise RapportError(PAUSED)
