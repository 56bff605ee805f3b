"""What the queue and the clock ask of the database beyond Procrastinate's own calls."""

from collections.abc import Sequence
from datetime import timedelta

from psycopg.types.json import Jsonb

from rapport_memory.db.database import Connection
from rapport_memory.refs import TERMINAL, Platform


async def is_waiting(
    conn: Connection, task: str, arguments: dict[str, str | int], priority: int
) -> bool:
    return bool(
        await conn.execute(
            """SELECT FROM procrastinate_jobs
            WHERE status = 'todo' AND task_name = %s AND args = %s AND priority >= %s LIMIT 1""",
            [task, Jsonb(arguments), priority],
        )
    )


async def with_waiting_jobs(conn: Connection, queues: Sequence[str]) -> list[str]:
    """List those of the queues in which a job is waiting."""
    return await conn.column(
        """SELECT name FROM unnest(%s::text[]) name WHERE EXISTS (
            SELECT FROM procrastinate_jobs WHERE status = 'todo' AND queue_name = name)""",
        [list(queues)],
    )


async def has_turns(conn: Connection, platforms: Sequence[Platform]) -> bool:
    """Say whether an answer is owed on these platforms, whether or not it is under way."""
    return bool(
        await conn.execute(
            """SELECT FROM turns t JOIN accounts a ON a.id = t.account_id
            WHERE a.platform = ANY(%s) AND t.channel <> %s LIMIT 1""",
            [[platform.value for platform in platforms], TERMINAL],
        )
    )


async def has_texts_due(conn: Connection) -> bool:
    """Say whether a message is due to be learned, or a text to be indexed for the first time."""
    unindexed = "embedder = 0 AND (retry_at IS NULL OR retry_at < now())"
    return bool(
        await conn.value(
            f"""SELECT EXISTS (SELECT FROM messages WHERE learn_after <= now())
                OR EXISTS (SELECT FROM messages WHERE is_talk AND position IS NULL)
                OR EXISTS (SELECT FROM message_search WHERE {unindexed})
                OR EXISTS (SELECT FROM facts WHERE {unindexed})"""
        )
    )


async def drop_stalled(conn: Connection, silence: timedelta) -> None:
    """Delete dead workers' jobs. The work is still owed in its own table, and is woken anew."""
    await conn.execute(
        """DELETE FROM procrastinate_jobs j WHERE status = 'doing' AND NOT EXISTS (
            SELECT FROM procrastinate_workers w
            WHERE w.id = j.worker_id AND w.last_heartbeat > now() - %s)""",
        [silence],
    )


async def claim_slot(conn: Connection, chore: str, period: timedelta) -> bool:
    """Say whether this is the first call for a chore in the current period, among all clocks."""
    return bool(
        await conn.execute(
            """INSERT INTO clock_slots AS c VALUES (%s, date_bin(%s, now(), 'epoch'))
            ON CONFLICT (chore) DO UPDATE SET slot = excluded.slot WHERE c.slot < excluded.slot""",
            [chore, period],
        )
    )
