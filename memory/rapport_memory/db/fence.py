"""The check that work under way makes before it writes: was anything that it read erased since?"""

from collections.abc import Iterable

from rapport_memory.db.database import Connection
from rapport_memory.ids import FactId
from rapport_memory.records import Message, Thread


async def is_intact(
    conn: Connection,
    thread: Thread | None = None,
    *,
    said: Iterable[Message] = (),
    fact_ids: Iterable[FactId] = (),
) -> bool:
    """Say whether all these are still as they were read. Ask in a `fenced` transaction."""
    revisions = {(message.id, message.revision) for message in said}
    return bool(
        await conn.value(
            "SELECT is_intact(%s::bigint, %s::integer, %s::bigint[], %s::integer[], %s::bigint[])",
            [
                thread and thread.id,
                thread and thread.erasures,
                [id for id, _ in revisions],
                [revision for _, revision in revisions],
                list(set(fact_ids)),
            ],
        )
    )
