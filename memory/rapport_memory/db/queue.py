"""What the queue and the clock ask of the database beyond Procrastinate's own calls."""

from datetime import timedelta

from psycopg.types.json import Jsonb

from rapport_memory.db.database import Connection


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
