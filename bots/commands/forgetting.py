"""`forget`: list what would go, ask, and say what went."""

from collections.abc import Sequence
from dataclasses import replace

from bots.cards import MAX_ITEMS, Card, Choice, Item, Usage
from bots.commands.confirming import Doer, ask
from bots.commands.matching import Matcher, Matches, Words
from bots.commands.shelf import GONE, Shelf
from bots.commands.subcommand import Request, Subcommand
from bots.commands.wording import account_in_words, counted, erased_in_words
from memory.db import accounts, confirmations, erasing, holdings, threads
from memory.db.confirmations import Deed, Pending
from memory.db.database import Database
from memory.db.erasing import Scope
from memory.forgetting import Erased, Forgetter, Plan
from memory.records import Fact, Message
from memory.refs import Platform

FINAL = "This cannot be undone."


class Forgetting:
    def __init__(self, db: Database, forgetter: Forgetter, matcher: Matcher) -> None:
        self._db = db
        self._forgetter = forgetter
        self._matcher = matcher

    def subcommands(self) -> list[Subcommand]:
        summary = "Erase a fact by its number, whatever matches some words, this thread, or all"
        usage = Usage("forget", summary, "what", required=True)
        return [Subcommand(usage, self.propose, press=self._pressed, complete=self._complete)]

    def doers(self) -> dict[Deed, Doer]:
        return {
            Deed.FORGET: self._forget,
            Deed.FORGET_THREAD: self._forget_thread,
            Deed.FORGET_ALL: self._forget_all,
        }

    async def propose(self, request: Request) -> Card:
        """Offer to forget what some words refer to."""
        async with self._db.connection() as conn:
            # If this finds nothing, `confirm` must not fall to an earlier question.
            await confirmations.take(conn, request.account.id)
        match " ".join(request.argument.lower().split()).rstrip(".!"):
            case "all" | "everything" | "everything about me":
                return await self._offer_all(request)
            case "thread" | "this thread" | "this conversation":
                return await self._offer_thread(request)
        shelf = await Shelf.of(self._db, request)
        if numbered := shelf.find(request.argument):
            return await self._offer(shelf, Matches(numbered, []))
        return await self._offer(shelf, await self._matcher.match(shelf))

    async def _pressed(self, request: Request) -> Card:
        shelf = await Shelf.of(self._db, request)
        return await self._offer(shelf, Matches([shelf.pressed()], []))

    async def _complete(self, request: Request) -> list[Choice]:
        return (await Shelf.of(self._db, request)).choices(words=("thread", "all"))

    async def _offer(self, shelf: Shelf, found: Matches) -> Card:
        if not found.facts and not found.messages:
            return Card("Nothing that I remember matches that. /memory show lists your facts.")
        account, topics = shelf.request.account, [fact.topic for fact in found.facts]
        plan = await self._forgetter.preview(account, topics)
        if said := _left_over(found.messages, plan, Words(shelf.request.argument)):
            plan = await self._forgetter.preview(account, topics, [message.id for message in said])
        if not plan.counts:
            return Card(GONE)

        items = [_fact_item(shelf, going) for going in _by_topic(shelf, plan)]
        items += map(shelf.message_item, said)
        lead = "No fact has those words. Forget the closest?" if found.is_guess else "Forget this?"
        unlisted = f"And {len(items) - MAX_ITEMS:,} more like these. " * (len(items) > MAX_ITEMS)
        card = Card(
            f"{lead} I would erase {erased_in_words(plan.counts)}.",
            tuple(items[:MAX_ITEMS]),
            unlisted + FINAL,
        )
        ids = [message.id for message in said]
        pending = Pending(Deed.FORGET, topics, ids, max(plan.facts, default=None))
        return await ask(self._db, shelf.request, pending, card)

    async def _offer_thread(self, request: Request) -> Card:
        place = request.caller.thread
        async with self._db.connection() as conn:
            thread = await threads.find(conn, place)
            own, held = [request.account.id], False
            count = await holdings.count_messages(conn, own, thread.id) if thread else 0
            if thread:  # facts and replies can outlast the messages
                held = count > 0 or any(await erasing.within(conn, Scope(own, threads=[thread.id])))
        if not thread or not held:
            is_outside = place.room.space.platform is Platform.SLACK and not place.key
            advice = 'Inside a thread, mention me and write "memory forget thread".'
            return Card("I hold nothing of yours from this thread.", footer=advice * is_outside)
        text = (
            f"Forget your part of this thread? I would erase {counted(count, 'message')}, what I"
            " learned from your words here, and my replies to them."
        )
        pending = Pending(Deed.FORGET_THREAD, thread_id=thread.id)
        return await ask(self._db, request, pending, Card(text, footer=FINAL))

    async def _offer_all(self, request: Request) -> Card:
        account = request.account
        async with self._db.connection() as conn:
            count = await holdings.count_messages(conn, account.person)
            linked = await accounts.get(conn, account.linked_id) if account.linked_id else None
        text = (
            f"I would erase {counted(count, 'message')}, every fact about you, my replies to you,"
            " and all that you shared."
        )
        covers = f"This also covers your linked {account_in_words(linked)}. " if linked else ""
        pending = Pending(Deed.FORGET_ALL, linked_id=account.linked_id)
        return await ask(
            self._db, request, pending, Card(f"Forget everything? {covers}{text}", footer=FINAL)
        )

    async def _forget(self, request: Request, pending: Pending) -> Card:
        return _report(
            await self._forgetter.forget(
                request.account, pending.topics, pending.message_ids, pending.newest_fact
            )
        )

    async def _forget_thread(self, request: Request, pending: Pending) -> Card:
        assert pending.thread_id is not None
        return _report(await self._forgetter.forget_thread(request.account, pending.thread_id))

    async def _forget_all(self, request: Request, pending: Pending) -> Card:
        if pending.linked_id != request.account.linked_id:
            return Card("Your linked account has changed since I asked. Run the command again.")
        return _report(await self._forgetter.forget_all(request.account))


def _left_over(matching: Sequence[Message], plan: Plan, words: Words) -> list[Message]:
    """Pick the messages that would still hold the words once the facts have been cut out."""
    return [
        message
        for message in matching
        if message.id not in plan.messages
        and any(
            map(words.are_in, [plan.new_texts.get(message, message.text), message.tool_results])
        )
    ]


def _by_topic(shelf: Shelf, plan: Plan) -> list[list[Fact]]:
    """Group the statements that would go, of those that the caller may be shown here."""
    going = ([f for f in versions if f.id in plan.facts] for versions in shelf.versions.values())
    return list(filter(None, going))


def _fact_item(shelf: Shelf, going: Sequence[Fact]) -> Item:
    item = shelf.item(going[-1])
    if earlier := len(going) - 1:
        return replace(item, detail=f"{item.detail} · with {counted(earlier, 'earlier statement')}")
    return item


def _report(erased: Erased) -> Card:
    if not erased:
        return Card("Done. There were no messages or facts left to erase.")
    return Card(
        f"Forgotten: {erased_in_words(erased)}.",
        footer="What was posted in the chat itself stays there until someone deletes it.",
    )
