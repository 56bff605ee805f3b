"""`rapport stats`: print counts of what is stored, of jobs and of tokens."""

from rapport_memory.db import counters, learning_queue
from rapport_memory.db.startup import open_database
from rapport_service.database import database_url, secret_key
from rapport_service.settings import load_settings

DAYS = 14


async def stats(*, retry: bool) -> None:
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
        tokens = await counters.tokens_by_day(conn, DAYS)
        cached = await counters.cached_by_day(conn, DAYS)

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
    print(f"\nTokens a day (UTC){'' if tokens else f': none in {DAYS} days'}")
    for day, spent in tokens.items():
        purposes = ", ".join(f"{purpose} {count:,}" for purpose, count in spent.items())
        from_cache = f"; {cached[day]:,} of them cached" if cached.get(day) else ""
        _line(str(day), sum(spent.values()), purposes + from_cache)


def _line(name: str, count: int, remark: str = "") -> None:
    print(f"  {name:<18}{count:>12,}  {remark}".rstrip())
