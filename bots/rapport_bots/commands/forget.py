"""`forget`: list what would go, ask, and say what went."""

from collections.abc import Sequence
from dataclasses import replace

from rapport_bots.commands.confirmation import ActionHandler, ask
from rapport_bots.commands.fact_list import GONE, FactList
from rapport_bots.commands.matcher import KeywordFilter, Matcher, Matches
from rapport_bots.commands.phrases import account_in_words, erased_in_words, pluralize
from rapport_bots.commands.store_items import listed_item, numbered_items
from rapport_bots.commands.subcommand import Invocation, Subcommand
from rapport_bots.platform.cards import MAX_ITEMS, Card, Choice, CommandSpec, Item
from rapport_bots.registry import traits_of
from rapport_memory.db import accounts, confirmations, fence, lost_facts, store_items, threads
from rapport_memory.db.confirmations import Confirmation, PendingAction
from rapport_memory.db.database import Database
from rapport_memory.db.erasure import Scope
from rapport_memory.errors import RapportError
from rapport_memory.forgetting import ErasedCounts, Forgetter, Losses
from rapport_memory.records import Fact, Message
from rapport_memory.text import unescaped

FINAL = "This cannot be undone."
CHANGED = "Some of that was erased or edited while I looked, so I erased nothing. Ask me again."


