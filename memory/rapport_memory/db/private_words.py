"""The messages of a thread whose words must stay in it."""

from collections.abc import Collection

from rapport_memory.db.database import Connection
from rapport_memory.ids import ThreadId

NEWEST = 200  # far more than a window holds
_PRIVATE = "(while_paused OR may_hold_secret OR revision > 0)"  # an edit may have added a secret


async def of_thread(
    conn: Connection, thread_id: ThreadId, positions: Collection[int]
) -> list[tuple[str, bool]]:
    """Read the texts that may hold a secret or were said while paused, and say if the latter.

    They are those at these positions, and the newest. A long file crowds out no message.
    """
    marked = f"SELECT id FROM messages WHERE thread_id = %(thread)s AND {_PRIVATE}"
    rows = await conn.rows(
        f"""SELECT body, tool_results, while_paused FROM messages WHERE id = ANY(ARRAY(
            ({marked} AND file_id IS NULL ORDER BY id DESC LIMIT {NEWEST})
            UNION ({marked} ORDER BY id DESC LIMIT {NEWEST})
            UNION ({marked} AND position = ANY(%(positions)s::integer[]))))""",
        {"thread": thread_id, "positions": list(positions)},
    )
    return [
        (f"{conn.decrypt(row['body'])}\n{conn.decrypt(row['tool_results'])}", row["while_paused"])
        for row in rows
    ]


async def carriers(conn: Connection, thread_id: ThreadId, positions: Collection[int]) -> list[str]:
    """Read those of a thread's messages at these positions that may hold or repeat such words."""
    rows = await conn.rows(
        f"""SELECT body, tool_results FROM messages
        WHERE thread_id = %s AND position = ANY(%s::integer[]) AND (thread_only OR {_PRIVATE})""",
        [thread_id, list(positions)],
    )
    return [conn.decrypt(value) for row in rows for value in row.values()]
