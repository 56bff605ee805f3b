"""`show` and `why`: what is remembered, and where it came from."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from itertools import groupby
from math import ceil

from rapport_bots.commands.answer_sources import last_answer
from rapport_bots.commands.dispatcher import split_first_word
from rapport_bots.commands.fact_list import GROUPS, FactList, group_of
from rapport_bots.commands.matcher import Matcher
from rapport_bots.commands.phrases import excerpt, join_with_and, numbers_in, pluralize
from rapport_bots.commands.store_items import GROUP as ITEMS
from rapport_bots.commands.store_items import listed_item
from rapport_bots.commands.subcommand import Invocation, Subcommand
from rapport_bots.commands.viewer import Viewer
from rapport_bots.platform.cards import (
    MAX_CARD_BUTTONS,
    MAX_ITEMS,
    Button,
    Card,
    Choice,
    CommandSpec,
    Item,
)
from rapport_bots.platform.client import PlatformClient, link_to
from rapport_memory.db import citations, learning_queue, own_memory, reminders, store_items
from rapport_memory.db.database import Connection, Database
from rapport_memory.ids import ItemId, MessageId
from rapport_memory.records import Fact, by_file
from rapport_memory.refs import Platform


class ShowCommands:
    def __init__(
        self,
        db: Database,
        matcher: Matcher,
        clients: Mapping[Platform, PlatformClient],
        disabled: Collection[str],
        viewer: Viewer,
    ) -> None:
        self._db = db
        self._matcher = matcher
        self._clients = clients
        self._disabled = disabled
        self._viewer = viewer

    def subcommands(self) -> list[Subcommand]:
        show = CommandSpec("show", "See what I remember about you, or search it", "words")
        why = CommandSpec("why", "See what was behind my last answer, or a fact's source", "number")
        return [
            Subcommand(show, self._show, press=self._show),
            Subcommand(why, self._why, complete=self._complete),
        ]

    async def _show(self, request: Invocation) -> Card:
        async with self._db.connection() as conn:
            # Before the facts: a message learned between the two would be in neither.
            waiting = await learning_queue.count_waiting(conn, request.account.person)
            saved = await store_items.ids_of(conn, request.account.person)
        fact_list = await FactList.of(self._db, request)
        name, rest = split_first_word(request.argument)
        every: list[Fact | ItemId] = [*fact_list.current, *saved]
        members = [each for each in every if _group(each) == name]
        group, typed = (name, rest) if members else ("", request.argument)
        listed = members or every
        pages = max(1, ceil(len(listed) / MAX_ITEMS))
        match numbers_in(typed or "1"):
            case [page] if page <= pages + 1:  # forgetting may have emptied the last page
                page = min(max(page, 1), pages)
                return await self._page(fact_list, listed, group, page, waiting, len(saved))
        return await self._search(fact_list)

    async def _page(
        self,
        fact_list: FactList,
        listed: list[Fact | ItemId],
        group: str,
        page: int,
        waiting: int,
        saved: int,
    ) -> Card:
        """Show a page of all the facts and saved items, or of one group."""
        request, pages = fact_list.request, ceil(len(listed) / MAX_ITEMS)
        shown = listed[(page - 1) * MAX_ITEMS : page * MAX_ITEMS]
        facts = [each for each in shown if isinstance(each, Fact)]
        async with self._db.connection() as conn:
            stored = await store_items.get_many(conn, [e for e in shown if not isinstance(e, Fact)])
            kept = await own_memory.count_messages(conn, request.account.person)
            standing = await reminders.of(conn, request.account.id)
        text = "I have no facts about you."
        if fact_list.current:
            text = f"I remember {pluralize(len(fact_list.current), 'fact')} about you."
        if saved:
            text += f" Other programs have saved {pluralize(saved, 'item')}."
        notes, prefix = [f"{pluralize(kept, 'message')} kept"], f"{group} ".lstrip()
        if waiting:
            notes.append(f"{waiting:,} still being learned")
        if standing:
            notes.append(f"{pluralize(len(standing), 'reminder')} in /memory reminders")
        if lapsed := sorted(
            fact_list.numbers[f.topic] for f in fact_list.current if fact_list.has_lapsed(f)
        ):
            notes.append(f"/memory share {','.join(map(str, lapsed[:MAX_ITEMS]))} to share again")
        if request.account.paused:
            notes.append("paused until /memory resume")
        if pages > 1:
            notes.append(f"page {page} of {pages}")
        if page < pages and not request.has_buttons:
            notes.append(f"/memory show {prefix}{page + 1} for more")
        if pages > 2:
            names = [*GROUPS, ITEMS] if saved else GROUPS
            notes.append(f"/memory show takes words, a page, or one of {', '.join(names)}")
        if stored and not request.has_buttons:
            notes.append(f"/memory forget item {stored[0].id} erases that item")
        sizes = Counter(map(group_of, fact_list.current)) + Counter({ITEMS: saved})
        items: list[Item] = []
        for name, members in groupby(facts, group_of):
            first, *others = (self._item(fact_list, fact) for fact in members)
            items += [replace(first, heading=f"{name.capitalize()} ({sizes[name]:,})"), *others]
        if stored:
            first, *others = (listed_item(each, request.account) for each in stored)
            items += [replace(first, heading=f"{ITEMS.capitalize()} ({saved:,})"), *others]
        turns = [("Previous", page - 1), ("Next", page + 1)]
        targets = {label: f"{prefix}{to}" for label, to in turns if 1 <= to <= pages}
        if group:
            targets["All"] = "1"
        elif pages > 1:  # the first group is on the first page
            targets |= {name.capitalize(): name for name in list(sizes)[1:]}
        buttons = (Button(label, f"memory:show:{to}") for label, to in targets.items())
        return Card(text, tuple(items), " · ".join(notes), tuple(buttons)[:MAX_CARD_BUTTONS])

    async def _search(self, fact_list: FactList) -> Card:
        found = await self._matcher.match(fact_list)
        items = [self._item(fact_list, fact) for fact in found.facts]
        items += fact_list.message_items(found.messages)
        items += [listed_item(each, fact_list.request.account) for each in found.items]
        if not items:
            return Card("Nothing that I remember matches those words.")
        said = pluralize(len(by_file(found.messages)), "message")
        saved = [pluralize(len(found.items), "saved item")] if found.items else []
        text = join_with_and([pluralize(len(found.facts), "fact"), said, *saved])
        return Card(
            "No fact has those words. This is closest." if found.is_guess else f"{text} match.",
            tuple(items[:MAX_ITEMS]),
            _more(items, "Add a word to narrow the search."),
        )

    async def _why(self, request: Invocation) -> Card:
        async with self._db.connection() as conn:
            fact_list = await FactList.read(conn, request)
            if request.argument:
                return await self._history(conn, fact_list, fact_list.numbered(request.argument))
        return await last_answer(
            fact_list, self._viewer, self._clients, partial(self._item, fact_list)
        )

    async def _history(self, conn: Connection, fact_list: FactList, newest: Fact) -> Card:
        items = []
        versions = fact_list.history(newest)
        for fact in versions[:MAX_ITEMS]:
            detail = fact_list.origin(fact)
            if not fact_list.is_readable(fact):
                items.append(
                    Item(f"{fact.speaker} stated a version. Type this there to read it.", detail)
                )
                continue
            if fact.claim != newest.claim:
                which = "later" if fact.said_at > newest.said_at else "earlier"
                detail += f" · {which} version: {excerpt(fact.text)}"
            who = "You" if fact.account_id in fact_list.request.account.person else fact.speaker
            link = await self._link(conn, fact.message_id)
            items.append(Item(f"{who} said: {excerpt(fact.quote)}", detail, link))
        return Card(fact_list.line(newest), tuple(items), _more(versions))

    async def _complete(self, request: Invocation) -> list[Choice]:
        return (await FactList.of(self._db, request)).choices()

    async def _link(self, conn: Connection, message_id: MessageId | None) -> str | None:
        found = await citations.of_messages(conn, [message_id] if message_id else [])
        return next((link_to(each, self._clients) for each in found.values()), None)

    def _item(self, fact_list: FactList, fact: Fact) -> Item:
        buttons = [Button("Forget", f"memory:forget:{fact.topic}", danger=True)]
        if (toggle := "unpin" if fact_list.is_pinned(fact) else "pin") not in self._disabled:
            buttons.append(Button(toggle.capitalize(), f"memory:{toggle}:{fact.topic}"))
        return replace(fact_list.item(fact), buttons=tuple(buttons))


def _group(listed: Fact | ItemId) -> str:
    return group_of(listed) if isinstance(listed, Fact) else ITEMS


def _more(every: Collection[object], advice: str = "") -> str:
    left_out = len(every) - MAX_ITEMS
    return f"And {left_out:,} more. {advice}".strip() if left_out > 0 else ""
