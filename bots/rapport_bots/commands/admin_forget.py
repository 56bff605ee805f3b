"""`/rapport forget`: take some words back for everyone, from a space's open rooms and this one."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from rapport_bots.commands.confirmation import ActionHandler, ask
from rapport_bots.commands.forget import FINAL
from rapport_bots.commands.phrases import erased_in_words, excerpt, pluralize
from rapport_bots.commands.subcommand import Invocation, Subcommand
from rapport_bots.commands.viewer import Viewer
from rapport_bots.platform.cards import MAX_ITEMS, Card, CommandSpec, Item
from rapport_memory.db import confirmations, exclusions, rooms, word_search
from rapport_memory.db.audience_rule import NOTES_KEY
from rapport_memory.db.confirmations import Confirmation, PendingAction
from rapport_memory.db.database import Database
from rapport_memory.forgetting import Forgetter
from rapport_memory.forgetting.word_selection import WordSelection
from rapport_memory.forgetting.words import Words
from rapport_memory.ids import RoomId
from rapport_memory.records import Fact, FactKind, Message, Room, by_file
from rapport_memory.refs import RoomKind
from rapport_memory.secrets import mask_secrets

MOST_MESSAGES = 5_000
MOST_ROOMS_NAMED = 5
ELSEWHERE = "DMs are never searched, and a private or external channel only if you type this there."
OLDER = "From then on I skip older messages with these words when I fetch or import history."
UNTOUCHED = "Admins' instructions stay, and so does what I have repeated in those other places."
UNCHECKED = "I could not check who can read some channels, and left them out. Try again later."


@dataclass(frozen=True, repr=False)
class _Found:
    selection: WordSelection
    rooms: Mapping[RoomId, Room]
    has_unchecked: bool


class ForgetWordsCommands:
    def __init__(self, db: Database, forgetter: Forgetter, viewer: Viewer) -> None:
        self._db, self._forgetter, self._viewer = db, forgetter, viewer

    def subcommands(self) -> list[Subcommand]:
        summary = "Erase some words for everyone, from the open channels and this one"
        return [Subcommand(CommandSpec("forget", summary, "words", required=True), self._propose)]

    def actions(self) -> dict[PendingAction, ActionHandler]:
        return {PendingAction.FORGET_WORDS: self._forget}

    async def _propose(self, request: Invocation) -> Card:
        place = request.caller.thread.room
        async with self._db.connection() as conn:
            # If this is refused, `confirm` must not fall to an earlier question.
            await confirmations.take(conn, request.account.id)
            # Also one of which nothing is stored, since its history may be fetched later.
            room = None if place.is_direct else await rooms.ensure(conn, place)
        if not (words := Words(request.argument)):
            return Card("Those words are too common to look for. Give a name or a telling word.")
        here = room.id if room else None
        found = await self._search(request, words, here, MOST_MESSAGES)
        where = "the open channels" + ("" if place.is_direct else ", this one") + " and the notes"
        limits = [OLDER, ELSEWHERE, UNTOUCHED, *[UNCHECKED] * found.has_unchecked]
        erased = await self._forgetter.preview_words(found.selection)
        card = Card(
            f"Forget this for everyone, in {where}? I would erase {erased_in_words(erased)}."
            if erased
            else f"I found no such words in what I have stored of {where}. Forget them anyway?",
            tuple(await self._examples(request, found)),
            " ".join(filter(None, [_places(found), *limits, FINAL])),
        )
        pending = Confirmation(
            PendingAction.FORGET_WORDS, space=place.space, room_id=here, words=request.argument
        )
        return await ask(self._db, request, pending, card, "rapport")

    async def _forget(self, request: Invocation, pending: Confirmation) -> Card:
        if pending.space != (space := request.caller.thread.room.space):
            return Card("I asked you that somewhere else. Run the command again.")
        async with self._db.fenced() as conn:  # first, or a fetch under way would bring them back
            await exclusions.exclude_words(conn, pending.words, space, pending.room_id)
        # Anew: people may have repeated the words since, and a channel may have turned private.
        found = await self._search(request, Words(pending.words), pending.room_id)
        erased = await self._forgetter.forget_words(found.selection, request.account)
        footer = "What was posted in the chat itself stays there until someone deletes it."
        return Card(
            f"Forgotten for everyone: {erased_in_words(erased)}."
            if erased
            else "Done. Nothing that I have stored has those words.",
            footer=f"{UNCHECKED} {footer}" if found.has_unchecked else footer,
        )

    async def _search(
        self, request: Invocation, words: Words, here: RoomId | None, most: int | None = None
    ) -> _Found:
        """Search the rooms that may be open, and look up only those that have the words."""
        space = request.caller.thread.room.space
        async with self._db.connection() as conn:
            known = {room.id: room for room in await word_search.rooms_to_search(conn, space, here)}
        selection = await WordSelection.search(self._db, words, known, most)
        anyway = {id for id, room in known.items() if id == here or room.ref.key == NOTES_KEY}
        for id in (doubtful := selection.found_in - anyway):
            known[id] = await self._viewer.room_kinds.for_command(known[id])
        reached = anyway | {id for id, room in known.items() if room.kind is RoomKind.OPEN}
        has_unchecked = any(known[id].kind is None for id in doubtful)
        return _Found(selection.within(reached), known, has_unchecked)

    async def _examples(self, request: Invocation, found: _Found) -> list[Item]:
        """Quote what an answer to the admin could hold, but no personal fact and no reply."""
        selection = found.selection
        said = [each.id for each in selection.messages if not each.from_bot]
        stated = [f.id for f in selection.facts if f.kind in (FactKind.TEAM, FactKind.NOTE)]
        quotable, known = await self._viewer.read(request, said, stated)
        newest = sorted(quotable.values(), key=lambda each: (-each.said_at.timestamp(), each.id))
        items = [
            Item(
                f"{'Note' if fact.kind is FactKind.NOTE else 'Team fact'}: {excerpt(fact.text)}",
                _origin(request, fact, found),
            )
            for fact in [known[id] for id in stated if id in known][: MAX_ITEMS // 2]
        ]
        for first, *_ in by_file(newest)[: MAX_ITEMS - len(items)]:
            mention = excerpt(selection.mention(first))
            if first.file:
                label = mask_secrets(first.file.label)
                is_named = selection.words.are_in(first.file.name)
                text = f"{first.speaker} attached {label}{'' if is_named else f': {mention}'}"
            else:
                text = f"{first.speaker} said: {mention}"
            items.append(Item(text, _origin(request, first, found)))
        return items


def _origin(request: Invocation, said: Fact | Message, found: _Found) -> str:
    day = said.said_at.astimezone(request.account.zone())
    return f"{day.day} {day:%b %Y}, in {_name(found.rooms[said.room_id])}"


def _places(found: _Found) -> str:
    """Count the mentions by room, since the list shows only some."""
    mentions = Counter(first.room_id for first, *_ in by_file(found.selection.messages))
    most = mentions.most_common(MOST_ROOMS_NAMED)
    named = [f"{count:,} in {_name(found.rooms[id])}" for id, count in most]
    if others := len(mentions) - len(most):
        named.append(f"more in {pluralize(others, 'other channel')}")
    if not named:
        return ""
    return (
        f"Mentions: {', '.join(named)}. I quote only a few, and no reply, no personal fact and"
        " nothing that I would keep from you in an answer."
    )


def _name(room: Room) -> str:
    if room.ref.key == NOTES_KEY:
        return "the notes"
    return f"#{room.name.removeprefix('#')}" if room.name else "a channel"