class ForgetCommands:
    def __init__(self, db: Database, forgetter: Forgetter, matcher: Matcher) -> None:
        self._db = db
        self._forgetter = forgetter
        self._matcher = matcher

    def subcommands(self) -> list[Subcommand]:
        summary = "Erase a fact by its number, whatever matches some words, this thread, or all"
        spec = CommandSpec("forget", summary, "what", required=True)
        return [Subcommand(spec, self.propose, press=self._pressed, complete=self._complete)]

    def actions(self) -> dict[PendingAction, ActionHandler]:
        """Give the handlers that erase once the caller has confirmed."""
        return {
            PendingAction.FORGET: self._forget,
            PendingAction.FORGET_THREAD: self._forget_thread,
            PendingAction.FORGET_ALL: self._forget_all,
        }

    async def propose(self, request: Invocation) -> Card:
        """List what the argument would erase, and ask for confirmation. Nothing is erased yet."""
        async with self._db.connection() as conn:
            # If this finds nothing, `confirm` must not fall to an earlier question.
            await confirmations.take(conn, request.account.id)
        match " ".join(request.argument.lower().split()).rstrip(".!"):
            case "all" | "everything" | "everything about me":
                return await self._offer_all(request)
            case "thread" | "this thread" | "this conversation":
                return await self._offer_thread(request)
        fact_list = await FactList.of(self._db, request)
        if items := await numbered_items(self._db, request.account, request.argument):
            return await self._offer(fact_list, Matches([], [], items=items))
        if numbered := fact_list.find(request.argument):
            return await self._offer(fact_list, Matches(numbered, []))
        return await self._offer(fact_list, await self._matcher.match(fact_list))

    async def _pressed(self, request: Invocation) -> Card:
        fact_list = await FactList.of(self._db, request)
        if items := await numbered_items(self._db, request.account, request.argument):
            return await self._offer(fact_list, Matches([], [], items=items))
        try:
            pressed = fact_list.pressed()
        except RapportError as error:
            raise RapportError(f"{error} {await self._relearning(request)}".strip()) from None
        return await self._offer(fact_list, Matches([pressed], []))

    async def _complete(self, request: Invocation) -> list[Choice]:
        return (await FactList.of(self._db, request)).choices(words=("thread", "all"))

    async def _offer(self, fact_list: FactList, found: Matches) -> Card:
        if not (found.facts or found.messages or found.items):
            return Card(
                "Nothing that I remember matches that. /memory show lists your facts.",
                footer=await self._relearning(fact_list.request),
            )
        account, topics = fact_list.request.account, [fact.topic for fact in found.facts]
        plan = await self._forgetter.preview(account, topics)
        if said := _left_over(found.messages, plan, KeywordFilter(fact_list.request.argument)):
            plan = await self._forgetter.preview(account, topics, [message.id for message in said])
        if not (counts := replace(plan.counts, items=len(found.items))):
            return Card(GONE)
        async with self._db.fenced() as conn:  # a preview can take long
            if not await fence.is_intact(conn, said=said, fact_ids=plan.facts):
                return Card(CHANGED)

        items = [_fact_item(fact_list, going) for going in _by_topic(fact_list, plan)]
        items += fact_list.message_items(said)
        items += [listed_item(item, account, with_button=False) for item in found.items]
        lead = "No fact has those words. Forget the closest?" if found.is_guess else "Forget this?"
        unlisted = f"And {len(items) - MAX_ITEMS:,} more like these. " * (len(items) > MAX_ITEMS)
        card = Card(
            f"{lead} I would erase {erased_in_words(counts)}.",
            tuple(items[:MAX_ITEMS]),
            unlisted + FINAL,
        )
        ids = [message.id for message in said]
        pending = Confirmation(PendingAction.FORGET, topics, ids, max(plan.facts, default=None))
        pending = replace(pending, item_ids=[item.id for item in found.items])
        return await ask(self._db, fact_list.request, pending, card)

    async def _offer_thread(self, request: Invocation) -> Card:
        place = request.caller.thread
        async with self._db.connection() as conn:
            thread = await threads.find(conn, place)
        erased = ErasedCounts()
        if thread:
            scope = Scope([request.account.id], threads=[thread.id])
            erased = await self._forgetter.preview_scope(scope)
        if not thread or not erased:
            traits = traits_of(place.room.space.platform)
            is_outside = not (traits.has_commands_in_threads or place.key)
            advice = 'Inside a thread, mention me and write "memory forget thread".'
            return Card("I hold nothing of yours from this thread.", footer=advice * is_outside)
        text = f"Forget your part of this thread? I would erase {erased_in_words(erased)}."
        pending = Confirmation(PendingAction.FORGET_THREAD, thread_id=thread.id)
        return await ask(self._db, request, pending, Card(text, footer=FINAL))

    async def _offer_all(self, request: Invocation) -> Card:
        account = request.account
        async with self._db.connection() as conn:
            linked = await accounts.get(conn, account.linked_id) if account.linked_id else None
            items = len(await store_items.ids_of(conn, account.person))
        erased = replace(await self._forgetter.preview_scope(Scope(account.person)), items=items)
        text = f"I would erase {erased_in_words(erased)}. All that you shared is unshared."
        covers = f"This also covers your linked {account_in_words(linked)}. " if linked else ""
        pending = Confirmation(PendingAction.FORGET_ALL, linked_id=account.linked_id)
        return await ask(
            self._db, request, pending, Card(f"Forget everything? {covers}{text}", footer=FINAL)
        )

    async def _forget(self, request: Invocation, pending: Confirmation) -> Card:
        erased = await self._forgetter.forget_items(request.account, pending.item_ids)
        if pending.topics or pending.message_ids:
            erased += await self._forgetter.forget(
                request.account, pending.topics, pending.message_ids, pending.newest_fact
            )
        card = _report(erased)
        return replace(card, footer=f"{await self._relearning(request)} {card.footer}".strip())

    async def _relearning(self, request: Invocation) -> str:
        """Name the facts that are missing only for now, so that nobody takes them for forgotten."""
        async with self._db.connection() as conn:
            lost = await lost_facts.of_person(conn, request.account.person)
        if not lost:
            return ""
        return (
            f"I am learning {pluralize(len(lost), 'other fact')} again, without the erased words"
            " that I had read for context. Check /memory show in a minute."
        ) + " What you had shared must be shared again." * any(each.was_shared for each in lost)

    async def _forget_thread(self, request: Invocation, pending: Confirmation) -> Card:
        assert pending.thread_id is not None
        return _report(await self._forgetter.forget_thread(request.account, pending.thread_id))

    async def _forget_all(self, request: Invocation, pending: Confirmation) -> Card:
        if pending.linked_id != request.account.linked_id:
            return Card("Your linked account has changed since I asked. Run the command again.")
        return _report(await self._forgetter.forget_all(request.account))


def _left_over(matching: Sequence[Message], plan: Losses, words: KeywordFilter) -> list[Message]:
    """Pick the messages that would still hold the words once the facts have been cut out."""
    return [message for message in matching if words.matches(unescaped(plan.left_of(message)))]


def _by_topic(fact_list: FactList, plan: Losses) -> list[list[Fact]]:
    """Group the statements that would go, of those that the caller may be shown here."""
    going = (
        [f for f in versions if f.id in plan.facts] for versions in fact_list.versions.values()
    )
    return list(filter(None, going))


def _fact_item(fact_list: FactList, going: Sequence[Fact]) -> Item:
    item = fact_list.item(going[-1])
    if earlier := len(going) - 1:
        return replace(
            item, detail=f"{item.detail} · with {pluralize(earlier, 'earlier statement')}"
        )
    return item


def _report(erased: ErasedCounts) -> Card:
    if not erased:
        return Card("Done. There were no messages or facts left to erase.")
    return Card(
        f"Forgotten: {erased_in_words(erased)}.",
        footer="What was posted in the chat itself stays there until someone deletes it.",
    )
