"""`/rapport usage`: what a space spends, and how its answers are rated."""

from collections import defaultdict
from math import ceil

from rapport_bots.commands.phrases import excerpt, numbers_in, pluralize, space_word
from rapport_bots.commands.subcommand import Invocation, Subcommand
from rapport_bots.platform.cards import Button, Card, Choice, CommandSpec, Item
from rapport_bots.registry import traits_of
from rapport_memory.db import counters, notes, usage
from rapport_memory.db.audience_rule import NOTES_KEY
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.usage import UsagePeriod, Use
from rapport_memory.records import Room
from rapport_memory.refs import RoomKind, SpaceRef, ThreadRef

PERIODS = {"today": 1, "week": 7, "month": 30}
LISTS = {"channels": "By channel", "people": "By person, without DMs"}
TOP, PAGE = 5, 20
NAME_CHARACTERS = 40
HOW = "Type /rapport usage [channels or people] [today, week or month] [page]."
LEGEND = (
    "Cached is input that the provider read from its cache. A person's thumbs are those on the "
    "answers to them. Erased answers and their thumbs are not counted."
)

Row = tuple[str, Use]


class UsageCommands:
    def __init__(self, db: Database) -> None:
        self._db = db

    def subcommands(self) -> list[Subcommand]:
        summary = "Tokens and thumbs here: [channels or people] [today, week or month] [page]"
        spec = CommandSpec("usage", summary, "view")
        return [Subcommand(spec, self._run, press=self._run, complete=self._complete)]

    async def _run(self, request: Invocation) -> Card:
        view, span, page = None, "month", 1
        for word in request.argument.lower().split():
            if word in LISTS:
                view = word
            elif word in PERIODS:
                span = word
            elif numbers := numbers_in(word):
                page = numbers[0]
            else:
                return Card(HOW)
        async with self._db.connection() as conn:
            if view:
                return await _page(conn, request.caller.thread, view, span, page)
            return await _overview(conn, request.caller.thread, span)

    async def _complete(self, request: Invocation) -> list[Choice]:
        every = [*PERIODS, *(f"{view} {span}" for view in LISTS for span in reversed(PERIODS))]
        return [Choice(each, each) for each in every if each.startswith(request.argument.lower())]


async def _overview(conn: Connection, here: ThreadRef, span: str) -> Card:
    space = here.room.space
    period = UsagePeriod(PERIODS[span], space)
    lines = [f"Use in this {space_word(space.platform)}, by days in UTC:"]
    lines += [await _totals(conn, space, days) for days in PERIODS.values()]
    noted, blocked = await notes.current(conn, space), await counters.blocked_in(conn, space)
    lines.append(f"{pluralize(len(noted), 'note')}. Blocked: {', '.join(blocked) or 'nobody'}.")

    items, buttons, footer = [], [], [LEGEND]
    if purposes := await usage.by_purpose(conn, period):
        items.append(Item(_lines(purposes), heading=f"By purpose ({_title(period.days).lower()})"))
    for view, heading in LISTS.items():
        named, sums = await _rows(conn, here, view, period)
        detail = ""
        if rest := named[TOP:]:
            sums.insert(0, (f"{len(rest):,} more", Use.total(use for _, use in rest)))
            detail = f"/rapport usage {view} {span} lists them all."
            buttons.append(Button(f"All {view}", f"rapport:usage:{view} {span}"))
        if named or sums:
            items.append(Item(_lines(named[:TOP] + sums), detail, heading=heading))
    if unsplit := await usage.unsplit(conn, period):
        footer.append(
            f"The lists leave out {pluralize(unsplit, 'token')} that an earlier version of Rapport "
            "counted without their kind or channel."
        )
    elif traits_of(space.platform).accounts_span_spaces and await usage.unsplit(
        conn, UsagePeriod(period.days, SpaceRef(space.platform))
    ):
        footer.append("Tokens that an earlier version counted have no server, and are left out.")
    return Card("\n".join(lines), tuple(items), " ".join(footer), tuple(buttons))


async def _totals(conn: Connection, space: SpaceRef, days: int) -> str:
    period, answered = UsagePeriod(days, space), await counters.space_usage(conn, space, days)
    total = Use.total(use for _, use in await usage.by_purpose(conn, period))
    return (
        f"{_title(days)}: {pluralize(answered.answers, 'answer')}"
        f" to {pluralize(answered.people, 'person', 'people')}"
        f", {pluralize(total.tokens + await usage.unsplit(conn, period), 'token')}{_thumbs(total)}"
    )


async def _page(conn: Connection, here: ThreadRef, view: str, span: str, page: int) -> Card:
    named, sums = await _rows(conn, here, view, UsagePeriod(PERIODS[span], here.room.space))
    title = f"{LISTS[view]} ({_title(PERIODS[span]).lower()}):"
    if not (rows := named + sums):
        return Card(f"{title} nothing was used.")
    pages = ceil(len(rows) / PAGE)
    page = min(max(page, 1), pages)
    buttons = tuple(
        Button(label, f"rapport:usage:{view} {span} {other}")
        for label, other in (("Previous", page - 1), ("Next", page + 1))
        if 1 <= other <= pages
    )
    place = f"Page {page} of {pages}. /rapport usage {view} {span} <page> shows another. "
    shown = Item(_lines(rows[(page - 1) * PAGE : page * PAGE]))
    return Card(title, (shown,), place * (pages > 1) + LEGEND, buttons)


async def _rows(
    conn: Connection, here: ThreadRef, view: str, period: UsagePeriod
) -> tuple[list[Row], list[Row]]:
    """List what an admin may see by name, and the sums that stand for the rest."""
    named: list[Row] = []
    unnamed: dict[str, list[Use]] = defaultdict(list)
    if view == "people":
        for person, use in await usage.by_person(conn, period, with_dms=False):
            if person:
                named.append((excerpt(person[1] or person[0].user, NAME_CHARACTERS), use))
            else:
                unnamed["Nobody in particular"].append(use)
    else:
        for room, use in await usage.by_room(conn, period):
            if room and not _group(room, here):
                named.append((f"#{excerpt(room.name or room.ref.key, NAME_CHARACTERS)}", use))
            else:
                unnamed[_group(room, here) if room else "Deleted channels"].append(use)
    return named, [(name, Use.total(uses)) for name, uses in sorted(unnamed.items())]


def _group(room: Room, here: ThreadRef) -> str:
    """Say which sum a room goes into. An admin surely sees an open one, and the one they are in."""
    if room.ref.is_direct:
        return "All DMs"
    if room.ref.key == NOTES_KEY:
        return "Admins' notes"
    return (
        "" if room.kind is RoomKind.OPEN or room.ref == here.room else "Private or shared channels"
    )


def _title(days: int) -> str:
    return "Today" if days == 1 else f"Last {days} days"


def _lines(rows: list[Row]) -> str:
    return "\n".join(
        f"{name}: {use.input:,} input, {use.cached:,} cached, {use.output:,} output{_thumbs(use)}"
        for name, use in rows
    )


def _thumbs(use: Use) -> str:
    return f", 👍 {use.up:,} 👎 {use.down:,}" if use.up or use.down else ""
