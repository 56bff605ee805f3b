"""The messages of a thread whose words must stay in it."""

from collections.abc import Collection

from rapport_memory.db.database import Connection
from rapport_memory.ids import ThreadId

NEWEST = 200  # far more than a window holds
_PRIVATE = "(while_paused OR may_hold_secret OR revision > 0)"  # an edit may have added a secret


async def of_thread(conn: Connection, thread_id: ThreadId) -> list[tuple[str, bool]]:
    """Read the texts that may hold a secret or were said while paused, and say if the latter."""
    rows = await conn.rows(
        f"""SELECT body, tool_results, while_paused FROM messages
        WHERE thread_id = %s AND {_PRIVATE} ORDER BY id DESC LIMIT {NEWEST}""",
        [thread_id],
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
