"""`show` and `why`: what is remembered, and where it came from."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from math import ceil

from rapport_bots.commands.fact_list import FactList
from rapport_bots.commands.matcher import Matcher
from rapport_bots.commands.phrases import excerpt, numbers_in, pluralize
from rapport_bots.commands.subcommand import Invocation, Subcommand
from rapport_bots.platform.cards import MAX_ITEMS, Button, Card, Choice, CommandSpec, Item
from rapport_bots.platform.client import PlatformClient
from rapport_memory.db import learning_queue, messages, own_memory, threads
from rapport_memory.db.database import Connection, Database
from rapport_memory.ids import MessageId
from rapport_memory.records import Fact, by_file
from rapport_memory.refs import Platform


class ShowCommands:
    def __init__(
        self,
        db: Database,
        matcher: Matcher,
        clients: Mapping[Platform, PlatformClient],
        disabled: Collection[str],
    ) -> None:
        self._db = db
        self._matcher = matcher
        self._clients = clients
        self._disabled = disabled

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
        fact_list = await FactList.of(self._db, request)
        pages = max(1, ceil(len(fact_list.current) / MAX_ITEMS))
        match numbers_in(request.argument or "1"):
            case [page] if page <= pages + 1:  # forgetting may have emptied the last page
                return await self._page(fact_list, min(max(page, 1), pages), pages, waiting)
        return await self._search(fact_list)

    async def _page(self, fact_list: FactList, page: int, pages: int, waiting: int) -> Card:
        request = fact_list.request
        async with self._db.connection() as conn:
            kept = await own_memory.count_messages(conn, request.account.person)
        text = "I have no facts about you."
        if fact_list.current:
            text = f"I remember {pluralize(len(fact_list.current), 'fact')} about you."
        notes = [f"{pluralize(kept, 'message')} kept"]
        if waiting:
            notes.append(f"{waiting:,} still being learned")
        if request.account.paused:
            notes.append("paused until /memory resume")
        if pages > 1:
            notes.append(f"page {page} of {pages}")
        if page < pages and not request.has_buttons:
            notes.append(f"/memory show {page + 1} for more")
        turns = [("Previous", page - 1), ("Next", page + 1)]
        return Card(
            text,
            tuple(
                self._item(fact_list, fact)
                for fact in fact_list.current[(page - 1) * MAX_ITEMS : page * MAX_ITEMS]
            ),
            " · ".join(notes),
            tuple(Button(label, f"memory:show:{to}") for label, to in turns if 1 <= to <= pages),
        )

    async def _search(self, fact_list: FactList) -> Card:
        found = await self._matcher.match(fact_list)
        items = [self._item(fact_list, fact) for fact in found.facts]
        items += fact_list.message_items(found.messages)
        if not items:
            return Card("Nothing that I remember matches those words.")
        said = pluralize(len(by_file(found.messages)), "message")
        text = f"{pluralize(len(found.facts), 'fact')} and {said}"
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
            return await self._last_answer(conn, fact_list)

    async def _history(self, conn: Connection, fact_list: FactList, newest: Fact) -> Card:
        items = []
        versions = fact_list.versions[newest.topic][::-1]
        for fact in versions[:MAX_ITEMS]:
            detail = fact_list.origin(fact)
            if fact.claim != newest.claim:
                detail += f" · earlier version: {excerpt(fact.text)}"
            link = await self._link(conn, fact.message_id)
            items.append(Item(f"You said: {excerpt(fact.quote)}", detail, link))
        return Card(fact_list.line(newest), tuple(items), _more(versions))

    async def _last_answer(self, conn: Connection, fact_list: FactList) -> Card:
        request = fact_list.request
        sources = await own_memory.last_answer_sources(
            conn, request.account.id, request.caller.thread
        )
        if sources is None:
            return Card("I have no answer to you on record.")
        own = {fact.id: fact for versions in fact_list.versions.values() for fact in versions}
        said = await own_memory.own_messages(conn, request.audience, sources.message_ids)
        await fact_list.look_up_rooms(conn, said)
        items = [self._item(fact_list, own[each]) for each in sources.fact_ids if each in own]
        others = len(sources.fact_ids) + len(sources.message_ids) - len(items) - len(said)
        for group in by_file(said):
            posted = group[0].parent_id if group[0].file else group[0].id
            link = await self._link(conn, posted) if len(items) < MAX_ITEMS else None
            items.append(replace(fact_list.message_item(*group), link=link))
        if not items and not others:
            return Card("My last answer drew on no memories, only on its own thread.")
        unseen = (
            f"Not shown: {pluralize(others, 'memory', 'memories')} from that channel's other"
            " speakers, from notes, or erased since."
        )
        return Card(
            "I had these memories before me for my last answer.",
            tuple(items[:MAX_ITEMS]),
            " ".join(filter(None, [_more(items), unseen if others else ""])),
        )

    async def _complete(self, request: Invocation) -> list[Choice]:
        return (await FactList.of(self._db, request)).choices()

    async def _link(self, conn: Connection, message_id: MessageId | None) -> str | None:
        message = await messages.get(conn, message_id) if message_id else None
        thread = await threads.get(conn, message.thread_id) if message else None
        if not message or not message.ref or not thread:
            return None
        client = self._clients.get(thread.ref.room.space.platform)
        return client.link(thread.ref, message.ref) if client else None

    def _item(self, fact_list: FactList, fact: Fact) -> Item:
        buttons = [Button("Forget", f"memory:forget:{fact.topic}", danger=True)]
        if (toggle := "unpin" if fact_list.is_pinned(fact) else "pin") not in self._disabled:
            buttons.append(Button(toggle.capitalize(), f"memory:{toggle}:{fact.topic}"))
        return replace(fact_list.item(fact), buttons=tuple(buttons))


def _more(every: Collection[object], advice: str = "") -> str:
    left_out = len(every) - MAX_ITEMS
    return f"And {left_out:,} more. {advice}".strip() if left_out > 0 else ""
