"""`rapport stats`: print counts of what is stored, of jobs, of tokens and of thumbs."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import astuple

from rapport_bots.commands.phrases import excerpt
from rapport_bots.terminal.renderer import printable
from rapport_memory.db import counters, learning_queue, usage
from rapport_memory.db.startup import open_database
from rapport_memory.db.usage import UsagePeriod, Use
from rapport_memory.records import Room
from rapport_memory.refs import AccountRef
from rapport_service.database import database_url, secret_key
from rapport_service.settings import load_settings

NAME_CHARACTERS = 30


async def stats(*, retry: bool, days: int = 14, top: int = 10) -> None:
    settings = load_settings()
    key = secret_key(settings)
    async with (
        database_url(settings) as url,
        open_database(url, key) as db,
        db.connection() as conn,
    ):
        if retry:
            print(f"Failed jobs queued again: {await learning_queue.retry_failed(conn):,}\n")
        totals, backlogs = await counters.totals(conn), await counters.backlogs(conn)
        tokens = await counters.tokens_by_day(conn, days)
        cached = await counters.cached_by_day(conn, days)
        period = UsagePeriod(days)
        by_purpose, unsplit = (
            await usage.by_purpose(conn, period),
            await usage.unsplit(conn, period),
        )
        by_room = await usage.by_room(conn, period)
        by_person = await usage.by_person(conn, period, with_dms=True)

    print("Stored")
    _line("people", totals.people)
    _line("messages", totals.messages)
    _line("facts", totals.facts)
    _line("notes", totals.notes)
    print("\nJobs")
    for backlog in backlogs:
        oldest = f"the oldest for {backlog.age:,.0f} s" if backlog.depth else ""
        _line(f"waiting to {backlog.kind}", backlog.depth, oldest)
    _line("learning later", totals.postponed)
    _line(
        "failed", totals.failed, "`rapport stats --retry` queues them again" * bool(totals.failed)
    )
    print(f"\nTokens a day (UTC){'' if tokens else f': none in {days} days'}")
    for day, spent in tokens.items():
        purposes = ", ".join(f"{purpose} {count:,}" for purpose, count in spent.items())
        from_cache = f"; {cached[day]:,} of them cached" if cached.get(day) else ""
        _line(str(day), sum(spent.values()), purposes + from_cache)
    if by_purpose:
        _table(f"By purpose ({days} d)", by_purpose, len(by_purpose))
        _table("By channel", ((_channel(room), use) for room, use in by_room), top)
        _table("By person", ((_person(person), use) for person, use in by_person), top)
    if unsplit:
        print(f"\nTokens that an earlier version counted, without kind or channel: {unsplit:,}")


def _table(title: str, rows: Iterable[tuple[str, Use]], top: int) -> None:
    """Print the costliest rows, adding up those of one name, and then the sum of the rest."""
    by_name: dict[str, list[Use]] = defaultdict(list)
    for name, use in rows:
        by_name[name].append(use)
    sums = [(name, Use.total(uses)) for name, uses in by_name.items()]
    sums.sort(key=lambda row: -row[1].tokens)
    if rest := sums[top:]:
        sums[top:] = [(f"{len(rest):,} more (see --top)", Use.total(use for _, use in rest))]
    print(f"\n{title}\n{'input':>15}{'cached':>15}{'output':>15}{'up':>7}{'down':>7}")
    for name, use in sums:
        print("{:>15,}{:>15,}{:>15,}{:>7,}{:>7,}".format(*astuple(use)), "", printable(name))


def _channel(room: Room | None) -> str:
    if room is None:
        return "none, or deleted"
    if room.ref.is_direct:
        return "all DMs"
    return _named(room.name and f"#{room.name}", f"{room.ref.space}/{room.ref.key}")


def _person(person: tuple[AccountRef, str] | None) -> str:
    return _named(person[1], str(person[0])) if person else "nobody, or erased"


def _named(name: str, key: str) -> str:
    return key if name in ("", key) else f"{excerpt(name, NAME_CHARACTERS)} ({key})"


def _line(name: str, count: int, remark: str = "") -> None:
    print(f"  {name:<18}{count:>12,}  {remark}".rstrip())
