"""`why` by itself: what the last answer cited, and what else its prompt held."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from rapport_bots.commands.fact_list import FactList
from rapport_bots.commands.phrases import excerpt, pluralize
from rapport_bots.commands.viewer import Viewer
from rapport_bots.platform.cards import MAX_ITEMS, Card, Item
from rapport_bots.platform.client import PlatformClient, link_to
from rapport_memory.db import citations, fetched, own_memory, rooms
from rapport_memory.ids import MessageId
from rapport_memory.records import Fact, FactKind, Message, by_file
from rapport_memory.refs import Platform

Entry = tuple[Item, MessageId | None]  # with the message that it links to


async def last_answer(
    fact_list: FactList,
    viewer: Viewer,
    clients: Mapping[Platform, PlatformClient],
    own_item: Callable[[Fact], Item],
) -> Card:
    """List the sources that the caller may be shown now, the cited ones first."""
    request = fact_list.request
    async with viewer.db.connection() as conn:
        sources = await own_memory.last_answer_sources(
            conn, request.account.id, request.caller.thread
        )
        if sources is None:
            return Card("I have no answer to you on record.")
        unstored = await fetched.cited_by(conn, sources.reply_id)
        wanted = list(dict.fromkeys([*sources.cited, *sources.message_ids]))
        said = {m.id: m for m in await own_memory.own_messages(conn, request.audience, wanted)}
    own = {fact.id: fact for versions in fact_list.versions.values() for fact in versions}
    heard, stated = await viewer.read(
        request,
        [id for id in wanted if id not in said],
        [id for id in sources.fact_ids if id not in own],
    )
    said |= heard
    async with viewer.db.connection() as conn:
        await fact_list.look_up_rooms(conn, said.values())
        fact_list.rooms |= await rooms.get_many(conn, {f.room_id for f in stated.values()})

    groups = by_file(said[id] for id in wanted if id in said)
    entries = [_said(fact_list, group) for group in groups]
    cited = sum(group[0].id in sources.cited for group in groups)
    facts: list[Entry] = [(own_item(own[id]), None) for id in sources.fact_ids if id in own]
    facts += [_stated(fact_list, f) for f in stated.values() if f.message_id not in said]
    read: list[Entry] = [
        (Item(name, "fetched for that answer", url), None) for name, url in unstored
    ]
    entries[cited:cited] = read + facts
    cited += len(read)
    unseen = sum(id not in said for id in sources.message_ids)
    unseen += sum(id not in own and id not in stated for id in sources.fact_ids)
    if not entries and not unseen:
        return Card(
            "My last answer drew on no memories, only on its own thread and what I read for it."
        )

    shown = entries[:MAX_ITEMS]
    async with viewer.db.connection() as conn:
        places = await citations.of_messages(conn, [id for _, id in shown if id])
    headings = {0: "Cited", cited: "Also before me"} if cited else {}
    items = (
        replace(
            item,
            link=link_to(places[id], clients) if id and id in places else item.link,
            heading=headings.get(at, ""),
        )
        for at, (item, id) in enumerate(shown)
    )
    notes = [f"And {len(entries) - len(shown):,} more."] * (len(entries) > len(shown))
    if unseen:
        notes.append(
            f"Not shown: {pluralize(unseen, 'memory', 'memories')} that I cannot show you here now,"
            " or erased since."
        )
    return Card("I had these memories before me for my last answer.", tuple(items), " ".join(notes))


def _said(fact_list: FactList, group: list[Message]) -> Entry:
    first = group[0]
    item = fact_list.message_item(*group)
    if first.from_bot or first.account_id in fact_list.request.account.person:
        return item, first.id
    if first.file:
        return replace(item, detail=f"from {first.speaker}, {item.detail}"), first.id
    return replace(item, text=f"{first.speaker} said: {excerpt(first.text)}"), first.id


def _stated(fact_list: FactList, fact: Fact) -> Entry:
    """Give a colleague's own words, and never what was learned about them."""
    if fact.kind is FactKind.NOTE:
        return Item(f"A note from the admins: {excerpt(fact.text)}"), None
    text = f"{fact.speaker} said: {excerpt(fact.quote)}"
    return Item(text, fact_list.origin(fact)), fact.message_id
