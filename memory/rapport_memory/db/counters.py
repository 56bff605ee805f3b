"""Counts for the operator and for a space's admins. None of them reads anyone's words."""

from dataclasses import dataclass
from datetime import date

from rapport_memory.db import learning_queue
from rapport_memory.db.audience_rule import NOTES_KEY
from rapport_memory.db.database import Connection
from rapport_memory.db.token_use import TODAY
from rapport_memory.refs import SpaceRef


@dataclass(frozen=True)
class QueueDepth:
    """The work of one kind that is due."""

    kind: str
    depth: int
    age: float  # seconds that the oldest has waited


@dataclass(frozen=True)
class Totals:
    people: int
    messages: int
    facts: int
    notes: int
    postponed: int  # messages whose learning is under way, or waits for a retry or for tokens
    failed: int


@dataclass(frozen=True)
class SpaceUsage:
    people: int
    answers: int


async def is_up(conn: Connection) -> bool:
    """Return True, or raise `DatabaseDown`. The statement writes nothing, but needs the right."""
    return not await conn.execute("DELETE FROM clock_slots WHERE false")


async def backlogs(conn: Connection) -> list[QueueDepth]:
    rows = await conn.rows(
        """SELECT kind, depth, coalesce(extract(epoch FROM now() - since), 0)::float AS age FROM (
            SELECT 'answer', count(*), min(queued_at) FROM turns
            UNION ALL SELECT 'learn', count(*), min(learn_after) FROM messages
                WHERE learn_after <= now()
            UNION ALL SELECT 'index', count(*), min(stored_at) FROM (
                SELECT stored_at FROM message_search JOIN messages USING (id) WHERE embedder = 0
                UNION ALL
                SELECT stored_at FROM facts WHERE embedder = 0) s
        ) due (kind, depth, since)"""
    )
    return [QueueDepth(**row) for row in rows]


async def totals(conn: Connection) -> Totals:
    """Count what is stored. A fact counts once, however many repeats and versions it has."""
    [row] = await conn.rows(
        """WITH people AS (SELECT id FROM accounts WHERE key <> %s)
        SELECT (SELECT count(*) FROM people p
                WHERE EXISTS (SELECT FROM messages WHERE account_id = p.id)
                    OR EXISTS (SELECT FROM facts WHERE account_id = p.id)) AS people,
            (SELECT count(*) FROM messages WHERE account_id IN (TABLE people)) AS messages,
            count(DISTINCT topic) FILTER (WHERE kind <> 'note') AS facts,
            count(DISTINCT topic) FILTER (WHERE kind = 'note') AS notes,
            (SELECT count(*) FROM messages WHERE learn_after > now()) AS postponed
        FROM facts""",
        [NOTES_KEY],
    )
    return Totals(**row, failed=await learning_queue.count_failed(conn))


async def tokens_by_day(conn: Connection, days: int) -> dict[date, dict[str, int]]:
    """Sum the last days' tokens by purpose, newest first, leaving out days with none."""
    rows = await conn.rows(
        f"""SELECT day, json_object_agg(purpose, tokens ORDER BY purpose) AS spent FROM (
            SELECT day, purpose, sum(tokens) AS tokens FROM token_use
            WHERE day > {TODAY} - %s::integer GROUP BY day, purpose) s
        GROUP BY day ORDER BY day DESC""",
        [days],
    )
    return {row["day"]: row["spent"] for row in rows}


async def cached_by_day(conn: Connection, days: int) -> dict[date, int]:
    """Sum the part of each day's tokens that providers read from their caches."""
    rows = await conn.rows(
        f"""SELECT day, sum(cached_tokens)::bigint AS cached FROM token_use
        WHERE day > {TODAY} - %s::integer GROUP BY day""",
        [days],
    )
    return {row["day"]: row["cached"] for row in rows}


async def space_usage(conn: Connection, space: SpaceRef, days: int) -> SpaceUsage:
    """Count a space's answers over the last days (UTC), today being the first."""
    [row] = await conn.rows(
        f"""SELECT count(DISTINCT account_id) AS people, count(*) AS answers
        FROM messages WHERE from_bot AND room_id IN (SELECT id FROM rooms WHERE space = %(space)s)
            AND (said_at AT TIME ZONE 'UTC')::date > {TODAY} - %(days)s::integer""",
        {"space": str(space), "days": days},
    )
    return SpaceUsage(**row)


async def blocked_in(conn: Connection, space: SpaceRef) -> list[str]:
    """List the platform ids of those whom a space's admins have blocked."""
    query = """SELECT key FROM blocks JOIN accounts a ON a.id = account_id
        WHERE space = %s ORDER BY key"""
    return await conn.column(query, [str(space)])


async def speakers_in(conn: Connection, space: SpaceRef) -> dict[str, str]:
    """Name, by platform id, those who spoke in a space's channels. A DM does not count."""
    rows = await conn.rows(
        """SELECT key, name FROM accounts a WHERE EXISTS (
            SELECT FROM messages m JOIN rooms r ON r.id = m.room_id
            WHERE m.account_id = a.id AND r.space = %s AND r.key !~ '^[@#]')""",
        [str(space)],
    )
    return {row["key"]: conn.decrypt(row["name"]) or row["key"] for row in rows}
