"""How cards show the items that other programs have put in a person's memory."""

import re

from rapport_bots.commands.phrases import excerpt, numbers_in
from rapport_bots.platform.cards import Button, Item
from rapport_memory.db import store_items
from rapport_memory.db.database import Database
from rapport_memory.db.store_items import StoredItem
from rapport_memory.records import Account
from rapport_memory.store.item_values import in_words
from rapport_memory.store.namespaces import without_owner

GROUP = "items"
PLACE_CHARACTERS = 100


def listed_item(item: StoredItem, account: Account, *, with_button: bool = True) -> Item:
    day = item.updated_at.astimezone(account.zone())
    place = excerpt(place_of(item), PLACE_CHARACTERS)
    detail = f"{day.day} {day:%b %Y}, saved by another program as {place}"
    forget = Button("Forget", f"memory:forget:item {item.id}", danger=True)
    text = f"Item {item.id}. {excerpt(in_words(item.value))}"
    return Item(text, detail, buttons=(forget,) * with_button)


def place_of(item: StoredItem) -> str:
    return " / ".join((*without_owner(item.namespace), item.key))


async def numbered_items(db: Database, account: Account, typed: str) -> list[StoredItem]:
    """Find a person's own items by "item 3" or "items 3, 5", or none if any is unknown."""
    if not (named := re.fullmatch(r"items? (.+?)\.?", typed.strip(), re.IGNORECASE)):
        return []
    async with db.connection() as conn:
        own, wanted = await store_items.ids_of(conn, account.person), set(numbers_in(named[1]))
        ids = [id for id in own if id in wanted]
        return await store_items.get_many(conn, ids) if len(ids) == len(wanted) else []
