"""`share` and `unshare`: let a space use private facts for their owner."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from bots.cards import MAX_ACTION_LENGTH, MAX_ITEMS, Card, Choice, Usage
from bots.commands.confirming import Doer, ask
from bots.commands.shelf import GONE, Shelf
from bots.commands.subcommand import Request, Subcommand
from bots.commands.wording import counted, numbers_in, space_word
from memory.db import accounts, shares
from memory.db.confirmations import Deed, Pending
from memory.db.database import Database
from memory.errors import RapportError
from memory.ids import FactId
from memory.records import Fact
from memory.refs import Platform, SpaceRef

WORDS = ("profile", "all")
TERMS = "Others there may read it in my answers to you. /memory unshare takes it back."


def share_action(fact_ids: Iterable[FactId]) -> str:
    """Write the action that shares facts with the space where their owner presses its button.

    It names as many as fit, so give the most relevant first.
    """
    action = "memory:share:" + ",".join(map(str, fact_ids)) + ","
    return action[: action.rindex(",", 0, MAX_ACTION_LENGTH + 1)]


class Sharing:
    def __init__(self, db: Database) -> None:
        self._db = db

    def subcommands(self) -> list[Subcommand]:
        summary = "Let me use a private fact for you in channels here: a number, profile or all"
        share = Usage("share", summary, "what", required=True)
        unshare = Usage(
            "unshare", "Take back a number, your profile, or all that you shared", "what"
        )
        return [
            Subcommand(share, self._typed, self._pressed, self._complete),
            Subcommand(unshare, self._unshare, complete=self._complete),
        ]

    def doers(self) -> dict[Deed, Doer]:
        return {Deed.SHARE_ALL: self._share_all}

    async def _typed(self, request: Request) -> Card:
        if request.argument.lower() != "all":
            return await self._share(request, _named)
        space = _required_space(request)
        shelf = await Shelf.of(self._db, request)
        private = [fact for fact in shelf.current if fact.room_id == request.audience.room.id]
        text = (
            f"Use every fact from your DM for you across this {space_word(space.platform)}? That is"
            f" {counted(len(private), 'fact')} now, and all that I learn there later."
        )
        card = Card(text, tuple(map(shelf.item, private[:MAX_ITEMS])), TERMS)
        return await ask(self._db, request, Pending(Deed.SHARE_ALL, space=space), card)

    async def _pressed(self, request: Request) -> Card:
        return await self._share(request, _offered)

    async def _share(self, request: Request, choose: Callable[[Shelf], list[Fact]]) -> Card:
        space = _required_space(request)
        async with self._db.fenced() as conn:  # against an erasure, or the end of a link
            speaker = await accounts.get(conn, request.account.id)
            request = replace(request, audience=replace(request.audience, speaker=speaker))
            chosen = choose(await Shelf.read(conn, request))
            # This statement alone: a repeat or an earlier version may be worded less discreetly.
            await shares.add(conn, speaker.id, space, [fact.id for fact in chosen])
            shelf = await Shelf.read(conn, request)
        text = f"I may now use this for you across this {space_word(space.platform)}."
        return Card(text, tuple(map(shelf.item, chosen[:MAX_ITEMS])), TERMS)

    async def _share_all(self, request: Request, pending: Pending) -> Card:
        assert pending.space is not None
        async with self._db.connection() as conn:
            await shares.add(conn, request.account.id, pending.space, [None])
        word = space_word(pending.space.platform)
        return Card(f"I may now use your DM's facts for you across that {word}.", footer=TERMS)

    async def _unshare(self, request: Request) -> Card:
        """Typed where there is no space, it reaches every one."""
        space = _space(request)
        async with self._db.connection() as conn:
            is_all = request.argument.lower() in ("", "all")
            chosen = [] if is_all else _named(await Shelf.read(conn, request))
            topics = [fact.topic for fact in chosen] or None
            dropped = await shares.drop(conn, request.account.id, space, topics)
            shelf = await Shelf.read(conn, request)
        remaining = {each for fact in chosen for each in shelf.shared_with(fact)}
        if remaining & {space} if space else remaining:
            return Card("That is still covered by /memory share all. /memory unshare all ends it.")
        if not dropped:
            return Card("You had not shared that here." if chosen else "You share nothing here.")
        return Card(
            "No longer shared.",
            tuple(map(shelf.item, chosen[:MAX_ITEMS])),
            "Answers that I have already given stay in their channels.",
        )

    async def _complete(self, request: Request) -> list[Choice]:
        return (await Shelf.of(self._db, request)).choices(words=WORDS)


def _named(shelf: Shelf) -> list[Fact]:
    typed = shelf.request.argument
    if typed.lower() == "profile":
        if profile := [fact for fact in shelf.current if fact.slot]:
            return profile
        raise RapportError("Your profile is empty. Tell me your name, city or job first.")
    if found := shelf.find(typed):
        return found
    raise RapportError("Give a fact's number from /memory show, or profile, or all.")


def _offered(shelf: Shelf) -> list[Fact]:
    ids = numbers_in(shelf.request.argument)
    if own := [fact for fact in shelf.current if fact.id in ids]:
        return own
    raise RapportError(GONE)


def _space(request: Request) -> SpaceRef | None:
    space = request.caller.thread.room.space
    return space if space.key or space.platform is Platform.LOCAL else None


def _required_space(request: Request) -> SpaceRef:
    if space := _space(request):
        return space
    raise RapportError("A DM belongs to no server. Type this in the server to share with.")
