"""A caller's numbered facts, and how cards show them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from rapport_bots.commands.phrases import (
    excerpt,
    join_with_and,
    numbers_in,
    pluralize,
    ranges_in,
    space_word,
)
from rapport_bots.commands.subcommand import Invocation
from rapport_bots.platform.cards import Choice, Item
from rapport_memory.db import facts, own_memory, rooms, shares
from rapport_memory.db.database import Connection, Database
from rapport_memory.errors import RapportError
from rapport_memory.files import without_heading
from rapport_memory.ids import FactId, RoomId
from rapport_memory.recall.terms import fold
from rapport_memory.records import Audience, Fact, FactKind, Message, Room, Slot, by_file
from rapport_memory.refs import RoomKind, SpaceRef
from rapport_memory.secrets import mask_secrets

MAX_CHOICES = 25
GONE = "That is not in your memory now. /memory show lists what is."
GROUPS = ("profile", "instructions", "facts", "team")


def group_of(fact: Fact) -> str:
    if fact.slot:
        return "instructions" if fact.slot.is_instruction else "profile"
    return "team" if fact.kind is FactKind.TEAM else "facts"


@dataclass(repr=False)
class FactList:
    """A snapshot of the caller's own facts, taken for one command."""

    request: Invocation
    current: list[Fact]  # by group, and but for the profile from newest to oldest
    versions: dict[int, list[Fact]]  # every statement on each topic, oldest first
    numbers: dict[int, int]  # by topic
    shares: list[tuple[SpaceRef, FactId | None]]
    rooms: dict[RoomId, Room]
    by_colleagues: list[Fact]  # on their team facts' topics; `is_readable` says which to quote

    @classmethod
    async def read(cls, conn: Connection, request: Invocation) -> Self:
        audience, account = request.audience, request.account
        holding = {fact.id for fact in await facts.current(conn, audience)}
        stated = await own_memory.statements(conn, audience)
        versions = defaultdict(list)
        for fact in stated:
            versions[fact.topic].append(fact)
        current = [fact for fact in reversed(stated) if fact.id in holding]
        return cls(
            request,
            sorted(current, key=lambda f: ([*Slot, None].index(f.slot), f.kind is FactKind.TEAM)),
            dict(versions),
            await own_memory.numbers(conn, account.id, versions),
            await shares.of(conn, account.id),
            await rooms.get_many(conn, {fact.room_id for fact in stated}),
            await facts.by_colleagues(conn, account.person),
        )

    @classmethod
    async def of(cls, db: Database, request: Invocation) -> Self:
        async with db.connection() as conn:
            return await cls.read(conn, request)

    async def look_up_rooms(self, conn: Connection, said: Iterable[Message]) -> None:
        """Load these messages' rooms, which `message_item` needs in order to name them."""
        self.rooms |= await rooms.get_many(conn, {message.room_id for message in said})

    def find(self, typed: str) -> list[Fact]:
        """Find the newest statement under each typed number, or none if any is unknown.

        A range may have gaps, as long as it holds a fact.
        """
        topics = {number: topic for topic, number in self.numbers.items() if topic in self.versions}
        named = [[each for each in sorted(topics) if each in span] for span in ranges_in(typed)]
        wanted = dict.fromkeys(each for numbers in named for each in numbers if all(named))
        return [self.versions[topics[number]][-1] for number in wanted]

    def numbered(self, typed: str) -> Fact:
        """Find the one fact with the typed number, or raise `RapportError`."""
        if len(found := self.find(typed)) != 1:
            raise RapportError("Give the number of one of your facts. /memory show lists them.")
        return found[0]

    def pressed(self) -> Fact:
        """Find the fact whose topic a button names, among those of whoever pressed it."""
        match numbers_in(self.request.argument):
            case [topic] if topic in self.versions:
                return self.versions[topic][-1]
        raise RapportError(GONE)

    def history(self, statement: Fact) -> list[Fact]:
        """List the statements on a fact's topics, colleagues' too, from newest to oldest."""
        topics = {t for t, own in self.versions.items() if own[-1].claim == statement.claim}
        topics.add(statement.topic)  # it may have been replaced there
        stated = [fact for topic in topics for fact in self.versions[topic]]
        stated += [fact for fact in self.by_colleagues if fact.topic in topics]
        once = {(fact.claim, fact.said_at, fact.message_id): fact for fact in stated}
        return sorted(once.values(), key=lambda fact: (fact.said_at, fact.id), reverse=True)

    def is_readable(self, fact: Fact) -> bool:
        """A colleague's words are shown only in their room: the caller may have left it."""
        is_own = fact.account_id in self.request.account.person
        there = Audience(self.request.account, self.rooms[fact.room_id])
        return is_own or (there.room.ref == self.request.caller.thread.room and there.reads_history)

    def is_pinned(self, fact: Fact) -> bool:
        return any(each.pinned for each in self.versions[fact.topic])

    def shared_with(self, fact: Fact) -> set[SpaceRef]:
        is_from_own_dm = fact.room_id == self.request.audience.room.id
        return {
            space
            for space, fact_id in self.shares
            if fact_id == fact.id or (fact_id is None and is_from_own_dm)
        }

    def has_lapsed(self, fact: Fact) -> bool:
        """Say whether a fact lost its shares by being learned again."""
        return fact.share_lapsed and not self.shared_with(fact)

    def line(self, fact: Fact) -> str:
        return f"{self.numbers[fact.topic]}. {mask_secrets(fact.text)}"

    def item(self, fact: Fact) -> Item:
        marks = [
            f"profile: {fact.slot}".replace("_", " ") * (group_of(fact) == "profile"),
            self._end(fact),
            self._update(fact),
            "pinned" * self.is_pinned(fact),
            "no longer shared: learned again after an erasure" * self.has_lapsed(fact),
        ]
        details = [self.origin(fact), f"used {self._where_used(fact)}", *filter(None, marks)]
        return Item(self.line(fact), " · ".join(details))

    def message_items(self, said: Iterable[Message]) -> list[Item]:
        """List messages, with one item for all the passages of a file."""
        return [self.message_item(*group) for group in by_file(said)]

    def message_item(self, message: Message, *more: Message) -> Item:
        if message.file:
            first = min(message, *more, key=lambda each: each.id) if more else message
            assert first.file
            text = excerpt(f"In {first.file.label}: {without_heading(first.text) or 'an image'}")
            others = f" · and {len(more):,} more of that file's passages" if more else ""
            return Item(text, self.origin(first) + others)
        speaker = "I said" if message.from_bot else "You said"
        return Item(f"{speaker}: {excerpt(message.text)}", self.origin(message))

    def origin(self, said: Fact | Message) -> str:
        """Say when and where something was said, as in "3 Mar 2026, in #general"."""
        return f"{self._day(said.said_at)}, in {self._place(said.room_id)}"

    def choices(
        self, among: Sequence[Fact] | None = None, words: Sequence[str] = ()
    ) -> list[Choice]:
        """Complete what is being typed to a fact's number, or to one of these words."""
        typed = fold(self.request.argument.removeprefix("#"))
        every = [Choice(word, word) for word in words] + [
            Choice(excerpt(self.line(fact), 100), str(self.numbers[fact.topic]))
            for fact in (self.current if among is None else among)
        ]
        return [choice for choice in every if typed in fold(choice.label)][:MAX_CHOICES]

    def _end(self, fact: Fact) -> str:
        if (day := fact.ends_on) is None:
            return ""
        has_ended = fact.has_ended(datetime.now(self.request.account.zone()).date())
        return f"{'ended' if has_ended else 'until'} {day.day} {day:%b %Y}"

    def _update(self, fact: Fact) -> str:
        """Name the colleague who has since replaced a team fact."""
        last = self.history(fact)[0] if fact.kind is FactKind.TEAM else fact
        if last.claim == fact.claim or last.account_id in self.request.account.person:
            return ""
        return f"updated by {last.speaker} on {self._day(last.said_at)}"

    def _day(self, moment: datetime) -> str:
        day = moment.astimezone(self.request.account.zone())
        return f"{day.day} {day:%b %Y}"

    def _place(self, room_id: RoomId) -> str:
        room = self.rooms.get(room_id)
        if room and room.ref.is_direct:
            is_linked = room_id != self.request.audience.room.id
            return f"your {room.ref.space.platform.capitalize()} DM" if is_linked else "your DM"
        return f"#{room.name.removeprefix('#')}" if room and room.name else "a channel"

    def _where_used(self, fact: Fact) -> str:
        """Say in words where the audience rule lets a fact be used."""
        room, here = self.rooms.get(fact.room_id), self.request.caller.thread.room.space
        places, spaces = ["in your DMs"], self.shared_with(fact)
        is_for_team = room and fact.for_team and self.request.team.includes_room(room.ref)
        travels = is_for_team or group_of(fact) != "team"
        if room and room.kind is RoomKind.OPEN and fact.was_open and travels:
            spaces.add(room.ref.space)
        elif room and not room.ref.is_direct:
            places.append(f"in {self._place(room.id)}")
        word = space_word(here.platform)
        if here in spaces:
            places.append(f"across this {word}")
        if elsewhere := len(spaces - {here}):
            places.append(f"across {pluralize(elsewhere, f'other {word}' if here.key else word)}")
        return join_with_and(places) if len(places) > 1 else "only in your DMs"
