"""The check that work under way makes before it writes: was anything that it read erased since?"""

from collections.abc import Iterable

from rapport_memory.db.database import Connection
from rapport_memory.ids import FactId
from rapport_memory.records import Message, Thread

# A condition for a statement that writes by itself. It takes `params`, and is its own fence.
IS_INTACT = """is_intact(%(read_thread)s::bigint, %(read_erasures)s::integer,
    %(read_messages)s::bigint[], %(read_revisions)s::integer[], %(read_facts)s::bigint[])"""


def params(
    thread: Thread | None = None, said: Iterable[Message] = (), fact_ids: Iterable[FactId] = ()
) -> dict[str, object]:
    revisions = {(message.id, message.revision) for message in said}
    return {
        "read_thread": thread and thread.id,
        "read_erasures": thread and thread.erasures,
        "read_messages": [id for id, _ in revisions],
        "read_revisions": [revision for _, revision in revisions],
        "read_facts": list(set(fact_ids)),
    }


async def is_intact(
    conn: Connection,
    thread: Thread | None = None,
    *,
    said: Iterable[Message] = (),
    fact_ids: Iterable[FactId] = (),
) -> bool:
    """Say whether all these are still as they were read. Ask in a `fenced` transaction."""
    return bool(await conn.value(f"SELECT {IS_INTACT}", params(thread, said, fact_ids)))
