"""`share` and `unshare`: let a space use private facts for their owner."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from rapport_bots.commands.confirmation import ActionHandler, ask
from rapport_bots.commands.fact_list import GONE, FactList
from rapport_bots.commands.phrases import numbers_in, pluralize, space_word
from rapport_bots.commands.subcommand import Invocation, Subcommand
from rapport_bots.platform.cards import MAX_ACTION_LENGTH, MAX_ITEMS, Card, Choice, CommandSpec
from rapport_memory.db import accounts, shares
from rapport_memory.db.confirmations import Confirmation, PendingAction
from rapport_memory.db.database import Database
from rapport_memory.errors import RapportError
from rapport_memory.ids import FactId
from rapport_memory.records import Fact
from rapport_memory.refs import Platform, SpaceRef

WORDS = ("profile", "all")
TERMS = "Others there may read it in my answers to you. /memory unshare takes it back."


def share_action(fact_ids: Iterable[FactId]) -> str:
    """Write the action that shares facts with the space where their owner presses its button.

    It names as many as fit, so give the most relevant first.
    """
    action = "memory:share:" + ",".join(map(str, fact_ids)) + ","
    return action[: action.rindex(",", 0, MAX_ACTION_LENGTH + 1)]


class ShareCommands:
    def __init__(self, db: Database) -> None:
        self._db = db

    def subcommands(self) -> list[Subcommand]:
        summary = "Let me use a private fact for you in channels here: a number, profile or all"
        share = CommandSpec("share", summary, "what", required=True)
        unshare = CommandSpec(
            "unshare", "Take back a number, your profile, or all that you shared", "what"
        )
        return [
            Subcommand(share, self._typed, self._pressed, self._complete),
            Subcommand(unshare, self._unshare, complete=self._complete),
        ]

    def actions(self) -> dict[PendingAction, ActionHandler]:
        return {PendingAction.SHARE_ALL: self._share_all}

    async def _typed(self, request: Invocation) -> Card:
        if request.argument.lower() != "all":
            return await self._share(request, _named)
        space = _required_space(request)
        fact_list = await FactList.of(self._db, request)
        private = [fact for fact in fact_list.current if fact.room_id == request.audience.room.id]
        text = (
            f"Use every fact from your DM for you across this {space_word(space.platform)}? That is"
            f" {pluralize(len(private), 'fact')} now, and all that I learn there later."
        )
        card = Card(text, tuple(map(fact_list.item, private[:MAX_ITEMS])), TERMS)
        return await ask(
            self._db, request, Confirmation(PendingAction.SHARE_ALL, space=space), card
        )

    async def _pressed(self, request: Invocation) -> Card:
        return await self._share(request, _offered)

    async def _share(self, request: Invocation, choose: Callable[[FactList], list[Fact]]) -> Card:
        space = _required_space(request)
        async with self._db.fenced() as conn:  # against an erasure, or the end of a link
            speaker = await accounts.get(conn, request.account.id)
            request = replace(request, audience=replace(request.audience, speaker=speaker))
            chosen = choose(await FactList.read(conn, request))
            # This statement alone: a repeat or an earlier version may be worded less discreetly.
            await shares.add(conn, speaker.id, space, [fact.id for fact in chosen])
            fact_list = await FactList.read(conn, request)
        text = f"I may now use this for you across this {space_word(space.platform)}."
        return Card(text, tuple(map(fact_list.item, chosen[:MAX_ITEMS])), TERMS)

    async def _share_all(self, request: Invocation, pending: Confirmation) -> Card:
        assert pending.space is not None
        async with self._db.connection() as conn:
            await shares.add(conn, request.account.id, pending.space, [None])
        word = space_word(pending.space.platform)
        return Card(f"I may now use your DM's facts for you across that {word}.", footer=TERMS)

    async def _unshare(self, request: Invocation) -> Card:
        """Typed where there is no space, it reaches every one."""
        space = _space(request)
        async with self._db.connection() as conn:
            is_all = request.argument.lower() in ("", "all")
            chosen = [] if is_all else _named(await FactList.read(conn, request))
            topics = [fact.topic for fact in chosen] or None
            dropped = await shares.drop(conn, request.account.id, space, topics)
            fact_list = await FactList.read(conn, request)
        remaining = {each for fact in chosen for each in fact_list.shared_with(fact)}
        if remaining & {space} if space else remaining:
            return Card("That is still covered by /memory share all. /memory unshare all ends it.")
        if not dropped:
            return Card("You had not shared that here." if chosen else "You share nothing here.")
        return Card(
            "No longer shared.",
            tuple(map(fact_list.item, chosen[:MAX_ITEMS])),
            "Answers that I have already given stay in their channels.",
        )

    async def _complete(self, request: Invocation) -> list[Choice]:
        return (await FactList.of(self._db, request)).choices(words=WORDS)


def _named(fact_list: FactList) -> list[Fact]:
    typed = fact_list.request.argument
    if typed.lower() == "profile":
        if profile := [fact for fact in fact_list.current if fact.slot]:
            return profile
        raise RapportError("Your profile is empty. Tell me your name, city or job first.")
    if found := fact_list.find(typed):
        return found
    raise RapportError("Give a fact's number from /memory show, or profile, or all.")


def _offered(fact_list: FactList) -> list[Fact]:
    ids = numbers_in(fact_list.request.argument)
    if own := [fact for fact in fact_list.current if fact.id in ids]:
        return own
    raise RapportError(GONE)


def _space(request: Invocation) -> SpaceRef | None:
    space = request.caller.thread.room.space
    return space if space.key or space.platform is Platform.LOCAL else None


def _required_space(request: Invocation) -> SpaceRef:
    if space := _space(request):
        return space
    raise RapportError("A DM belongs to no server. Type this in the server to share with.")
